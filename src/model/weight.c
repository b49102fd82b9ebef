#include "model/weight.h"

#include <math.h>

#define TOO_LARGE (PK_WEIGHT_MAX + PK_WEIGHT_ONE)

pk_weight pk_weight_of_real(double value) {
    if (!(fabs(value) < 0x1p63))
        return TOO_LARGE;
    int64_t whole = (int64_t)value;
    return pk_weight_of(whole) + llround((value - (double)whole) * 1e9);
}

int64_t pk_weight_round(pk_weight weight) {
    pk_weight size = (pk_weight_abs(weight) + PK_WEIGHT_ONE / 2) / PK_WEIGHT_ONE;
    int64_t whole = size > INT64_MAX ? INT64_MAX : (int64_t)size;
    return weight < 0 ? -whole : whole;
}

double pk_weight_percent(pk_weight part, pk_weight whole) {
    return whole && part ? 100 * (double)part / (double)whole : 0;
}

/* Takes "e12" or "E-3", if that is what follows. */
static int64_t take_exponent(struct pk_text *rest) {
    if (rest->length < 2 || (rest->at[0] | 0x20) != 'e')
        return 0;
    bool negative = rest->at[1] == '-';
    struct pk_text digits = pk_text_after(*rest, negative || rest->at[1] == '+' ? 2 : 1);
    uint64_t size;
    if (!digits.length || !pk_is_digit(digits.at[0]) || !pk_text_take_decimal(&digits, &size))
        return 0;
    *rest = digits;
    int64_t exponent = size < INT32_MAX ? (int64_t)size : INT32_MAX;
    return negative ? -exponent : exponent;
}

static pk_weight shift(pk_weight digits, int64_t places) {
    for (; places > 0 && digits && digits < TOO_LARGE; places--)
        digits *= 10;
    for (; places < 0 && digits; places++)
        digits = (digits + (places == -1 ? 5 : 0)) / 10;
    return digits < TOO_LARGE ? digits : TOO_LARGE;
}

/* Nearly every weight is a short whole number, which needs no 128-bit arithmetic for each digit. */
static bool take_small_whole(struct pk_text *rest, pk_weight *weight) {
    uint64_t whole = 0;
    size_t i = 0;
    for (; i < rest->length && i < 18 && pk_is_digit(rest->at[i]); i++)
        whole = whole * 10 + (uint64_t)(rest->at[i] - '0');
    if (!i || (i < rest->length && (pk_is_digit(rest->at[i]) || rest->at[i] == '.' || (rest->at[i] | 0x20) == 'e')))
        return false;
    *rest = pk_text_after(*rest, i);
    *weight = pk_weight_of_unsigned(whole);
    return true;
}

bool pk_weight_take(struct pk_text *rest, pk_weight *weight) {
    if (take_small_whole(rest, weight))
        return true;
    struct pk_text text = *rest;
    bool negative = pk_text_starts(text, "-"), in_fraction = false, any = false;
    size_t i = negative || pk_text_starts(text, "+");
    pk_weight digits = 0;
    int64_t places = 9;
    for (; i < text.length; i++) {
        if (text.at[i] == '.' && !in_fraction) {
            in_fraction = true;
            continue;
        }
        if (!pk_is_digit(text.at[i]))
            break;
        any = true;
        if (digits < 10 * TOO_LARGE)
            digits = digits * 10 + (text.at[i] - '0');
        else
            places++;
        places -= in_fraction;
    }
    if (!any)
        return false;
    *rest = pk_text_after(text, i);
    places += take_exponent(rest);
    digits = shift(digits, places);
    *weight = negative ? -digits : digits;
    return true;
}

void pk_weight_write(struct pk_out *out, pk_weight weight) {
    if (weight < 0)
        pk_out_char(out, '-');
    pk_weight size = pk_weight_abs(weight);
    /* Dividing in 128 bits is a library call, and most weights do not need it. */
    uint64_t whole = size <= UINT64_MAX ? (uint64_t)size / 1000000000 : (uint64_t)(size / PK_WEIGHT_ONE);
    uint32_t fraction = (uint32_t)(size - whole * PK_WEIGHT_ONE);
    pk_out_uint(out, whole);
    if (fraction)
        pk_out_char(out, '.');
    for (; fraction; fraction = fraction % 100000000 * 10)
        pk_out_char(out, (char)('0' + fraction / 100000000));
}

struct pk_noise pk_noise_of_blocks(uint64_t observations, double probability, pk_weight weight) {
    double total = pk_weight_real(weight);
    double variance = observations ? (1 - probability) * total * total / (double)observations : 0;
    return (struct pk_noise){.observations = observations, .variance = variance};
}

struct pk_noise pk_noise_of_ticks(uint64_t observations, pk_weight weight) {
    return pk_noise_of_blocks(observations, 0, weight);
}

double pk_sampling_probability(double size, double interval) {
    return interval > 1 && size > 0 ? -expm1(-size / interval) : 1;
}

double pk_noise_margin(struct pk_noise noise) {
    return noise.variance > 0 ? 1.96 * sqrt(noise.variance) : 0;
}
