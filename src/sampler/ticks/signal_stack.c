/* A handler of the host that asks for a signal stack runs on the lent one, so that has to be as large as the thread's
 * own. To spare address space it grows on demand, like the first thread's, in a place far from other mappings. */
#include "sampler/ticks/signal_stack.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler/os.h"

enum {
    TICK_BYTES = 24 * 1024, /* mapped from the start, beside the kernel's frame, since growing can fail */
    MOST_BYTES = 1 << 30,
    LEAST_HANDLER_BYTES = 2048,
    MAX_PLACES = 16,
};
#define DISTANCE (UINT64_C(1) << 37)

static _Atomic uintptr_t taken_bytes = DISTANCE; /* below this library */

static size_t whole_pages(size_t bytes) {
    size_t page = (size_t)getpagesize();
    return (bytes + page - 1) / page * page;
}

static size_t frame_bytes(void) {
    return (size_t)sysconf(_SC_MINSIGSTKSZ);
}

static size_t first_bytes(void) {
    return whole_pages(frame_bytes() + TICK_BYTES);
}

static size_t growth_limit(void) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_STACK, &limit);
    return limit.rlim_cur < MOST_BYTES ? whole_pages(limit.rlim_cur) : MOST_BYTES;
}

bool pk_signal_stack_covers(size_t bytes) {
    return bytes <= growth_limit();
}

static bool map_at(uintptr_t address, size_t bytes, int protection, int flags) {
    return syscall(SYS_mmap, address, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | flags, -1,
                   0) == (long)address;
}

static void map_stack(struct pk_signal_stack *lent) {
    size_t page = (size_t)getpagesize(), first = first_bytes(), bytes = growth_limit();
    bytes = bytes > first ? bytes : first;
    for (int place = 0; !lent->top && place < MAX_PLACES; place++) {
        uintptr_t skipped = place ? DISTANCE : 0;
        uintptr_t top =
            (uintptr_t)&taken_bytes / page * page - skipped - atomic_fetch_add(&taken_bytes, skipped + bytes + page);
        if (!map_at(top - bytes - page, page, PROT_NONE, 0))
            continue;
        if (map_at(top - first, first, PROT_READ | PROT_WRITE, MAP_GROWSDOWN | MAP_STACK))
            *lent = (struct pk_signal_stack){.top = top, .bytes = bytes};
        else
            syscall(SYS_munmap, top - bytes - page, page);
    }
}

void pk_signal_stack_free(struct pk_signal_stack *lent) {
    if (!lent->top)
        return;
    syscall(SYS_munmap, lent->top - first_bytes(), first_bytes());
    syscall(SYS_munmap, lent->top - lent->bytes - (size_t)getpagesize(), getpagesize());
    lent->top = 0;
}

static int set_stack(const stack_t *wanted, stack_t *old) {
    return (int)syscall(SYS_sigaltstack, wanted, old);
}

static stack_t stack_of(const struct pk_signal_stack *lent) {
    return (stack_t){.ss_sp = (void *)(lent->top - lent->bytes), .ss_size = lent->bytes}; // NOLINT(*-int-to-ptr)
}

static bool is_lent(const struct pk_signal_stack *lent, const stack_t *stack) {
    return lent->top && stack->ss_sp == stack_of(lent).ss_sp;
}

void pk_signal_stack_lend(struct pk_signal_stack *lent) {
    map_stack(lent);
    stack_t present, ours = stack_of(lent);
    if (lent->top && set_stack(NULL, &present) == 0 && present.ss_flags & SS_DISABLE)
        set_stack(&ours, NULL);
}

void pk_signal_stack_take_back(struct pk_signal_stack *lent) {
    stack_t present;
    if (lent->top && set_stack(NULL, &present) == 0 && is_lent(lent, &present))
        set_stack(lent->stands_in.ss_size ? &lent->stands_in : &(stack_t){.ss_flags = SS_DISABLE}, NULL);
    lent->stands_in = (stack_t){0};
}

int pk_signal_stack_for_host(struct pk_signal_stack *lent, const stack_t *wanted, stack_t *old) {
    /* The kernel judges the arguments first. No tick may come until a stack that is too small has been replaced. */
    uint64_t all = UINT64_MAX, mask;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof mask);
    int result = set_stack(wanted, old);
    if (result == 0 && old && is_lent(lent, old)) {
        int running = old->ss_flags & SS_ONSTACK;
        *old = lent->stands_in;
        old->ss_flags = old->ss_size ? old->ss_flags | running : SS_DISABLE;
    }
    stack_t present, ours = stack_of(lent);
    if (result == 0 && wanted && lent->top && set_stack(NULL, &present) == 0) {
        bool too_small = present.ss_size < frame_bytes() + LEAST_HANDLER_BYTES;
        lent->stands_in = too_small ? present : (stack_t){0};
        if (too_small)
            set_stack(&ours, NULL);
    }
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
    return result;
}

#ifdef __x86_64__
void pk_call_on_stack(siginfo_t *info, void *context, void (*function)(siginfo_t *, void *), uintptr_t top);
__asm__(".pushsection .text\n"
        ".globl pk_call_on_stack; .hidden pk_call_on_stack; .type pk_call_on_stack, @function\n"
        "pk_call_on_stack: .cfi_startproc\n"
        "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
        "mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
        "mov %rcx, %rsp; call *%rdx\n"
        "leave; .cfi_def_cfa %rsp, 8\n"
        "ret; .cfi_endproc; .size pk_call_on_stack, . - pk_call_on_stack\n"
        ".popsection");
#else
#define pk_call_on_stack(info, context, function, top) (function)(info, context)
#endif

void pk_signal_stack_call(void (*function)(siginfo_t *info, void *context), siginfo_t *info, void *context,
                          const struct pk_signal_stack *lent) {
    if (lent && lent->top && lent->top - (uintptr_t)context > lent->bytes)
        pk_call_on_stack(info, context, function, lent->top);
    else
        function(info, context);
}
