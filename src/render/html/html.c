#include "render/html/html.h"

#include "base/task.h"

#include <libdeflate.h>

extern const char pk_asset_report_html[], pk_asset_report_css[], pk_asset_labels_js[], pk_asset_report_data_js[],
    pk_asset_report_words_js[], pk_asset_report_dom_js[], pk_asset_report_search_js[], pk_asset_report_state_js[],
    pk_asset_report_reshape_js[], pk_asset_report_sums_js[], pk_asset_report_window_js[], pk_asset_report_boxes_js[],
    pk_asset_report_flame_js[], pk_asset_report_bands_js[], pk_asset_report_timeline_js[], pk_asset_report_lanes_js[],
    pk_asset_report_table_js[], pk_asset_report_summary_js[], pk_asset_report_panels_js[], pk_asset_report_source_js[],
    pk_asset_report_menu_js[], pk_asset_report_command_js[], pk_asset_report_main_js[];

static const char *const scripts[] = {
    pk_asset_labels_js,          pk_asset_report_data_js,   pk_asset_report_words_js,   pk_asset_report_dom_js,
    pk_asset_report_search_js,   pk_asset_report_state_js,  pk_asset_report_reshape_js, pk_asset_report_sums_js,
    pk_asset_report_window_js,   pk_asset_report_boxes_js,  pk_asset_report_flame_js,   pk_asset_report_bands_js,
    pk_asset_report_timeline_js, pk_asset_report_lanes_js,  pk_asset_report_table_js,   pk_asset_report_summary_js,
    pk_asset_report_panels_js,   pk_asset_report_source_js, pk_asset_report_menu_js,    pk_asset_report_command_js,
    pk_asset_report_main_js,
};

static void write_base64(struct pk_out *out, const unsigned char *bytes, size_t length) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t digit_count = (length + 2) / 3 * 4;
    char *at = pk_out_room(out, digit_count);
    if (!at)
        return;
    for (size_t i = 0; i < length; i += 3) {
        bool has_second = i + 1 < length, has_third = i + 2 < length;
        unsigned bits = bytes[i] * 65536u + (has_second ? bytes[i + 1] * 256u : 0) + (has_third ? bytes[i + 2] : 0);
        *at++ = digits[bits >> 18];
        *at++ = digits[bits >> 12 & 63];
        *at++ = (char)(has_second ? digits[bits >> 6 & 63] : '=');
        *at++ = (char)(has_third ? digits[bits & 63] : '=');
    }
    out->bytes.count += digit_count;
}

struct packing {
    struct pk_out *plain;
    unsigned char *bytes;
    size_t length;
};

/* Higher levels take much longer and save little. */
static bool pack(void *context, struct pk_error *err) {
    struct packing *packing = context;
    struct pk_text text = pk_out_text(packing->plain);
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(2);
    if (!compressor)
        return pk_fail_memory(err);
    size_t room = libdeflate_zlib_compress_bound(compressor, text.length);
    bool ok = pk_out_flush(packing->plain, err) && pk_array_new(packing->bytes, room, err);
    if (ok)
        packing->length = libdeflate_zlib_compress(compressor, text.at, text.length, packing->bytes, room);
    libdeflate_free_compressor(compressor);
    return ok;
}

/* Writes the template up to `marker`, and moves `*rest` past it. */
static void write_up_to(struct pk_out *out, const char **rest, const char *marker) {
    const char *end = strstr(*rest, marker);
    pk_out_bytes(out, *rest, (size_t)(end - *rest));
    *rest = end + strlen(marker);
}

/* The data is in zlib's format and base 64, which no name can break out of. */
static void write_page(struct pk_out *out, const struct packing *text, const struct packing *columns) {
    const char *rest = pk_asset_report_html;
    write_up_to(out, &rest, "/*STYLE*/");
    pk_out_string(out, pk_asset_report_css);
    write_up_to(out, &rest, "/*JSON*/");
    write_base64(out, text->bytes, text->length);
    write_up_to(out, &rest, "/*COLUMNS*/");
    write_base64(out, columns->bytes, columns->length);
    write_up_to(out, &rest, "/*SCRIPTS*/");
    for (size_t i = 0; i < PK_COUNT(scripts); i++)
        pk_out_string(out, scripts[i]);
    pk_out_string(out, rest);
}

bool pk_html_write(struct pk_html *html, struct pk_out *out, struct pk_error *err) {
    enum { WORTH_A_THREAD = 1 << 18 };
    struct packing text = {.plain = &html->text}, columns = {.plain = &html->columns};
    struct pk_task task = {.work = pack, .context = &columns};
    pk_task_start(&task, html->columns.bytes.count > WORTH_A_THREAD);
    bool has_text = pack(&text, err), ok = pk_task_finish(&task, has_text, err) && has_text;
    if (ok)
        write_page(out, &text, &columns);
    free(text.bytes);
    free(columns.bytes);
    return ok;
}

void pk_html_fini(struct pk_html *html) {
    pk_out_fini(&html->text);
    pk_out_fini(&html->columns);
}
