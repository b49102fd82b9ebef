#include "report/query/selection.h"

void pk_selection_fini(struct pk_selection *selection) {
    pk_vec_free(&selection->items);
    pk_vec_free(&selection->calls.list);
    free(selection->hidden);
    selection->hidden = NULL;
    pk_notes_fini(&selection->notes);
}
