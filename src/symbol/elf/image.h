/* The bytes of a binary in memory. They are private and writable, as libelf expects. */
#ifndef PK_SYMBOL_ELF_IMAGE_H
#define PK_SYMBOL_ELF_IMAGE_H

#include "base/text.h"

#include <signal.h>

/* It must not move while it is open. */
struct pk_elf_image {
    struct pk_text bytes;
    int64_t modified_s;
    volatile sig_atomic_t shrank; /* the file was truncated meanwhile, and what it lost reads as zeros */
    struct pk_elf_image *_Atomic next;
};

/* These are false if there is nothing to read. A device or a pipe is never opened, as a profile can name any path.
 * Not thread-safe, though any thread may read the bytes. */
bool pk_elf_image_map(struct pk_elf_image *image, const char *path);
bool pk_elf_image_copy(struct pk_elf_image *image, struct pk_text bytes);
/* Accepts a zeroed image. */
void pk_elf_image_close(struct pk_elf_image *image);

#endif
