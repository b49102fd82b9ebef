/* At an exit, lets `record` look at the resident pages a last time. Under --leaks, a clean one is also searched. */
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>
#include <unistd.h>
#include <unwind.h>

#include "sampler/heap/addresses.h"
#include "sampler/heap/looks.h"
#include "sampler/preload/mappings.h"
#include "sampler/preload/preload.h"
#include "sampler/stacks/interpreted.h"
#include "sampler/thread.h"

enum { WORTH_A_LOOK_BYTES = 8 << 20 };

#if defined(__x86_64__)
static const int preserved_registers[] = {3, 6, 12, 13, 14, 15}; /* as DWARF numbers them */
#else
static const int preserved_registers[] = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29};
#endif

static struct pkp_leak_request request;

/* The frames from `exit` down lie where earlier calls have left their pointers, which would hide leaks. */
static _Unwind_Reason_Code find_caller_of_exit(struct _Unwind_Context *context, void *passed_exit) {
    if (!*(bool *)passed_exit) {
        *(bool *)passed_exit = _Unwind_GetRegionStart(context) == (uintptr_t)PK_NEXT(exit);
        return _URC_NO_REASON;
    }
    request.stack_pointer = _Unwind_GetCFA(context);
    for (size_t i = 0; i < sizeof preserved_registers / sizeof *preserved_registers; i++)
        request.registers[i] = _Unwind_GetGR(context, preserved_registers[i]);
    return _URC_END_OF_STACK;
}

static void ask_for_search(int status, void *unused) {
    (void)status, (void)unused;
    struct pkp_header *header = pk_session.file.header;
    int saved_errno = errno;
    bool passed_exit = false, is_watched = true;
    __builtin_unwind_init(); /* puts the registers on the stack, should `exit` not be found */
    request.stack_pointer = (uintptr_t)&passed_exit;
    request.tid = (uint64_t)gettid();
    request.thread_pointer = (uintptr_t)__builtin_thread_pointer();
    request.has_every_block = !pk_session.forked && !header->lost_events && !header->control;
    _Unwind_Backtrace(find_caller_of_exit, &passed_exit);
    /* One process is searched at a time. */
    while (is_watched && !atomic_compare_exchange_strong(&header->searched_image, &(uint32_t){0}, pk_session.image))
        is_watched = pk_look_ask(UINT64_MAX);
    if (is_watched) {
        pk_addresses_freeze(request.tables);
        request.map_events = pk_mappings_log();
        header->searched_thread = request.tid;
        header->search_request = (uintptr_t)&request;
        while (header->searched_image == pk_session.image && pk_look_ask(UINT64_MAX))
            continue;
        pk_addresses_thaw();
    }
    errno = saved_errno;
}

/* The many small processes of a build are not held up, nor are forked ones that have added little to their parent's. */
static bool is_worth_a_look(void) {
    struct rusage usage;
    bool has_added_little = pk_session.forked && getrusage(RUSAGE_SELF, &usage) == 0 &&
                            usage.ru_minflt * getpagesize() < WORTH_A_LOOK_BYTES;
    return pk_session.heap_interval && !has_added_little && pk_session_resident_bytes() > WORTH_A_LOOK_BYTES;
}

/* A child of `vfork` has its parent's session. */
static bool owns_session(void) {
    return pk_session.on && *pk_session.unforked && getpid() == pk_session.pid;
}

static void ask_for_last_look(void) {
    if (owns_session() && (pk_session.file.header->first_pid == (uint32_t)pk_session.pid || is_worth_a_look()))
        pk_look_at_exit();
}

static bool has_other_threads(void) {
    enum { LINKS_WITH_ONE = 3 };
    struct stat tasks;
    return stat("/proc/self/task", &tasks) != 0 || tasks.st_nlink > LINKS_WITH_ONE;
}

/* Many programs leave threads running while they free what those use, and survive only because the end comes soon
 * after. So those are held up before their exit handlers, and not at all once their interpreter has shut down. */
static void before_exit_handlers(void *unused) {
    (void)unused;
    int saved_errno = errno;
    pk_self.must_hurry = pk_session.file.header->first_pid && has_other_threads();
    if (pk_self.must_hurry && !pk_interpreted_is_ending())
        ask_for_last_look();
    errno = saved_errno;
}

/* For C++'s `thread_local`. `exit` runs the calling thread's before anything else. */
int __cxa_thread_atexit_impl(void (*destructor)(void *object), void *object, void *in_module);

void pk_preload_expect_thread(void) {
    if (!__libc_single_threaded || !pk_session.on)
        return;
    pk_self.nested++;
    __cxa_thread_atexit_impl(before_exit_handlers, NULL, &request);
    pk_self.nested--;
}

__attribute__((destructor)) static void bid_farewell(void) {
    int saved_errno = errno;
    if (!pk_self.must_hurry || !has_other_threads())
        ask_for_last_look();
    /* A handler that is registered now runs after the other libraries' destructors. */
    if (owns_session() && pk_session.heap_interval && pk_session.file.header->modes & PKP_MODE_LEAKS)
        on_exit(ask_for_search, NULL);
    errno = saved_errno;
}

PK_EXPORT void _exit(int status) {
    if (!pk_preload_is_sandboxed)
        ask_for_last_look();
    PK_NEXT(_exit)(status);
    __builtin_unreachable();
}

PK_EXPORT void _Exit(int status) {
    _exit(status);
}
