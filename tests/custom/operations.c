#define SEGOPS_CUSTOM
#include "operations.h"

/* ---- Hooks that record their calls ----------------------------------------------------------- */

SEGOPS_FN uint64_t note_index(const spy *a, int64_t i) {
    a->elements[i].told.index = i;
    ++a->elements[i].calls;
    return term_of(i);
}

SEGOPS_FN uint64_t note_element(const spy *a, segops_element element) {
    const int64_t at = element.index * a->width + element.column;
    const uint64_t term = note_index(a, at);
    a->elements[at].told = element;
    return term;
}

SEGOPS_FN void visit_element(const spy *a, segops_element element) { note_element(a, element); }

SEGOPS_FN void note_slot(const spy *a, segops_slot slot, uint64_t total) {
    segment_log *const entry = &a->segments[slot.segment * a->width + slot.column];
    entry->told = slot;
    entry->total = total;
    ++entry->calls;
    for (int64_t i = a->offsets[slot.segment]; i < a->offsets[slot.segment + 1]; ++i)
        entry->fetched += a->elements[i * a->width + slot.column].calls;
    a->allowed[slot.segment] = 0;
    if (a->mask != NULL)
        a->mask[slot.segment] = 0;
}

SEGOPS_FN bool is_allowed(const spy *a, int64_t s) { return a->allowed[s] != 0; }

SEGOPS_REDUCTION(brief, spy, segops_by_sum_u64, note_index, note_slot);
SEGOPS_REDUCTION(full, spy, segops_by_sum_u64, note_element, note_slot);
SEGOPS_REDUCTION(brief_if, spy, segops_by_sum_u64, note_index, note_slot, is_allowed);
SEGOPS_REDUCTION(full_if, spy, segops_by_sum_u64, note_element, note_slot, is_allowed);
SEGOPS_MAP(map, spy, visit_element);
SEGOPS_MAP(map_op, spy, visit_element, is_allowed);

const spying_operation spying_operations[] = {
    {"brief", brief, true, false, false},      {"full", full, true, true, false},
    {"brief_if", brief_if, true, false, true}, {"full_if", full_if, true, true, true},
    {"map", map, false, true, false},          {"map_if", map_op, false, true, true},
};

/* ---- Elements that need no memory ------------------------------------------------------------ */

SEGOPS_FN uint64_t make_term(const term_sums *a, segops_element element) {
    return (void)a, term_of(element.index);
}
SEGOPS_FN void add_total(const term_sums *a, segops_slot slot, uint64_t total) {
    a->out[slot.segment] += total;
}
SEGOPS_REDUCTION(sum_terms, term_sums, segops_by_sum_u64, make_term, add_total);

segops_status add_terms(segops_context *ctx, segops_segments seg, term_sums sums) {
    return sum_terms(ctx, seg, sums);
}

/* ---- States of awkward sizes ----------------------------------------------------------------- */

/* A word's bytes wrap one by one. */
#define SIZED_OPERATION(state, word, count)                                                        \
    typedef struct state {                                                                         \
        word at[count];                                                                            \
    } state;                                                                                       \
    SEGOPS_FN state state##_identity(void) {                                                       \
        const state zero = {{0}};                                                                  \
        return zero;                                                                               \
    }                                                                                              \
    SEGOPS_FN state state##_join(state a, state b) {                                               \
        const word top = (word)0x8080808080808080U;                                                \
        const word rest = (word)~top;                                                              \
        for (int k = 0; k < (count); ++k)                                                          \
            a.at[k] = (word)(((a.at[k] & rest) + (b.at[k] & rest)) ^ ((a.at[k] ^ b.at[k]) & top)); \
        return a;                                                                                  \
    }                                                                                              \
    SEGOPS_FN state state##_fetch(const byte_arrays *a, int64_t i) {                               \
        return ((const state *)a->x)[i];                                                           \
    }                                                                                              \
    SEGOPS_FN void state##_store(const byte_arrays *a, segops_slot slot, state total) {            \
        ((state *)a->out)[slot.segment] = total;                                                   \
    }                                                                                              \
    SEGOPS_REDUCTION(sum_##state, byte_arrays, state, state##_fetch, state##_store)

SIZED_OPERATION(of_1, uint8_t, 1);
SIZED_OPERATION(of_3, uint8_t, 3);
SIZED_OPERATION(of_6, uint16_t, 3);
SIZED_OPERATION(of_20, uint32_t, 5);
SIZED_OPERATION(of_40, uint64_t, 5);
SIZED_OPERATION(of_128, uint64_t, 16);

const sized_operation sized_operations[] = {{1, sum_of_1},   {3, sum_of_3},   {6, sum_of_6},
                                            {20, sum_of_20}, {40, sum_of_40}, {128, sum_of_128}};

/* ---- TNL's variants -------------------------------------------------------------------------- */

/* These are also the names that the engines use for their own parts. */
typedef tnl_arrays args;
typedef segops_by_argmax_f32 state;
#define state_identity segops_by_argmax_f32_identity
#define state_join segops_by_argmax_f32_join

SEGOPS_FN float value(const args *a, int64_t i) { return a->x[i]; }

SEGOPS_FN void total(const args *a, segops_slot slot, float sum) {
    const tnl_result result = {sum, -1, slot.place};
    a->out[slot.segment] = result;
}

SEGOPS_FN state fetch(const args *a, segops_element element) {
    const state candidate = {a->x[element.index], element.local};
    return candidate;
}

SEGOPS_FN void store(const args *a, segops_slot slot, state best) {
    const tnl_result result = {slot.empty ? 0 : best.value, best.position, slot.place};
    a->out[slot.segment] = result;
}

SEGOPS_FN bool wanted(const void *a, int64_t s) { return (void)a, s % 2 == 0; }

SEGOPS_REDUCTION(plain, args, segops_by_sum_f32, value, total);
SEGOPS_REDUCTION(plain_if, args, segops_by_sum_f32, value, total, wanted);
SEGOPS_REDUCTION(argument, args, state, fetch, store);
SEGOPS_REDUCTION(argument_if, args, state, fetch, store, wanted);

SEGOPS_FN float square(const args *a, segops_element element) {
    return a->x[element.row] * a->x[element.row];
}
SEGOPS_REDUCTION(squares, args, segops_by_sum_f32, square, total);

segops_status sum_squares(segops_context *ctx, segops_segments seg, tnl_arrays arrays) {
    return squares(ctx, seg, arrays);
}

segops_status tnl_reduce(segops_context *ctx, segops_segments seg, bool with_argument, bool with_if,
                         tnl_arrays arrays) {
    if (with_argument)
        return (with_if ? argument_if : argument)(ctx, seg, arrays);
    return (with_if ? plain_if : plain)(ctx, seg, arrays);
}
