#include "cli/destination.h"

#include "base/utf8.h"
#include "cli/tags.h"
#include "ingest/import.h"

#include <stdio.h>

enum { LONGEST_NAME = 200 };

#define DESTINATION(field) .offset = offsetof(struct pk_destination, field)

const struct pk_option pk_destination_options[] = {
    {.name = "name", .kind = PK_OPT_TEXT, DESTINATION(name), .value = "RUN", .help = "the name of the run"},
    {.name = "replace",
     .kind = PK_OPT_FLAG,
     DESTINATION(replace),
     .help = "replace the run of that name, in its place"},
    {.name = "append", .kind = PK_OPT_FLAG, DESTINATION(append), .help = "add to the run of that name"},
    {.name = "as",
     .kind = PK_OPT_TEXT,
     DESTINATION(kind),
     .value = "KIND",
     .choices = "parts|repeats|series",
     .help = "whether a run's profiles are summed, averaged or follow each other"},
    {.name = "tag",
     .kind = PK_OPT_LIST,
     DESTINATION(tags),
     .value = "KEY=VALUE",
     .help = "give the run this tag; may be repeated"},
    {0},
};

static bool check_options(const struct pk_destination *destination, struct pk_error *err) {
    if (destination->replace && destination->append)
        return pk_fail(err, PK_E_USAGE, "choose one of --replace and --append");
    if (!destination->name)
        return true;
    struct pk_text rest = pk_text_of(destination->name);
    bool is_fit = rest.length && rest.length <= LONGEST_NAME && !pk_text_find(rest, "/") && !pk_text_is(rest, "-");
    while (is_fit && rest.length)
        is_fit = pk_utf8_is_printable(pk_utf8_take(&rest));
    return is_fit ||
           pk_fail(err, PK_E_USAGE, "--name=%s: a run's name is up to %d bytes of text without '/', and not '-'",
                   destination->name, LONGEST_NAME);
}

static bool check_name_is_free(struct pk_store *store, const struct pk_destination *destination, struct pk_error *err) {
    int64_t id = 0;
    if (!destination->name || destination->replace || destination->append)
        return true;
    return pk_store_find(store, destination->name, &id, err) &&
           (!id ||
            pk_fail(err, PK_E_USAGE, "a run named '%s' exists already. Give --replace or --append, or another name",
                    destination->name));
}

bool pk_cli_check_destination(struct pk_cli *cli, const struct pk_destination *destination, struct pk_error *err) {
    struct pk_store *store = NULL;
    if (!check_options(destination, err) || !pk_tags_check(destination->tags.items, destination->tags.count, err) ||
        !pk_store_check_writable(cli->store_path, err))
        return false;
    bool ok = pk_store_open(cli->store_path, PK_STORE_READ, &store, err) ? check_name_is_free(store, destination, err)
                                                                         : err->code == PK_E_NOT_FOUND;
    pk_store_close(store);
    return ok;
}

/* The length of a file's name without its extensions. "heap.before.pb.gz" keeps "heap.before". */
static size_t stem_length(const char *name) {
    size_t length = strlen(name);
    for (bool is_last = true;; is_last = false) {
        const char *dot = memrchr(name, '.', length);
        if (!dot || dot == name)
            return length;
        struct pk_text extension = pk_text_between(dot + 1, name + length);
        if (!pk_import_knows_extension(extension) && !(is_last && extension.length && !pk_is_digit(extension.at[0])))
            return length;
        length = (size_t)(dot - name);
    }
}

struct pk_run_name pk_destination_name(const struct pk_destination *destination, const char *fallback,
                                       const char *path) {
    const char *given = destination->name ? destination->name : fallback;
    const char *file = strcmp(path, "-") == 0 ? "stdin" : pk_base_name(path);
    struct pk_text rest = given ? pk_text_of(given) : (struct pk_text){file, stem_length(file)};
    if (!rest.length || pk_text_is(rest, "-"))
        rest = pk_text_of("run");
    struct pk_run_name name = {0};
    for (size_t length = 0; rest.length && length < LONGEST_NAME;) {
        uint32_t character = pk_utf8_take(&rest);
        length +=
            pk_utf8_encode(character != '/' && pk_utf8_is_printable(character) ? character : '_', name.text + length);
    }
    return name;
}

bool pk_destination_claim(struct pk_store *store, const struct pk_destination *destination, struct pk_strtab *claimed,
                          struct pk_run_name *name, int64_t *replaced, struct pk_error *err) {
    *replaced = 0;
    if (!destination->replace && (destination->name || destination->append))
        return check_name_is_free(store, destination, err);
    size_t length = strlen(name->text);
    for (unsigned number = 2; pk_store_find(store, name->text, replaced, err); number++) {
        if (!destination->replace && !*replaced)
            return true;
        /* Two files of one name, from different folders, must not replace each other. */
        if (destination->replace && !pk_strtab_find(claimed, pk_text_of(name->text)))
            return pk_strtab_intern(claimed, pk_text_of(name->text), &(uint32_t){0}, err);
        snprintf(name->text + length, sizeof name->text - length, "-%u", number);
    }
    return false;
}
