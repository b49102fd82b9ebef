/* A language just large enough to allocate, compute and call. demo.script shows all of it. */
#ifndef EXAMPLE_VM_H
#define EXAMPLE_VM_H

#include "heap.h"

#include <stdbool.h>

enum { MAX_FUNCTIONS = 32, MAX_INSTRUCTIONS = 32, NAME_BYTES = 32 };

struct instruction {
    int op;
    uint32_t line;
    unsigned long number;
    char word[NAME_BYTES];
    struct function *callee;
};

struct function {
    char name[NAME_BYTES];
    struct instruction code[MAX_INSTRUCTIONS];
    size_t length;
    struct counts counts;
};

struct script {
    const char *path;
    struct function functions[MAX_FUNCTIONS];
    size_t count;
};

/* Prints what is wrong, if anything. */
bool vm_load(struct script *script, const char *path);

/* Runs the last function. */
void vm_run(struct script *script);

#endif
