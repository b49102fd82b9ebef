#include "report/diff/result.h"

const char *const pk_verdict_names[4] = {"inconclusive", "unchanged", "regressed", "improved"};
const char *const pk_gate_names[4] = {"none", "passed", "failed", "undecided"};
const char *const pk_row_status_names[4] = {"same", "changed", "new", "gone"};
const char *const pk_reason_names[3] = {NULL, "moved", "small"};

const char *pk_diff_row_name(const struct pk_diff *diff, const struct pk_diff_row *row, struct pk_out *scratch) {
    if (!row->path)
        return row->name;
    pk_out_clear(scratch);
    pk_path_write(scratch, &diff->paths.tree, &diff->paths.pieces, row->path);
    return pk_out_text(scratch).at;
}
