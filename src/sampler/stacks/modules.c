#include "sampler/stacks/modules.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler/os.h"

enum { SLOTS = 16384, MAX_PROBES = 512, ARENA_BYTES = 4 << 20, FIRST_PAGE = 4096, SCRATCH_BYTES = 2 * PATH_MAX };

static const struct pk_module *_Atomic slots[SLOTS];
static char *arena;
static _Atomic size_t arena_used;

/* The program, libc and the sampler are never unloaded, so their ranges need no checking with the loader. */
static const struct pk_module *pinned[3];

static const struct link_map *loader;
static void (*_Atomic listener)(const struct link_map *module);

/* What `dlopen` loads is listed after the loader. So are some libraries that came with the program, which is no harm.
 */
static bool precedes_loader(const struct link_map *wanted) {
    const struct link_map *map = loader;
    while (map && map != wanted)
        map = map->l_prev;
    return map;
}

/* CPython never unloads its extension modules. */
static bool is_extension(const char *path) {
    return strstr(path, ".cpython-3");
}

/* Only notes in the first page are read, since that is mapped whatever is loaded at this address later. */
static void find_build_id(struct pk_module *module) {
    const ElfW(Ehdr) *elf = (const void *)module->start;
    if (!pk_os_readable(module->start) || memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0 ||
        elf->e_phoff + elf->e_phnum * sizeof(ElfW(Phdr)) > FIRST_PAGE)
        return;
    const ElfW(Phdr) *segments = (const void *)(module->start + elf->e_phoff);
    for (size_t i = 0; i < elf->e_phnum; i++) {
        size_t at = segments[i].p_vaddr + module->bias - module->start, end = at + segments[i].p_memsz;
        size_t padding = segments[i].p_align == 8 ? 7 : 3;
        while (segments[i].p_type == PT_NOTE && end <= FIRST_PAGE && at + sizeof(ElfW(Nhdr)) <= end) {
            const ElfW(Nhdr) *note = (const void *)(module->start + at);
            size_t value = (at + sizeof *note + note->n_namesz + padding) & ~padding;
            if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && value + note->n_descsz <= end &&
                memcmp(note + 1, "GNU", 4) == 0 && note->n_descsz <= sizeof module->build_id) {
                module->build_id_offset = (uint32_t)value;
                module->build_id_length = note->n_descsz;
                memcpy(module->build_id, (const void *)(module->start + value), note->n_descsz);
                return;
            }
            at = (value + note->n_descsz + padding) & ~padding;
        }
    }
}

/* The path on a line of /proc/self/maps, if the line covers `address`. */
static const char *path_on_line(const char *line, uintptr_t address) {
    uintptr_t start = pk_os_parse(&line, 16);
    line += *line == '-';
    if (address < start || address >= pk_os_parse(&line, 16))
        return NULL;
    return line + strcspn(line, "/[");
}

/* The loader has no name for the program, and only a relative one for `dlopen("./plugin.so")`. The result points
 * into `scratch`. */
static const char *mapped_path(uintptr_t address, char *scratch) {
    int fd = pk_os_open("/proc/self/maps", O_RDONLY);
    const char *path = NULL;
    size_t held = 0;
    for (long got; !path && (got = syscall(SYS_read, fd, scratch + held, SCRATCH_BYTES - held)) > 0;) {
        char *line = scratch, *end = scratch + held + got;
        for (char *newline; !path && (newline = memchr(line, '\n', (size_t)(end - line))); line = newline + 1) {
            *newline = '\0';
            path = path_on_line(line, address);
        }
        held = (size_t)(end - line);
        if (!path)
            memmove(scratch, line, held);
    }
    pk_os_close(fd);
    return path;
}

static struct pk_module *new_module(const struct dl_find_object *found) {
    const char *name = found->dlfo_link_map->l_name;
    char *scratch = name[0] == '/' ? NULL : pk_os_map(SCRATCH_BYTES);
    const char *path = scratch ? mapped_path((uintptr_t)found->dlfo_map_start, scratch) : NULL;
    if (!path)
        path = name;
    size_t length = strnlen(path, PATH_MAX), bytes = (sizeof(struct pk_module) + length + 8) & ~(size_t)7;
    size_t at = atomic_fetch_add(&arena_used, bytes);
    struct pk_module *module = arena && at + bytes <= ARENA_BYTES ? (struct pk_module *)(arena + at) : NULL;
    if (module) {
        module->start = (uintptr_t)found->dlfo_map_start;
        module->end = (uintptr_t)found->dlfo_map_end;
        module->bias = found->dlfo_link_map->l_addr;
        module->eh_frame_hdr = found->dlfo_eh_frame;
        module->is_program = !name[0];
        module->permanent = module->is_program || precedes_loader(found->dlfo_link_map) || is_extension(name);
        module->name_hash = pk_hash(name, strlen(name));
        memcpy(module->path, path, length);
        find_build_id(module);
#ifndef PK_STATIC_LIBRARY
        module->hidden = (uintptr_t)&new_module - module->start < module->end - module->start;
#endif
    }
    pk_os_unmap(scratch, SCRATCH_BYTES);
    return module;
}

static bool is_loaded_as(const struct pk_module *module, const struct dl_find_object *found) {
    if (module->start != (uintptr_t)found->dlfo_map_start || module->end != (uintptr_t)found->dlfo_map_end ||
        module->eh_frame_hdr != found->dlfo_eh_frame)
        return false;
    if (module->build_id_length)
        return memcmp((const void *)(module->start + module->build_id_offset), module->build_id,
                      module->build_id_length) == 0;
    const char *name = found->dlfo_link_map->l_name;
    return module->name_hash == pk_hash(name, strlen(name));
}

PK_OUT_OF_LINE const struct pk_module *pk_module_at(uintptr_t address) {
    for (size_t i = 0; i < sizeof pinned / sizeof *pinned; i++)
        if (pinned[i] && address - pinned[i]->start < pinned[i]->end - pinned[i]->start)
            return pinned[i];
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return NULL;
    struct pk_module *fresh = NULL;
    for (size_t probe = 0; probe < MAX_PROBES; probe++) {
        size_t slot = (((uintptr_t)found.dlfo_map_start >> 12) + probe) % SLOTS;
        const struct pk_module *module = atomic_load_explicit(&slots[slot], memory_order_acquire);
        if (!module) {
            fresh = fresh ? fresh : new_module(&found);
            if (!fresh)
                return NULL;
            fresh->tag = (uint64_t)(slot + 1) << PK_FRAME_ADDRESS_BITS;
            if (atomic_compare_exchange_strong(&slots[slot], &module, fresh)) {
                if (listener)
                    listener(found.dlfo_link_map);
                return fresh;
            }
        }
        if (is_loaded_as(module, &found))
            return module;
    }
    return NULL;
}

const struct pk_module *pk_module_of_frame(uint64_t word) {
    size_t number = word >> PK_FRAME_ADDRESS_BITS;
    return number ? atomic_load_explicit(&slots[number - 1], memory_order_acquire) : NULL;
}

void pk_modules_on_new(void (*tell)(const struct link_map *module)) {
    listener = tell;
}

void pk_modules_init(void) {
    struct dl_find_object found;
    arena = pk_os_map(ARENA_BYTES);
    if (_dl_find_object((void *)getauxval(AT_BASE), &found) == 0)
        loader = found.dlfo_link_map;
    pinned[0] = pk_module_at(getauxval(AT_ENTRY));
    pinned[1] = pk_module_at((uintptr_t)gnu_get_libc_version());
    pinned[2] = pk_module_at((uintptr_t)&pk_modules_init);
}

const struct link_map *pk_modules_first(void) {
    struct dl_find_object own;
    const struct link_map *module = _dl_find_object((void *)pk_modules_first, &own) == 0 ? own.dlfo_link_map : NULL;
    while (module && module->l_prev)
        module = module->l_prev;
    return module;
}
