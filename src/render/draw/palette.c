#include "render/draw/palette.h"

#include <math.h>

/* In an order that keeps neighbours apart. */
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

/* FNV-1a with a final mix. It is spelled out here because colours must not change with the project's hash tables. */
static uint32_t stable_hash(struct pk_text text) {
    uint32_t hash = 2166136261u;
    for (size_t i = 0; i < text.length; i++)
        hash = (hash ^ (unsigned char)text.at[i]) * 16777619u;
    hash = (hash ^ hash >> 16) * 0x85ebca6bu;
    return hash ^ hash >> 13;
}

/* The two ends of each origin's range of hues. */
static const pk_colour ranges[PK_ORIGINS][2] = {
    [PK_ORIGIN_NONE] = {0xc9c5bd, 0xdcdcdc},    [PK_ORIGIN_PROGRAM] = {0xf5925e, 0xf7d060},
    [PK_ORIGIN_LIBRARY] = {0x5fc2ae, 0xa5d792}, [PK_ORIGIN_RUNTIME] = {0x82a9e3, 0x9dcdee},
    [PK_ORIGIN_KERNEL] = {0xb49ddd, 0xd6b2dc},
};

pk_colour pk_palette_origin(enum pk_origin origin) {
    return pk_colour_mix(ranges[origin][0], ranges[origin][1], 0.5);
}

pk_colour pk_palette_frame(const char *name, enum pk_origin origin) {
    enum { HUES = 7 };
    uint32_t hash = stable_hash(pk_text_of(name));
    pk_colour hue = pk_colour_mix(ranges[origin][0], ranges[origin][1], (double)(hash % HUES) / (HUES - 1));
    return pk_colour_mix(hue, PK_COLOUR_PAPER, 0.07 * (hash >> 16 & 1));
}

pk_colour pk_palette_inlined(pk_colour colour) {
    return pk_colour_mix(colour, PK_COLOUR_PAPER, PK_INLINED_PALENESS);
}

pk_colour pk_palette_change(bool grew, bool significant) {
    return pk_colour_mix(grew ? PK_COLOUR_GROWTH : PK_COLOUR_SHRINKAGE, PK_COLOUR_PAPER, significant ? 0 : 0.55);
}
