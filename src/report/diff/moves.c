#include "report/diff/moves.h"

#include <math.h>

/* How many functions in a row may have been inlined into one caller. */
enum { MOST_LEVELS = 16 };

static void note_partner(struct pk_move *move, uint32_t partner, double part) {
    if (part > move->partner_part) {
        move->partner = partner;
        move->partner_part = part;
    }
}

/* Cancels up to `offer` of the callee's change against an opposite change of the caller. Returns how much. */
static double exchange(struct pk_move *keys, uint32_t callee, uint32_t caller, double offer) {
    double sign = offer > 0 ? 1 : -1;
    double part =
        fmin(sign * (keys[callee].delta - keys[callee].moved), -sign * (keys[caller].delta - keys[caller].moved));
    part = fmin(part, fabs(offer));
    if (part <= 0)
        return 0;
    keys[callee].moved += sign * part;
    keys[caller].moved -= sign * part;
    note_partner(&keys[callee], caller, part);
    note_partner(&keys[caller], callee, part);
    return sign * part;
}

/* What is left of a change in self weight once the function's moves, and its opposite changes elsewhere, are set off.
 */
static double left_of(const struct pk_move *move, double delta) {
    double left = move->delta - move->moved;
    return delta > 0 ? fmax(0, fmin(delta, left)) : fmin(0, fmax(delta, left));
}

bool pk_moves_find(const struct pk_calltree *calltree, struct pk_moves *out, struct pk_error *err) {
    const struct pk_node *nodes = calltree->tree.nodes.items;
    uint32_t count = pk_tree_size(&calltree->tree);
    if (!pk_array_new(out->unexplained, count, err) || !pk_array_new(out->keys, pk_strtab_size(&calltree->names), err))
        return false;
    for (int side = 0; side < 2; side++) {
        const struct pk_selection *selection = calltree->sides[side].selection;
        double factor = (side == PK_SIDE_NEW ? 1.0 : -1.0) / selection->divisor;
        for (size_t i = 0; i < selection->items.count; i++) {
            uint32_t node = calltree->sides[side].item_nodes[i];
            double weight = factor * pk_weight_real(selection->items.items[i].weight);
            out->unexplained[node] += weight;
            out->keys[nodes[node].key].delta += weight;
        }
    }
    for (uint32_t node = count; node-- > 1;) {
        double offer = out->unexplained[node];
        uint32_t caller = nodes[node].parent;
        /* Past its parent, a node trades only through callers that one run lacks: those were inlined too. */
        for (int level = 0; offer != 0 && caller && level < MOST_LEVELS; level++, caller = nodes[caller].parent) {
            offer -= exchange(out->keys, nodes[node].key, nodes[caller].key, offer);
            if (!pk_node_is_one_sided(calltree, caller))
                break;
        }
    }
    for (uint32_t node = 1; node < count; node++)
        out->unexplained[node] = left_of(&out->keys[nodes[node].key], out->unexplained[node]);
    for (uint32_t node = count; node-- > 1;)
        out->unexplained[nodes[node].parent] += out->unexplained[node];
    return true;
}

void pk_moves_fini(struct pk_moves *moves) {
    free(moves->unexplained);
    free(moves->keys);
    *moves = (struct pk_moves){0};
}
