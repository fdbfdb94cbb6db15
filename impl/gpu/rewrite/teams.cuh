/* Built-in scans on the `teams` and `direct` routes. A team holds a trip of its segment
 * in registers, so most segments are read once.
 *
 * With rows, a worker is the members that share a row, and each has one column. */
#ifndef SEGOPS_IMPL_GPU_REWRITE_TEAMS_CUH
#define SEGOPS_IMPL_GPU_REWRITE_TEAMS_CUH

#include "../teams/team.cuh"
#include "../whole/packs.cuh"

namespace segops_impl {

/* A member's elements in one trip: a few packs of a few rows. */
template <class Op>
struct held_trip {
    typedef inputs_of<Op> inputs;
    typedef first_of<results_of<Op>> output;
    typedef typename Op::state state;
    static constexpr uint32_t pack = 16 / output::scalar_bytes,
                              packs = least(16 / pack, 4) / (inputs::count > 1 ? 2 : 1);
    typedef pack_copy<typename output::scalar, pack> copy;
    typedef typename copy::word word;

    team_cells cells;
    uint32_t pack_step, row_step; /* in rows */
    int64_t first = 0;            /* cell */
    int32_t left = 0;             /* rows from there on */
    one_each<input_packs<pack, packs>::template of, inputs> held = {};

    SEGOPS_IMPL_DEVICE uint32_t row(uint32_t p, uint32_t k) const {
        return p * pack_step + k * row_step;
    }
    SEGOPS_IMPL_DEVICE auto cell(uint32_t p, uint32_t k) const {
        if constexpr (Op::runs)
            return static_cast<int32_t>(row(p, k)) * cells.step;
        else
            return row(p, k) * cells.width;
    }
    SEGOPS_IMPL_DEVICE bool has(uint32_t p, uint32_t k) const {
        return static_cast<int32_t>(row(p, k)) < left;
    }

    /* Calls visit(p) for each pack that has a row. */
    template <class Visit>
    SEGOPS_IMPL_DEVICE void each_pack(Visit visit) const {
        SEGOPS_IMPL_UNROLL
        for (uint32_t p = 0; p < packs; ++p) {
            if (!has(p, 0))
                break;
            visit(p);
        }
    }

    SEGOPS_IMPL_DEVICE void load(const typename Op::args &args) {
        inputs::each([&](auto array) {
            const auto *const from = array.in(args) + first;
            auto &to = held.of(array);
            if (cells.aligned)
                each_pack([&](uint32_t p) {
                    to[p].whole = *reinterpret_cast<const word *>(from + row(p, 0));
                });
            else
                each_pack([&](uint32_t p) {
                    SEGOPS_IMPL_UNROLL
                    for (uint32_t k = 0; k < pack; ++k)
                        if (k == 0 || has(p, k))
                            to[p].at[k] = from[cell(p, k)];
                });
        });
    }

    SEGOPS_IMPL_DEVICE auto own(typename Op::args copies, uint32_t p, uint32_t k) {
        inputs::each([&](auto array) { array.redirect(copies, held.of(array)[p].at); });
        return k == 0 || has(p, k) ? Op::load(copies, segops_impl_element(0, 0, k)) : Op::filler();
    }

    SEGOPS_IMPL_DEVICE state total(const typename Op::args &args) {
        state all = Op::identity();
        each_pack([&](uint32_t p) {
            const state some =
                total_of_rows<Op, pack>([&](uint32_t k) { return Op::lift(own(args, p, k)); });
            all = p == 0 ? some : Op::join(all, some);
        });
        return all;
    }

    /* `base` is the segment's total, or for a running sum, that of the rows before these. */
    SEGOPS_IMPL_DEVICE void rewrite(const typename Op::args &args, state base) {
        auto *const to = output::in(args) + first;
        each_pack([&](uint32_t p) {
            copy results;
            typename Op::args copies = args;
            output::redirect(copies, results.at);
            SEGOPS_IMPL_UNROLL
            for (uint32_t k = 0; k < pack; ++k) {
                Op::save(copies, segops_impl_element(0, 0, k), Op::value(own(args, p, k), base));
                base = Op::runs ? Op::join(base, Op::lift(own(args, p, k))) : base;
            }
            if (cells.aligned) {
                *reinterpret_cast<word *>(to + row(p, 0)) = results.whole;
                return;
            }
            SEGOPS_IMPL_UNROLL
            for (uint32_t k = 0; k < pack; ++k)
                if (k == 0 || has(p, k))
                    to[cell(p, k)] = results.at[k];
        });
    }
};

template <class Op>
struct team_scan {
    typedef Op op;
    typedef typename Op::state state;
    typedef held_trip<Op> trip;
    static constexpr bool visits = true;
    static constexpr uint32_t rows = trip::pack * trip::packs, tile_rows = rows;
    static constexpr uint32_t usual_rows = most(rows / 2, trip::pack);
    static constexpr uint32_t block_log2 = Op::is_heavy ? whole_block : 10;
    static constexpr uint32_t resident = Op::is_heavy ? 2 : 1;
    static constexpr int64_t spread = 2048, piece = 0;

    /* The whole warp calls this. Each lane gets its column's join over `size` neighbouring lanes.
     */
    static SEGOPS_IMPL_DEVICE state join_workers(state value, uint32_t lanes, uint32_t size) {
        SEGOPS_IMPL_ROLLED
        for (uint32_t step = lanes; step < size; step *= 2)
            value = Op::join(value, shuffle(value, this_lane() ^ step));
        return shuffle(value, this_lane() & ~(size - lanes));
    }

    /* The same over the team's first so many `warps`, whose totals are on the board. */
    static SEGOPS_IMPL_DEVICE state join_board(const team_job &job, uint32_t warps,
                                               const state *board) {
        const uint32_t log2 = job.cells.lanes_log2;
        const uint32_t first = (threadIdx.x - job.member()) / 32 << log2;
        const uint32_t size = least(job.size() / 32 << log2, 32);
        state value = Op::identity();
        SEGOPS_IMPL_ROLLED
        for (uint32_t k = this_lane() & (size - 1); k < warps << log2; k += 32)
            value = Op::join(value, board[first + k]);
        return join_workers(value, 1U << log2, size);
    }

    /* The last worker of each warp puts its total there. */
    static SEGOPS_IMPL_DEVICE void post(const team_job &job, const state &total, state *board) {
        const uint32_t lanes = 1U << job.cells.lanes_log2;
        if (this_lane() >= 32 - lanes)
            board[threadIdx.x / 32 * lanes + (this_lane() & (lanes - 1))] = total;
    }

    /* Puts the member at this row of the segment. Returns the rows from there on. */
    static SEGOPS_IMPL_DEVICE int32_t seat(trip &mine, const team_job &job, uint32_t row) {
        const uint32_t column = threadIdx.x & ((1U << job.cells.lanes_log2) - 1);
        const uint32_t at =
            Op::runs && job.cells.step < 0 ? job.of.end - 1 - row : job.of.begin + row;
        mine.first = (job.origin + at) * job.cells.width + column;
        return column < job.cells.width ? static_cast<int32_t>(job.of.end - job.of.begin - row) : 0;
    }

    /* The second sweep goes backwards, from the trip that is still held. */
    static SEGOPS_IMPL_DEVICE void share(const typename Op::args &args, const team_job &job,
                                         state *board) {
        const uint32_t log2 = job.cells.lanes_log2, workers = job.size() >> log2;
        const uint32_t step = workers * rows, cells_step = step * job.cells.width;
        trip mine = {job.cells, workers * trip::pack, job.cells.packed ? 1 : workers};
        const int32_t all =
            seat(mine, job, (job.member() >> log2) * (job.cells.packed ? trip::pack : 1));
        state total = Op::identity();
        SEGOPS_IMPL_ROLLED
        for (mine.left = all;; mine.first += cells_step, mine.left -= static_cast<int32_t>(step)) {
            mine.load(args);
            total = Op::join(total, mine.total(args));
            if (mine.left <= static_cast<int32_t>(step))
                break;
        }
        total = join_workers(total, 1U << log2, least(job.size(), 32));
        if (job.size() > 32) {
            post(job, total, board);
            __syncthreads();
            total = join_board(job, job.size() / 32, board);
            __syncthreads();
        }
        SEGOPS_IMPL_ROLLED
        for (mine.rewrite(args, total); mine.left != all; mine.rewrite(args, total)) {
            mine.first -= cells_step, mine.left += static_cast<int32_t>(step);
            mine.load(args);
        }
    }

    /* A worker's rows are neighbours, so each trip takes one scan of the team. */
    static SEGOPS_IMPL_DEVICE void run(const typename Op::args &args, const team_job &job,
                                       state *board) {
        const uint32_t log2 = job.cells.lanes_log2, lanes = 1U << log2;
        const uint32_t workers_log2 = job.team_log2 - log2, size = least(job.size(), 32);
        const uint32_t length = job.of.end - job.of.begin, in_warp = this_lane() & (size - 1);
        const uint32_t each =
            least((((length - 1) / trip::pack >> workers_log2) + 1), trip::packs) * trip::pack;
        trip mine = {job.cells, trip::pack, 1};
        state carry = Op::identity();
        SEGOPS_IMPL_ROLLED
        for (uint32_t done = 0;;) {
            const int32_t left = seat(mine, job, done + (job.member() >> log2) * each);
            mine.left = left < static_cast<int32_t>(each) ? left : static_cast<int32_t>(each);
            mine.load(args);
            state through = mine.total(args);
            SEGOPS_IMPL_ROLLED
            for (uint32_t step = lanes; step < size; step *= 2) {
                const state below = shuffle(through, this_lane() - step);
                through = in_warp >= step ? Op::join(below, through) : through;
            }
            const state below = shuffle(through, this_lane() - lanes);
            state before = carry;
            done += each << workers_log2;
            bool has_more = any_lane(done < length);
            if (job.size() > 32) {
                post(job, through, board);
                has_more = __syncthreads_or(has_more);
                before = Op::join(carry, join_board(job, job.member() / 32, board));
                if (has_more)
                    carry = Op::join(carry, join_board(job, job.size() / 32, board));
                __syncthreads();
            } else if (has_more) {
                carry = Op::join(carry, shuffle(through, this_lane() | (size - lanes)));
            }
            mine.rewrite(args, in_warp >= lanes ? Op::join(before, below) : before);
            if (!has_more)
                return;
        }
    }

    /* Broken ids can put the end first. */
    static SEGOPS_IMPL_DEVICE void take(const typename Op::args &args, team_job job, state *board) {
        job.of.end = most(job.of.begin, job.of.end);
        if constexpr (Op::runs)
            run(args, job, board);
        else
            share(args, job, board);
    }

    /* The order of joins follows from the shape alone, and not from the arrays' alignment. */
    static team_cells cells_of(const segops_impl_layout &seg, const typename Op::args &args) {
        const auto width = static_cast<uint32_t>(segops_impl_min(seg.width, 32));
        const bool is_reversed = segops_impl_is_reversed(&seg);
        const bool packed = seg.layout == segops_impl_uniform && seg.width == 1 &&
                            seg.length % trip::pack == 0 && !is_reversed;
        return {width, log2_up(width), packed, packed && Op::arrays::aligned(args, trip::pack),
                static_cast<int32_t>(is_reversed ? 0 - width : width)};
    }
};

} // namespace segops_impl

#endif
