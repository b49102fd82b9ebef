#include "symbol/dwarf/split.h"

#include <limits.h>
#include <stdio.h>

/* Once it has found the unit or failed, further tries do nothing. */
struct search {
    uint64_t id;
    struct pk_elf **file;
    struct pk_debug_info *info;
    size_t *unit;
    struct pk_error *err;
    bool failed;
};

bool pk_is_skeleton(struct pk_die root) {
    return pk_die_tag(root) == DW_TAG_skeleton_unit || pk_die_has(root, DW_AT_GNU_dwo_name);
}

static bool has_unit(struct search *search) {
    size_t count = 0;
    search->failed = !pk_debug_info_init(search->info, *search->file, ".dwo", search->err) ||
                     !pk_debug_info_unit_at(search->info, UINT64_MAX, &count, search->err);
    for (*search->unit = 0; *search->unit < count; ++*search->unit)
        if (pk_debug_info_split_id(search->info, *search->unit) == search->id)
            return true;
    return false;
}

static void try_path(struct search *search, struct pk_text folder, const char *name) {
    char path[PATH_MAX];
    if (*search->file || search->failed || folder.length >= sizeof path ||
        (size_t)snprintf(path, sizeof path, "%.*s%s%s", (int)folder.length, folder.at, folder.length ? "/" : "",
                         name) >= sizeof path)
        return;
    search->failed = !pk_elf_open(path, search->file, search->err);
    if (*search->file && !has_unit(search)) {
        pk_debug_info_fini(search->info);
        *search->info = (struct pk_debug_info){0};
        pk_elf_close(*search->file);
        *search->file = NULL;
    }
}

static void try_folder(struct search *search, struct pk_text folder, const char *name) {
    try_path(search, folder, name);
    if (pk_base_name(name) != name)
        try_path(search, folder, pk_base_name(name));
}

bool pk_split_open(struct pk_die skeleton, const pk_string_list *folders, struct pk_elf **file,
                   struct pk_debug_info *out, size_t *unit, struct pk_error *err) {
    struct pk_debug_info *info = skeleton.info;
    const char *name = pk_die_string(skeleton, DW_AT_dwo_name), *directory = pk_die_string(skeleton, DW_AT_comp_dir);
    *file = NULL;
    if (!pk_debug_info_unit_at(info, pk_die_offset(skeleton), unit, err))
        return false;
    struct search search = {pk_debug_info_split_id(info, *unit), file, out, unit, err, .failed = false};
    if (!name || !search.id)
        return true;
    const char *binary = info->elf->path;
    try_path(&search, pk_text_of(directory && *name != '/' ? directory : ""), name);
    try_folder(&search, (struct pk_text){binary, (size_t)(pk_base_name(binary) - binary)}, name);
    for (size_t i = 0; i < folders->count; i++)
        try_folder(&search, pk_text_of(folders->items[i]), name);
    if (!*file)
        return !search.failed;

    /* Addresses stay in the binary, because the linker has to relocate them. */
    pk_section_fini(&out->sections[PK_DEBUG_ADDR]);
    out->sections[PK_DEBUG_ADDR] =
        pk_section_view(&info->sections[PK_DEBUG_ADDR], pk_die_number(skeleton, DW_AT_addr_base));
    out->is_split = true;
    out->skeleton_low_pc = pk_die_low_pc(skeleton);
    return true;
}
