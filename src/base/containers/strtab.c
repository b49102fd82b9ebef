#include "base/containers/strtab.h"

static uint32_t look_up(const struct pk_strtab *tab, struct pk_text text) {
    struct pk_probe probe = pk_index_probe(&tab->index, pk_hash_bytes(text.at, text.length));
    uint32_t id;
    while ((id = pk_index_next(&tab->index, &probe)))
        if (pk_text_same(tab->texts.items[id - 1], text))
            break;
    return id;
}

bool pk_strtab_append(struct pk_strtab *tab, struct pk_text text, struct pk_error *err) {
    text.at = pk_arena_copy(&tab->arena, text.at, text.length);
    if (!text.at)
        return pk_fail_memory(err);
    tab->bytes += text.length;
    return pk_vec_push(&tab->texts, text, err);
}

bool pk_strtab_intern(struct pk_strtab *tab, struct pk_text text, uint32_t *id, struct pk_error *err) {
    while (tab->index.count < tab->texts.count) {
        struct pk_text next = tab->texts.items[tab->index.count];
        if (!pk_index_add(&tab->index, pk_hash_bytes(next.at, next.length), tab->index.count + 1, err))
            return false;
    }
    *id = text.length ? look_up(tab, text) : 0;
    if (*id || !text.length)
        return true;
    if (!pk_strtab_append(tab, text, err))
        return false;
    *id = pk_strtab_size(tab) - 1;
    return true;
}

uint32_t pk_strtab_find(const struct pk_strtab *tab, struct pk_text text) {
    uint32_t id = text.length ? look_up(tab, text) : 0;
    for (uint32_t i = tab->index.count; !id && i < tab->texts.count; i++)
        if (pk_text_same(tab->texts.items[i], text))
            id = i + 1;
    return id;
}

void pk_strtab_fini(struct pk_strtab *tab) {
    pk_vec_free(&tab->texts);
    pk_arena_fini(&tab->arena);
    pk_index_fini(&tab->index);
    tab->bytes = 0;
}
