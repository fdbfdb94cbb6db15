/* Scans the shortest segments of a warp's batch in shared memory, with a lane for each column of
 * each. Straight from the arrays, such a lane's every store would go to a sector of its own. */
#ifndef SEGOPS_IMPL_GPU_REWRITE_STAGED_CUH
#define SEGOPS_IMPL_GPU_REWRITE_STAGED_CUH

#include "../whole/teams.cuh"

namespace segops_impl {

/* The cells of a few segments. The whole warp calls next(), for 32 at a time. */
template <bool wide>
struct scattered_cells {
    const segops_impl_layout &seg;
    const whole_segment *segments;
    small_divisor width;
    end_to_end laid;

    SEGOPS_IMPL_DEVICE segops_impl_cell next() {
        const end_to_end::spot spot = laid.next(this_lane(), 32);
        const whole_segment &of = segments[spot.number];
        const uint32_t row = wide ? width.quotient(spot.local) : spot.local;
        segops_impl_cell cell = segops_impl_element(of.segment, of.begin, of.begin + row);
        cell.index = cell.row = segops_impl_ordered(&seg, cell.index);
        return segops_impl_in_column(cell, spot.local - row * width.value, width.value);
    }
};

/* The same in far fewer instructions, where they abut in the arrays and no hook needs their
 * segments. */
struct abutting_cells {
    int64_t own;

    SEGOPS_IMPL_DEVICE segops_impl_cell next() {
        const segops_impl_cell cell = segops_impl_element(0, 0, own);
        own += 32;
        return cell;
    }
};

/* In cells. There is no room for a user's large state. */
constexpr uint32_t staging_capacity(size_t entry_bytes) {
    return entry_bytes <= 4 ? 512 : entry_bytes <= 8 ? 256 : entry_bytes <= 16 ? 128 : 0;
}

/* A warp's shared memory. */
template <class Op, bool wide>
struct scan_staging {
    typedef typename Op::entries entries;
    static constexpr uint32_t capacity = staging_capacity(sizeof(entries));

    entries held[capacity + capacity / 32];

    /* Padded, so that lengths of a power of two do not share a bank. */
    SEGOPS_IMPL_DEVICE entries &at(uint32_t cell) { return held[cell + cell / 32]; }

    /* These two move `count` cells, with `depth` in flight in each lane. */
    template <uint32_t depth, class Cells>
    SEGOPS_IMPL_DEVICE void fill(const typename Op::args &args, Cells from, uint32_t count) {
        SEGOPS_IMPL_ROLLED
        for (uint32_t first = 0; first < count; first += 32 * depth) {
            entries values[depth] = {}, *const to = &at(first) + this_lane();
            SEGOPS_IMPL_UNROLL
            for (uint32_t p = 0; p < depth; ++p) {
                const segops_impl_cell cell = from.next();
                if (within(p, count - first))
                    values[p] = Op::load(args, cell);
            }
            SEGOPS_IMPL_UNROLL
            for (uint32_t p = 0; p < depth; ++p)
                to[size_t{33} * p] = values[p];
        }
    }

    template <uint32_t depth, class Cells>
    SEGOPS_IMPL_DEVICE void drain(const typename Op::args &args, Cells to, uint32_t count) {
        SEGOPS_IMPL_ROLLED
        for (uint32_t first = 0; first < count; first += 32 * depth) {
            const entries *const from = &at(first) + this_lane();
            SEGOPS_IMPL_UNROLL
            for (uint32_t p = 0; p < depth; ++p) {
                const segops_impl_cell cell = to.next();
                if (within(p, count - first))
                    Op::save(args, cell, from[size_t{33} * p]);
            }
        }
    }

    /* Rewrites every `width`-th cell of [begin, end). */
    SEGOPS_IMPL_DEVICE void rewrite(uint32_t begin, uint32_t end, uint32_t width, bool backwards) {
        const uint32_t first = backwards ? end - width : begin,
                       stop = backwards ? begin - width : end;
        const uint32_t step = backwards ? 0 - width : width;
        typename Op::state total = Op::identity();
        SEGOPS_IMPL_ROLLED
        for (uint32_t cell = first; !Op::runs && cell != stop; cell += step)
            total = Op::join(total, Op::lift(at(cell)));
        SEGOPS_IMPL_ROLLED
        for (uint32_t cell = first; cell != stop; cell += step) {
            const entries own = at(cell);
            at(cell) = Op::value(own, total);
            total = Op::runs ? Op::join(total, Op::lift(own)) : total;
        }
    }

    /* The whole warp calls this, for the table's ones. Each must fit, and none be empty. */
    SEGOPS_IMPL_DEVICE void take(const segops_impl_layout &seg, const typename Op::args &args,
                                 const team_table &table, small_divisor width) {
        width = wide ? width : small_divisor{1, 1U << 16};
        SEGOPS_IMPL_ROLLED
        for (uint32_t first = 0; first < table.ones;) {
            const whole_segment *const segments = table.segments + first;
            const bool has = this_lane() < table.ones - first;
            const whole_segment &own = segments[has ? this_lane() : 0];
            const uint32_t length = has ? static_cast<uint32_t>(own.length) * width.value : 0;
            const end_to_end laid = end_to_end::of(length, capacity);
            const int64_t origin = segments[0].begin * width.value;
            const bool abut = Op::is_built_in && !segops_impl_has(&seg, segops_impl_permuted) &&
                              !any_lane(this_lane() < laid.count &&
                                        own.begin * width.value != origin + laid.begin);
            if (abut)
                fill<least(capacity / 32, 8)>(args, abutting_cells{origin + this_lane()}, laid.all);
            else
                fill<4>(args, scattered_cells<wide>{seg, segments, width, laid}, laid.all);
            __syncwarp();
            SEGOPS_IMPL_ROLLED
            for (uint32_t done = 0; done < (wide ? laid.count * width.value : 1); done += 32) {
                const uint32_t job = done + this_lane(), number = width.quotient(job);
                const uint32_t begin = shuffle(laid.begin, number) + width.remainder(job);
                const uint32_t cells = shuffle(length, number);
                if (number < laid.count)
                    rewrite(begin, begin + cells, width.value,
                            Op::runs && segops_impl_is_reversed(&seg));
            }
            __syncwarp();
            if (abut)
                drain<4>(args, abutting_cells{origin + this_lane()}, laid.all);
            else
                drain<1>(args, scattered_cells<wide>{seg, segments, width, laid}, laid.all);
            __syncwarp();
            first += laid.count;
        }
    }
};

} // namespace segops_impl

#endif
