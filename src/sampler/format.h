/* The layout of a .pkp file, shared by the sampler, `record` and the importer. docs/pkp-format.md specifies it.
 * Files outlive versions: add record kinds, flags and trailing fields, and never change what exists. */
#ifndef PK_SAMPLER_FORMAT_H
#define PK_SAMPLER_FORMAT_H

#include <stdatomic.h>
#include <stdint.h>

#include "sampler/memory_format.h"

#define PKP_MAGIC "\x89PKP\r\n\x1a\n"
#define PKP_CHUNK_MAGIC 0x4b484350u /* "PCHK" */

/* Holds the absolute path of the file that a preloaded sampler joins. */
#define PKP_JOIN_VARIABLE "PROFKIT_JOIN"

enum {
    PKP_VERSION = 2,
    PKP_HEADER_BYTES_1 = 128, /* in version 1 */
    PKP_DEFAULT_HZ = 100,
    PKP_MAX_HZ = 10000,
    PKP_DEFAULT_HEAP_INTERVAL = 512 * 1024,
    PKP_DEFAULT_DEPTH = 256,
    PKP_MAX_DEPTH = 4096,
    PKP_MAX_TEXT = 4096,  /* longer strings are cut */
    PKP_SERIAL_BITS = 40, /* a block is named by its stream and its serial number there */
    PKP_MAX_STREAMS = 1 << 24,
};
#define PKP_MAX_HEAP_INTERVAL (UINT64_C(1) << 40)

/* Every process of a recording maps this, so it is also how they are configured and told to pause. */
struct pkp_header {
    char magic[8];
    uint32_t version;
    uint32_t alignment;   /* of chunks, and the offset of the first */
    _Atomic uint64_t end; /* of the space that writers have claimed */
    uint64_t start_ns;    /* CLOCK_MONOTONIC */
    uint64_t start_unix_ns;
    uint64_t cpu_period_ns; /* this and the next three are 0 when off */
    uint64_t wall_period_ns;
    uint64_t heap_interval;
    uint64_t duration_ns;
    uint32_t max_depth;
    _Atomic uint32_t control; /* enum pkp_control */
    _Atomic uint32_t failure; /* the errno value that ended the recording early */
    _Atomic uint32_t images;
    _Atomic uint32_t streams;
    uint32_t command_status;      /* 1 + the wait status of the recorded command, or 0 */
    _Atomic uint64_t lost_events; /* for lack of memory or of timers */
    _Atomic uint64_t unknown_frees;
    _Atomic uint64_t unreported_frees; /* a tracked block's address was allocated again */
    uint64_t finish_ns;                /* since start_ns, when the command ended or the recording was stopped, or 0 */

    /* From version 2. Each is of 8 bytes, and 0 means what version 1 did. A new one takes a place of `spare`. */
    uint64_t modes; /* enum pkp_mode */
    /* How a sampler gets `record` to look at its memory. Readers of the file ignore these. */
    _Atomic uint64_t watched_until_ns;        /* CLOCK_MONOTONIC; `record` keeps it ahead for as long as it answers */
    _Atomic uint32_t looks_asked, looks_done; /* futexes */
    uint32_t first_pid;                       /* of the command */
    _Atomic uint32_t searched_image;          /* which waits for the search for lost blocks */
    _Atomic uint64_t searched_thread;         /* which is exiting */
    _Atomic uint64_t search_request;          /* the address of its struct pkp_leak_request */
    uint64_t spare[42];
};
_Static_assert(sizeof(struct pkp_header) == 512, "the header's layout is fixed");

enum pkp_absence {
    PKP_ABSENT_STATIC = 1,
    PKP_ABSENT_FOREIGN,     /* for another CPU, word size or C library */
    PKP_ABSENT_PRIVILEGED,  /* setuid, setgid or with capabilities */
    PKP_ABSENT_NO_LIBRARY,  /* it cannot read the sampler */
    PKP_ABSENT_NO_FILE,     /* it cannot write to the recording */
    PKP_ABSENT_LOST_FILE,   /* it could at first */
    PKP_ABSENT_ENVIRONMENT, /* it was started without our variables, and not through libc */
    PKP_ABSENT_RAW_FORK,
    PKP_ABSENCES
};

/* Processes that could not be recorded. These follow the header, where one without a descriptor can still write. */
enum { PKP_ABSENTEES = 56 };
struct pkp_absentee {
    _Atomic uint32_t count; /* 0 for a free place */
    _Atomic uint32_t cause; /* enum pkp_absence; written last */
    char name[56];
};

enum pkp_mode {
    PKP_MODE_LOCKS = 1,
    PKP_MODE_LEAKS = 2,
    PKP_MODE_FAULTS = 4,
    PKP_MODE_OUTSIDE = 8,
    PKP_MODE_ATTACHED = 16,
    PKP_MODE_MONITORED = 32, /* `record` runs beside the program */
    /* Why it is recorded from outside without having been asked. */
    PKP_MODE_STATIC = 1 << 16,
    PKP_MODE_GO = 1 << 17,
    PKP_MODE_FOREIGN = 1 << 18,
};

enum pkp_control { PKP_PAUSED = 1, PKP_WAS_PAUSED = 2 };

struct pkp_chunk {
    _Atomic uint32_t magic; /* written last */
    uint32_t size;          /* including this header */
    uint32_t stream;
    uint32_t image;
    _Atomic uint32_t used; /* bytes of whole records after this header */
    uint32_t reserved;
};
_Static_assert(sizeof(struct pkp_chunk) == 24, "the chunk header's layout is fixed");

enum pkp_kind {
    PKP_IMAGE = 1,
    PKP_END = 2,
    PKP_THREAD = 3,
    PKP_THREAD_NAME = 4,
    PKP_CONTEXT = 5,
    PKP_MODULE = 6,
    PKP_FRAME = 7,
    PKP_STACK = 8,
    PKP_ORIGIN = 9,
    PKP_TICK = 10,
    PKP_ALLOC = 11,
    PKP_GROW = 12,
    PKP_PROMOTE = 13,
    PKP_FREE = 14,
    PKP_COUNTER = 15,
    PKP_MARK = 16,
    PKP_RSS = 17,
    PKP_WAIT = 18,
    PKP_KERNEL_CPU = 19,
    PKP_TREE_CPU = 20,
    PKP_TITLE = 21,
    PKP_STILL_RUNNING = 22,
    PKP_LOCK = 23,
    PKP_LOCK_WAIT = 24,
    PKP_LOCK_RELEASE = 25,
    PKP_LOCK_BEGIN = 26,
    PKP_LOCK_END = 27,
    PKP_BLOCK = 30,
    PKP_BLOCK_FREE = 31,
    PKP_BLOCK_KEPT = 32,
    PKP_MAP = 33,
    PKP_UNMAP = 34,
    PKP_AREA = 35,
    PKP_PAGES = 36,
    PKP_LOOK = 37,
    PKP_LOST = 38,
    PKP_SUPPRESSION = 39,
    PKP_OUTSIDE = 40,
    PKP_KERNEL = 41,
    PKP_TOUCH = 42,
    PKP_UNSAMPLED = 43,
    PKP_MISSED = 44,
    PKP_KEPT_FILE = 50,
    PKP_KEPT_PIECE = 51,
    PKP_UNREAD_INTERPRETER = 52,
    PKP_CODE_COPY = 53,
};

enum pkp_unsampled { PKP_UNSAMPLED_KERNEL, PKP_UNSAMPLED_UNSEEN };
enum pkp_kept_type { PKP_KEPT_BINARY, PKP_KEPT_JIT_NAMES };
enum { PKP_MAX_KEPT_BYTES = 1 << 30 };
enum pkp_language { PKP_LANGUAGE_PYTHON = 1 };
enum pkp_unread {
    PKP_UNREAD_VERSION = 1,
    PKP_UNREAD_PREVIEW,
    PKP_UNREAD_DEBUG,
    PKP_UNREAD_FREE_THREADED,
    PKP_UNREAD_BUILD,
    PKP_UNREAD_CLOSED,
    PKP_UNREAD_OBJECTS,
    PKP_UNREAD_AT_FAULTS,
};

enum pkp_image_flags {
    PKP_IMAGE_FORKED = 1,
    PKP_IMAGE_OWN_MALLOC = 2,
    PKP_IMAGE_OWN_MMAP = 32,
    PKP_IMAGE_OUTSIDE = 64
};
enum pkp_end_reason { PKP_END_EXIT, PKP_END_STOP };
enum pkp_module_flags { PKP_MODULE_PROGRAM = 1 };
enum pkp_stack_flags { PKP_STACK_CUT = 1 };
enum pkp_tick_flags { PKP_TICK_UNSEEN = 1, PKP_TICK_OWN = 2, PKP_TICK_MISSED = 4 };
enum pkp_kernel_cpu_flags { PKP_KERNEL_CPU_TOTAL = 1 };
enum pkp_lock_wait_flags { PKP_LOCK_NOT_RELEASED = 1 };
enum pkp_wait_flags { PKP_WAIT_CLOSED = 1, PKP_WAIT_INSIDE = 2 };
enum pkp_alloc_flags { PKP_ALLOC_YOUNG = 1, PKP_ALLOC_GROWTH = 2 };
enum pkp_free_flags { PKP_FREE_TEMPORARY = 1 };

enum pkp_wait {
    PKP_WAIT_RUNNING, /* or ready to */
    PKP_WAIT_LOCK,
    PKP_WAIT_CONDITION,
    PKP_WAIT_SLEEP,
    PKP_WAIT_IO,
    PKP_WAIT_CHILD,
    PKP_WAIT_OTHER,
    PKP_WAIT_EVENT, /* for input on any of several descriptors, or for a connection */
    PKP_WAITS
};

/* Waits for locks are sampled at the multiples of this, since the start. */
enum { PKP_LOCK_PERIOD_NS = 1 << 15 };

/* The first two are timers. These, and the states, have the values of the public enums. */
enum pkp_clock { PKP_CLOCK_CPU, PKP_CLOCK_WALL, PKP_CLOCK_TICKS, PKP_CLOCKS };
enum { PKP_TIMERS = 2, PKP_STATES = 5 };

#endif
