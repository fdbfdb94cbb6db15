/* Turns a pair's form and arithmetic into its arguments and hooks. Only these touch its arrays.
 *
 * `pair` and `math` are the prefixes of the pair's names and of its arithmetic's. A hook indexes
 * arrays by the cell or slot alone, and reads before it writes. So an engine can hand it copies,
 * and a call can be in place. */
#ifndef SEGOPS_IMPL_API_FORMS_H
#define SEGOPS_IMPL_API_FORMS_H

#include "../core/only_with.h"
#include "../math/operations.h"

/* ---- Arguments ----------------------------------------------------------------------------- */

/* The hooks see each array as its scalar components. */
#define SEGOPS_IMPL_PART(role, shape, type)                                                        \
    SEGOPS_IMPL_SHAPED(segops_impl_part_of_, role, shape, type)
#define SEGOPS_IMPL_PART_OF(unused, type, scalar, compute, parts)                                  \
    typedef segops_##scalar segops_impl_part_of_##type;
SEGOPS_IMPL_READABLE_TYPES(SEGOPS_IMPL_PART_OF)
typedef segops_u8 segops_impl_part_of_u8;

#define SEGOPS_IMPL_MEMBER(type, role, shape, name)                                                \
    SEGOPS_IMPL_CONST(role) SEGOPS_IMPL_PART(role, shape, type) * name;
#define SEGOPS_IMPL_MEMBER_OPTION(type, name) type name;
#define SEGOPS_IMPL_ARGS(op, pair, type, more)                                                     \
    typedef struct pair##_args {                                                                   \
        SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_MEMBER, op, type)                                           \
        more                                                                                       \
    } pair##_args;

/* How many of a form's arrays have one of these roles, and whether all have. */
#define SEGOPS_IMPL_HAS_ROLE(roles, role, shape, name) +(((roles) & segops_impl_role_##role) != 0)
#define SEGOPS_IMPL_HAS_ROLE_OPTION(type, name)
#define SEGOPS_IMPL_HAVING(op, roles) (0 SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_HAS_ROLE, op, roles))
#define SEGOPS_IMPL_ONLY_HAS(op, roles) (SEGOPS_IMPL_HAVING(op, ~(roles)) == 0)

/* ---- One array's entry, as a local variable of its name ------------------------------------ */

#define SEGOPS_IMPL_PICK_AT(rows, read, written, at) cell.at
#define SEGOPS_IMPL_AT(role) SEGOPS_IMPL_ROLE_##role(SEGOPS_IMPL_PICK_AT)

/* An array's loader, into the compute type of a result of its shape. */
#define SEGOPS_IMPL_LOADER(role, shape, type)                                                      \
    SEGOPS_IMPL_LOADER_OF(SEGOPS_IMPL_SHAPED(, result, shape, type),                               \
                          SEGOPS_IMPL_SHAPED(_from_, role, shape, type))
#define SEGOPS_IMPL_LOADER_OF(result, from)                                                        \
    SEGOPS_IMPL_WITH_ROW(result, SEGOPS_IMPL_NAME_LOADER, from)
#define SEGOPS_IMPL_NAME_LOADER(from, type, scalar, compute, parts) segops_impl_##compute##from

#define SEGOPS_IMPL_LOAD(type, role, shape, name)                                                  \
    SEGOPS_IMPL_IF_READ(role)(                                                                     \
        SEGOPS_IMPL_SHAPED(segops_impl_wide_, result, shape, type) name =                          \
            SEGOPS_IMPL_LOADER(role, shape, type)(args->name, SEGOPS_IMPL_AT(role));)
#define SEGOPS_IMPL_LOAD_OPTION(type, name)
#define SEGOPS_IMPL_BLANK(type, role, shape, name)                                                 \
    SEGOPS_IMPL_IF_UNREAD(role)(SEGOPS_IMPL_SHAPED(segops_impl_wide_, role, shape, type)           \
                                    name = {{0}};)
#define SEGOPS_IMPL_BLANK_OPTION(type, name)
#define SEGOPS_IMPL_SAVE(type, role, shape, name)                                                  \
    SEGOPS_IMPL_IF_WRITTEN(role)(SEGOPS_IMPL_SHAPED(segops_impl_save_, role, shape, type)(         \
                                     args->name, SEGOPS_IMPL_AT(role), name);)
#define SEGOPS_IMPL_SAVE_OPTION(type, name)

/* The variable as the arithmetic takes it. */
#define SEGOPS_IMPL_AS_whole(name) name
#define SEGOPS_IMPL_AS_matrix(name) name
#define SEGOPS_IMPL_AS_scalar(name) name.part[0]
#define SEGOPS_IMPL_AS_extreme(name) name.part[0]
#define SEGOPS_IMPL_AS_int32(name) name.part[0]
#define SEGOPS_IMPL_AS_position(name) name.part[0]
#define SEGOPS_IMPL_TO_APPLY(type, role, shape, name)                                              \
    , SEGOPS_IMPL_IF_WRITTEN(role)(&) SEGOPS_IMPL_AS_##shape(name)
#define SEGOPS_IMPL_TO_APPLY_OPTION(type, name) , args->name
#define SEGOPS_IMPL_TO_LIFT(type, role, shape, name)                                               \
    SEGOPS_IMPL_IF_READ(role)(, SEGOPS_IMPL_AS_##shape(name))
#define SEGOPS_IMPL_TO_LIFT_OPTION(type, name)
#define SEGOPS_IMPL_TO_FINISH(type, role, shape, name)                                             \
    SEGOPS_IMPL_IF_WRITTEN(role)(, &SEGOPS_IMPL_AS_##shape(name))
#define SEGOPS_IMPL_TO_FINISH_OPTION(type, name) , args->name

/* ---- Reductions ---------------------------------------------------------------------------- */

/* Writes a segment's result, or `fill` if it is empty. It selects rather than branches, so that
 * neighbouring lanes share one store. */
#define SEGOPS_IMPL_PUT_TYPE(unused, type, scalar, compute, parts)                                 \
    SEGOPS_IMPL_FN void segops_impl_put_##type(segops_##scalar *array, segops_impl_slot slot,      \
                                               segops_impl_wide_##type value,                      \
                                               segops_##compute fill) {                            \
        SEGOPS_IMPL_EACH(parts)                                                                    \
            value.part[k] = slot.length != 0 ? value.part[k] : fill;                               \
        segops_impl_save_##type(array, slot.at, value);                                            \
    }
SEGOPS_IMPL_TYPES(SEGOPS_IMPL_PUT_TYPE)

#define SEGOPS_IMPL_RELOAD(type, role, shape, name)                                                \
    SEGOPS_IMPL_IF_WRITTEN(role)(name = SEGOPS_IMPL_LOADER(role, shape, type)(args->name, slot.at);)
#define SEGOPS_IMPL_RELOAD_OPTION(type, name)
#define SEGOPS_IMPL_PUT(type, role, shape, name)                                                   \
    SEGOPS_IMPL_IF_WRITTEN(role)(SEGOPS_IMPL_PUT_##shape(type, shape, name);)
#define SEGOPS_IMPL_PUT_OPTION(type, name)
#define SEGOPS_IMPL_PUT_whole(type, shape, name)                                                   \
    SEGOPS_IMPL_SHAPED(segops_impl_put_, result, shape, type)(args->name, slot, name, args->fill)
#define SEGOPS_IMPL_PUT_scalar SEGOPS_IMPL_PUT_whole
#define SEGOPS_IMPL_PUT_matrix SEGOPS_IMPL_PUT_whole
#define SEGOPS_IMPL_PUT_extreme(type, shape, name)                                                 \
    SEGOPS_IMPL_SHAPED(segops_impl_put_, result, shape,                                            \
                       type)(args->name, slot, name, args->is_filled ? args->fill : name.part[0])
/* Along an axis, a position counts from the start of its segment. */
#define SEGOPS_IMPL_PUT_position(type, shape, name)                                                \
    args->name[slot.at] = name.part[0] - slot.segment * args->axis_length

#define SEGOPS_IMPL_FETCH_HOOK(op, pair, math, type)                                               \
    SEGOPS_IMPL_FN math##_state pair##_fetch(const pair##_args *args SEGOPS_IMPL_UNUSED,           \
                                             segops_impl_cell cell) {                              \
        SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_LOAD, op, type)                                             \
        return math##_lift(cell.index SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_TO_LIFT, op, type));          \
    }

#define SEGOPS_IMPL_REDUCTION_HOOKS(op, pair, math, type)                                          \
    SEGOPS_IMPL_ASSERT(SEGOPS_IMPL_ONLY_HAS(op, segops_impl_role_source | segops_impl_role_input | \
                                                    segops_impl_role_weight |                      \
                                                    segops_impl_role_result),                      \
                       #op ": a reduction takes sources, inputs, weights and results");            \
    SEGOPS_IMPL_FETCH_HOOK(op, pair, math, type)                                                   \
    SEGOPS_IMPL_FN void pair##_store(const pair##_args *args, segops_impl_slot slot,               \
                                     math##_state total) {                                         \
        SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_BLANK, op, type)                                            \
        if (math##_needs != 0 && SEGOPS_IMPL_BUILDS(segops_impl_with_accumulate) &&                \
            args->accumulates) {                                                                   \
            SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_RELOAD, op, type)                                       \
            total = math##_resume(total SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_TO_FINISH, op, type));      \
            slot.length = 1;                                                                       \
        }                                                                                          \
        math##_finish(total, slot.length SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_TO_FINISH, op, type));     \
        SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_PUT, op, type)                                              \
    }

/* ---- Maps ---------------------------------------------------------------------------------- */

#define SEGOPS_IMPL_MAP_HOOKS(op, pair, math, type, parts)                                         \
    SEGOPS_IMPL_ASSERT(SEGOPS_IMPL_ONLY_HAS(op, segops_impl_role_input | segops_impl_role_value |  \
                                                    segops_impl_role_output |                      \
                                                    segops_impl_role_update),                      \
                       #op ": a map takes inputs, values, outputs and updates");                   \
    SEGOPS_IMPL_FN void pair##_each(const pair##_args *args, segops_impl_cell cell) {              \
        SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_LOAD, op, type)                                             \
        SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_BLANK, op, type)                                            \
        math##_apply(cell.segment SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_TO_APPLY, op, type));             \
        SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_SAVE, op, type)                                             \
    }

#define SEGOPS_IMPL_COPY(parts, role, shape, name)                                                 \
    SEGOPS_IMPL_EACH(parts)                                                                        \
        SEGOPS_IMPL_IF_READ(role)(bits[k] =)                                                       \
            args->name[SEGOPS_IMPL_AT(role) * (parts) + k] SEGOPS_IMPL_IF_WRITTEN(role)(           \
                = bits[k]);
#define SEGOPS_IMPL_COPY_HOOKS(op, pair, math, type, parts)                                        \
    SEGOPS_IMPL_FN void pair##_each(const pair##_args *args, segops_impl_cell cell) {              \
        SEGOPS_IMPL_PART(value, whole, type) bits[parts];                                          \
        SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_COPY, op, parts)                                            \
    }

/* A map whose cells are heads. Each adds up `columns` terms, in leaves of 64 whose sum is an f64.
 */
#define SEGOPS_IMPL_CONTRACTION_HOOKS(op, pair, math, type)                                        \
    SEGOPS_IMPL_FETCH_HOOK(op, pair, math, type)                                                   \
    SEGOPS_IMPL_FN void pair##_store(const pair##_args *args, segops_impl_slot slot,               \
                                     math##_state total) {                                         \
        const segops_impl_cell cell = segops_impl_element(0, 0, slot.at);                          \
        SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_BLANK, op, type)                                            \
        math##_finish(total, slot.length SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_TO_FINISH, op, type));     \
        SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_SAVE, op, type)                                             \
    }                                                                                              \
    SEGOPS_IMPL_FN void pair##_each(const pair##_args *args, segops_impl_cell cell) {              \
        const int64_t row = args->gather != NULL                                                   \
                                ? segops_impl_read(args->gather, args->gather_bytes, cell.index)   \
                                : cell.index;                                                      \
        segops_impl_cell term = cell;                                                              \
        term.in_source = (row * args->heads + cell.column) * args->columns;                        \
        term.in_segments *= args->columns;                                                         \
        double total = 0;                                                                          \
        for (int64_t left = args->columns; left > 0; left -= 64) {                                 \
            math##_state leaf = math##_state_identity();                                           \
            for (int k = (int)segops_impl_min(left, 64); k > 0;                                    \
                 --k, ++term.in_source, ++term.in_segments)                                        \
                leaf = math##_state_join(leaf, pair##_fetch(args, term));                          \
            total += (double)leaf;                                                                 \
        }                                                                                          \
        pair##_store(args, segops_impl_slot_of(cell.in_elements, args->columns, 0),                \
                     (math##_state)total);                                                         \
    }

/* ---- Scans --------------------------------------------------------------------------------- */

/* The engines hold each element's `entries` between loading it and saving its output, which then
 * takes the place of the first. */
#define SEGOPS_IMPL_ENTER(type, role, shape, name)                                                 \
    SEGOPS_IMPL_IF_READ(role)(SEGOPS_IMPL_LOADER(role, shape, type)(args->name, at).part[0], )
#define SEGOPS_IMPL_FILL(math, role, shape, name) SEGOPS_IMPL_IF_READ(role)(math##_state_empty(), )
#define SEGOPS_IMPL_UNPACK(compute, role, shape, name)                                             \
    SEGOPS_IMPL_IF_READ(role)(const segops_##compute name = *next++;)
#define SEGOPS_IMPL_ENTRY(unused, role, shape, name) SEGOPS_IMPL_IF_READ(role)(, name)
#define SEGOPS_IMPL_WRITTEN_ARRAY(type, role, shape, name) SEGOPS_IMPL_IF_WRITTEN(role)(args->name)
#define SEGOPS_IMPL_SCAN_HOOKS(op, pair, math, type, compute)                                      \
    SEGOPS_IMPL_ASSERT(SEGOPS_IMPL_HAVING(op, segops_impl_role_output) == 1 &&                     \
                           SEGOPS_IMPL_ONLY_HAS(op, segops_impl_role_source |                      \
                                                        segops_impl_role_input |                   \
                                                        segops_impl_role_output),                  \
                       #op ": a scan takes sources, inputs and one output");                       \
    SEGOPS_IMPL_FETCH_HOOK(op, pair, math, type)                                                   \
    typedef struct pair##_entries {                                                                \
        segops_##compute at[SEGOPS_IMPL_HAVING(op, ~segops_impl_role_output)];                     \
    } pair##_entries;                                                                              \
    SEGOPS_IMPL_FN pair##_entries pair##_filler(void) {                                            \
        const pair##_entries held = {{SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_FILL, op, math)}};            \
        return held;                                                                               \
    }                                                                                              \
    SEGOPS_IMPL_FN pair##_entries pair##_load(const pair##_args *args, int64_t at) {               \
        const pair##_entries held = {{SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_ENTER, op, type)}};           \
        return held;                                                                               \
    }                                                                                              \
    SEGOPS_IMPL_FN math##_state pair##_lift(pair##_entries held) {                                 \
        const segops_##compute *next = held.at;                                                    \
        SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_UNPACK, op, compute)                                        \
        return math##_lift(0 SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_ENTRY, op, ~));                        \
    }                                                                                              \
    SEGOPS_IMPL_FN pair##_entries pair##_value(pair##_entries held, math##_state total) {          \
        const segops_##compute *next = held.at;                                                    \
        SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_UNPACK, op, compute)                                        \
        held.at[0] =                                                                               \
            math##_value(pair##_lift(held), total SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_ENTRY, op, ~));   \
        return held;                                                                               \
    }                                                                                              \
    SEGOPS_IMPL_FN void pair##_save(const pair##_args *args, int64_t at, pair##_entries held) {    \
        const segops_impl_wide_##type value = {{held.at[0]}};                                      \
        segops_impl_save_##type(SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_WRITTEN_ARRAY, op, type), at,       \
                                value);                                                            \
    }

#endif
