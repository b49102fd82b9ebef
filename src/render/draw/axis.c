#include "render/draw/axis.h"

#include <math.h>
#include <stdio.h>

/* A unit's first row is its default. A later row takes over once the axis reaches `from` of it. */
static const struct scale {
    const char *unit, *suffix;
    double factor, from;
} scales[] = {
    {PK_UNIT_COUNT, "", 1, 0},          {PK_UNIT_COUNT, "k", 1e3, 10},      {PK_UNIT_COUNT, "M", 1e6, 1},
    {PK_UNIT_COUNT, "G", 1e9, 1},       {PK_UNIT_COUNT, "T", 1e12, 1},      {PK_UNIT_COUNT, "P", 1e15, 1},
    {PK_UNIT_NS, " ns", 1, 0},          {PK_UNIT_NS, " µs", 1e3, 1},        {PK_UNIT_NS, " ms", 1e6, 1},
    {PK_UNIT_NS, " s", 1e9, 1},         {PK_UNIT_NS, " min", 60e9, 5},      {PK_UNIT_NS, " h", 3600e9, 5},
    {PK_UNIT_BYTES, " B", 1, 0},        {PK_UNIT_BYTES, " KiB", 0x1p10, 1}, {PK_UNIT_BYTES, " MiB", 0x1p20, 1},
    {PK_UNIT_BYTES, " GiB", 0x1p30, 1}, {PK_UNIT_BYTES, " TiB", 0x1p40, 1}, {PK_UNIT_BYTES, " PiB", 0x1p50, 1},
    {PK_UNIT_SHARE, "%", 0.01, 0},
};

/* A unit that we do not know is scaled as a count. */
static const struct scale *find_scale(const char *unit, double reach) {
    const struct scale *own = NULL, *as_count = scales;
    for (const struct scale *scale = scales; scale < scales + PK_COUNT(scales); scale++) {
        if (reach < scale->from * scale->factor)
            continue;
        if (strcmp(scale->unit, unit) == 0)
            own = scale;
        if (strcmp(scale->unit, PK_UNIT_COUNT) == 0)
            as_count = scale;
    }
    return own ? own : as_count;
}

/* The least of 1, 2 and 5 times a power of ten that is no less than `step`. */
static double round_step(double step) {
    double power = pow(10, floor(log10(step))), leading = step / power * (1 - 1e-9);
    return power * (leading <= 1 ? 1 : leading <= 2 ? 2 : leading <= 5 ? 5 : 10);
}

struct pk_axis pk_axis_make(double low, double high, const char *unit, unsigned ticks, double least_step, bool widen) {
    double reach = fmax(fabs(low), fabs(high));
    /* Steps much finer than the values could not be told apart. */
    least_step = fmax(least_step, reach * 1e-12);
    if (high - low < least_step || high <= low)
        high = low + (least_step > 0 ? least_step : 1);
    const struct scale *scale = find_scale(unit, fmax(reach, fabs(high)));
    double step = round_step(fmax((high - low) / (ticks ? ticks : 1), least_step) / scale->factor);
    struct pk_axis axis = {.low = low,
                           .high = high,
                           .step = step * scale->factor,
                           .factor = scale->factor,
                           .suffix = scale->suffix,
                           .decimals = (int)fmax(0, -floor(log10(step) + 1e-9))};
    const double slack = 1e-6; /* of a step, for rounding errors */
    double first = widen ? floor(low / axis.step + slack) : ceil(low / axis.step - slack);
    double last = widen ? fmax(ceil(high / axis.step - slack), first + 1) : floor(high / axis.step + slack);
    axis.first = first * axis.step;
    axis.tick_count = (unsigned)(last - first + 1);
    if (widen) {
        axis.low = axis.first;
        axis.high = last * axis.step;
    }
    return axis;
}

struct pk_amount pk_axis_label(const struct pk_axis *axis, unsigned index, const char *per) {
    struct pk_amount label = {"0"};
    double value = pk_axis_tick(axis, index);
    if (fabs(value) > axis->step / 2)
        snprintf(label.text, sizeof label.text, "%.*f%s%s", axis->decimals, value / axis->factor, axis->suffix, per);
    return label;
}
