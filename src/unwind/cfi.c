/* Follows DWARF 5, section 6.4, and the Linux Standard Base's chapter on exception frames. */
#include "unwind/cfi.h"

#include <string.h>

enum { DWARF_FP = 6, DWARF_SP = 7, DWARF_RA = 16 };

enum pointer_encoding {
    PE_ABSOLUTE = 0x00,
    PE_UDATA4 = 0x03,
    PE_UDATA8 = 0x04,
    PE_SDATA4 = 0x0b,
    PE_SDATA8 = 0x0c,
    PE_PC_RELATIVE = 0x10,
    PE_DATA_RELATIVE = 0x30,
};

enum operation {
    CFA_NOP = 0x00,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_DEF_CFA_SF = 0x12,
    CFA_DEF_CFA_OFFSET_SF = 0x13,
    CFA_VAL_EXPRESSION = 0x16,
    CFA_GNU_ARGS_SIZE = 0x2e,
    CFA_ADVANCE_LOC = 0x40, /* these three hold an operand in their low six bits */
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};

/* Where a register is saved: an offset from the CFA, or one of these. */
enum { UNCHANGED = 0, UNDEFINED = 1, ELSEWHERE = 2 };
/* In place of the CFA's register. */
enum { STORED_BELOW_FP = 253, STORED_ABOVE_SP = 254, NO_REGISTER = 255 };
enum { MAX_REMEMBERED = 8 };

enum { OP_DEREF = 0x06, OP_PLUS_UCONST = 0x23, OP_LIT0 = 0x30, OP_BREG0 = 0x70 };

struct reader {
    const unsigned char *at, *end;
    uintptr_t shift;
    bool failed;
};

struct row {
    uint64_t cfa_register;
    int64_t cfa_offset, fp, ra;
};

struct machine {
    uint64_t code_factor;
    int64_t data_factor;
    unsigned encoding; /* of the addresses in an FDE */
    bool augmented, is_signal_frame;
    uintptr_t address, location; /* the one asked about, and the one reached */
    int64_t lowest_saved;
    struct row row, initial, remembered[MAX_REMEMBERED];
    unsigned depth;
};

static const unsigned char *skip(struct reader *in, uint64_t bytes) {
    const unsigned char *start = in->at;
    in->failed |= bytes > (size_t)(in->end - in->at);
    in->at = in->failed ? in->end : in->at + bytes;
    return start;
}

static uint64_t fixed(struct reader *in, size_t bytes) {
    uint64_t value = 0;
    const unsigned char *start = skip(in, bytes);
    if (!in->failed)
        memcpy(&value, start, bytes);
    return value;
}

static uint64_t leb128(struct reader *in, bool is_signed) {
    uint64_t value = 0, byte = 0x80;
    unsigned shift = 0;
    for (; byte & 0x80 && shift < 64; shift += 7) {
        byte = fixed(in, 1);
        value |= (byte & 0x7f) << shift;
    }
    return is_signed && shift < 64 && byte & 0x40 ? value | UINT64_MAX << shift : value;
}

static uint64_t uleb(struct reader *in) {
    return leb128(in, false);
}

static int64_t factored(struct reader *in, const struct machine *m, bool is_signed) {
    return (int64_t)(leb128(in, is_signed) * (uint64_t)m->data_factor);
}

static uintptr_t pointer(struct reader *in, unsigned encoding) {
    uintptr_t base = (encoding & 0x70) == PE_PC_RELATIVE ? (uintptr_t)in->at + in->shift : 0;
    switch (encoding & 0x0f) {
    case PE_ABSOLUTE:
    case PE_UDATA8:
    case PE_SDATA8:
        return base + fixed(in, 8);
    case PE_UDATA4:
        return base + fixed(in, 4);
    case PE_SDATA4:
        return base + (uintptr_t)(int32_t)fixed(in, 4);
    default:
        in->failed = true;
        return 0;
    }
}

/* As many of `bytes` as lie within the tables. */
static struct reader open_bytes(const struct pk_cfi *cfi, const unsigned char *start, size_t bytes) {
    uintptr_t at = (uintptr_t)start;
    size_t left = at >= cfi->low && at < cfi->high ? cfi->high - at : 0;
    return (struct reader){start, start + (bytes < left ? bytes : left), cfi->shift, false};
}

/* The body of a CIE or an FDE. */
static struct reader open_entry(const struct pk_cfi *cfi, const unsigned char *entry) {
    struct reader head = open_bytes(cfi, entry, 4);
    uint64_t length = fixed(&head, 4);
    bool is_64_bit = length == UINT32_MAX;
    struct reader body = open_bytes(cfi, head.at, is_64_bit ? 0 : length);
    body.failed = head.failed || (size_t)(body.end - body.at) != length;
    return body;
}

bool pk_cfi_use_header(struct pk_cfi *cfi, const unsigned char *header) {
    if (!header)
        return false;
    struct reader in = open_bytes(cfi, header, 20);
    uint64_t version = fixed(&in, 1), start_encoding = fixed(&in, 1), count_encoding = fixed(&in, 1);
    if (version != 1 || fixed(&in, 1) != (PE_DATA_RELATIVE | PE_SDATA4))
        return false;
    pointer(&in, (unsigned)start_encoding);
    size_t count = pointer(&in, (unsigned)count_encoding);
    if (in.failed || count > (cfi->high - (uintptr_t)in.at) / sizeof(struct pk_cfi_row))
        return false;
    cfi->base = header;
    cfi->rows = in.at;
    cfi->row_count = count;
    return true;
}

/* The last entry that starts at or before `address`. */
static const unsigned char *find_fde(const struct pk_cfi *cfi, uintptr_t address) {
    const unsigned char *fde = NULL;
    for (size_t low = 0, high = cfi->row_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        struct pk_cfi_row row;
        memcpy(&row, (const char *)cfi->rows + middle * sizeof row, sizeof row);
        if ((uintptr_t)cfi->base + cfi->shift + (uintptr_t)row.function <= address) {
            fde = cfi->base + row.entry;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return fde;
}

static void read_cie_header(struct reader *in, struct machine *m) {
    fixed(in, 4);
    uint64_t version = fixed(in, 1);
    const char *letters = (const char *)skip(in, strnlen((const char *)in->at, (size_t)(in->end - in->at)) + 1);
    m->code_factor = uleb(in);
    m->data_factor = (int64_t)leb128(in, true);
    in->failed |= version > 3 || uleb(in) != DWARF_RA;
    if (in->failed || !*letters)
        return;
    m->augmented = true;
    uint64_t length = uleb(in);
    struct reader data = {.at = skip(in, length), .failed = *letters++ != 'z'};
    data.end = in->at;
    for (; *letters; letters++) {
        if (*letters == 'R')
            m->encoding = (unsigned)fixed(&data, 1);
        else if (*letters == 'P')
            pointer(&data, (unsigned)fixed(&data, 1));
        else if (*letters == 'L')
            fixed(&data, 1);
        else if (*letters == 'S')
            m->is_signal_frame = true;
        else
            data.failed = true;
    }
    in->failed |= data.failed;
}

static void save(struct machine *m, uint64_t reg, int64_t where) {
    if (where < m->lowest_saved)
        m->lowest_saved = where;
    if (reg == DWARF_FP)
        m->row.fp = where;
    else if (reg == DWARF_RA)
        m->row.ra = where;
    else if (reg == DWARF_SP)
        m->row.cfa_register = NO_REGISTER;
}

static void restore(struct machine *m, uint64_t reg) {
    save(m, reg, reg == DWARF_FP ? m->initial.fp : m->initial.ra);
}

/* The operations that name a register first. */
static void execute_on_register(struct reader *in, struct machine *m, unsigned op) {
    uint64_t reg = uleb(in);
    switch (op) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        save(m, reg, factored(in, m, op == CFA_OFFSET_EXTENDED_SF));
        break;
    case CFA_RESTORE_EXTENDED:
        restore(m, reg);
        break;
    case CFA_UNDEFINED:
        save(m, reg, UNDEFINED);
        break;
    case CFA_SAME_VALUE:
        save(m, reg, UNCHANGED);
        break;
    case CFA_REGISTER:
        uleb(in);
        save(m, reg, ELSEWHERE);
        break;
    case CFA_EXPRESSION:
    case CFA_VAL_EXPRESSION:
        skip(in, uleb(in));
        save(m, reg, ELSEWHERE);
        break;
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_SF:
        m->row.cfa_offset = op == CFA_DEF_CFA ? (int64_t)uleb(in) : factored(in, m, true);
        m->row.cfa_register = reg;
        break;
    case CFA_DEF_CFA_REGISTER:
        m->row.cfa_register = reg;
        break;
    default:
        in->failed = true;
    }
}

static bool rest_is(const struct reader *in, const unsigned char *bytes, size_t length) {
    return (size_t)(in->end - in->at) == length && memcmp(in->at, bytes, length) == 0;
}

/* Knows the three expressions that compilers, linkers and assembly code use. */
static void define_by_expression(struct reader *in, struct machine *m) {
    uint64_t length = uleb(in);
    struct reader code = {.at = skip(in, length)};
    code.end = in->at;
    uint64_t reg = fixed(&code, 1) - OP_BREG0, offset = leb128(&code, true);
    /* A PLT stub has pushed one more word from a certain byte of its 16 on: ((rip & 15) >= N) << 3. */
    unsigned char in_stub[] = {OP_BREG0 + DWARF_RA, 0, OP_LIT0 + 15, 0x1a, OP_LIT0, 0x2a, OP_LIT0 + 3, 0x24, 0x22};
    if (code.end - code.at == sizeof in_stub)
        in_stub[4] = code.at[4];
    m->row.cfa_register = NO_REGISTER;
    if (reg == DWARF_SP && rest_is(&code, in_stub, sizeof in_stub)) {
        m->row.cfa_register = DWARF_SP;
        offset += m->address % 16 + OP_LIT0 >= in_stub[4] ? 8 : 0;
    } else if (reg == DWARF_FP && rest_is(&code, (const unsigned char[]){OP_DEREF}, 1)) {
        m->row.cfa_register = STORED_BELOW_FP;
        offset = -offset;
    } else if (reg == DWARF_SP && rest_is(&code, (const unsigned char[]){OP_DEREF, OP_PLUS_UCONST, 8}, 3)) {
        m->row.cfa_register = STORED_ABOVE_SP;
    }
    m->row.cfa_offset = (int64_t)offset;
}

static void execute(struct reader *in, struct machine *m) {
    unsigned op = (unsigned)fixed(in, 1), operand = op & 0x3f;
    switch (op >= CFA_ADVANCE_LOC ? op & 0xc0 : op) {
    case CFA_NOP:
        break;
    case CFA_ADVANCE_LOC:
        m->location += operand * m->code_factor;
        break;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        m->location += fixed(in, (size_t)1 << (op - CFA_ADVANCE_LOC1)) * m->code_factor;
        break;
    case CFA_OFFSET:
        save(m, operand, factored(in, m, false));
        break;
    case CFA_RESTORE:
        restore(m, operand);
        break;
    case CFA_REMEMBER_STATE:
        in->failed |= m->depth == MAX_REMEMBERED;
        if (!in->failed)
            m->remembered[m->depth++] = m->row;
        break;
    case CFA_RESTORE_STATE:
        in->failed |= m->depth == 0;
        if (!in->failed)
            m->row = m->remembered[--m->depth];
        break;
    case CFA_DEF_CFA_OFFSET:
        m->row.cfa_offset = (int64_t)uleb(in);
        break;
    case CFA_DEF_CFA_OFFSET_SF:
        m->row.cfa_offset = factored(in, m, true);
        break;
    case CFA_DEF_CFA_EXPRESSION:
        define_by_expression(in, m);
        break;
    case CFA_GNU_ARGS_SIZE:
        uleb(in);
        break;
    default:
        execute_on_register(in, m, op);
    }
}

static void run(struct reader *in, struct machine *m) {
    while (!in->failed && in->at < in->end && m->location <= m->address)
        execute(in, m);
}

static struct pk_rule rule_of_row(const struct row *row) {
    if (row->ra == UNDEFINED)
        return (struct pk_rule){.kind = PK_RULE_OUTERMOST};
    bool realigned = row->cfa_register == STORED_BELOW_FP;
    int64_t fp = row->fp == UNDEFINED || realigned ? UNCHANGED : row->fp;
    enum pk_rule_kind kind = row->cfa_register == DWARF_SP          ? PK_RULE_FROM_SP
                             : row->cfa_register == DWARF_FP        ? PK_RULE_FROM_FP
                             : row->cfa_register == STORED_ABOVE_SP ? PK_RULE_SAVED_SP
                             : realigned                            ? PK_RULE_REALIGNED
                                                                    : PK_RULE_COMPLEX;
    if (kind == PK_RULE_COMPLEX || row->ra != -8 || fp > 0 || fp < INT16_MIN || row->cfa_offset < 0 ||
        row->cfa_offset > INT32_MAX)
        return (struct pk_rule){.kind = PK_RULE_COMPLEX};
    return (struct pk_rule){(int32_t)row->cfa_offset, (int16_t)fp, (uint16_t)kind};
}

/* Reads an FDE up to its function's start, and its CIE up to the instructions. False for anything else. */
static bool open_function(const struct pk_cfi *cfi, struct reader *fde, struct reader *cie, struct machine *m) {
    const unsigned char *body = fde->at;
    uint64_t cie_distance = fixed(fde, 4);
    if (fde->failed || !cie_distance)
        return false;
    *cie = open_entry(cfi, body - cie_distance);
    read_cie_header(cie, m);
    m->location = pointer(fde, m->encoding);
    return !cie->failed && !fde->failed;
}

bool pk_cfi_next_row(const struct pk_cfi *cfi, const unsigned char **entry, struct pk_cfi_row *row) {
    for (;;) {
        const unsigned char *start = *entry;
        struct reader fde = open_entry(cfi, start), cie;
        if (fde.failed)
            return false;
        *entry = fde.end;
        struct machine m = {0};
        if (open_function(cfi, &fde, &cie, &m) && pointer(&fde, m.encoding & 0x0f)) {
            *row = (struct pk_cfi_row){(int32_t)(m.location - cfi->shift - (uintptr_t)cfi->base),
                                       (int32_t)(start - cfi->base)};
            return true;
        }
    }
}

struct pk_rule pk_cfi_rule(const struct pk_cfi *cfi, uintptr_t address, struct pk_cfi_function *function) {
    const struct pk_rule missing = {.kind = PK_RULE_MISSING}, too_complex = {.kind = PK_RULE_COMPLEX};
    const unsigned char *entry = find_fde(cfi, address);
    if (!entry)
        return missing;
    struct reader fde = open_entry(cfi, entry), cie;
    struct machine m = {.address = address, .row.cfa_register = NO_REGISTER};
    if (!open_function(cfi, &fde, &cie, &m))
        return too_complex;
    uintptr_t start = m.location;
    if (address - start >= pointer(&fde, m.encoding & 0x0f))
        return missing;
    if (m.is_signal_frame)
        return (struct pk_rule){.kind = PK_RULE_SIGNAL};
    if (m.augmented)
        skip(&fde, uleb(&fde));
    run(&cie, &m);
    m.initial = m.row;
    run(&fde, &m);
    if (function)
        *function = (struct pk_cfi_function){start, -(uint64_t)m.lowest_saved};
    return cie.failed || fde.failed ? too_complex : rule_of_row(&m.row);
}
