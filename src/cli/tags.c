#include "cli/tags.h"

#include "base/utf8.h"

enum { LONGEST_KEY = 200, LONGEST_VALUE = 4096, MOST_NAMED = 8 };

const struct pk_option pk_tag_filter_option[] = {
    {.name = "tag",
     .kind = PK_OPT_LIST,
     .value = "KEY=VALUE",
     .help = "only runs with this tag; several values of one key mean any of them"},
    {0},
};

static struct pk_text key_of(const char *tag) {
    return (struct pk_text){tag, strcspn(tag, "=")};
}

static const char *value_of(const char *tag) {
    return tag + key_of(tag).length + 1;
}

static bool check_tag(const char *tag, struct pk_error *err) {
    struct pk_text rest = pk_text_of(tag), key = key_of(tag);
    if (!key.length || key.length == rest.length)
        return pk_fail(err, PK_E_USAGE, "'%.*s' is not a tag: write KEY=VALUE, as in commit=1a2b3c", PK_QUOTE(rest));
    if (key.length > LONGEST_KEY || strlen(value_of(tag)) > LONGEST_VALUE)
        return pk_fail(err, PK_E_LIMIT,
                       "the tag '%.*s' is too long: the limits are %d bytes for a key and %d for a value",
                       PK_QUOTE(key), LONGEST_KEY, LONGEST_VALUE);
    while (rest.length)
        if (!pk_utf8_is_printable(pk_utf8_take(&rest)))
            return pk_fail(err, PK_E_USAGE, "the tag '%.*s' must be one line of UTF-8 text", PK_QUOTE(key));
    return true;
}

bool pk_tags_check(const char *const *tags, size_t count, struct pk_error *err) {
    for (size_t i = 0; i < count; i++)
        if (!check_tag(tags[i], err))
            return false;
    return true;
}

bool pk_tags_apply(struct pk_store *store, int64_t id, const char *const *tags, size_t count, struct pk_error *err) {
    for (size_t i = 0; i < count; i++)
        if (!pk_store_tag(store, id, key_of(tags[i]), pk_text_of(value_of(tags[i])), err))
            return false;
    return true;
}

static bool has_wanted_value(const struct pk_listing *listing, const struct pk_listed_run *run,
                             const pk_string_list *tags, struct pk_text key) {
    const char *value = pk_listed_tag_value(listing, run, key);
    for (size_t i = 0; value && i < tags->count; i++)
        if (pk_text_same(key_of(tags->items[i]), key) && strcmp(value_of(tags->items[i]), value) == 0)
            return true;
    return false;
}

/* Names the values that `key` has among the listed runs or, if it has none, the keys. */
static bool fail_for_lack(const struct pk_listing *listing, const char *tag, bool is_first, struct pk_error *err) {
    struct pk_strtab values = {0}, keys = {0};
    bool ok = true;
    for (size_t r = listing->runs.count; ok && r-- > 0;) {
        const struct pk_listed_run *run = &listing->runs.items[r];
        for (size_t i = run->first_tag; ok && i < run->first_tag + run->tag_count; i++) {
            struct pk_listed_tag known = listing->tags.items[i];
            bool is_same = pk_text_is(key_of(tag), known.key);
            ok = pk_strtab_intern(is_same ? &values : &keys, pk_text_of(is_same ? known.value : known.key),
                                  &(uint32_t){0}, err);
        }
    }
    const struct pk_strtab *names = values.texts.count ? &values : &keys;
    if (ok)
        pk_error_set(err, PK_E_NOT_FOUND, "no run has the tag %.200s%s. %s", tag, is_first ? "" : " beside the others",
                     values.texts.count ? "Its values are"
                     : keys.texts.count ? "The keys are"
                                        : "`profkit tag` adds tags");
    for (size_t i = 0; ok && i < names->texts.count && i < MOST_NAMED; i++)
        pk_error_append(err, "%s %.*s", i ? "," : "", PK_QUOTE(names->texts.items[i]));
    if (ok && names->texts.count > MOST_NAMED)
        pk_error_append(err, " and %zu more", names->texts.count - MOST_NAMED);
    pk_strtab_fini(&values);
    pk_strtab_fini(&keys);
    return false;
}

bool pk_tags_choose(struct pk_store *store, const pk_string_list *tags, struct pk_listing *out, struct pk_error *err) {
    if (!pk_tags_check(tags->items, tags->count, err) || !pk_store_list(store, out, err))
        return false;
    for (size_t i = 0; i < tags->count; i++) {
        if (!*value_of(tags->items[i]))
            return pk_fail(err, PK_E_USAGE, "--tag=%s needs a value", tags->items[i]);
        size_t kept = 0;
        for (size_t r = 0; r < out->runs.count; r++)
            if (has_wanted_value(out, &out->runs.items[r], tags, key_of(tags->items[i])))
                out->runs.items[kept++] = out->runs.items[r];
        bool ok = kept || fail_for_lack(out, tags->items[i], !i, err);
        out->runs.count = kept;
        if (!ok)
            return false;
    }
    return true;
}
