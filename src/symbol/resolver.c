#include "symbol/resolver.h"

#include "base/limits.h"
#include "symbol/jit/name.h"
#include "symbol/runtimes.h"
#include "symbol/shortfalls.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/auxv.h>

enum { PAGE_BYTES = 4096 };

struct module {
    struct pk_module mapping; /* without its texts */
    uint32_t file;
};

struct pk_resolver {
    struct pk_run *run;
    struct pk_symbol_search search;
    PK_VEC(struct module) modules; /* module 0 has file 0, and the addresses that lie in no other */
    PK_VEC(struct pk_module_file) files;
    struct pk_map file_ids;
    pk_binaries offered;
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
        !pk_vec_push(&resolver->files, ((struct pk_module_file){.raw_path = "", .is_located = true}), err)) {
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
    for (size_t i = 0; i < resolver->offered.count; i++)
        pk_binary_free(resolver->offered.items[i]);
    pk_vec_free(&resolver->offered);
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
    struct pk_module_file file = {0};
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
    file.runs = pk_runtime_language(file.raw_path);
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

bool pk_resolver_offer_binary(struct pk_resolver *resolver, const char *path, struct pk_text bytes,
                              struct pk_error *err) {
    pk_binaries *offered = &resolver->offered;
    struct pk_elf *elf;
    if (!pk_vec_reserve(offered, offered->count + 1, err) || !pk_elf_open_copy(path, bytes, &elf, err) ||
        (elf && !pk_binary_new(elf, &offered->items[offered->count], err)))
        return false;
    offered->count += elf != NULL;
    return true;
}

bool pk_resolver_add_jit(struct pk_resolver *resolver, uint32_t pid, pk_module_id *id, struct pk_error *err) {
    char name[32];
    snprintf(name, sizeof name, "perf-%" PRIu32 ".map", pid);
    if (!pk_resolver_add_module(resolver, &(struct pk_module){.path = pk_text_of(name)}, id, err))
        return false;
    /* The process id would keep the code of two runs from ever being the same module. */
    struct pk_module_file *file = &resolver->files.items[resolver->modules.items[*id].file];
    file->is_jit = true;
    file->pid = pid;
    return pk_run_string(resolver->run, pk_text_of("[jit]"), &file->path, err);
}

static struct pk_module_file *file_of(const struct pk_resolver *resolver, pk_module_id module) {
    return &resolver->files.items[resolver->modules.items[module].file];
}

struct pk_jit_map *pk_resolver_jit_map(struct pk_resolver *resolver, pk_module_id module) {
    return &file_of(resolver, module)->jit;
}

pk_module_id pk_resolver_find(struct pk_resolver *resolver, uint64_t address) {
    if (!resolver->is_sorted)
        pk_ranges_sort(&resolver->covered);
    resolver->is_sorted = true;
    const struct pk_range *range = pk_ranges_nearest(&resolver->covered, address);
    return range ? range->value : 0;
}

/* The kernel's own mappings, such as "[vdso]", are no files, and have no debug symbols to install. */
static bool is_special(const struct pk_module_file *file) {
    return *file->raw_path == '[';
}

/* Its build id tells whether the profile was made under this kernel. */
static bool offer_own_vdso(struct pk_resolver *resolver, struct pk_error *err) {
    const Elf64_Ehdr *vdso = (const void *)getauxval(AT_SYSINFO_EHDR);
    return !vdso ||
           pk_resolver_offer_binary(
               resolver, "[vdso]",
               (struct pk_text){(const char *)vdso, vdso->e_shoff + (size_t)vdso->e_shnum * vdso->e_shentsize}, err);
}

static bool locate(struct pk_resolver *resolver, struct pk_module_file *file, struct pk_error *err) {
    file->is_located = true;
    if (file->is_jit)
        return pk_locate_jit_map(&resolver->search, file->pid, &file->jit, err);
    if (strcmp(file->raw_path, "[vdso]") == 0 && !offer_own_vdso(resolver, err))
        return false;
    struct pk_wanted_binary wanted = {.path = file->raw_path,
                                      .build_id = pk_run_text(resolver->run, file->build_id),
                                      .is_program = file->is_program,
                                      .module_names = &resolver->module_names,
                                      .offered = &resolver->offered};
    return pk_locate_binary(&resolver->search, &wanted, &file->located, err);
}

bool pk_resolver_elf(struct pk_resolver *resolver, pk_module_id module, const struct pk_elf **elf,
                     struct pk_error *err) {
    struct pk_module_file *file = file_of(resolver, module);
    if (!file->is_located && !locate(resolver, file, err))
        return false;
    *elf = file->located.binary ? pk_binary_elf(file->located.binary) : NULL;
    return true;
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
static bool translate(const struct pk_module_file *file, const struct pk_module *mapping, uint64_t address,
                      uint64_t *offset) {
    const struct pk_elf *elf = file->located.binary ? pk_binary_elf(file->located.binary) : NULL;
    *offset = mapping->has_bias ? address - mapping->bias : address - mapping->start + mapping->file_offset;
    if (elf && mapping->is_relative && elf->segments.count)
        *offset += elf->segments.items[0].p_vaddr - elf->segments.items[0].p_offset;
    if (!elf || mapping->has_bias || mapping->is_relative)
        return true;
    if (elf->fixed_address && !mapping->end)
        return true;
    return elf->has_code ? pk_elf_address_of(elf, *offset, offset)
                         : address_in_debug_file(elf, mapping, address, offset);
}

static bool name_unnamed(struct pk_resolver *resolver, struct pk_module_file *file, bool in_code, uint64_t offset,
                         pk_string_id *id, struct pk_error *err) {
    const struct pk_elf *elf = in_code && file->located.binary ? pk_binary_elf(file->located.binary) : NULL;
    struct pk_text name = file->is_jit ? pk_text_of("") : pk_module_name(file->raw_path);
    pk_out_bytes(&resolver->scratch, name.at, name.length);
    if (elf && pk_ranges_nearest(&elf->stubs, offset)) {
        pk_out_string(&resolver->scratch, "@plt");
    } else if (!is_special(file)) {
        struct pk_range entry = elf ? pk_elf_unwind_entry(elf, offset) : (struct pk_range){0};
        pk_out_printf(&resolver->scratch, "%s0x%" PRIx64, name.length ? "+" : "", entry.end ? entry.start : offset);
        file->unnamed++;
    }
    return intern_scratch(resolver, id, err);
}

/* A damaged string table can run its names together, and that must not fail the import. */
static bool intern_cut(struct pk_run *run, const char *text, pk_string_id *id, struct pk_error *err) {
    return pk_run_string(run, (struct pk_text){text, strnlen(text, PK_MAX_NAME_BYTES)}, id, err);
}

/* For code whose name does not tell. It is known only if the profile has one runtime that compiles. */
static uint16_t jit_language(const struct pk_resolver *resolver) {
    enum pk_language found = PK_LANGUAGE_NATIVE;
    for (size_t i = 0; i < resolver->files.count; i++) {
        enum pk_language runs = resolver->files.items[i].runs;
        if (runs == PK_LANGUAGE_NATIVE || runs == PK_LANGUAGE_PYTHON || runs == found)
            continue;
        if (found)
            return PK_LANGUAGE_NATIVE;
        found = runs;
    }
    return (uint16_t)found;
}

static bool add_site(struct pk_resolver *resolver, struct pk_module_file *file, bool in_code, uint64_t offset,
                     struct pk_error *err) {
    struct pk_run *run = resolver->run;
    pk_places *places = &resolver->places;
    places->count = 0;
    file->outside += !in_code;
    if (in_code && file->located.binary
            ? !pk_binary_lookup(file->located.binary, resolver->search.debug_dirs, offset, places, err)
            : !pk_vec_push(places, ((struct pk_place){.file = ""}), err))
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
        if (file->is_jit) {
            frame.kind = PK_FRAME_JIT;
            frame.language = jit_language(resolver);
        } else if (pk_runtime_owns(file->runs, place->function ? place->function : "")) {
            frame.kind = PK_FRAME_RUNTIME;
            frame.language = (uint16_t)file->runs;
            file->interprets |= place->function && strcmp(place->function, "Builtins_InterpreterEntryTrampoline") == 0;
        }
        if (!(place->function ? intern_cut(run, place->function, &frame.function, err)
                              : name_unnamed(resolver, file, in_code, offset, &frame.function, err)) ||
            !intern_cut(run, place->file, &frame.file, err) || !pk_run_frame(run, frame, &id, err) ||
            !pk_vec_push(&resolver->pool, id, err))
            return false;
    }
    return true;
}

/* `*frame` is NULL if the map has no name for the address. */
static bool find_jit_frame(struct pk_resolver *resolver, struct pk_module_file *file, uint64_t address, int64_t now_ns,
                           int64_t *until_ns, const pk_frame_id **frame, struct pk_error *err) {
    if (!file->is_located && !locate(resolver, file, err))
        return false;
    struct pk_jit_code *code = pk_jit_map_find(&file->jit, address, now_ns, until_ns);
    *frame = code ? &code->frame : NULL;
    if (!code || code->frame)
        return true;
    file->interprets |= strcmp(code->name, "Builtin:InterpreterEntryTrampoline") == 0;
    file->names_bytecode |= strstr(code->name, ":~") != NULL;
    struct pk_frame named = {.module = file->path, .language = jit_language(resolver)};
    return pk_jit_name_read(resolver->run, pk_text_of(code->name), &named, err) &&
           pk_run_frame(resolver->run, named, &code->frame, err);
}

bool pk_resolver_frames(struct pk_resolver *resolver, pk_module_id module, uint64_t address, struct pk_frames *frames,
                        struct pk_error *err) {
    struct pk_module_file *file = file_of(resolver, module);
    *frames = (struct pk_frames){.count = 1};
    if (file->is_jit ? !find_jit_frame(resolver, file, address, INT64_MAX, &(int64_t){0}, &frames->items, err)
                     : !file->is_located && !locate(resolver, file, err))
        return false;
    if (frames->items)
        return true;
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

bool pk_resolver_name_variable(struct pk_resolver *resolver, pk_module_id module, uint64_t address, struct pk_out *name,
                               struct pk_error *err) {
    struct pk_module_file *file = file_of(resolver, module);
    uint64_t offset;
    return (file->is_located || locate(resolver, file, err)) &&
           (!file->located.binary || !translate(file, &resolver->modules.items[module].mapping, address, &offset) ||
            pk_binary_name_variable(file->located.binary, resolver->search.debug_dirs, offset, name, err));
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

bool pk_resolver_push_jit(struct pk_resolver *resolver, pk_module_id module, uint64_t address, int64_t now_ns,
                          int64_t *until_ns, pk_stack_id *stack, struct pk_error *err) {
    const pk_frame_id *frame;
    return find_jit_frame(resolver, file_of(resolver, module), address, now_ns, until_ns, &frame, err) &&
           (frame ? pk_run_push(resolver->run, stack, *frame, err)
                  : pk_resolver_push(resolver, module, address, stack, err));
}

static void compare_mappings(struct pk_resolver *resolver) {
    for (size_t i = 1; i < resolver->modules.count; i++) {
        const struct pk_module *mapping = &resolver->modules.items[i].mapping;
        struct pk_module_file *file = file_of(resolver, (pk_module_id)i);
        const struct pk_elf *elf = file->located.binary ? pk_binary_elf(file->located.binary) : NULL;
        file->is_mapped_differently |= elf && elf->has_code && mapping->is_segment &&
                                       !pk_elf_maps_as(elf, mapping->file_offset, mapping->end - mapping->start);
    }
}

bool pk_resolver_finish(struct pk_resolver *resolver, struct pk_error *err) {
    compare_mappings(resolver);
    return pk_shortfalls_note(resolver->run, &resolver->search, resolver->files.items, resolver->files.count, err);
}
