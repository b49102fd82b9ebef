#include "symbol/search.h"

#include "base/containers/strtab.h"
#include "symbol/binary.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

struct pk_symbol_cache {
    struct pk_strtab paths;
    pk_binaries binaries; /* by path, with links resolved; NULL where there is none */
};

void pk_symbol_cache_free(struct pk_symbol_cache *cache) {
    if (!cache)
        return;
    for (size_t i = 0; i < cache->binaries.count; i++)
        pk_binary_free(cache->binaries.items[i]);
    pk_vec_free(&cache->binaries);
    pk_strtab_fini(&cache->paths);
    free(cache);
}

bool pk_search_open(const struct pk_symbol_search *search, const char *path, struct pk_binary **out,
                    struct pk_error *err) {
    char real[PATH_MAX];
    *out = NULL;
    if (!realpath(path, real))
        return errno != ENOMEM || pk_fail_memory(err);
    if (!*search->cache && !pk_array_new(*search->cache, 1, err))
        return false;
    struct pk_symbol_cache *cache = *search->cache;
    uint32_t id;
    if (!pk_strtab_intern(&cache->paths, pk_text_of(real), &id, err))
        return false;
    if (id >= cache->binaries.count) {
        struct pk_elf *elf;
        if (!pk_vec_extend(&cache->binaries, (size_t)id + 1, err) || !pk_elf_open(real, &elf, err) ||
            (elf && !pk_binary_new(elf, &cache->binaries.items[id], err)))
            return false;
    }
    *out = cache->binaries.items[id];
    return true;
}

const char *pk_why_no_binary(const char *path) {
    struct stat status;
    struct pk_elf_image image = {0};
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || access(path, R_OK) != 0)
        return NULL;
    bool is_cut = !pk_elf_image_map(&image, path) ||
                  memcmp(image.bytes.at, ELFMAG, image.bytes.length < SELFMAG ? image.bytes.length : SELFMAG) == 0;
    pk_elf_image_close(&image);
    return is_cut ? "truncated" : "not an ELF file";
}

bool pk_names_jit_code(const char *path) {
    struct pk_text name = pk_text_of(pk_base_name(path));
    return (pk_text_starts(name, "perf-") && pk_text_ends(name, ".map")) ||
           (pk_text_starts(name, "jit-") && pk_text_ends(name, ".dump"));
}

static bool check_binary(const struct pk_symbol_search *search, const char *path, struct pk_error *err) {
    struct pk_binary *binary;
    if (access(path, R_OK) != 0)
        return pk_fail_errno(err, "--binary=%s", path);
    if (!pk_search_open(search, path, &binary, err))
        return false;
    const struct pk_elf *elf = binary ? pk_binary_elf(binary) : NULL;
    if (elf && pk_elf_is_truncated(elf))
        return pk_fail(err, PK_E_FORMAT, "--binary=%s is truncated: it has %zu of its %" PRIu64 " bytes", path,
                       elf->bytes.length, elf->whole_bytes);
    const char *flaw = elf || pk_names_jit_code(path) ? NULL : pk_why_no_binary(path);
    return !flaw || pk_fail(err, PK_E_FORMAT, "--binary=%s is %s", path, flaw);
}

bool pk_search_check(const struct pk_symbol_search *search, struct pk_error *err) {
    for (size_t i = 0; i < search->binaries->count; i++)
        if (!check_binary(search, search->binaries->items[i], err))
            return false;
    for (size_t i = 0; i < search->debug_dirs->count; i++)
        if (access(search->debug_dirs->items[i], X_OK) != 0)
            return pk_fail_errno(err, "--debug-dir=%s", search->debug_dirs->items[i]);
    return true;
}
