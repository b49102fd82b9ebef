#include "symbol/elf/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FUNCTION(library, name) ((__typeof__(&(name)))dlsym(library, #name))

static const char *problem;

char *pk_debuginfod_find(const char *build_id) {
    const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!urls || !*urls || problem || !*build_id)
        return NULL;
    /* It brings curl and some thirty more libraries, which would slow the start of every command. */
    void *library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY);
    debuginfod_client *client = library ? FUNCTION(library, debuginfod_begin)() : NULL;
    if (!client) {
        problem = DEBUGINFOD_SONAME " could not be loaded";
        return NULL;
    }
    char *path = NULL;
    int fd = FUNCTION(library, debuginfod_find_debuginfo)(client, (const unsigned char *)build_id, 0, &path);
    FUNCTION(library, debuginfod_end)(client);
    if (fd >= 0)
        close(fd);
    else if (fd != -ENOENT && fd != -EFBIG)
        problem = strerror(-fd);
    return fd >= 0 ? path : NULL;
}

const char *pk_debuginfod_problem(void) {
    return problem;
}
