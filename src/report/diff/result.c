#include "report/diff/result.h"

const char *const pk_verdict_names[4] = {"inconclusive", "unchanged", "regressed", "improved"};
const char *const pk_gate_names[4] = {"none", "passed", "failed", "undecided"};
const char *const pk_row_status_names[4] = {"same", "changed", "new", "gone"};
