#include "vm.h"

#include <profkit/profkit.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum op { CALL, NEW, SEQUENCE, EXTEND, UNMARSHAL, KEEP, FORGET, COMPUTE, NATIVE, FIBER, LABEL, OPS };

static const char *const op_names[OPS] = {"call",   "new",     "sequence", "extend", "unmarshal", "keep",
                                          "forget", "compute", "native",   "fiber",  "label"};

/* A line is "def NAME", or an operation with a number, a word or both. Only earlier functions can be called. */
static bool parse_line(struct script *script, char *text, uint32_t line) {
    struct instruction parsed = {.line = line};
    text[strcspn(text, "#")] = '\0';
    const char *name = strtok(text, " \t\r\n");
    if (!name)
        return true;
    for (const char *operand; (operand = strtok(NULL, " \t\r\n"));) {
        if (*operand >= '0' && *operand <= '9')
            parsed.number = strtoul(operand, NULL, 10);
        else
            snprintf(parsed.word, sizeof parsed.word, "%s", operand);
    }
    if (strcmp(name, "def") == 0 && script->count < MAX_FUNCTIONS)
        return memcpy(script->functions[script->count++].name, parsed.word, NAME_BYTES);
    while (parsed.op < OPS && strcmp(name, op_names[parsed.op]) != 0)
        parsed.op++;
    for (size_t i = 0; i + 1 < script->count; i++)
        if (strcmp(script->functions[i].name, parsed.word) == 0)
            parsed.callee = &script->functions[i];
    struct function *function = script->count ? &script->functions[script->count - 1] : NULL;
    if (!function || function->length == MAX_INSTRUCTIONS || parsed.op == OPS || (parsed.op == CALL && !parsed.callee))
        return false;
    function->code[function->length++] = parsed;
    return true;
}

bool vm_load(struct script *script, const char *path) {
    FILE *file = fopen(path, "r");
    if (!file) {
        perror(path);
        return false;
    }
    script->path = path;
    char text[256];
    uint32_t line = 0;
    bool ok = true;
    while (ok && fgets(text, sizeof text, file))
        ok = parse_line(script, text, ++line);
    fclose(file);
    if (!ok || !script->count)
        fprintf(stderr, "%s:%u: syntax error\n", path, line);
    return ok && script->count;
}

static void compute(unsigned long steps) {
    for (volatile unsigned long step = 0; step < steps; step++)
        continue;
}

static void execute(const struct instruction *instruction, struct counts *counts) {
    switch (instruction->op) {
    case NEW:
        heap_new(counts, instruction->number);
        break;
    case SEQUENCE:
        heap_new_sequence(counts, instruction->number);
        break;
    case EXTEND:
        heap_extend(instruction->number);
        break;
    case UNMARSHAL:
        heap_unmarshal(counts, instruction->number);
        break;
    case KEEP:
        if (heap.newest) {
            heap.newest->next = heap.kept;
            heap.kept = heap.newest;
            heap.newest = NULL;
        }
        break;
    case FORGET:
        heap.kept = NULL;
        break;
    case COMPUTE:
        compute(instruction->number);
        break;
    case NATIVE: {
        enum profkit_state before = profkit_set_state(PROFKIT_STATE_FOREIGN);
        compute(instruction->number);
        profkit_set_state(before);
        break;
    }
    case FIBER:
        profkit_set_thread(instruction->number, instruction->word);
        break;
    default:
        profkit_set_label("phase", instruction->word);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than MAX_FUNCTIONS, since only earlier functions can be called
static void call(const struct script *script, struct function *function) {
    const struct profkit_frame frame = {.function = function->name, .file = script->path};
    profkit_push(&frame);
    /* Ticks that came before this function's first instruction are its caller's. */
    profkit_safepoint(PROFKIT_SKIP_FRAME);
    for (const struct instruction *at = function->code; at < function->code + function->length; at++) {
        profkit_set_line(at->line);
        profkit_tick();
        function->counts.instructions++;
        for (unsigned long i = 0; at->op == CALL && i < at->number; i++)
            call(script, at->callee);
        if (at->op != CALL)
            execute(at, &function->counts);
        profkit_safepoint(0);
    }
    profkit_pop();
}

void vm_run(struct script *script) {
    call(script, &script->functions[script->count - 1]);
}
