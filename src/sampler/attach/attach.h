/* The sampler that `record --pid --heap` loads into a running process. It records the heap and nothing else, and is
 * never unloaded: a thread may be inside it at any time. */
#ifndef PK_SAMPLER_ATTACH_ATTACH_H
#define PK_SAMPLER_ATTACH_ATTACH_H

/* `record` has a thread call these at a safe point. They return 0 or an errno value. EAGAIN asks for another try. */
#define PK_ATTACH_BEGIN "profkit_attach_begin"
#define PK_ATTACH_END "profkit_attach_end"

/* Writes to the first image of the recording that `fd` is open on, which stays the caller's. EBUSY if another
 * recording is under way. */
int profkit_attach_begin(const char *path, int fd);
int profkit_attach_end(void);

#endif
