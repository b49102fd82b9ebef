#include "support/check.h"

#include "ingest/kit/json_walk.h"

enum { DOCUMENT, ITEMS, ITEM, FLAG, SIZE, ID, EXTRA, TABLE, ENTRY, CELL };

static const struct pk_json_place places[] = {
    [ITEMS] = {DOCUMENT, PK_JSON_ARRAY, .key = "items"},
    [ITEM] = {ITEMS, PK_JSON_OBJECT, .key = NULL},
    [FLAG] = {ITEM, PK_JSON_BOOLEAN, .key = "flag", .telltale = true},
    [SIZE] = {ITEM, PK_JSON_INTEGER, .key = "size"},
    [ID] = {ITEM, PK_JSON_ID, .key = "id"},
    [EXTRA] = {ITEM, PK_JSON_INTEGER, .key = "extra", .loose = true},
    [TABLE] = {DOCUMENT, PK_JSON_OBJECT, .key = "table"},
    [ENTRY] = {TABLE, PK_JSON_ARRAY, .key = PK_JSON_ANY_KEY},
    [CELL] = {ENTRY, PK_JSON_INTEGER, .nullable = true},
};

static bool begin(void *context, unsigned place, struct pk_error *err) {
    (void)context, (void)place, (void)err;
    return true;
}

static bool end(void *context, unsigned place, const struct pk_json_value *value, struct pk_error *err) {
    (void)err;
    if (value->is_null)
        pk_out_string(context, "null ");
    else if (place == ID)
        pk_out_printf(context, "id=%.*s ", PK_QUOTE(value->text));
    else if (places[place].type >= PK_JSON_NUMBER)
        pk_out_printf(context, "%d ", (int)value->integer);
    else if (place == ITEMS)
        pk_out_string(context, "closed");
    return true;
}

static bool key(void *context, unsigned place, struct pk_text text, struct pk_error *err) {
    (void)place, (void)err;
    pk_out_printf(context, "%.*s: ", PK_QUOTE(text));
    return true;
}

static const struct pk_json_format format = {places, PK_COUNT(places), begin, end, key, ITEMS};

/* `expected` is what was met, or a part of the error. */
static void check(const char *json, bool is_read, const char *expected) {
    struct pk_error err;
    struct pk_out met = {0};
    struct pk_input *input = NULL;
    assert_ok(pk_input_open_memory(pk_text_of(json), &input, &err));
    assert_int_equal(pk_json_walk(&format, input, &met, &err), is_read);
    if (is_read)
        assert_string_equal(pk_out_text(&met).at, expected);
    else
        assert_non_null(strstr(err.text, expected));
    pk_input_close(input);
    pk_out_fini(&met);
}

static void a_bare_array_may_stop_between_its_elements(void **state) {
    (void)state;
    check("{\"items\": [{\"flag\": true}]}", true, "1 closed");
    check("[{\"flag\": true}, {\"flag\": false}]", true, "1 0 closed");
    check("[{\"flag\": true},\n", true, "1 ");
    check("[{\"flag\": true}, {\"flag\"", false, "truncated");
    check("{\"items\": [{\"flag\": true},", false, "truncated");
}

static void values_are_checked_against_their_places(void **state) {
    (void)state;
    check("[{\"size\": \"12\", \"id\": 1e40, \"extra\": {\"size\": 3}}, {\"id\": \"x\", \"extra\": 4}]", true,
          "12 id=1e40 id=x 4 closed");
    check("[{\"size\": \"12 kB\"}]", false, "\"size\" is not a whole number");
    check("[{\"flag\": 1}]", false, "\"flag\" is not true or false");
    check("[null]", false, "an element of \"items\" is not an object");
}

static void a_wildcard_takes_every_member(void **state) {
    (void)state;
    check("{\"table\": {\"a\": [1, null], \"b\": [2]}}", true, "a: 1 null b: 2 ");
}

static void a_telltale_is_found_in_a_bare_array(void **state) {
    (void)state;
    struct pk_error err;
    bool recognized;
    assert_ok(pk_json_sniff(&format, pk_text_of(" [{\"size\": 1, \"flag\": true"), &recognized, &err));
    assert_true(recognized);
    assert_ok(pk_json_sniff(&format, pk_text_of("[unknown];main 3"), &recognized, &err));
    assert_false(recognized);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bare_array_may_stop_between_its_elements),
        cmocka_unit_test(values_are_checked_against_their_places),
        cmocka_unit_test(a_wildcard_takes_every_member),
        cmocka_unit_test(a_telltale_is_found_in_a_bare_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
