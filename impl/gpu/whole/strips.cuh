/* How a warp spreads over the cells of rows.
 *
 * Columns are cut into strips. The warp splits into workers: each is enough lanes for one row of a
 * strip, with a pack of columns in each lane. With one column, every lane is a worker. */
#ifndef SEGOPS_IMPL_GPU_WHOLE_STRIPS_CUH
#define SEGOPS_IMPL_GPU_WHOLE_STRIPS_CUH

#include "../../core/scope.h"
#include "../base/index_view.cuh"
#include "packs.cuh"

namespace segops_impl {

/* What a kernel allows for: one column in order; that with a gather or an order; or anything. */
enum class cell_kind { plain, indirect, rows };

struct strip_plan {
    int64_t count;
    small_divisor lanes; /* of a worker */
    uint32_t workers, aligned;
    uint32_t columns; /* of a lane */
    uint32_t zero;    /* for strip_lane::sealed */
};

/* A pack has one weight, so it must not straddle heads. */
static inline strip_plan plan_strips(int64_t width, int64_t heads, int64_t pack, bool aligns) {
    if (heads > 1 && width / heads % pack != 0)
        pack = 1, aligns = false;
    const int64_t count = divide_up(width, 32 * pack);
    const small_divisor lanes = small_divisor::of(divide_up(width, count * pack));
    return {
        count, lanes, 32 / lanes.value, aligns && width % pack == 0, static_cast<uint32_t>(pack),
        0};
}

/* Replaces each position by the array's entry there. */
template <uint32_t count>
SEGOPS_IMPL_DEVICE void look_up(const void *array, int bytes, int64_t (&positions)[count]) {
    with_entries(array, bytes, [&](const auto *entries) {
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < count; ++k)
            positions[k] = entries[positions[k]];
    });
}

/* As fetch_present, for one column. No copies are needed, since no access can be wider. */
template <class Op, uint32_t rows, class Present, class CellAt, class Take>
SEGOPS_IMPL_DEVICE void fetch_cells(const typename Op::args &args, Present present, CellAt cell_at,
                                    Take take) {
    pack_states<Op, 1> values[rows];
    SEGOPS_IMPL_UNROLL
    for (uint32_t p = 0; p < rows; ++p)
        values[p].at[0] = p == 0 || present(p) ? Op::fetch(args, cell_at(p, 0)) : Op::identity();
    SEGOPS_IMPL_UNROLL
    for (uint32_t p = 0; p < rows; ++p)
        take(p, values[p]);
}

/* A worker's rows of a segment: every `step`-th of the `left` from `first` on. */
struct row_walk {
    int64_t segment, begin, first;
    int32_t left;
    uint32_t step;
    int64_t length = 0; /* of the segment, which only a reversed scan needs */

    SEGOPS_IMPL_DEVICE void pass(uint32_t rows) {
        const uint32_t passed = rows * step;
        first += passed;
        left -= static_cast<int32_t>(passed);
    }
};

/* A lane's place in a strip. Lanes that are left over belong to no worker, and have no columns. */
template <class Op, cell_kind kind, uint32_t pack_length>
struct strip_lane {
    static constexpr bool wide = kind == cell_kind::rows;
    static constexpr bool is_plain = kind == cell_kind::plain;
    static constexpr uint32_t pack = wide ? pack_length : 1;
    static constexpr bool has_heads = wide && weights_of<Op>::count > 0 &&
                                      SEGOPS_IMPL_BUILDS(segops_impl_with_heads);
    typedef pack_states<Op, pack> states;

    const segops_impl_layout &seg;
    const typename Op::args &args;
    const strip_plan &plan;
    uint32_t worker, columns;
    int64_t column;
    uint32_t head = 0;

    static SEGOPS_IMPL_DEVICE strip_lane of(const segops_impl_layout &seg,
                                            const typename Op::args &args, const strip_plan &plan,
                                            int64_t strip) {
        if (!wide)
            return {seg, args, plan, this_lane(), 1, 0};
        const uint32_t step = has_heads ? plan.columns : pack;
        const uint32_t worker = plan.lanes.quotient(this_lane());
        const int64_t column =
            (strip * plan.lanes.value + plan.lanes.remainder(this_lane())) * step;
        const int64_t columns =
            worker < plan.workers ? segops_impl_clamp(seg.width - column, 0, step) : 0;
        return {seg,
                args,
                plan,
                worker,
                static_cast<uint32_t>(columns),
                column,
                static_cast<uint32_t>(has_heads && columns > 0 ? segops_impl_head_of(&seg, column)
                                                               : 0)};
    }

    SEGOPS_IMPL_DEVICE uint32_t lanes() const { return wide ? plan.lanes.value : 1; }
    SEGOPS_IMPL_DEVICE uint32_t workers() const { return wide ? plan.workers : 32; }
    SEGOPS_IMPL_DEVICE int64_t width() const { return wide ? seg.width : 1; }
    SEGOPS_IMPL_DEVICE pack_fit fit() const { return {columns, plan.aligned != 0}; }
    SEGOPS_IMPL_DEVICE uint32_t lane_in_worker() const { return this_lane() - worker * lanes(); }
    SEGOPS_IMPL_DEVICE uint32_t worker_in_block() const {
        return threadIdx.x / 32 * workers() + worker;
    }
    SEGOPS_IMPL_DEVICE uint32_t block_workers() const { return block_warps * workers(); }

    /* What the worker so many places up holds of the lane's columns. The number may wrap. */
    SEGOPS_IMPL_DEVICE states from_worker(const states &value, uint32_t up) const {
        return shuffle(value, this_lane() + up * lanes());
    }

    /* The walk's row p. A reversed scan sees its segment in a mirror. */
    SEGOPS_IMPL_DEVICE int64_t element(const row_walk &walk, uint32_t p) const {
        const int64_t row = walk.first + int64_t{walk.step} * p;
        return Op::runs && segops_impl_is_reversed(&seg) ? 2 * walk.begin + walk.length - 1 - row
                                                         : row;
    }

    /* Calls use(present, cell_at) for one trip to memory: the walk's next `rows`, of which there
     * must be one. cell_at(p, k) is column k of the lane's pack in row p. */
    template <uint32_t rows, class Use>
    SEGOPS_IMPL_DEVICE void with_trip(const row_walk &walk, Use use) const {
        const auto present = [&](uint32_t p) {
            return static_cast<int32_t>(p * walk.step) < walk.left;
        };
        int64_t index[rows], source[rows];
        SEGOPS_IMPL_UNROLL
        for (uint32_t p = 0; p < rows; ++p)
            index[p] = source[p] = element(walk, p);
        if (!is_plain && segops_impl_has(&seg, segops_impl_indirect)) {
            SEGOPS_IMPL_UNROLL
            for (uint32_t p = 0; p < rows; ++p)
                source[p] = present(p) ? source[p] : element(walk, 0);
            if (segops_impl_has(&seg, segops_impl_permuted)) {
                look_up(seg.order, seg.order_bytes, source);
                SEGOPS_IMPL_UNROLL
                for (uint32_t p = 0; p < rows; ++p)
                    index[p] = source[p];
            }
            if (segops_impl_has(&seg, segops_impl_gathered))
                look_up(seg.gather, seg.gather_bytes, source);
        }
        use(present, [&](uint32_t p, uint32_t k) {
            segops_impl_cell cell = segops_impl_element(walk.segment, walk.begin, element(walk, p));
            cell.index = index[p];
            cell.row = source[p];
            return segops_impl_in_head(segops_impl_in_column(cell, column + k, width()), head,
                                       has_heads ? seg.heads : 1);
        });
    }

    /* The whole block prefetches a piece's order or gather indices, so that a trip does not wait
     * for those and then for the rows. */
    SEGOPS_IMPL_DEVICE void prefetch_index(const row_walk &piece) const {
        const int64_t at = piece.first + int64_t{threadIdx.x} * 16;
        if (is_plain || static_cast<int32_t>(threadIdx.x * 16) >= piece.left)
            return;
        if (segops_impl_has(&seg, segops_impl_permuted))
            prefetch(static_cast<const char *>(seg.order) + at * seg.order_bytes);
        else if (segops_impl_has(&seg, segops_impl_gathered))
            prefetch(static_cast<const char *>(seg.gather) + at * seg.gather_bytes);
    }

    /* With heads, a line holds the weights of few rows, and a trip would wait for each in turn. */
    SEGOPS_IMPL_DEVICE void prefetch_weights([[maybe_unused]] const row_walk &walk) const {
        if constexpr (has_heads) {
            const uint32_t row = lane_in_worker() * walk.step;
            if (seg.heads > 1 && static_cast<int32_t>(row) < walk.left &&
                !segops_impl_has(&seg, segops_impl_permuted))
                weights_of<Op>::each(
                    [&](auto array) { prefetch(array.in(args) + (walk.first + row) * seg.heads); });
        }
    }

    /* Calls take(p, states) for each row of one trip, present or not. If they are `mostly_all`
     * there, that case gets its own code. */
    template <uint32_t rows, bool mostly_all, class As = Op, class Take>
    SEGOPS_IMPL_DEVICE void fetch(const row_walk &walk, Take take) const {
        with_trip<rows>(walk, [&](auto present, auto cell_at) {
            if constexpr (wide)
                fetch_packs<As, pack, rows, false>(args, fit(), present, cell_at, take);
            else if (mostly_all && present(rows - 1))
                fetch_cells<As, rows>(args, [](uint32_t) { return true; }, cell_at, take);
            else
                fetch_cells<As, rows>(args, present, cell_at, take);
        });
    }

    /* The compiler may fuse a fetch's product with a join's sum, in one way on one path and another
     * on the next. It cannot once the state has passed through an operation on its bits. */
    template <class Value>
    SEGOPS_IMPL_DEVICE Value sealed(const Value &value) const {
        if constexpr (Op::is_built_in && !is_numbers<typename Op::state>)
            return value;
        else
            return move_words(value, [&](uint32_t word) { return word ^ plan.zero; });
    }

    /* Joins one trip to `part`, four rows at a time. */
    template <uint32_t rows, bool mostly_all>
    SEGOPS_IMPL_DEVICE void add_trip(const row_walk &walk, states &part) const {
        constexpr uint32_t group = least(rows, 4);
        states some;
        fetch<rows, mostly_all>(walk, [&](uint32_t p, const states &value) {
            some = p % group == 0 ? sealed(value) : states::join(some, sealed(value));
            const uint32_t first = p + 1 - group;
            if (p % group == group - 1 &&
                (first == 0 || static_cast<int32_t>(first * walk.step) < walk.left))
                part = states::join(part, some);
        });
    }

    /* The total of the walk. If it `is_long`, a fresh start after 64 groups of rows keeps every
     * serial chain short. */
    template <uint32_t rows, bool is_long>
    SEGOPS_IMPL_DEVICE states total(row_walk walk) const {
        constexpr bool cascades = is_long && sizeof(states) <= 40;
        states total = states::identity(), part = total;
        prefetch_weights(walk);
        SEGOPS_IMPL_ROLLED
        for (uint32_t trips = 1; walk.left > 0 && columns > 0; ++trips, walk.pass(rows)) {
            add_trip<rows, is_long>(walk, part);
            if (cascades && trips % (64 * least(rows, 4) / rows) == 0 &&
                walk.left > static_cast<int32_t>(rows * walk.step)) {
                total = states::join(total, part);
                part = states::identity();
            }
        }
        return cascades ? states::join(total, part) : part;
    }

    /* The whole warp calls this, each worker as a member of a team of `size` neighbours. Member 0
     * gets the join of its team. */
    SEGOPS_IMPL_DEVICE states join_team(states value, [[maybe_unused]] uint32_t member,
                                        uint32_t size) const {
        if constexpr (wide) {
            SEGOPS_IMPL_ROLLED
            for (uint32_t step = 1; step < size; step *= 2) {
                const states above = from_worker(value, step);
                if (member + step < size)
                    value = states::join(value, above);
            }
        } else {
            value = warp_total<states>(value, size);
        }
        return value;
    }
};

} // namespace segops_impl

#endif
