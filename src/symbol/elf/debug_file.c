#include "symbol/elf/debug_file.h"

#include "symbol/elf/debuginfod.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <zlib.h>

#define SYSTEM_FOLDER "/usr/lib/debug"

/* Once it has found a file or failed, further tries do nothing. */
struct search {
    const char *build_id; /* if empty, the checksum decides */
    uint32_t checksum;
    struct pk_elf **found;
    struct pk_error *err;
    bool failed;
};

bool pk_has_debug_info(const struct pk_elf *elf) {
    return pk_elf_section(elf, ".debug_info", NULL).length || pk_elf_section(elf, ".zdebug_info", NULL).length;
}

static bool is_wanted(const struct search *search, const struct pk_elf *elf) {
    if (!pk_has_debug_info(elf) && !pk_elf_section(elf, ".symtab", NULL).length &&
        !pk_elf_section(elf, ".debug_str", NULL).length)
        return false;
    if (*search->build_id)
        return strcmp(search->build_id, elf->build_id) == 0;
    return crc32_z(0, (const Bytef *)elf->bytes.at, elf->bytes.length) == search->checksum;
}

static PK_PRINTF(2, 3) void try_path(struct search *search, const char *format, ...) {
    char path[PATH_MAX];
    va_list args;
    va_start(args, format);
    int length = vsnprintf(path, sizeof path, format, args);
    va_end(args);
    if (*search->found || search->failed || (size_t)length >= sizeof path)
        return;
    search->failed = !pk_elf_open(path, search->found, search->err);
    if (*search->found && !is_wanted(search, *search->found)) {
        pk_elf_close(*search->found);
        *search->found = NULL;
    }
}

static const char *folder_at(const pk_string_list *folders, size_t index) {
    return index < folders->count ? folders->items[index] : index == folders->count ? SYSTEM_FOLDER : NULL;
}

/* The last resort, since it may take long. */
static bool try_servers(struct search *search) {
    char *path = *search->found || search->failed ? NULL : pk_debuginfod_find(search->build_id);
    if (path)
        try_path(search, "%s", path);
    free(path);
    return !search->failed;
}

static bool try_folders(const pk_string_list *folders, const char *build_id, const char *name, struct pk_elf **out,
                        struct pk_error *err) {
    struct search search = {.build_id = build_id, .found = out, .err = err};
    const char *folder;
    *out = NULL;
    for (size_t i = 0; strlen(build_id) > 2 && (folder = folder_at(folders, i)); i++) {
        try_path(&search, "%s/.build-id/%.2s/%s.debug", folder, build_id, build_id + 2);
        try_path(&search, "%s/%s/debuginfo", folder, build_id); /* the cache of a debuginfod client */
        try_path(&search, "%s/%s.debug", folder, name);
        try_path(&search, "%s/%s.dbg", folder, name);
        try_path(&search, "%s/%s", folder, name);
    }
    return !search.failed;
}

bool pk_debug_file_by_id(const pk_string_list *folders, const char *build_id, const char *name, struct pk_elf **out,
                         struct pk_error *err) {
    return try_folders(folders, build_id, name, out, err) &&
           try_servers(&(struct search){.build_id = build_id, .found = out, .err = err});
}

static int folder_length(const char *path) {
    return (int)(pk_base_name(path) - path);
}

bool pk_debug_file_of(const pk_string_list *folders, const struct pk_elf *elf, struct pk_elf **out,
                      struct pk_error *err) {
    if (!try_folders(folders, elf->build_id, pk_base_name(elf->path), out, err))
        return false;
    struct pk_cursor link = pk_elf_cursor(elf, pk_elf_section(elf, ".gnu_debuglink", NULL));
    const char *name = pk_cursor_string(&link).at, *folder;
    pk_cursor_bytes(&link, -pk_cursor_used(&link) & 3);
    struct search search = {.build_id = elf->build_id, .checksum = pk_cursor_u32(&link), .found = out, .err = err};
    if (!pk_cursor_ok(&link)) {
        if (*elf->build_id)
            try_path(&search, "%s.debug", elf->path);
        return try_servers(&search);
    }
    try_path(&search, "%.*s.debug/%s", folder_length(elf->path), elf->path, name);
    try_path(&search, "%.*s%s", folder_length(elf->path), elf->path, name);
    for (size_t i = 0; (folder = folder_at(folders, i)); i++) {
        try_path(&search, "%s%.*s%s", folder, folder_length(elf->path), elf->path, name);
        try_path(&search, "%s/%s", folder, name);
    }
    return try_servers(&search);
}

bool pk_debug_supplement_of(const pk_string_list *folders, const struct pk_elf *debug, struct pk_elf **out,
                            struct pk_error *err) {
    char build_id[sizeof debug->build_id];
    struct pk_cursor link = pk_elf_cursor(debug, pk_elf_section(debug, ".gnu_debugaltlink", NULL));
    const char *path = pk_cursor_string(&link).at;
    pk_build_id_write(build_id, pk_cursor_bytes(&link, pk_cursor_left(&link)));
    *out = NULL;
    if (!*build_id)
        return true;
    if (!try_folders(folders, build_id, pk_base_name(path), out, err))
        return false;
    struct search search = {.build_id = build_id, .found = out, .err = err};
    try_path(&search, "%.*s%s", *path == '/' ? 0 : folder_length(debug->path), debug->path, path);
    for (size_t i = 0; i < folders->count && pk_text_starts(pk_text_of(path), SYSTEM_FOLDER); i++)
        try_path(&search, "%s%s", folders->items[i], path + strlen(SYSTEM_FOLDER));
    return try_servers(&search);
}
