#include "ingest/kit/names.h"

#include "symbol/demangle.h"

#include <inttypes.h>
#include <stdio.h>

bool pk_name_intern(struct pk_run *run, struct pk_out *text, pk_string_id *id, struct pk_error *err) {
    struct pk_text name = pk_out_text(text);
    bool ok = pk_out_flush(text, err) && pk_run_string(run, name, id, err);
    pk_out_fini(text);
    return ok;
}

bool pk_name_demangle(struct pk_run *run, pk_string_id *name, struct pk_error *err) {
    struct pk_out text = {0};
    if (!pk_is_mangled(pk_run_text(run, *name)))
        return true;
    pk_demangle(&text, pk_run_text(run, *name));
    return pk_name_intern(run, &text, name, err);
}

bool pk_name_place(struct pk_run *run, struct pk_frame *frame, char sign, struct pk_text number, struct pk_error *err) {
    struct pk_out name = {0};
    if (frame->module)
        pk_out_printf(&name, "%s%c", pk_base_name(pk_run_text(run, frame->module)), sign);
    pk_out_bytes(&name, number.at, number.length);
    return pk_name_intern(run, &name, &frame->function, err);
}

bool pk_name_address(struct pk_run *run, struct pk_frame *frame, char sign, uint64_t address, struct pk_error *err) {
    char number[sizeof "0x" + 2 * sizeof address];
    snprintf(number, sizeof number, "0x%" PRIx64, address);
    return pk_name_place(run, frame, sign, pk_text_of(number), err);
}

bool pk_name_owner(struct pk_run *run, pk_labels_id *labels, const char *key, struct pk_text name, struct pk_text id,
                   struct pk_error *err) {
    return pk_run_set_owner_label(run, labels, key, name, id, err);
}

bool pk_name_numbered_owner(struct pk_run *run, pk_labels_id *labels, const char *key, struct pk_text name,
                            const char *prefix, uint64_t number, struct pk_error *err) {
    char id[64];
    snprintf(id, sizeof id, "%s%" PRIu64, prefix, number);
    return pk_name_owner(run, labels, key, name, pk_text_of(id), err);
}

bool pk_name_measure(struct pk_run *run, const char *option, pk_string_id *name, const char **unit, int64_t *factor,
                     struct pk_error *err) {
    struct pk_text spelled = pk_text_of(option), typed;
    *name = 0;
    if (pk_text_split(&spelled, ':', &typed) && !pk_run_string(run, typed, name, err))
        return false;
    const char *own_unit = pk_measure_unit(pk_run_text(run, *name));
    bool has_unit = strcmp(*unit, PK_UNIT_COUNT) != 0;
    if (!has_unit && own_unit)
        *unit = own_unit;
    if (!*name || (!has_unit && spelled.length && !pk_unit_convert(spelled, unit, factor)))
        return pk_fail(err, PK_E_USAGE,
                       "--measure=%s: give a measure, perhaps with a unit of it, as in bytes or cpu:us", option);
    if (own_unit && strcmp(own_unit, *unit) != 0)
        return pk_fail(err, PK_E_USAGE, "--measure=%s: %s is in %s, but the weights are in %s", option,
                       pk_run_text(run, *name), own_unit, *unit);
    return true;
}
