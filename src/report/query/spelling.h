/* What can be read from the way that languages spell a function's name. */
#ifndef PK_REPORT_QUERY_SPELLING_H
#define PK_REPORT_QUERY_SPELLING_H

#include "model/run.h"

/* Demanglers put its return type before the name of a C++ function template. Gives what follows that. */
const char *pk_spell_past_return_type(const char *function);
/* "int f<int>(int)" becomes "f<…>(…)": a template's return type and parameters vary with its arguments. */
void pk_spell_without_templates(struct pk_out *out, const char *function);
/* A frame's Go or Java package, Python or Node module, Rust crate or outermost C++ namespace. Nothing if it has none.
 */
void pk_spell_package(struct pk_out *out, const struct pk_run *run, const struct pk_frame *frame);

#endif
