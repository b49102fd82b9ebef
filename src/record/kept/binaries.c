#include "record/kept/binaries.h"

#include "unwind/remote/binary.h"
#include "unwind/remote/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HELD = 1, LEFT_ALONE };

/* A mapping keeps a file alive as a descriptor would, and there is no low limit on their number. */
struct pk_held_binary {
    struct pk_mapped_binary *binary;
    dev_t device;
    ino_t inode; /* as `stat` has it; 0 if it was deleted already */
};

/* Holding a file keeps its file system busy, and a command may unmount one that it has mounted. */
static bool stays_mounted(dev_t device) {
    static const char *const folders[] = {"/", "/tmp", "/usr", "."};
    struct stat status;
    for (size_t i = 0; i < PK_COUNT(folders); i++)
        if (stat(folders[i], &status) == 0 && status.st_dev == device)
            return true;
    return false;
}

/* glibc adds the load bias to the addresses that it uses. */
static void undo_relocation(Elf64_Dyn *entries, size_t count, uint64_t bias) {
    for (Elf64_Dyn *entry = entries; entry < entries + count; entry++)
        if ((entry->d_tag == DT_SYMTAB || entry->d_tag == DT_STRTAB || entry->d_tag == DT_HASH ||
             entry->d_tag == DT_GNU_HASH) &&
            entry->d_un.d_ptr >= bias)
            entry->d_un.d_ptr -= bias;
}

/* A copy of memory has the exported names and the unwind tables. The program's data must stay out of the recording. */
static void clean_loaded_copy(const struct pk_elf *elf, const struct pk_maps_line *line) {
    const GElf_Phdr *segments = elf->segments.items, *end = segments + elf->segments.count;
    char *bytes = (char *)elf->bytes.at;
    uint64_t bias = 0, data_start = elf->bytes.length, dynamic_start = 0, dynamic_bytes = 0;
    for (const GElf_Phdr *segment = segments; segment < end; segment++) {
        if (segment->p_offset > elf->bytes.length || segment->p_filesz > elf->bytes.length - segment->p_offset)
            continue;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            bias = line->start - line->offset + segment->p_offset - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W && segment->p_offset < data_start)
            data_start = segment->p_offset;
        if (segment->p_type == PT_DYNAMIC && segment->p_offset % sizeof(uint64_t) == 0) {
            dynamic_start = segment->p_offset;
            dynamic_bytes = segment->p_filesz;
        }
    }
    undo_relocation((Elf64_Dyn *)(void *)(bytes + dynamic_start), dynamic_bytes / sizeof(Elf64_Dyn), bias);
    for (uint64_t at = data_start; at < elf->bytes.length; at++)
        if (at - dynamic_start >= dynamic_bytes)
            bytes[at] = 0;
}

void pk_held_binaries_add(struct pk_held_binaries *binaries, const struct pk_monitor *monitor,
                          const struct pk_process *process, const struct pk_maps_line *line) {
    struct pk_error ignored;
    char name[sizeof "root" + PATH_MAX];
    int length = snprintf(name, sizeof name, "%" PRIx64 " %" PRIx64 "%.2000s", line->device, line->inode, line->path);
    struct pk_digest key = pk_digest_bytes(name, (size_t)length);
    uint32_t fate = pk_map_get_digest(&binaries->seen, key);
    if (fate == HELD || (fate == LEFT_ALONE && !line->deleted))
        return;
    struct stat status = {0};
    snprintf(name, sizeof name, "root%s", line->path);
    bool is_wanted = line->deleted || (fstatat(process->proc_fd, name, &status, 0) == 0 &&
                                       (!monitor->launched || stays_mounted(status.st_dev)));
    struct pk_held_binary held = {.device = status.st_dev, .inode = status.st_ino};
    if (!pk_map_set_digest(&binaries->seen, key, is_wanted ? HELD : LEFT_ALONE, &ignored) || !is_wanted ||
        !pk_mapped_binary_open(process->living_tid, line, NULL, &held.binary, &ignored))
        return;
    const struct pk_elf *elf = held.binary->elf;
    if (elf && line->deleted && elf->word_bytes == 8 && !elf_nextscn(elf->handle, NULL))
        clean_loaded_copy(elf, line);
    if (!elf || !pk_vec_push(&binaries->held, held, &ignored))
        pk_mapped_binary_close(held.binary);
}

/* Through the kernel, since a file that has been truncated would fault. */
static void copy_binary(struct pk_copier *copier, const char *path, const char *bytes, size_t length) {
    char piece[PK_KEPT_PIECE_BYTES];
    if (!pk_copy_has_room(copier, length))
        return;
    uint32_t file = pk_copy_begin(copier, PKP_KEPT_BINARY, 0, path);
    for (size_t done = 0; done < length; done += sizeof piece) {
        size_t wanted = length - done < sizeof piece ? length - done : sizeof piece;
        if (pk_process_read(getpid(), (uintptr_t)bytes + done, piece, wanted) != wanted)
            return;
        pk_copy_piece(copier, file, 0, piece, wanted);
    }
}

void pk_held_binaries_finish(struct pk_held_binaries *binaries, struct pk_copier *copier) {
    const Elf64_Ehdr *vdso = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (vdso)
        copy_binary(copier, "[vdso]", (const char *)vdso, vdso->e_shoff + (size_t)vdso->e_shnum * vdso->e_shentsize);
    for (size_t i = 0; i < binaries->held.count; i++) {
        const struct pk_held_binary *held = &binaries->held.items[i];
        struct stat status;
        const struct pk_mapped_binary *binary = held->binary;
        if (stat(binary->path, &status) != 0 || status.st_dev != held->device || status.st_ino != held->inode)
            copy_binary(copier, binary->path, binary->elf->bytes.at, binary->elf->bytes.length);
        pk_mapped_binary_close(held->binary);
    }
    pk_vec_free(&binaries->held);
    pk_map_fini(&binaries->seen);
}
