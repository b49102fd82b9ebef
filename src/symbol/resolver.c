#include "symbol/resolver.h"

#include "base/containers/map.h"
#include "base/limits.h"
#include "symbol/allocator.h"
#include "symbol/jit.h"
#include "symbol/locate.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

enum { MAX_NOTED_FILES = 4, PAGE_BYTES = 4096 };

/* What all the modules with one path and build id share: the processes of a tree map the same libraries. */
struct file {
    pk_string_id path, build_id; /* the run's */
    const char *raw_path;        /* not escaped */
    bool is_program, is_jit, is_located;
    struct pk_located_binary located;
    struct pk_jit_map jit;
    struct pk_map sites; /* by offset: where its frames start in `pool` */
    size_t unnamed, outside;
};

struct module {
    struct pk_module mapping; /* without its texts */
    uint32_t file;
};

struct pk_resolver {
    struct pk_run *run;
    struct pk_symbol_search search;
    PK_VEC(struct module) modules; /* module 0 has file 0, and the addresses that lie in no other */
    PK_VEC(struct file) files;
    struct pk_map file_ids;
    struct pk_strtab module_names;
    pk_ranges covered;
    bool is_sorted;
    PK_VEC(uint32_t) pool; /* for each address, its frames after their count */
    pk_places places;
    struct pk_arena texts;
    struct pk_out scratch;
};

bool pk_resolver_open(struct pk_run *run, struct pk_symbol_search search, struct pk_resolver **out,
                      struct pk_error *err) {
    struct pk_resolver *resolver;
    *out = NULL;
    if (!pk_search_check(&search, err) || !pk_array_new(resolver, 1, err))
        return false;
    resolver->run = run;
    resolver->search = search;
    if (!pk_vec_extend(&resolver->modules, 1, err) ||
        !pk_vec_push(&resolver->files, ((struct file){.raw_path = "", .is_located = true}), err)) {
        pk_resolver_close(resolver);
        return false;
    }
    *out = resolver;
    return true;
}

void pk_resolver_close(struct pk_resolver *resolver) {
    if (!resolver)
        return;
    for (size_t i = 0; i < resolver->files.count; i++) {
        pk_jit_map_fini(&resolver->files.items[i].jit);
        pk_map_fini(&resolver->files.items[i].sites);
    }
    pk_vec_free(&resolver->modules);
    pk_vec_free(&resolver->files);
    pk_map_fini(&resolver->file_ids);
    pk_strtab_fini(&resolver->module_names);
    pk_vec_free(&resolver->covered);
    pk_vec_free(&resolver->pool);
    pk_vec_free(&resolver->places);
    pk_arena_fini(&resolver->texts);
    pk_out_fini(&resolver->scratch);
    free(resolver);
}

static bool intern_scratch(struct pk_resolver *resolver, pk_string_id *id, struct pk_error *err) {
    bool ok =
        pk_out_flush(&resolver->scratch, err) && pk_run_string(resolver->run, pk_out_text(&resolver->scratch), id, err);
    pk_out_clear(&resolver->scratch);
    return ok;
}

static bool add_file(struct pk_resolver *resolver, const struct pk_module *module, uint32_t *id, struct pk_error *err) {
    struct file file = {0};
    for (size_t i = 0; i < module->build_id.length; i++)
        pk_out_char(&resolver->scratch, (char)tolower((unsigned char)module->build_id.at[i]));
    if (!intern_scratch(resolver, &file.build_id, err) || !pk_run_string(resolver->run, module->path, &file.path, err))
        return false;
    uint64_t key = pk_pair(file.path, file.build_id);
    if ((*id = pk_map_get(&resolver->file_ids, key)))
        return true;
    if (!(file.raw_path =
              pk_arena_copy(&resolver->texts, module->path.length ? module->path.at : "", module->path.length)))
        return pk_fail_memory(err);
    uint32_t name;
    *id = (uint32_t)resolver->files.count;
    return pk_strtab_intern(&resolver->module_names, pk_module_name(file.raw_path), &name, err) &&
           pk_vec_push(&resolver->files, file, err) && pk_map_set(&resolver->file_ids, key, *id, err);
}

bool pk_resolver_add_module(struct pk_resolver *resolver, const struct pk_module *module, pk_module_id *id,
                            struct pk_error *err) {
    struct module added = {.mapping = *module};
    if (!add_file(resolver, module, &added.file, err))
        return false;
    added.mapping.path = added.mapping.build_id = (struct pk_text){0};
    resolver->files.items[added.file].is_program |= module->is_program;
    resolver->is_sorted = false;
    *id = (pk_module_id)resolver->modules.count;
    return pk_vec_push(&resolver->modules, added, err) &&
           pk_ranges_add(&resolver->covered, module->start, module->end, *id, err);
}

bool pk_resolver_add_jit(struct pk_resolver *resolver, uint32_t pid, pk_module_id *id, struct pk_error *err) {
    char name[32];
    snprintf(name, sizeof name, "perf-%" PRIu32 ".map", pid);
    if (!pk_resolver_add_module(resolver, &(struct pk_module){.path = pk_text_of(name)}, id, err))
        return false;
    /* The process id would keep the code of two runs from ever being the same module. */
    struct file *file = &resolver->files.items[resolver->modules.items[*id].file];
    file->is_jit = true;
    return pk_run_string(resolver->run, pk_text_of("[jit]"), &file->path, err);
}

pk_module_id pk_resolver_find(struct pk_resolver *resolver, uint64_t address) {
    if (!resolver->is_sorted)
        pk_ranges_sort(&resolver->covered);
    resolver->is_sorted = true;
    const struct pk_range *range = pk_ranges_nearest(&resolver->covered, address);
    return range ? range->value : 0;
}

static bool try_jit_map(struct file *file, int folder_length, const char *folder, const char *slash,
                        struct pk_error *err) {
    char path[PATH_MAX];
    return file->jit.names.count ||
           (size_t)snprintf(path, sizeof path, "%.*s%s%s", folder_length, folder, slash, file->raw_path) >=
               sizeof path ||
           pk_jit_map_read(&file->jit, path, err);
}

static bool locate_jit_map(const struct pk_symbol_search *search, struct file *file, struct pk_error *err) {
    for (size_t i = 0; i < search->binaries->count; i++) {
        const char *path = search->binaries->items[i], *name = pk_base_name(path);
        if (strcmp(name, file->raw_path) == 0 ? !try_jit_map(file, (int)(name - path), path, "", err)
                                              : !try_jit_map(file, (int)strlen(path), path, "/", err))
            return false;
    }
    return (!search->profile_path ||
            try_jit_map(file, pk_search_folder_length(search), search->profile_path, "", err)) &&
           try_jit_map(file, 0, "", "/tmp/", err);
}

/* The kernel's own mappings, such as "[vdso]", have no file. */
static bool is_special(const struct file *file) {
    return *file->raw_path == '[';
}

static bool locate(struct pk_resolver *resolver, struct file *file, struct pk_error *err) {
    file->is_located = true;
    if (file->is_jit)
        return locate_jit_map(&resolver->search, file, err);
    struct pk_wanted_binary wanted = {.path = file->raw_path,
                                      .build_id = pk_run_text(resolver->run, file->build_id),
                                      .is_program = file->is_program,
                                      .module_names = &resolver->module_names};
    return is_special(file) || pk_locate_binary(&resolver->search, &wanted, &file->located, err);
}

/* A debug file's offsets mean nothing, but a mapping of the size of a segment of code is that segment. */
static bool address_in_debug_file(const struct pk_elf *elf, const struct pk_module *mapping, uint64_t address,
                                  uint64_t *offset) {
    for (size_t i = 0; i < elf->segments.count; i++) {
        const GElf_Phdr *segment = &elf->segments.items[i];
        uint64_t start = segment->p_vaddr / PAGE_BYTES * PAGE_BYTES, end = segment->p_vaddr + segment->p_memsz;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            mapping->end - mapping->start - (end - start) < PAGE_BYTES) {
            *offset = address - mapping->start + start;
            return true;
        }
    }
    return false;
}

/* The link-time address, or the best stand-in for it. False if the binary has no code there. */
static bool translate(const struct file *file, const struct pk_module *mapping, uint64_t address, uint64_t *offset) {
    const struct pk_elf *elf = file->located.binary ? pk_binary_elf(file->located.binary) : NULL;
    *offset = mapping->has_bias ? address - mapping->bias : address - mapping->start + mapping->file_offset;
    if (!elf || mapping->has_bias)
        return true;
    if (elf->fixed_address && !mapping->end)
        return true;
    return elf->has_code ? pk_elf_address_of(elf, *offset, offset)
                         : address_in_debug_file(elf, mapping, address, offset);
}

static bool name_unnamed(struct pk_resolver *resolver, struct file *file, bool in_code, uint64_t offset,
                         pk_string_id *id, struct pk_error *err) {
    const struct pk_elf *elf = in_code && file->located.binary ? pk_binary_elf(file->located.binary) : NULL;
    struct pk_text name = file->is_jit ? pk_text_of("") : pk_module_name(file->raw_path);
    uint64_t start;
    pk_out_bytes(&resolver->scratch, name.at, name.length);
    if (elf && pk_ranges_nearest(&elf->stubs, offset)) {
        pk_out_string(&resolver->scratch, "@plt");
    } else if (!is_special(file)) {
        if (!elf || !pk_elf_unwind_entry(elf, offset, &start))
            start = offset;
        pk_out_printf(&resolver->scratch, "%s0x%" PRIx64, name.length ? "+" : "", start);
        file->unnamed++;
    }
    return intern_scratch(resolver, id, err);
}

/* A damaged string table can run its names together, and that must not fail the import. */
static bool intern_cut(struct pk_run *run, const char *text, pk_string_id *id, struct pk_error *err) {
    return pk_run_string(run, (struct pk_text){text, strnlen(text, PK_MAX_NAME_BYTES)}, id, err);
}

static bool add_site(struct pk_resolver *resolver, struct file *file, bool in_code, uint64_t offset,
                     struct pk_error *err) {
    struct pk_run *run = resolver->run;
    pk_places *places = &resolver->places;
    places->count = 0;
    file->outside += !in_code;
    if (in_code && file->located.binary
            ? !pk_binary_lookup(file->located.binary, resolver->search.debug_dirs, offset, places, err)
            : !pk_vec_push(places, ((struct pk_place){pk_jit_map_find(&file->jit, offset), .file = ""}), err))
        return false;
    if (!pk_vec_push(&resolver->pool, (uint32_t)places->count, err))
        return false;
    for (size_t i = places->count; i--;) {
        const struct pk_place *place = &places->items[i];
        struct pk_frame frame = {.line = place->line,
                                 .inlined = i + 1 < places->count,
                                 .module = file->path,
                                 .build_id = file->build_id,
                                 .offset = offset};
        pk_frame_id id;
        if (!(place->function ? intern_cut(run, place->function, &frame.function, err)
                              : name_unnamed(resolver, file, in_code, offset, &frame.function, err)) ||
            !intern_cut(run, place->file, &frame.file, err) || !pk_run_frame(run, frame, &id, err) ||
            !pk_vec_push(&resolver->pool, id, err))
            return false;
    }
    return true;
}

bool pk_resolver_frames(struct pk_resolver *resolver, pk_module_id module, uint64_t address, struct pk_frames *frames,
                        struct pk_error *err) {
    struct file *file = &resolver->files.items[resolver->modules.items[module].file];
    if (!file->is_located && !locate(resolver, file, err))
        return false;
    uint64_t offset;
    bool in_code = translate(file, &resolver->modules.items[module].mapping, address, &offset);
    uint64_t key = in_code ? offset : ~offset;
    uint32_t first = pk_map_get(&file->sites, key);
    if (!first) {
        first = (uint32_t)resolver->pool.count + 1;
        if (!add_site(resolver, file, in_code, offset, err) || !pk_map_set(&file->sites, key, first, err))
            return false;
    }
    *frames = (struct pk_frames){&resolver->pool.items[first], resolver->pool.items[first - 1]};
    return true;
}

bool pk_resolver_push(struct pk_resolver *resolver, pk_module_id module, uint64_t address, pk_stack_id *stack,
                      struct pk_error *err) {
    struct pk_frames frames;
    if (!pk_resolver_frames(resolver, module, address, &frames, err))
        return false;
    for (size_t i = 0; i < frames.count; i++)
        if (!pk_run_push(resolver->run, stack, frames.items[i], err))
            return false;
    return true;
}

/* Without a build id, the time is the only sign that a binary was rebuilt. */
static bool is_newer_than_profile(const struct pk_resolver *resolver, const struct file *file) {
    struct stat profile;
    return !file->build_id && file->located.at_recorded_path && resolver->search.profile_path &&
           stat(resolver->search.profile_path, &profile) == 0 && S_ISREG(profile.st_mode) &&
           pk_binary_elf(file->located.binary)->modified_s > profile.st_mtime;
}

static bool note_missing(const struct pk_resolver *resolver, const struct file *file, struct pk_error *err) {
    struct pk_run *run = resolver->run;
    const struct pk_elf *rejected = file->located.rejected;
    if (rejected)
        return pk_run_note(run, NULL, err,
                           "%s was not used: its build id is %s, and the profile's is %s. Supply the binary that was "
                           "profiled with --binary=PATH, or its debug file with --debug-dir=DIR.",
                           rejected->path, *rejected->build_id ? rejected->build_id : "missing",
                           pk_run_text(run, file->build_id));
    return pk_run_note(run, NULL, err,
                       "%s was not found, so its addresses are unresolved. Supply it with --binary=PATH.",
                       *file->raw_path ? file->raw_path : "The program");
}

static bool is_mapped_differently(const struct pk_resolver *resolver, const struct file *file) {
    const struct pk_elf *elf = pk_binary_elf(file->located.binary);
    for (size_t i = 1; elf->has_code && i < resolver->modules.count; i++) {
        const struct pk_module *mapping = &resolver->modules.items[i].mapping;
        if (&resolver->files.items[resolver->modules.items[i].file] == file && mapping->is_segment &&
            !pk_elf_maps_as(elf, mapping->file_offset, mapping->end - mapping->start))
            return true;
    }
    return file->outside && !file->build_id;
}

static bool note_doubts(const struct pk_resolver *resolver, const struct file *file, struct pk_error *err) {
    const char *path = pk_binary_elf(file->located.binary)->path;
    if (pk_binary_is_damaged(file->located.binary) &&
        !pk_run_note(resolver->run, NULL, err,
                     "Some debug information of %s could not be read, so lines and inlined calls may be missing.",
                     path))
        return false;
    const char *doubt = is_mapped_differently(resolver, file)   ? "does not fit the addresses in the profile"
                        : is_newer_than_profile(resolver, file) ? "is newer than the profile"
                                                                : NULL;
    return !doubt || pk_run_note(resolver->run, NULL, err,
                                 "%s %s. If it is another build, its names are wrong: supply the binary that was "
                                 "profiled with --binary=PATH.",
                                 path, doubt);
}

static int compare_names(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Repeats meet different libraries by chance, and each should be named once in a run. A property marks those that are.
 */
static bool list_if_new(struct pk_run *run, const char *name, pk_string_list *stripped, struct pk_error *err) {
    char key[NAME_MAX + sizeof "stripped."];
    snprintf(key, sizeof key, "stripped.%.*s", NAME_MAX, name);
    pk_string_id id;
    if (!pk_run_string(run, pk_text_of(key), &id, err))
        return false;
    for (size_t i = 0; i < run->properties.count; i++)
        if (run->properties.items[i].key == id)
            return true;
    return pk_run_set_property(run, key, 1, err) && pk_vec_push(stripped, name, err);
}

static bool note_stripped(struct pk_resolver *resolver, struct pk_error *err) {
    pk_string_list stripped = {0};
    for (size_t i = 1; i < resolver->files.count; i++) {
        const struct file *file = &resolver->files.items[i];
        if (file->unnamed > file->outside && file->located.binary && pk_binary_is_stripped(file->located.binary) &&
            !pk_is_allocator_library(file->raw_path) &&
            !list_if_new(resolver->run, pk_base_name(file->raw_path), &stripped, err)) {
            pk_vec_free(&stripped);
            return false;
        }
    }
    pk_vec_sort(&stripped, compare_names);
    struct pk_out *names = &resolver->scratch;
    size_t count = stripped.count;
    for (size_t i = 0; i < count && i < MAX_NOTED_FILES; i++)
        pk_out_printf(names, "%s%s", i ? ", " : "", stripped.items[i]);
    pk_vec_free(&stripped);
    if (count > MAX_NOTED_FILES)
        pk_out_printf(names, " and %zu more", count - MAX_NOTED_FILES);
    bool ok = !count || (pk_out_flush(names, err) &&
                         pk_run_note(resolver->run, NULL, err,
                                     "Stripped code in %s is named by offset. For names, install its debug symbols or "
                                     "give --debug-dir=DIR, then import or record again.",
                                     pk_out_text(names).at));
    pk_out_clear(names);
    return ok;
}

bool pk_resolver_finish(struct pk_resolver *resolver, struct pk_error *err) {
    size_t missing = 0;
    bool unnamed_jit = false, ok = true;
    for (size_t i = 1; ok && i < resolver->files.count; i++) {
        const struct file *file = &resolver->files.items[i];
        if (file->is_jit)
            unnamed_jit |= file->unnamed && !file->jit.names.count;
        else if (file->located.binary)
            ok = note_doubts(resolver, file, err);
        else if (file->unnamed && missing++ < MAX_NOTED_FILES)
            ok = note_missing(resolver, file, err);
    }
    if (ok && missing > MAX_NOTED_FILES)
        ok = pk_run_note(resolver->run, NULL, err, "More binaries are missing or of another build: %zu in all.",
                         missing);
    if (ok && unnamed_jit)
        ok =
            pk_run_note(resolver->run, NULL, err,
                        "Some addresses lie in no binary and are unresolved. If a JIT compiler made that code, have it "
                        "write /tmp/perf-PID.map (node --perf-basic-prof, python -X perf).");
    if (ok && resolver->files.items[0].unnamed)
        ok = pk_run_note(resolver->run, NULL, err,
                         "Some addresses lie in no binary that the profile lists, and are unresolved.");
    return ok && note_stripped(resolver, err);
}
