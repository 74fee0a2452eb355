// The lists and costs of one box per thread: lists/separation.rs, lists/counts.rs and cost/stages.rs for devices.
// Operations keep the order they have there, because the results must agree to the last bit.

#define EPSILON 0x1p-52

// A box's row of counts.
enum { COLLEAGUES, LIST1, LIST3_CLOSE, LIST4_CLOSE, LIST2, LIST3, LIST4, NDIRECT, BY_LEVEL };
enum { P2M, M2M, P2P, M2L, M2P, P2L, L2L, L2P, STAGES };

typedef struct {
    i64 coords[3];
    i64 level, parent, first_child, children, sources, targets, subtree_sources;
    double half_width, center[3], reach_center[3], reach_radii[3];
} Box;

typedef struct {
    i64 away, min_sources;
    i32 has_radii, in_l2;
    double enlargement;
} Rules;

FUNCTION bool receives(GLOBAL const Box *box) { return box->targets > 0 || box->children > 0; }

FUNCTION bool touches(GLOBAL const Box *large, GLOBAL const Box *small) {
    i64 width = (i64)1 << (small->level - large->level);
    for (int axis = 0; axis < 3; axis++) {
        i64 offset = small->coords[axis] - large->coords[axis] * width;
        if (offset < -1 || offset > width) return false;
    }
    return true;
}

// How many boxes lie between `large` and the ancestor that `box` has on that level, plus one.
FUNCTION i64 boxes_apart(GLOBAL const Box *large, GLOBAL const Box *box) {
    i64 apart = 0;
    for (int axis = 0; axis < 3; axis++) {
        i64 offset = (box->coords[axis] >> (box->level - large->level)) - large->coords[axis];
        if (offset > apart) apart = offset;
        if (-offset > apart) apart = -offset;
    }
    return apart;
}

FUNCTION bool sends_multipole(Rules rules, GLOBAL const Box *source, GLOBAL const Box *box) {
    if (!rules.has_radii) return true;
    if (source->subtree_sources < rules.min_sources) return false;
    double limit = (2.0 - 8.0 * EPSILON) * source->half_width, squares = 0.0;
    bool clear = false;
    for (int axis = 0; axis < 3; axis++) {
        double offset = box->reach_center[axis] - source->center[axis];
        squares = squares + offset * offset;
        clear = clear || fabs(offset) - box->reach_radii[axis] - source->half_width >= limit;
    }
    return rules.in_l2 ? sqrt(squares) - box->reach_radii[0] - source->half_width >= limit : clear;
}

FUNCTION bool forms_local(Rules rules, GLOBAL const Box *source, GLOBAL const Box *box) {
    if (source->level > box->level || touches(source, box)) return false;
    if (!rules.has_radii) return true;
    double limit = (3.0 * rules.enlargement * box->half_width + source->half_width) * (1.0 - 8.0 * EPSILON);
    for (int axis = 0; axis < 3; axis++) {
        if (fabs(box->center[axis] - source->center[axis]) >= limit) return true;
    }
    return false;
}

FUNCTION void count_direct(GLOBAL u32 *row, int list, GLOBAL const Box *source) {
    row[list] += 1;
    row[NDIRECT] += (u32)source->sources;
}

// Counts a box that is no smaller than `box`, and says whether its children matter.
FUNCTION bool count_larger(Rules rules, GLOBAL const Box *source, GLOBAL const Box *box, GLOBAL const Box *parent,
                           GLOBAL u32 *row) {
    bool same_level = source->level == box->level;
    if (boxes_apart(source, box) > rules.away) {
        if (same_level && receives(box)) row[LIST2] += 1;
        return false;
    }
    if (same_level && source != box) row[COLLEAGUES] += 1;
    if (source->sources > 0 && receives(box)) {
        if (!forms_local(rules, source, box)) {
            if (box->targets > 0) count_direct(row, touches(source, box) ? LIST1 : LIST4_CLOSE, source);
        } else if (!forms_local(rules, source, parent)) {
            row[LIST4] += 1;
            row[BY_LEVEL + source->level] += (u32)source->sources;
        }
    }
    return !same_level || box->targets > 0;
}

// Counts a box that is smaller than `box`, and says whether its children matter.
FUNCTION bool count_smaller(Rules rules, GLOBAL const Box *source, GLOBAL const Box *box, GLOBAL u32 *row) {
    if (source->sources == 0 && source->children == 0) return false;
    bool touching = touches(box, source);
    if (!touching && sends_multipole(rules, source, box)) {
        row[LIST3] += 1;
        row[BY_LEVEL + source->level] += 1;
        return false;
    }
    if (source->sources > 0) count_direct(row, touching ? LIST1 : LIST3_CLOSE, source);
    return true;
}

// The box that follows a whole subtree in depth-first order, or the root at the end.
FUNCTION i64 after_subtree(GLOBAL const Box *boxes, i64 id) {
    while (id != 0) {
        GLOBAL const Box *parent = boxes + boxes[id].parent;
        if (id + 1 < parent->first_child + parent->children) return id + 1;
        id = boxes[id].parent;
    }
    return 0;
}

// Each thread walks down from the root, which needs neither a stack nor any stored list.
KERNEL void count_lists(GLOBAL const Box *boxes, i64 count, i64 levels, GLOBAL u32 *rows, i64 away, i64 min_sources,
                        i32 has_radii, i32 in_l2, double enlargement) {
    i64 id = (i64)BLOCK_X * BLOCK_SIZE_X + THREAD_X;
    if (id >= count) return;
    Rules rules = {away, min_sources, has_radii, in_l2, enlargement};
    GLOBAL const Box *box = boxes + id;
    GLOBAL u32 *row = rows + id * (BY_LEVEL + levels);
    i64 visited = 0;
    do {
        GLOBAL const Box *source = boxes + visited;
        bool descend = source->level <= box->level ? count_larger(rules, source, box, boxes + box->parent, row)
                                                   : count_smaller(rules, source, box, row);
        visited = descend && source->children > 0 ? source->first_child : after_subtree(boxes, visited);
    } while (visited != 0);
}

FUNCTION double padded(i64 operations, i64 lanes) { return (double)((operations + lanes - 1) / lanes * lanes); }

FUNCTION double refinements(GLOBAL const Box *boxes, GLOBAL const Box *box, i64 lanes) {
    if (box->level == 0 || !receives(box)) return 0.0;
    GLOBAL const Box *parent = boxes + box->parent;
    i64 siblings = 0;
    for (i64 child = 0; child < parent->children; child++) siblings += receives(boxes + parent->first_child + child);
    return padded(siblings, lanes) / (double)siblings;
}

// `costs` holds one stage after another.
KERNEL void price_stages(GLOBAL const Box *boxes, i64 count, i64 levels, GLOBAL const u32 *rows, i64 lanes,
                         GLOBAL const double *per_operation, GLOBAL const double *per_box, double per_direct_entry,
                         GLOBAL double *costs) {
    i64 id = (i64)BLOCK_X * BLOCK_SIZE_X + THREAD_X;
    if (id >= count) return;
    GLOBAL const Box *box = boxes + id;
    GLOBAL const u32 *row = rows + id * (BY_LEVEL + levels);
    GLOBAL const double *price = per_operation + box->level * STAGES;

    double list3 = 0.0, list4 = 0.0;
    i64 list4_sources = 0;
    for (i64 level = 0; level < levels; level++) {
        u32 listed = row[BY_LEVEL + level];
        if (level > box->level) {
            list3 = list3 + (double)listed * per_operation[level * STAGES + M2P];
        } else {
            list4 = list4 + (double)listed * per_operation[level * STAGES + P2L];
            list4_sources += listed;
        }
    }
    double targets = padded(box->targets, lanes);

    // A stage's cost is `amount * each`, and the amount is zero if the box has nothing to do.
    double amount[STAGES], each[STAGES];
    for (int stage = 0; stage < STAGES; stage++) each[stage] = price[stage];
    amount[P2M] = padded(box->sources, lanes);
    amount[M2M] = padded(box->level >= 2 ? box->children : 0, lanes);
    i64 direct_entries = (i64)row[LIST1] + row[LIST3_CLOSE] + row[LIST4_CLOSE];
    amount[P2P] = direct_entries > 0 ? targets : 0.0;
    each[P2P] = (double)row[NDIRECT] * price[P2P] + (double)direct_entries * per_direct_entry;
    amount[M2L] = padded(row[LIST2], lanes);
    amount[M2P] = row[LIST3] > 0 ? targets : 0.0;
    each[M2P] = list3;
    amount[P2L] = list4_sources > 0 ? 1.0 : 0.0;
    each[P2L] = list4 + (padded(list4_sources, lanes) - (double)list4_sources) * price[P2L];
    amount[L2L] = refinements(boxes, box, lanes);
    amount[L2P] = targets;
    for (int stage = 0; stage < STAGES; stage++) {
        double overhead = per_box[box->level * STAGES + stage];
        costs[stage * count + id] = amount[stage] > 0.0 ? amount[stage] * each[stage] + overhead : 0.0;
    }
}
