/* Variables that have to be added come first, after one that counts them, and the heir's sampler takes them out again.
 * The heir's own LD_PRELOAD would override ours, so until then it is spelled ld_PRELOAD. A user who could not open the
 * library or the recording is handed a descriptor. */
#include "sampler/preload/heirs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler/file/absence.h"
#include "sampler/preload/preload.h"
#include "sampler/session.h"

#define ADDED "PROFKIT_ADDED" /* "VARIABLES,FILE,LIBRARY": a count, and two descriptors or 0 */
#define PRELOAD "LD_PRELOAD"
#define FD_FOLDER "/proc/self/fd/"

enum { MAX_ADDED = 4, NUMBER_BYTES = 12 };

static struct pk_kept_file library = {.path = ""};
static char join_entry[sizeof PKP_JOIN_VARIABLE + PATH_MAX];

static const char *value_of(const char *entry, const char *name) {
    size_t length = strlen(name);
    return strncmp(entry, name, length) == 0 && entry[length] == '=' ? entry + length + 1 : NULL;
}

const char *pk_variable_in(char *const *environment, const char *name) {
    for (; environment && *environment; environment++)
        if (value_of(*environment, name))
            return value_of(*environment, name);
    return NULL;
}

struct added {
    size_t variables;
    int file_fd, library_fd;
};

static struct added read_added(void) {
    const char *text = environ && *environ ? value_of(*environ, ADDED) : NULL;
    uint64_t numbers[3] = {0};
    for (size_t i = 0; text && i < 3; i++, text += *text == ',')
        numbers[i] = pk_os_parse(&text, 10);
    for (size_t i = 0; i < numbers[0]; i++)
        if (i == MAX_ADDED || !environ[i])
            return (struct added){0};
    return (struct added){numbers[0], (int)numbers[1], (int)numbers[2]};
}

int pk_heirs_join(const char *path) {
    int fd = read_added().file_fd;
    return fd ? pk_pkp_file_adopt(&pk_session.file, path, fd) : pk_pkp_file_open(&pk_session.file, path);
}

/* Runtimes find the auxiliary vector behind the first environment's end, so that must stay where it is. */
static void hide_added(size_t count, char **first_environment) {
    char **rest = environ + count;
    size_t kept = 0;
    /* A runtime that reads the first environment by itself passes these on, to a child that has no such descriptors. */
    memset(*environ + sizeof ADDED, '0', strlen(*environ + sizeof ADDED));
    for (; rest[kept]; kept++)
        if (value_of(rest[kept], "ld_PRELOAD"))
            rest[kept][0] = 'L', rest[kept][1] = 'D';
    if (environ == first_environment)
        environ = rest;
    else
        memmove(environ, rest, (kept + 1) * sizeof *rest);
}

void pk_heirs_init(char **first_environment) {
    struct added added = read_added();
    if (added.variables)
        hide_added(added.variables, first_environment);
    Dl_info self;
    if (!pk_session.on || !dladdr(&library, &self))
        return;
    snprintf(join_entry, sizeof join_entry, "%s=%s", PKP_JOIN_VARIABLE, pk_session.file.path);
    library.path = added.library_fd ? "" : self.dli_fname;
    /* Only root can become a user who cannot open it. */
    int fd = added.library_fd ? added.library_fd : geteuid() == 0 ? pk_os_open(library.path, O_RDONLY) : -1;
    if (fd >= 0)
        pk_os_keep(&library, fd, library.path, O_RDONLY);
}

static char *put_number(char *at, size_t number) {
    size_t digits = 1;
    for (size_t rest = number; rest >= 10; rest /= 10)
        digits++;
    for (size_t i = digits; i-- > 0; number /= 10)
        at[i] = (char)('0' + number % 10);
    at[digits] = '\0';
    return at + digits;
}

/* Appends the libraries of a list other than the sampler, each after a colon. */
static char *put_others(char *at, const char *list) {
    static const char name[] = "libprofkit-preload.so";
    for (size_t length; *list; list += length + (list[length] != '\0')) {
        length = strcspn(list, ": ");
        if (length && !memmem(list, length, name, sizeof name - 1)) {
            *at++ = ':';
            at = mempcpy(at, list, length);
        }
    }
    *at = '\0';
    return at;
}

struct plan {
    bool changes, follows;
    enum pkp_absence absence;
    int file_fd, library_fd;
    char library_by_fd[sizeof FD_FOLDER + NUMBER_BYTES];
};

/* `access` asks as the real user and without capabilities, which is how the heir will stand. */
static void plan_descriptors(struct plan *plan) {
    if (access(library.path, R_OK) != 0) {
        plan->library_fd = library.fd ? pk_os_kept_fd(&library) : -1;
        put_number(stpcpy(plan->library_by_fd, FD_FOLDER), (size_t)(plan->library_fd > 0 ? plan->library_fd : 0));
        if (plan->library_fd < 0 || access(plan->library_by_fd, R_OK) != 0)
            plan->absence = PKP_ABSENT_NO_LIBRARY;
    }
    if (!plan->absence && access(pk_session.file.path, R_OK | W_OK) != 0) {
        plan->file_fd = pk_os_kept_fd(&pk_session.file.kept);
        plan->absence = plan->file_fd < 0 ? PKP_ABSENT_NO_FILE : 0;
    }
}

static struct plan plan_for(const char *path, char *const *environment) {
    struct plan plan = {0};
    const char *joins = pk_variable_in(environment, PKP_JOIN_VARIABLE),
               *preloads = pk_variable_in(environment, PRELOAD);
    /* It may be meant for a recording of its own, or for none. */
    bool elsewhere = joins ? strcmp(joins, pk_session.file.path) != 0 : !!pk_variable_in(environment, "PROFKIT_OUTPUT");
    if (!*join_entry || elsewhere || access(path, X_OK) != 0)
        return plan;
    bool has_ours = preloads && strstr(preloads, "libprofkit-preload.so");
    plan.absence = pk_absence_of_program(path);
    if (plan.absence == PKP_ABSENT_STATIC || plan.absence == PKP_ABSENT_PRIVILEGED)
        return plan; /* it ignores the variables, and its own heirs may heed them */
    if (!plan.absence)
        plan_descriptors(&plan);
    /* The loader would complain of a library that it cannot load. */
    plan.follows = !plan.absence && !pk_session.file.header->finish_ns;
    plan.changes = !plan.follows ? has_ours && (plan.absence || plan.library_fd)
                                 : !has_ours || !joins || plan.file_fd || plan.library_fd;
    return plan;
}

static void set_flags(const struct plan *plan, int flags) {
    int saved_errno = errno;
    if (plan->follows && plan->file_fd)
        syscall(SYS_fcntl, plan->file_fd, F_SETFD, flags);
    if (plan->follows && plan->library_fd)
        syscall(SYS_fcntl, plan->library_fd, F_SETFD, flags);
    errno = saved_errno;
}

/* Everything is on the stack, since a child of vfork would leave anything else behind in its parent. */
static int start_changed(const struct plan *plan, char *const *environment, pk_starter *start, const void *context) {
    const char *preloads = pk_variable_in(environment, PRELOAD);
    const char *ours = plan->library_fd ? plan->library_by_fd : library.path;
    size_t count = 0, used = 0, list_bytes = sizeof PRELOAD + 2 + (preloads ? strlen(preloads) : 0);
    while (environment && environment[count])
        count++;
    char **entries = __builtin_alloca((MAX_ADDED + count + 1) * sizeof *entries);
    char *both = __builtin_alloca(list_bytes + strlen(ours)), *theirs = __builtin_alloca(list_bytes);
    char added[sizeof ADDED + 3 * NUMBER_BYTES];
    put_others(stpcpy(stpcpy(both, PRELOAD "="), ours), preloads ? preloads : "");
    char *list = stpcpy(theirs, plan->follows ? "ld_PRELOAD" : PRELOAD);
    bool has_others = put_others(list, preloads ? preloads : "") > list;
    *list = '=';
    if (plan->follows) {
        entries[used++] = added;
        entries[used++] = join_entry;
        entries[used++] = both;
        if (!pk_variable_in(environment, "ASAN_OPTIONS"))
            entries[used++] = (char *)"ASAN_OPTIONS=verify_asan_link_order=0";
        char *at = stpcpy(put_number(stpcpy(added, ADDED "="), used), ",");
        put_number(stpcpy(put_number(at, (size_t)plan->file_fd), ","), (size_t)plan->library_fd);
    }
    for (size_t i = 0; i < count; i++) {
        if (value_of(environment[i], PRELOAD) && has_others)
            entries[used++] = theirs;
        else if (!value_of(environment[i], PRELOAD) && !value_of(environment[i], PKP_JOIN_VARIABLE))
            entries[used++] = environment[i];
    }
    entries[used] = NULL;
    set_flags(plan, 0);
    int result = start(entries, context);
    set_flags(plan, FD_CLOEXEC);
    return result;
}

int pk_heirs_start(const char *path, char *const *environment, pk_starter *start, const void *context) {
    int saved_errno = errno;
    struct plan plan = plan_for(path, environment);
    if (plan.absence)
        pk_absence_add(pk_session.file.header, plan.absence, path);
    errno = saved_errno;
    return plan.changes ? start_changed(&plan, environment, start, context) : start(environment, context);
}

void pk_heirs_check(const char *path, char *const *environment) {
    int saved_errno = errno;
    struct plan plan = plan_for(path, environment);
    enum pkp_absence cause = plan.absence      ? plan.absence
                             : plan.library_fd ? PKP_ABSENT_NO_LIBRARY
                             : plan.file_fd    ? PKP_ABSENT_NO_FILE
                                               : PKP_ABSENT_ENVIRONMENT;
    if (plan.absence || plan.changes)
        pk_absence_add(pk_session.file.header, cause, path);
    errno = saved_errno;
}
