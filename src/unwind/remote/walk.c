#include "unwind/remote/walk.h"

#include "unwind/step.h"

enum {
    /* Offsets in the x86-64 ucontext_t. */
    CONTEXT_FP = 120,
    CONTEXT_SP = 160,
    CONTEXT_PC = 168,
    MAX_CALL_BYTES = 7,
    MAX_PROLOGUE_BYTES = 96,
    MAX_SEARCH_BYTES = 128 * 1024,
    MAX_TRIALS = 64,
    MAX_TRIAL_FRAMES = 1024,
};

struct walker {
    const struct pk_space *space;
    struct pk_memory *memory;
    struct pk_step_frame frame;
    bool has_fp, interrupted;
    const struct pk_code_range *range; /* this and the rule are those of the frame */
    struct pk_rule rule;
    enum pk_walk_end end;
};

static bool read_word(void *memory, uintptr_t address, uintptr_t *word) {
    return pk_memory_read(memory, address, word, sizeof *word);
}

static uint64_t address_of(const struct walker *w) {
    return w->frame.pc - !w->interrupted;
}

static bool stop(struct walker *w, enum pk_walk_end end) {
    w->end = end;
    return false;
}

static bool find_rule(struct walker *w) {
    uint64_t address = address_of(w);
    if (!w->range || address - w->range->start >= w->range->end - w->range->start)
        w->range = pk_space_find(w->space, address);
    const struct pk_placed *placed = w->range ? w->range->placed : NULL;
    w->rule = placed ? pk_mapped_binary_rule(placed->binary, pk_placed_link_address(placed, address))
                     : (struct pk_rule){.kind = PK_RULE_MISSING};
    return w->range || stop(w, w->frame.pc ? PK_WALK_NO_CODE : PK_WALK_WHOLE);
}

static bool step_by(struct walker *w, struct pk_rule rule) {
    uint64_t sp = w->frame.sp;
    /* The tables go on naming the slot of a frame pointer that was popped, and a copy starts at the stack pointer. */
    if (rule.kind == PK_RULE_FROM_SP && rule.cfa_offset + rule.fp_offset < 0)
        rule.fp_offset = 0;
    w->has_fp |= rule.fp_offset != 0;
    w->interrupted = false;
    if (!pk_step(&w->frame, rule, read_word, w->memory))
        return stop(w, PK_WALK_CUT);
    return w->frame.sp != sp || stop(w, PK_WALK_LOST);
}

static bool step_over_signal(struct walker *w) {
    uint64_t context = w->frame.sp;
    w->has_fp = w->interrupted = true;
    return (read_word(w->memory, context + CONTEXT_FP, &w->frame.fp) &&
            read_word(w->memory, context + CONTEXT_SP, &w->frame.sp) &&
            read_word(w->memory, context + CONTEXT_PC, &w->frame.pc)) ||
           stop(w, PK_WALK_CUT);
}

/* Moves to the caller, if the rule and the registers that are known lead there. */
static bool step(struct walker *w) {
    struct pk_step_frame *frame = &w->frame;
    uint64_t offset = (uint64_t)w->rule.cfa_offset;
    if (!w->has_fp &&
        (w->rule.kind == PK_RULE_FROM_FP || w->rule.kind == PK_RULE_MISSING || w->rule.kind == PK_RULE_REALIGNED))
        return stop(w, PK_WALK_LOST);
    switch (w->rule.kind) {
    case PK_RULE_FROM_SP:
    case PK_RULE_FROM_FP:
        return step_by(w, w->rule);
    case PK_RULE_OUTERMOST:
        return stop(w, PK_WALK_WHOLE);
    case PK_RULE_MISSING:
        if (!pk_step_trusts_fp(frame))
            return stop(w, frame->fp ? PK_WALK_LOST : PK_WALK_WHOLE);
        return step_by(w, PK_FRAME_POINTER_RULE);
    case PK_RULE_SIGNAL:
        return step_over_signal(w);
    case PK_RULE_REALIGNED:
        w->interrupted = false;
        return (read_word(w->memory, frame->fp - offset, &frame->sp) && read_word(w->memory, frame->fp, &frame->fp) &&
                read_word(w->memory, frame->sp - 8, &frame->pc)) ||
               stop(w, PK_WALK_CUT);
    case PK_RULE_SAVED_SP:
        if (!read_word(w->memory, frame->sp + offset, &frame->sp))
            return stop(w, PK_WALK_CUT);
        frame->sp -= 256; /* so that every saved register lies above it */
        return step_by(w, (struct pk_rule){256 + 8, w->rule.fp_offset, PK_RULE_FROM_SP});
    default:
        return stop(w, PK_WALK_LOST);
    }
}

/* Whether a call instruction ends at `pc`. `*target` is where a direct one goes, or 0. */
static bool follows_call(const struct walker *w, uint64_t pc, uint64_t *target) {
    const struct pk_code_range *range = pk_space_find(w->space, pc - MAX_CALL_BYTES);
    unsigned char code[MAX_CALL_BYTES];
    if (range && range->placed) {
        struct pk_text bytes =
            pk_mapped_binary_bytes(range->placed->binary, pk_placed_link_address(range->placed, pc - sizeof code));
        if (bytes.length < sizeof code)
            return false;
        memcpy(code, bytes.at, sizeof code);
    } else if (!range || pk_process_read(w->memory->pid, pc - sizeof code, code, sizeof code) != sizeof code) {
        return false;
    }
    int32_t distance;
    memcpy(&distance, code + 3, sizeof distance);
    *target = code[2] == 0xe8 ? pc + (uint64_t)distance : 0;
    bool indirect = false;
    for (size_t at = 0; at + 1 < sizeof code; at++)
        indirect |= code[at] == 0xff && (code[at + 1] & 0x38) == 0x10;
    return indirect || pk_space_find(w->space, *target);
}

/* How far the CFA lies above the stack pointer at least, by the prologue's pushes and its `sub $N, %rsp`. */
static uint64_t least_frame_bytes(const struct walker *w, uint64_t *function_start) {
    const struct pk_placed *placed = w->range->placed;
    if (w->rule.kind != PK_RULE_FROM_FP)
        return 8;
    uint64_t address = pk_placed_link_address(placed, address_of(w));
    struct pk_cfi_function function = {0};
    pk_cfi_rule(&placed->binary->cfi, address, &function);
    *function_start = address_of(w) - (address - function.start);
    struct pk_text code = pk_mapped_binary_bytes(placed->binary, function.start);
    for (size_t at = 0; at + 7 <= code.length && at < MAX_PROLOGUE_BYTES && at < address - function.start; at++) {
        uint32_t bytes = 0;
        size_t width = !memcmp(code.at + at, "\x48\x83\xec", 3) ? 1 : !memcmp(code.at + at, "\x48\x81\xec", 3) ? 4 : 0;
        memcpy(&bytes, code.at + at + 3, width);
        if (width)
            return function.saved_bytes + (bytes & ~7U);
    }
    return function.saved_bytes;
}

/* Whether the rules lead on from the frame to the thread's first, or past several calls to where they give out. */
static bool leads_on(struct walker trial) {
    uint64_t target;
    size_t calls = 0;
    for (; calls < MAX_TRIAL_FRAMES && find_rule(&trial) && step(&trial); calls++)
        if (!trial.interrupted && trial.frame.pc && !follows_call(&trial, trial.frame.pc, &target))
            return find_rule(&trial) && trial.rule.kind == PK_RULE_SIGNAL;
    return calls >= 4 || (trial.end == PK_WALK_WHOLE && (calls || trial.rule.kind == PK_RULE_OUTERMOST));
}

/* Looks up the stack for the return address of a frame that hangs on a register whose value is unknown. Old return
 * addresses lie about in the frame's unused words, so the search starts above what the prologue reserved. */
static bool search_caller(struct walker *w) {
    uint64_t start = 0, target = 0, first = w->frame.sp + least_frame_bytes(w, &start);
    bool keeps_fp = w->rule.kind != PK_RULE_COMPLEX;
    struct walker trial = *w;
    trial.interrupted = false;
    for (uint64_t cfa = first, trials = 0; cfa - first < MAX_SEARCH_BYTES && trials < MAX_TRIALS; cfa += 8) {
        if (!read_word(w->memory, cfa - 8, &trial.frame.pc))
            return false;
        trial.frame.sp = cfa;
        if (keeps_fp)
            trial.has_fp = read_word(w->memory, cfa - 16, &trial.frame.fp);
        bool expected = start && cfa == first;
        if (!follows_call(w, trial.frame.pc, &target) &&
            !(expected && find_rule(&trial) && trial.rule.kind == PK_RULE_SIGNAL))
            continue;
        trials++;
        if ((start && target == start) || expected || leads_on(trial)) {
            *w = trial;
            return true;
        }
    }
    return false;
}

void pk_walk_stack(struct pk_walk *walk, const struct pk_space *space, struct pk_memory *memory,
                   struct pk_registers registers) {
    struct walker w = {
        space, memory, {registers.pc, registers.sp, registers.fp, 0}, registers.has_fp, true, .end = PK_WALK_CUT};
    walk->count = 0;
    for (bool more = true; more;) {
        bool known = find_rule(&w);
        if (!known && walk->count)
            break;
        if (walk->count == walk->capacity) {
            w.end = PK_WALK_CUT;
            break;
        }
        walk->frames[walk->count++] = (struct pk_walked_frame){address_of(&w), known ? w.range->placed : NULL};
        bool searchable = !w.has_fp || w.rule.kind == PK_RULE_COMPLEX;
        more = known && (step(&w) || (w.end == PK_WALK_LOST && searchable && search_caller(&w)));
        if (walk->cfas)
            walk->cfas[walk->count - 1] = more ? w.frame.sp : UINT64_MAX;
    }
    walk->end = w.end;
}
