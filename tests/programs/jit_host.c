/* Usage: jit_host map|dump. A JIT compiler in miniature: three functions take one address in turn, each for as much CPU
 * time as its name says. The last is then moved, which only a jitdump can tell. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const unsigned char count_down[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};

static void write_record(int fd, uint32_t kind, const uint64_t *fields, size_t count, const char *name) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t record[32] = {0, (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec, (uint64_t)getpid()};
    size_t bytes = (3 + count) * sizeof *record + strlen(name) + 1;
    record[0] = kind | bytes << 32;
    memcpy(record + 3, fields, count * sizeof *fields);
    memcpy(record + 3 + count, name, strlen(name) + 1);
    if (write(fd, record, bytes) != (ssize_t)bytes)
        _exit(1);
}

static __attribute__((noinline)) void run(unsigned char *code, long ms) {
    memcpy(code, count_down, sizeof count_down);
    for (clock_t end = clock() + ms * (CLOCKS_PER_SEC / 1000); clock() < end;)
        ((void (*)(long))(void *)code)(2000000);
}

int main(int argc, char **argv) {
    static const char *const names[] = {"JS:~for100 /app/a.js:1:1", "JS:^for200 /app/a.js:2:1",
                                        "JS:*for300 /app/a.js:3:1"};
    const uint32_t header[10] = {0x4a695444, 1, sizeof header, 62, 0, (uint32_t)getpid()};
    int is_dump = argc > 1 && strcmp(argv[1], "dump") == 0;
    char path[64];
    snprintf(path, sizeof path, is_dump ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
    int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    unsigned char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t at = (uintptr_t)code;
    if (is_dump && (write(fd, header, sizeof header) < 0 ||
                    mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED))
        return 1;
    for (int i = 0; i < 3; i++) {
        if (is_dump)
            write_record(fd, 0, (uint64_t[]){at, at, sizeof count_down, (uint64_t)i}, 4, names[i]);
        else
            dprintf(fd, "%lx %zx %s\n", at, sizeof count_down, names[i]);
        run(code, is_dump && i == 2 ? 100 : 100L * (i + 1));
        usleep(100000); /* as code lies dead for a while before its place is taken */
    }
    if (is_dump) {
        write_record(fd, 1, (uint64_t[]){at + 64, at, at + 64, sizeof count_down, 2}, 5, "");
        run(code + 64, 200);
    }
    return unlink(path);
}
