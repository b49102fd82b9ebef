/* Follows DWARF 5, section 6.4, and the Linux Standard Base's chapter on exception frames. The tables are those that
 * the loader mapped and that C++ exceptions rely on, so their lengths are trusted. */
#include "sampler/stacks/cfi.h"

#include <string.h>

#include "sampler/arch.h"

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
enum { NO_REGISTER = 255, MAX_REMEMBERED = 8 };

struct reader {
    const unsigned char *at, *end;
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
    bool augmented;
    uintptr_t location;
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
    uintptr_t base = (encoding & 0x70) == PE_PC_RELATIVE ? (uintptr_t)in->at : 0;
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

/* The body of a CIE or an FDE. */
static struct reader open_entry(const unsigned char *entry) {
    uint32_t length;
    memcpy(&length, entry, sizeof length);
    bool is_64_bit = length == UINT32_MAX;
    return (struct reader){entry + 4, entry + 4 + (is_64_bit ? 0 : length), is_64_bit};
}

/* Searches the table of .eh_frame_hdr for the last entry that starts at or before `address`. */
static const unsigned char *find_fde(const unsigned char *header, uintptr_t address) {
    if (!header || header[0] != 1 || header[3] != (PE_DATA_RELATIVE | PE_SDATA4))
        return NULL;
    struct reader in = {header + 4, header + 20, false};
    pointer(&in, header[1]);
    size_t low = 0, high = pointer(&in, header[2]);
    const unsigned char *fde = NULL;
    while (!in.failed && low < high) {
        size_t middle = low + (high - low) / 2;
        int32_t entry[2];
        memcpy(entry, in.at + middle * sizeof entry, sizeof entry);
        if ((uintptr_t)header + (uintptr_t)entry[0] <= address) {
            fde = header + entry[1];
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
    in->failed |= version > 3 || uleb(in) != PK_DWARF_RA;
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
        else
            data.failed = true; /* 'S' is a signal frame */
    }
    in->failed |= data.failed;
}

static void save(struct machine *m, uint64_t reg, int64_t where) {
    if (reg == PK_DWARF_FP)
        m->row.fp = where;
    else if (reg == PK_DWARF_RA)
        m->row.ra = where;
    else if (reg == PK_DWARF_SP)
        m->row.cfa_register = NO_REGISTER;
}

static void restore(struct machine *m, uint64_t reg) {
    save(m, reg, reg == PK_DWARF_FP ? m->initial.fp : m->initial.ra);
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
        skip(in, uleb(in));
        m->row.cfa_register = NO_REGISTER;
        break;
    case CFA_GNU_ARGS_SIZE:
        uleb(in);
        break;
    default:
        execute_on_register(in, m, op);
    }
}

static void run(struct reader *in, struct machine *m, uintptr_t address) {
    while (!in->failed && in->at < in->end && m->location <= address)
        execute(in, m);
}

static struct pk_rule rule_of_row(const struct row *row) {
    if (row->ra == UNDEFINED)
        return (struct pk_rule){.kind = PK_RULE_OUTERMOST};
    int64_t fp = row->fp == UNDEFINED ? UNCHANGED : row->fp;
    if ((row->cfa_register != PK_DWARF_SP && row->cfa_register != PK_DWARF_FP) || row->ra != -8 || fp > 0 ||
        fp < INT16_MIN || row->cfa_offset < 0 || row->cfa_offset > INT32_MAX)
        return (struct pk_rule){.kind = PK_RULE_COMPLEX};
    return (struct pk_rule){(int32_t)row->cfa_offset, (int16_t)fp,
                            row->cfa_register == PK_DWARF_SP ? PK_RULE_FROM_SP : PK_RULE_FROM_FP};
}

struct pk_rule pk_cfi_rule(const struct pk_module *module, uintptr_t address) {
    const struct pk_rule missing = {.kind = PK_RULE_MISSING}, too_complex = {.kind = PK_RULE_COMPLEX};
    const unsigned char *entry = find_fde(module->eh_frame_hdr, address);
    if (!entry)
        return missing;
    struct reader fde = open_entry(entry);
    uint64_t cie_distance = fixed(&fde, 4);
    if (fde.failed)
        return too_complex;
    struct reader cie = open_entry(entry + 4 - cie_distance);
    struct machine m = {.row.cfa_register = NO_REGISTER};
    read_cie_header(&cie, &m);
    if (cie.failed)
        return too_complex;
    m.location = pointer(&fde, m.encoding);
    if (address - m.location >= pointer(&fde, m.encoding & 0x0f))
        return missing;
    if (m.augmented)
        skip(&fde, uleb(&fde));
    run(&cie, &m, address);
    m.initial = m.row;
    run(&fde, &m, address);
    return cie.failed || fde.failed ? too_complex : rule_of_row(&m.row);
}
