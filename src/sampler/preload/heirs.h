/* How a program that this process starts comes to join the recording, whatever its environment and its user. */
#ifndef PK_SAMPLER_PRELOAD_HEIRS_H
#define PK_SAMPLER_PRELOAD_HEIRS_H

#include <stdbool.h>

/* The value of a variable, or NULL. Shells define a getenv of their own, which does not work before `main`. */
const char *pk_variable_in(char *const *environment, const char *name);

/* Opens the session's file as the parent has arranged. Returns 0 or an errno value. */
int pk_heirs_join(const char *path);

/* Call once, from the constructor. Takes out of `environ` what the parent's sampler added to it. */
void pk_heirs_init(char **first_environment);

typedef int pk_starter(char *const *environment, const void *context);

/* Returns what `start` does, given the environment that the program at `path` needs. If it cannot be recorded, that is
 * noted. Safe in a signal handler and after vfork. */
int pk_heirs_start(const char *path, char *const *environment, pk_starter *start, const void *context);

/* Notes the program as not recorded, unless `environment` will do as it is. */
void pk_heirs_check(const char *path, char *const *environment);

#endif
