#include "render/draw/palette.h"

#include <math.h>

/* In an order that keeps neighbours apart. The last is too dark for the many small labels of a flame graph. */
static const pk_colour hues[] = {0x77aadd, 0xee8866, 0xeedd88, 0x44bb99, 0xffaabb, 0xbbcc33, 0x99ddff, 0xaaaa00};

pk_colour pk_colour_mix(pk_colour from, pk_colour to, double share) {
    pk_colour mixed = 0;
    for (unsigned shift = 0; shift < 24; shift += 8) {
        double a = from >> shift & 0xff, b = to >> shift & 0xff;
        mixed |= (pk_colour)lround(a + (b - a) * share) << shift;
    }
    return mixed;
}

pk_colour pk_palette_series(size_t index) {
    pk_colour hue = hues[index % PK_COUNT(hues)];
    size_t round = index / PK_COUNT(hues) % 3;
    return round == 0 ? hue : round == 1 ? pk_colour_mix(hue, PK_COLOUR_PAPER, 0.55) : pk_colour_mix(hue, 0, 0.17);
}

/* Whether what follows a dot is a compiler's suffix or part of a library's name, and so no member of a package. */
static bool is_suffix(struct pk_text rest) {
    static const char *const suffixes[] = {"isra.", "part.", "constprop.", "llvm.", "lto_priv.", "cold.", "so.", "so+"};
    for (size_t i = 0; i < PK_COUNT(suffixes); i++)
        if (pk_text_starts(rest, suffixes[i]))
            return true;
    return !rest.length || pk_is_digit(rest.at[0]) || pk_text_is(rest, "cold") || pk_text_is(rest, "so");
}

struct pk_text pk_palette_package(const char *name) {
    name += strspn(name, "<&*[");
    const char *end = name + strcspn(name, "(<[{");
    const char *scope = pk_text_find(pk_text_between(name, end), "::");
    if (scope) {
        /* A C++ template's name starts with its return type. */
        const char *space = memrchr(name, ' ', (size_t)(scope - name));
        return pk_text_between(space ? space + 1 : name, scope);
    }
    const char *slash = memrchr(name, '/', (size_t)(end - name));
    const char *last_part = slash ? slash : name;
    const char *dot = memchr(last_part, '.', (size_t)(end - last_part));
    return pk_text_between(name, dot && !is_suffix(pk_text_of(dot + 1)) ? dot : name);
}

/* FNV-1a with a final mix. It is spelled out here because colours must not change with the project's hash tables. */
static uint32_t stable_hash(struct pk_text text) {
    uint32_t hash = 2166136261u;
    for (size_t i = 0; i < text.length; i++)
        hash = (hash ^ (unsigned char)text.at[i]) * 16777619u;
    hash = (hash ^ hash >> 16) * 0x85ebca6bu;
    return hash ^ hash >> 13;
}

pk_colour pk_palette_frame(const char *name, const struct pk_run *run, const struct pk_frame *frame) {
    struct pk_text family = pk_palette_package(name);
    if (!family.length && run && frame)
        family = pk_text_of(pk_base_name(pk_run_text(run, frame->module ? frame->module : frame->file)));
    if (!family.length) {
        const char *word = name + strspn(name, "_");
        family = (struct pk_text){word, strcspn(word, "_.+(")};
    }
    pk_colour hue = hues[stable_hash(family) % (PK_COUNT(hues) - 1)];
    return pk_colour_mix(hue, PK_COLOUR_PAPER, 0.04 * (stable_hash(pk_text_of(name)) % 8));
}

pk_colour pk_palette_inlined(pk_colour colour) {
    return pk_colour_mix(colour, PK_COLOUR_PAPER, 0.55);
}

pk_colour pk_palette_change(bool grew, bool significant) {
    return pk_colour_mix(grew ? PK_COLOUR_GROWTH : PK_COLOUR_SHRINKAGE, PK_COLOUR_PAPER, significant ? 0 : 0.55);
}
