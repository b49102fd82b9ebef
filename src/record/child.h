/* Commands that profkit runs. While any is running, signals that would end profkit go to them instead. */
#ifndef PK_RECORD_CHILD_H
#define PK_RECORD_CHILD_H

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

/* Fails if there is no such program, before anything is done for it. */
PK_MUST_USE bool pk_child_check(const char *program, struct pk_error *err);

/* As pk_program_obstacle, of the file that would be run. */
uint64_t pk_child_obstacle(const char *program);

struct pk_child {
    const char *const *argv;
    const char *const *variables; /* "NAME=VALUE", ending with NULL; they replace those of our environment */
    int stdin_fd, stdout_fd;      /* 0 leaves it ours */
    /* The child waits for this before its `exec`, and never gets there if this fails. It may be NULL. */
    bool (*prepare)(pid_t pid, void *context, struct pk_error *err);
    void *context;
};

PK_MUST_USE bool pk_child_start(const struct pk_child *child, pid_t *pid, struct pk_error *err);
bool pk_child_is_running(pid_t pid);
PK_MUST_USE bool pk_child_wait(pid_t pid, int *wait_status, struct pk_error *err);

/* The last signal, such as SIGINT, that was meant to end profkit while a command ran, or 0. Start no more after it. */
int pk_child_interruption(void);

/* Why the loader would ignore LD_PRELOAD for this program, as a clause. */
const char *pk_child_why_no_preload(const char *program);

#endif
