#include "ingest/valgrind/frame.h"

#include "ingest/kit/names.h"

/* Removes a closing " (...)" from `label`. A C++ name has parentheses of its own, and a path may have too. */
static struct pk_text take_place(struct pk_text *label) {
    size_t depth = 0;
    for (size_t i = label->length; pk_text_ends(*label, ")") && i-- > 1;) {
        depth += label->at[i] == ')';
        if (label->at[i] != '(' || --depth)
            continue;
        if (label->at[i - 1] != ' ')
            break;
        struct pk_text place = pk_text_between(label->at + i + 1, label->at + label->length - 1);
        label->length = i - 1;
        return place;
    }
    return (struct pk_text){"", 0};
}

/* Removes a closing ":NUMBER". */
static bool take_line(struct pk_text *place, uint32_t *line) {
    const char *colon = memrchr(place->at, ':', place->length);
    struct pk_text digits = colon ? pk_text_between(colon + 1, place->at + place->length) : *place;
    uint64_t number;
    if (!colon || !pk_text_take_decimal(&digits, &number))
        return false;
    *line = number <= INT32_MAX ? (uint32_t)number : 0;
    place->length = (size_t)(colon - place->at);
    return true;
}

/* "in MODULE", "FILE:LINE" or, from Rust, "FILE:LINE:COLUMN". */
static bool read_place(struct pk_run *run, struct pk_text place, struct pk_frame *frame, struct pk_error *err) {
    if (pk_text_starts(place, "in "))
        return pk_run_string(run, pk_text_after(place, 3), &frame->module, err);
    if (!take_line(&place, &frame->line))
        return true;
    take_line(&place, &frame->line);
    return pk_run_string(run, place, &frame->file, err);
}

bool pk_valgrind_frame_read(struct pk_run *run, struct pk_text text, struct pk_valgrind_frame *out,
                            struct pk_error *err) {
    struct pk_text address = text;
    if (!pk_text_take_hex(&text, &out->address) || !pk_text_take(&text, ":"))
        return pk_fail(err, PK_E_FORMAT, "'%.*s' does not start with an address", PK_QUOTE(address));
    address.length = (size_t)(text.at - address.at) - 1;
    text = pk_text_trim(text);
    struct pk_frame frame = {0};
    if (!pk_text_is(text, "(below main)") && !read_place(run, take_place(&text), &frame, err))
        return false;
    /* The address keeps its capitals, so that it can be found in the file. */
    return (pk_text_is(text, "???")
                ? pk_name_place(run, &frame, PK_AT_ADDRESS, address, err)
                : pk_run_string(run, text, &frame.function, err) && pk_name_demangle(run, &frame.function, err)) &&
           pk_run_frame(run, frame, &out->id, err);
}

bool pk_valgrind_frame_push(struct pk_run *run, pk_stack_id *stack, struct pk_valgrind_frame caller,
                            struct pk_valgrind_frame callee, struct pk_error *err) {
    struct pk_frame frame = run->frames.items[callee.id];
    /* Functions inlined into each other repeat an address. So does recursion, but it repeats the frame too. */
    frame.inlined = callee.address && callee.address == caller.address && callee.id != caller.id;
    return pk_run_frame(run, frame, &callee.id, err) && pk_run_push(run, stack, callee.id, err);
}
