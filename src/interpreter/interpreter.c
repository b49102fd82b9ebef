#include "interpreter/interpreter.h"

static const struct pk_interpreter_kind *const kinds[] = {&pk_cpython, NULL};

bool pk_interpreter_open(struct pk_interpreter *interpreter, const struct pk_exports *exports) {
    for (const struct pk_interpreter_kind *const *kind = kinds; *kind; kind++) {
        *interpreter = (struct pk_interpreter){.kind = *kind};
        if ((*kind)->open(interpreter, exports))
            return true;
    }
    interpreter->kind = NULL;
    return false;
}
