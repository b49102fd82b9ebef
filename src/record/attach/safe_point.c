#include "record/attach/safe_point.h"

#include "record/attach/exports.h"
#include "record/proc.h"
#include "record/refusal.h"
#include "record/transfer.h"
#include "sampler/file/wait.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

enum {
    ROUNDS_EXACT = 24,
    FIRST_LIBC_FRAMES = 2, /* __libc_start_main and its helper, or clone and start_thread */
    NEEDED_STACK_BYTES = 32 * 1024,
};

static bool is_named(const struct pk_placed *module, const char *prefix) {
    return pk_text_starts(pk_text_of(pk_base_name(module->binary->path)), prefix);
}

static bool allocates(pid_t pid, const struct pk_placed *module) {
    return pk_export_find(pid, module, "malloc") || pk_export_find(pid, module, "mallocx") ||
           pk_export_find(pid, module, "tc_malloc") || pk_export_find(pid, module, "mi_malloc");
}

static bool classify(struct pk_host *host, const struct pk_placed *module, struct pk_error *err) {
    const struct pk_elf *elf = module->binary->elf;
    if (pk_export_find(host->tid, module, "gnu_get_libc_version") && !host->libc) {
        host->libc = module;
        return true;
    }
    bool is_allocator = allocates(host->tid, module);
    if (is_named(module, "libprofkit-attach."))
        host->sampler = module;
    host->has_preload |= is_named(module, "libprofkit-preload.");
    host->has_own_malloc |= module->is_program && is_allocator;
    host->is_go |= module->is_program && elf && pk_elf_section(elf, ".go.buildinfo", NULL).length;
    bool is_delicate = is_allocator || is_named(module, "libprofkit") || is_named(module, "ld-linux") ||
                       is_named(module, "libgcc_s.") || is_named(module, "[vdso]");
    return !is_delicate || pk_vec_push(&host->delicate, module, err);
}

bool pk_host_read(struct pk_host *host, struct pk_error *err) {
    if (!host->stacks.space.binaries)
        pk_process_stacks_init(&host->stacks, &host->binaries, host->pid, NULL, PKP_MAX_DEPTH);
    const struct pk_space *space = &host->stacks.space;
    host->tid = host->stacks.space.pid = pk_living_thread(host->pid);
    host->libc = host->sampler = NULL;
    host->delicate.count = 0;
    bool ok = pk_space_load(&host->stacks.space, err);
    for (size_t i = 0; ok && i < space->ranges.count; i++)
        ok = !space->ranges.items[i].placed || classify(host, space->ranges.items[i].placed, err);
    return ok;
}

void pk_host_fini(struct pk_host *host) {
    pk_vec_free(&host->delicate);
    pk_process_stacks_fini(&host->stacks);
    pk_binaries_fini(&host->binaries);
}

/* The round from which a thread may be taken out of this call. No lock that matters is held across these. Of the waits
 * on a futex, locks use the plain kind, and conditions, semaphores and `pthread_join` the other. */
static unsigned first_round_for(uint64_t call, uint64_t first_argument, uint64_t second_argument) {
    switch (pk_wait_resumed_call((long)call, first_argument, second_argument)) {
    case SYS_futex:
        return (second_argument & (uint64_t)FUTEX_CMD_MASK & 0x7f) == FUTEX_WAIT_BITSET ? PK_ROUNDS_AWAKE : UINT32_MAX;
    case SYS_poll:
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_read:
    case SYS_readv:
        return PK_ROUNDS_AWAKE;
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_rt_sigtimedwait:
    case SYS_accept:
    case SYS_accept4:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_wait4:
    case SYS_waitid:
        return ROUNDS_EXACT;
    default:
        return UINT32_MAX;
    }
}

static bool is_worth_stopping(pid_t pid, pid_t tid, unsigned round) {
    char path[64], buffer[256];
    snprintf(path, sizeof path, "/proc/%d/task/%d/syscall", pid, tid);
    struct pk_text rest = pk_proc_read(AT_FDCWD, path, buffer, sizeof buffer);
    uint64_t call, first, second;
    return pk_text_starts(rest, "running") ||
           (pk_text_take_decimal(&rest, &call) && pk_text_take_hex(&rest, &first) && pk_text_take_hex(&rest, &second) &&
            first_round_for(call, first, second) <= round);
}

static bool is_in(const struct pk_walked_frame *frame, const struct pk_placed *module) {
    return frame->placed && frame->placed->binary == module->binary;
}

/* libc may be on the stack only where the thread began, and where it sleeps. Anywhere else it has called back, as
 * `fork`, `exit`, `dl_iterate_phdr` and signal handlers do, or is at work. */
static bool has_safe_stack(const struct pk_host *host, const struct pk_walk *walk, bool sleeps) {
    size_t first = 0, end = walk->count, libc_frames = 0;
    if (walk->end != PK_WALK_WHOLE)
        return false;
    end -= end && walk->frames[end - 1].placed && walk->frames[end - 1].placed->is_program; /* _start */
    for (; end && is_in(&walk->frames[end - 1], host->libc); end--)
        libc_frames++;
    while (sleeps && first < end && is_in(&walk->frames[first], host->libc))
        first++;
    for (size_t i = first; i < end; i++) {
        if (is_in(&walk->frames[i], host->libc))
            return false;
        for (size_t j = 0; j < host->delicate.count; j++)
            if (is_in(&walk->frames[i], host->delicate.items[j]))
                return false;
    }
    /* A thread may begin right at the call in which it sleeps, as one does whose function ends in a jump to `pause`. */
    return libc_frames && (first < end ? libc_frames <= FIRST_LIBC_FRAMES : sleeps);
}

/* The main thread's stack grows as it is used. */
static bool has_room(pid_t tid, uint64_t sp) {
    struct pk_maps maps = {0};
    struct pk_error gone;
    bool has = false;
    for (size_t i = 0; (i || pk_maps_read(&maps, tid, &gone)) && i < maps.lines.count; i++) {
        const struct pk_maps_line *line = &maps.lines.items[i];
        has |= line->start <= sp && sp < line->end &&
               (sp - line->start >= NEEDED_STACK_BYTES || strcmp(line->path, "[stack]") == 0);
    }
    pk_maps_fini(&maps);
    return has;
}

static bool is_safe(struct pk_host *host, pid_t tid, const struct user_regs_struct *at) {
    bool sleeps = pk_stop_will_restart(at);
    if (!pk_stop_is_64_bit(at) || (sleeps && first_round_for(at->orig_rax, at->rdi, at->rsi) == UINT32_MAX))
        return false;
    const struct pk_walk *walk =
        pk_process_stacks_walk(&host->stacks, tid, (struct pk_registers){at->rip, at->rsp, at->rbp, true});
    return has_safe_stack(host, walk, sleeps) && has_room(tid, at->rsp);
}

static bool try_thread(struct pk_host *host, pid_t tid, struct user_regs_struct *registers) {
    int signo = 0;
    enum pk_stop stop = pk_stop_request(tid) ? pk_stop_check(tid, true, 0, &signo) : PK_STOP_GONE;
    struct pk_transfer transfer;
    if (stop == PK_STOP_REQUESTED && pk_stop_registers(tid, registers)) {
        if (pk_transfer_begin(&transfer, tid, registers))
            while (pk_transfer_continue(&transfer, pk_stop_check(tid, true, 0, &signo), false))
                continue;
        else if (is_safe(host, tid, registers))
            return true;
    }
    pk_stop_release(tid, signo);
    return false;
}

pid_t pk_safe_point_seek(struct pk_host *host, unsigned round, struct user_regs_struct *registers) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", host->pid);
    DIR *folder = opendir(path);
    pid_t found = 0;
    for (const struct dirent *entry; folder && !found && (entry = readdir(folder));) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (tid && is_worth_stopping(host->pid, tid, round) &&
            pk_bystanders_ask(&host->bystanders, host->pid, tid) == PK_LEAVE_GIVEN && try_thread(host, tid, registers))
            found = tid;
    }
    if (folder)
        closedir(folder);
    return found;
}
