#include "unwind/remote/memory.h"

#include <sys/uio.h>

size_t pk_process_read(pid_t pid, uint64_t address, void *to, size_t bytes) {
    ssize_t got = process_vm_readv(pid, &(struct iovec){to, bytes}, 1, &(struct iovec){(void *)address, bytes}, 1, 0);
    return got < 0 ? 0 : (size_t)got;
}

static bool read_from(struct pk_text from, uint64_t offset, void *to, size_t bytes) {
    if (offset >= from.length || bytes > from.length - offset)
        return false;
    memcpy(to, from.at + offset, bytes);
    return true;
}

bool pk_memory_read(struct pk_memory *memory, uint64_t address, void *to, size_t bytes) {
    if (read_from(memory->copy, address - memory->copy_start, to, bytes) ||
        read_from((struct pk_text){memory->block, memory->held}, address - memory->block_start, to, bytes))
        return true;
    if (!memory->pid)
        return false;
    if (bytes > sizeof memory->block / 2)
        return pk_process_read(memory->pid, address, to, bytes) == bytes;
    memory->block_start = address & ~(uint64_t)255;
    memory->held = pk_process_read(memory->pid, memory->block_start, memory->block, sizeof memory->block);
    return read_from((struct pk_text){memory->block, memory->held}, address - memory->block_start, to, bytes);
}
