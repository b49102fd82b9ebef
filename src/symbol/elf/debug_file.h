/* Finds separate debug files where gdb does: by build id and by debug link, in the given folders and /usr/lib/debug,
 * and then through debuginfod. `*out` is NULL if there is none. A file of another build is never returned. */
#ifndef PK_SYMBOL_ELF_DEBUG_FILE_H
#define PK_SYMBOL_ELF_DEBUG_FILE_H

#include "symbol/elf/file.h"

bool pk_has_debug_info(const struct pk_elf *elf);

/* `name` is the binary's base name, which a file in one of `folders` may have, with or without ".debug". */
PK_MUST_USE bool pk_debug_file_by_id(const pk_string_list *folders, const char *build_id, const char *name,
                                     struct pk_elf **out, struct pk_error *err);
PK_MUST_USE bool pk_debug_file_of(const pk_string_list *folders, const struct pk_elf *elf, struct pk_elf **out,
                                  struct pk_error *err);
/* The file that dwz moved a debug file's shared entries to. */
PK_MUST_USE bool pk_debug_supplement_of(const pk_string_list *folders, const struct pk_elf *debug, struct pk_elf **out,
                                        struct pk_error *err);

#endif
