/* The offsets and the log's checksum are those of https://sqlite.org/fileformat2.html. */
#include "db/seal.h"

#include "base/containers/index.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { RESERVED_OFFSET = 20, SCHEMA_COOKIE_OFFSET = 40, FRAME_HEADER_BYTES = 24 };
enum { CONTENT_BYTES = PK_PAGE_BYTES - PK_SEAL_BYTES };

/* SQLite adds a page to its log's running checksum before the page gets here, and on recovery drops a page that no
 * longer fits. That checksum is linear, so `balance` cancels what `sum` would add to it. */
struct trailer {
    uint32_t sum[2], balance[2];
};

/* It follows the plain file, in the room that SQLite gives each file. */
struct hooks {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *plain;
    struct pk_seal *seal;
    bool is_log;
};

static const struct hooks *hooks_of(const sqlite3_file *file) {
    return (const struct hooks *)file->pMethods;
}

static struct trailer balanced(uint32_t a, uint32_t b) {
    return (struct trailer){{a, b}, {-(2 * a + b), -(a + b)}};
}

static bool ends_in(const unsigned char *page, struct trailer trailer) {
    return memcmp(page + CONTENT_BYTES, &trailer, sizeof trailer) == 0;
}

static uint32_t word_at(const unsigned char *page, size_t offset) {
    uint32_t word;
    memcpy(&word, page + offset, sizeof word);
    return word;
}

/* Half of the first page's sum is a copy of the schema cookie. It leaves out what a change of journal mode touches. */
static struct trailer first_trailer(const unsigned char *page) {
    unsigned char copy[CONTENT_BYTES];
    memcpy(copy, page, sizeof copy);
    memset(copy + 18, 0, 2);
    memset(copy + 24, 0, 4);
    memset(copy + 92, 0, 8);
    return balanced(pk_hash_bytes(copy, sizeof copy) | 1, word_at(page, SCHEMA_COOKIE_OFFSET));
}

static struct trailer trailer_for(const unsigned char *page, uint32_t number) {
    if (number == 1)
        return first_trailer(page);
    uint64_t sum = pk_digest_bytes(page, CONTENT_BYTES).check + number;
    return balanced((uint32_t)sum, (uint32_t)(sum >> 32));
}

/* Other writers leave a trailer as it was, or zero. */
static bool claims_seal(const unsigned char *first_page) {
    uint32_t sum = word_at(first_page, CONTENT_BYTES), cookie = word_at(first_page, CONTENT_BYTES + sizeof sum);
    if (!ends_in(first_page, balanced(sum, cookie)))
        return first_page[RESERVED_OFFSET] == PK_SEAL_BYTES;
    return sum && cookie == word_at(first_page, SCHEMA_COOKIE_OFFSET);
}

static int noted(struct pk_seal *seal, int status) {
    int kind = status & 0xff;
    if ((kind == SQLITE_IOERR && status != SQLITE_IOERR_SHORT_READ) || kind == SQLITE_FULL || kind == SQLITE_CANTOPEN)
        seal->cause = errno;
    return status;
}

static int find_number(sqlite3_file *file, sqlite3_int64 offset, uint32_t *number) {
    const struct hooks *hooks = hooks_of(file);
    *number = (uint32_t)(offset / PK_PAGE_BYTES) + 1;
    if (!hooks->is_log)
        return SQLITE_OK;
    int status = hooks->plain->xRead(file, number, sizeof *number, offset - FRAME_HEADER_BYTES);
    *number = be32toh(*number);
    return noted(hooks->seal, status);
}

static int read_page(sqlite3_file *file, unsigned char *page, sqlite3_int64 offset) {
    struct pk_seal *seal = hooks_of(file)->seal;
    uint32_t number;
    int status = noted(seal, hooks_of(file)->plain->xRead(file, page, PK_PAGE_BYTES, offset)), failure;
    if (seal->is_rewriting || (status != SQLITE_OK && status != SQLITE_IOERR_SHORT_READ))
        return status;
    if ((failure = find_number(file, offset, &number)))
        return failure;
    if (number == 1)
        seal->is_sealed = claims_seal(page);
    if (!seal->is_sealed || ends_in(page, trailer_for(page, number)))
        return status;
    seal->bad_page = number;
    return SQLITE_IOERR_DATA;
}

static int read_bytes(sqlite3_file *file, void *bytes, int length, sqlite3_int64 offset) {
    const struct hooks *hooks = hooks_of(file);
    if (length == PK_PAGE_BYTES)
        return read_page(file, bytes, offset);
    if (hooks->is_log || !offset || offset % PK_PAGE_BYTES || length > PK_PAGE_BYTES)
        return noted(hooks->seal, hooks->plain->xRead(file, bytes, length, offset));
    /* From version 3.45 on, SQLite reads just the part of an overflow page that it needs. */
    unsigned char page[PK_PAGE_BYTES];
    int status = read_page(file, page, offset);
    memcpy(bytes, page, (size_t)length);
    return status;
}

static int write_bytes(sqlite3_file *file, const void *bytes, int length, sqlite3_int64 offset) {
    const struct hooks *hooks = hooks_of(file);
    struct pk_seal *seal = hooks->seal;
    /* With a log, the main file only gets copies of the log's pages. */
    if (length == PK_PAGE_BYTES && hooks->is_log == seal->has_log && (seal->is_sealed || seal->is_rewriting)) {
        uint32_t number;
        int status = find_number(file, offset, &number);
        if (status != SQLITE_OK)
            return status;
        struct trailer trailer = trailer_for(bytes, number);
        /* In SQLite's own copy, which it may later put in a rollback journal. */
        memcpy((char *)bytes + CONTENT_BYTES, &trailer, sizeof trailer);
    }
    return noted(seal, hooks->plain->xWrite(file, bytes, length, offset));
}

static int sync_file(sqlite3_file *file, int flags) {
    return noted(hooks_of(file)->seal, hooks_of(file)->plain->xSync(file, flags));
}

static int map_index(sqlite3_file *file, int region, int bytes, int extend, void volatile **mapped) {
    return noted(hooks_of(file)->seal, hooks_of(file)->plain->xShmMap(file, region, bytes, extend, mapped));
}

static int close_file(sqlite3_file *file) {
    hooks_of(file)->seal->has_log &= !hooks_of(file)->is_log;
    return hooks_of(file)->plain->xClose(file);
}

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *flags_out) {
    struct pk_seal *seal = (struct pk_seal *)vfs;
    int status = noted(seal, seal->plain->xOpen(seal->plain, name, file, flags, flags_out));
    if (status != SQLITE_OK || !(flags & (SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_WAL)))
        return status;
    struct hooks *hooks = (struct hooks *)((char *)file + seal->plain->szOsFile);
    *hooks = (struct hooks){*file->pMethods, file->pMethods, seal, flags & SQLITE_OPEN_WAL};
    hooks->methods.xRead = read_bytes;
    hooks->methods.xWrite = write_bytes;
    hooks->methods.xSync = sync_file;
    hooks->methods.xShmMap = hooks->plain->xShmMap ? map_index : NULL;
    hooks->methods.xClose = close_file;
    file->pMethods = &hooks->methods;
    seal->has_log |= hooks->is_log;
    return SQLITE_OK;
}

bool pk_seal_init(struct pk_seal *seal, struct pk_error *err) {
    sqlite3_vfs *plain = sqlite3_vfs_find(NULL);
    if (!plain)
        return pk_fail_memory(err);
    *seal = (struct pk_seal){.vfs = *plain, .plain = plain};
    snprintf(seal->name, sizeof seal->name, "profkit-%p", (void *)seal);
    seal->vfs.zName = seal->name;
    seal->vfs.szOsFile += (int)sizeof(struct hooks);
    seal->vfs.xOpen = open_file;
    return sqlite3_vfs_register(&seal->vfs, false) == SQLITE_OK || pk_fail_memory(err);
}

void pk_seal_fini(struct pk_seal *seal) {
    if (seal->plain)
        sqlite3_vfs_unregister(&seal->vfs);
    seal->plain = NULL;
}
