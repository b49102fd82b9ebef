#include "report/page/page.h"

enum { CONTEXT_LINES = 4 };

static int compare_places(const void *left, const void *right) {
    const struct pk_annotated_line *a = left, *b = right;
    return a->file != b->file ? strcmp(a->file, b->file) : PK_ORDER(a->line, b->line);
}

bool pk_page_read_source(struct pk_page *page, const pk_string_list *folders, struct pk_error *err) {
    const struct pk_run *run = page->run;
    struct pk_annotation *source = &page->source;
    for (size_t i = PK_PAGE_FIRST_FRAME; i < page->frames.count; i++) {
        const struct pk_frame *frame = &run->frames.items[page->frames.items[i]];
        struct pk_annotated_line line = {.file = pk_run_text(run, frame->file), .line = frame->line, .weighed = true};
        if (frame->file && frame->line && !pk_vec_push(&source->lines, line, err))
            return false;
    }
    pk_vec_sort(&source->lines, compare_places);
    size_t kept = 0;
    for (size_t i = 0; i < source->lines.count; i++)
        if (!kept || compare_places(&source->lines.items[kept - 1], &source->lines.items[i]) != 0)
            source->lines.items[kept++] = source->lines.items[i];
    source->lines.count = kept;
    /* The page says what is missing beside the function that it concerns. */
    struct pk_notes unused = {0};
    bool ok = pk_annotation_add_source(source, folders, CONTEXT_LINES, &unused, err);
    pk_notes_fini(&unused);
    return ok;
}
