#include "cli/placeholder.h"

#include "base/text.h"
#include "cli/scratch.h"

#include <glob.h>
#include <sys/stat.h>

const char *pk_placeholder_fill(struct pk_arena *arena, const char *text, const char *path) {
    const char *filled = "";
    for (const char *found; filled && (found = strstr(text, PK_PLACEHOLDER)); text = found + strlen(PK_PLACEHOLDER))
        filled = pk_arena_printf(arena, "%s%.*s%s", filled, (int)(found - text), text, path);
    return filled ? pk_arena_printf(arena, "%s%s", filled, text) : NULL;
}

bool pk_placeholder_new(struct pk_arena *arena, const char *name, const char **path, struct pk_error *err) {
    const char *folder;
    if (!pk_scratch_path(name, &folder, err))
        return false;
    if (strpbrk(folder, " \t\n|&;<>()$`\\\"'*?[]{}!"))
        return pk_fail(err, PK_E_USAGE,
                       PK_PLACEHOLDER " needs a TMPDIR without blanks or a shell's special characters");
    if (mkdir(folder, S_IRWXU) != 0)
        return pk_fail_errno(err, "cannot create %s", folder);
    *path = pk_arena_printf(arena, "%s/profile", folder);
    return *path || pk_fail_memory(err);
}

bool pk_placeholder_find(struct pk_arena *arena, const char **path, struct pk_error *err) {
    const char *beside = pk_arena_printf(arena, "%s*", *path), *inside = pk_arena_printf(arena, "%s/*", *path);
    glob_t matches = {0};
    bool ok = (beside && inside && glob(beside, 0, NULL, &matches) != GLOB_NOSPACE &&
               glob(inside, GLOB_APPEND, NULL, &matches) != GLOB_NOSPACE) ||
              pk_fail_memory(err);
    const char *found = NULL;
    for (size_t i = 0; ok && i < matches.gl_pathc; i++) {
        struct stat status;
        if (stat(matches.gl_pathv[i], &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size)
            continue;
        /* To take just one would leave out a part of the run. */
        ok = !found || pk_fail(err, PK_E_USAGE,
                               "it wrote several files for " PK_PLACEHOLDER ", such as %s and %s; have it write one",
                               pk_base_name(found), pk_base_name(matches.gl_pathv[i]));
        found = matches.gl_pathv[i];
    }
    if (ok && found)
        ok = (*path = pk_arena_copy(arena, found, strlen(found))) || pk_fail_memory(err);
    else if (ok)
        ok = pk_fail(err, PK_E_USAGE, "it wrote nothing to " PK_PLACEHOLDER ", which was %s", *path);
    globfree(&matches);
    return ok;
}
