/* Built-in scans on the `teams` and `direct` routes. A team holds a trip of its segment
 * in registers, so most segments are read once.
 *
 * If it is `packed`, a member's elements come in packs of 16 bytes, which count from element 0. A
 * segment is then taken from the start of its first pack. Its neighbours in the outer two may be
 * loaded with it, and are ignored. That needs one column, in a forward scan. */
#ifndef SEGOPS_IMPL_GPU_REWRITE_TEAMS_CUH
#define SEGOPS_IMPL_GPU_REWRITE_TEAMS_CUH

#include "../teams/team.cuh"
#include "../whole/packs.cuh"

namespace segops_impl {

template <class Op>
constexpr uint32_t scan_pack = 16 / scalar_bytes<Op>;

/* From this mean length on, packs are worth the idle rows at a segment's ends. */
constexpr int64_t packed_length = 32;

/* An Op whose arguments also give the element before which each pack can move in one access. */
template <class Op>
struct with_packs : Op {
    struct args : Op::args {
        int64_t aligned_end;
    };
};

/* A user's scan has no packs, and its arguments may be of any type. */
template <class Op>
using pack_args = typename std::conditional_t<Op::is_built_in, with_packs<Op>, Op>::args;

template <class Op>
pack_args<Op> args_for_packs([[maybe_unused]] const segops_impl_layout &seg,
                             const typename Op::args &args) {
    if constexpr (Op::is_built_in)
        return {args, Op::arrays::aligned(args, scan_pack<Op>) ? seg.n - seg.n % scan_pack<Op> : 0};
    else
        return args;
}

/* A member's elements in one trip: a few packs of a few rows. */
template <class Op, bool packed>
struct held_trip {
    typedef inputs_of<Op> inputs;
    typedef first_of<results_of<Op>> output;
    typedef typename Op::state state;
    static constexpr uint32_t pack = scan_pack<Op>,
                              packs = least(16 / pack, 4) / (inputs::count > 1 ? 2 : 1);
    typedef pack_copy<typename output::scalar, pack> copy;
    typedef typename copy::word word;

    team_cells cells;
    uint32_t pack_step, row_step; /* in rows */
    bool is_aligned;              /* whether each pack can move in one access */
    int64_t first = 0;            /* cell */
    int32_t left = 0;             /* rows from there on */
    uint32_t skipped = 0;         /* of those, which come before the segment */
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
    SEGOPS_IMPL_DEVICE bool reaches(uint32_t p, uint32_t k) const {
        return static_cast<int32_t>(row(p, k)) < left;
    }
    /* Needs a pack that each_pack visits. */
    SEGOPS_IMPL_DEVICE bool has(uint32_t p, uint32_t k) const {
        return (k == 0 || reaches(p, k)) && (!packed || p > 0 || k >= skipped);
    }

    /* Calls visit(p) for each pack that has a row. */
    template <class Visit>
    SEGOPS_IMPL_DEVICE void each_pack(Visit visit) const {
        SEGOPS_IMPL_UNROLL
        for (uint32_t p = 0; p < packs; ++p) {
            if (!reaches(p, 0))
                break;
            visit(p);
        }
    }

    SEGOPS_IMPL_DEVICE void load(const typename Op::args &args) {
        inputs::each([&](auto array) {
            const auto *const from = array.in(args) + first;
            auto &to = held.of(array);
            if (packed && is_aligned)
                each_pack([&](uint32_t p) {
                    to[p].whole = *reinterpret_cast<const word *>(from + row(p, 0));
                });
            else
                each_pack([&](uint32_t p) {
                    SEGOPS_IMPL_UNROLL
                    for (uint32_t k = 0; k < pack; ++k)
                        if (has(p, k))
                            to[p].at[k] = from[cell(p, k)];
                });
        });
    }

    SEGOPS_IMPL_DEVICE auto own(typename Op::args copies, uint32_t p, uint32_t k) {
        inputs::each([&](auto array) { array.redirect(copies, held.of(array)[p].at); });
        return has(p, k) ? Op::load(copies, segops_impl_element(0, 0, k)) : Op::filler();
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
            const bool is_whole = packed && is_aligned && has(p, 0) && has(p, pack - 1);
            if (is_whole)
                store_word(reinterpret_cast<word *>(to + row(p, 0)), results.whole);
            SEGOPS_IMPL_UNROLL
            for (uint32_t k = 0; k < pack; ++k)
                if (!is_whole && has(p, k))
                    to[cell(p, k)] = results.at[k];
        });
    }
};

template <class Op, bool packed>
struct team_scan {
    typedef std::conditional_t<packed, with_packs<Op>, Op> op;
    typedef typename Op::state state;
    typedef held_trip<Op, packed> trip;
    static constexpr bool visits = true, has_rows = !packed;
    static constexpr uint32_t rows = trip::pack * trip::packs, tile_rows = rows;
    static constexpr uint32_t usual_rows = most(rows / 2, trip::pack);
    static constexpr uint32_t block_log2 = Op::is_heavy ? whole_block : 10;
    static constexpr uint32_t resident = Op::is_heavy ? 2 : 1;
    static constexpr int64_t spread = 2048, lean_length = Op::runs ? INT64_MAX : packed_length,
                             piece = 0;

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

    /* The rows of a segment's first pack that come before it. */
    static SEGOPS_IMPL_DEVICE uint32_t skew_of(const team_job &job) {
        return packed && job.of.begin < job.of.end
                   ? (static_cast<uint32_t>(job.origin) + job.of.begin) % trip::pack
                   : 0;
    }

    static SEGOPS_IMPL_DEVICE trip open([[maybe_unused]] const typename op::args &args,
                                        const team_job &job, uint32_t pack_step,
                                        uint32_t row_step) {
        bool is_aligned = false;
        if constexpr (packed)
            is_aligned = job.origin + job.of.end <= args.aligned_end;
        return {job.cells, pack_step, row_step, is_aligned};
    }

    /* Puts the member at this row, counted from the skew. Returns the rows from there on. */
    static SEGOPS_IMPL_DEVICE int32_t seat(trip &mine, const team_job &job, uint32_t row) {
        const uint32_t skew = packed ? hidden(skew_of(job)) : 0; /* hidden, to spare registers */
        const uint32_t at =
            Op::runs && job.cells.step < 0 ? job.of.end - 1 - row : job.of.begin + row;
        mine.first = (job.origin + at - skew) * job.cells.width + job.column();
        mine.skipped = row == 0 ? skew : 0;
        return job.column() < job.cells.width
                   ? static_cast<int32_t>(job.of.end - job.of.begin + skew - row)
                   : 0;
    }

    /* The second sweep goes backwards, from the trip that is still held. */
    static SEGOPS_IMPL_DEVICE void share(const typename op::args &args, const team_job &job,
                                         state *board) {
        const uint32_t log2 = job.cells.lanes_log2, workers = job.workers();
        const uint32_t step = workers * rows, cells_step = step * job.cells.width;
        trip mine = open(args, job, workers * trip::pack, packed ? 1 : workers);
        const int32_t all = seat(mine, job, job.worker() * (packed ? trip::pack : 1));
        const uint32_t skipped = mine.skipped;
        state total = Op::identity();
        SEGOPS_IMPL_ROLLED
        for (mine.left = all;; mine.first += cells_step, mine.left -= static_cast<int32_t>(step)) {
            mine.load(args);
            total = Op::join(total, mine.total(args));
            if (mine.left <= static_cast<int32_t>(step))
                break;
            mine.skipped = 0;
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
            mine.skipped = mine.left == all ? skipped : 0;
            mine.load(args);
        }
    }

    /* A worker's rows are neighbours, so each trip takes one scan of the team. */
    static SEGOPS_IMPL_DEVICE void run(const typename op::args &args, const team_job &job,
                                       state *board) {
        const uint32_t log2 = job.cells.lanes_log2, lanes = 1U << log2;
        const uint32_t workers_log2 = job.team_log2 - log2, size = least(job.size(), 32);
        const uint32_t length = job.of.end - job.of.begin + skew_of(job),
                       in_warp = this_lane() & (size - 1);
        const uint32_t each =
            least((((length - 1) / trip::pack >> workers_log2) + 1), trip::packs) * trip::pack;
        trip mine = open(args, job, trip::pack, 1);
        state carry = Op::identity();
        SEGOPS_IMPL_ROLLED
        for (uint32_t done = 0;;) {
            const int32_t left = seat(mine, job, done + job.worker() * each);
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
    static SEGOPS_IMPL_DEVICE void take(const typename op::args &args, team_job job, state *board) {
        job.of.end = most(job.of.begin, job.of.end);
        if (packed)
            job.cells = {};
        if constexpr (Op::runs)
            run(args, job, board);
        else
            share(args, job, board);
    }
};

} // namespace segops_impl

#endif
