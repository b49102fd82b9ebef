#include "record/program.h"

#include "record/proc.h"
#include "sampler/format.h"
#include "symbol/elf/file.h"

#include <fcntl.h>

static uint64_t obstacle_in_linking(const struct pk_elf *elf) {
    for (size_t i = 0; i < elf->segments.count; i++) {
        const GElf_Phdr *segment = &elf->segments.items[i];
        if (segment->p_type != PT_INTERP)
            continue;
        struct pk_cursor file = pk_cursor_over(elf->bytes, 0);
        pk_cursor_bytes(&file, segment->p_offset);
        return elf->word_bytes != 8 || pk_text_find(pk_cursor_string(&file), "ld-musl") ? PKP_MODE_FOREIGN : 0;
    }
    /* The loader has no interpreter either, and can be run with a program as its argument. */
    return strstr(pk_base_name(elf->path), "ld-linux") ? 0 : PKP_MODE_STATIC;
}

static uint64_t obstacle_in(const struct pk_elf *elf) {
    return obstacle_in_linking(elf) | (pk_elf_section(elf, ".go.buildinfo", NULL).length ? PKP_MODE_GO : 0);
}

uint64_t pk_program_obstacle(const char *path) {
    char head[256];
    if (pk_text_starts(pk_proc_read(AT_FDCWD, path, head, sizeof head), "#!")) {
        char *interpreter = head + 2 + strspn(head + 2, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = '\0';
        path = interpreter;
    }
    struct pk_elf *elf = NULL;
    struct pk_error unread;
    uint64_t obstacle = pk_elf_open(path, &elf, &unread) && elf ? obstacle_in(elf) : 0;
    pk_elf_close(elf);
    return obstacle;
}
