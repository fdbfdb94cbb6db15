/* Reductions on the `teams` and `direct` routes. */
#ifndef SEGOPS_IMPL_GPU_REDUCE_TEAMS_CUH
#define SEGOPS_IMPL_GPU_REDUCE_TEAMS_CUH

#include "../base/grid_sync.cuh"
#include "../split/carries.cuh"
#include "../teams/team.cuh"

namespace segops_impl {

template <class Op>
struct team_reduction {
    typedef Op op;
    typedef typename Op::state state;
    static constexpr bool visits = Op::fetches;
    static constexpr uint32_t tile_rows = segops_impl::tile_rows(Op::state_bytes), rows = tile_rows;
    static constexpr uint32_t usual_rows = Op::state_bytes <= 4 ? 8 : rows;

    /* The total of a member's share of these elements. The last trips have `last_rows`. */
    template <uint32_t last_rows>
    static SEGOPS_IMPL_DEVICE state member_total(const typename Op::args &args, const team_job &job,
                                                 extent of) {
        const uint32_t team = job.workers();
        state total = Op::identity();
        uint32_t first = of.begin + job.worker();
        const auto fetch = [&](uint32_t row) {
            return Op::fetch(
                args,
                segops_impl_in_column(segops_impl_element(job.segment, job.origin,
                                                          job.origin + first + int64_t{team} * row),
                                      job.column(), job.cells.width));
        };
        SEGOPS_IMPL_ROLLED
        for (; last_rows < rows && first + (rows - 1) * team < of.end; first += rows * team)
            total = Op::join(total, total_of_rows<Op, rows>(fetch));
        SEGOPS_IMPL_ROLLED
        for (; first < of.end; first += last_rows * team) {
            const uint32_t more = (of.end - first - 1) >> (job.team_log2 - job.cells.lanes_log2);
            total = Op::join(total, total_of_rows<Op, last_rows>([&](uint32_t row) {
                                 return row <= more ? fetch(row) : Op::identity();
                             }));
        }
        return total;
    }

    /* The whole block calls this. The first worker of each team gets its totals. */
    static SEGOPS_IMPL_DEVICE state join_team(state total, uint32_t team, state *board,
                                              uint32_t lanes = 1) {
        total = fold_lanes(total, join_of<Op>(), team, all_lanes, lanes);
        if (team <= 32)
            return total;
        state *const own = board + (threadIdx.x / 32 * lanes + (this_lane() & (lanes - 1)));
        if (this_lane() < lanes)
            *own = total;
        __syncthreads();
        SEGOPS_IMPL_UNROLL
        for (uint32_t warp = 1; warp < block_warps; ++warp)
            if ((threadIdx.x & (team - 1)) < lanes && warp * 32 < team)
                total = Op::join(total, own[size_t{warp} * lanes]);
        __syncthreads();
        return total;
    }

    static SEGOPS_IMPL_DEVICE void take(const typename Op::args &args, const team_job &job,
                                        state *board) {
        state total = Op::identity();
        if constexpr (Op::fetches)
            total = join_team(member_total<usual_rows>(args, job, job.of), job.size(), board);
        if (job.is_busy && job.member() == 0)
            Op::store(args, slot_of(job.segment, job.of.end - job.of.begin), total);
    }
};

template <class Op, bool wide = false>
struct direct_reduction : team_reduction<Op> {
    typedef team_reduction<Op> base;
    typedef typename Op::state state;
    static constexpr bool has_rows = wide;
    static constexpr uint32_t usual_rows = most(base::rows / 2, 1);
    static constexpr uint32_t block_log2 = whole_block, most_pieces = max_blocks;
    /* Left to choose, the compiler takes too few registers, and a sum slows by up to a quarter. */
    static constexpr uint32_t resident = [] {
        if (!Op::is_built_in || Op::state_bytes > 12)
            return 1U;
        if (wide || input_bytes<Op> > 24 || (inputs_of<Op>::count > 1 && scalar_bytes<Op> < 4))
            return 4U;
        return input_bytes<Op> > 8 || Op::state_bytes > 8 ? 5U : 6U;
    }();

    static constexpr int64_t spread = 1024, lean_length = INT64_MAX;

    /* A user's fetch may be heavy, so it is cut sooner and spread wider. */
    static constexpr int64_t piece = wide ? 0 : block_threads * (Op::is_built_in ? base::rows : 2);
    static constexpr int64_t uncut = piece * (Op::is_built_in ? 5 : 4);

    struct record {
        state total;
        uint32_t length; /* all ones if the segment is not in scope */
    };

    /* Every block records its piece, and the last to do so joins them for all segments. */
    static SEGOPS_IMPL_DEVICE void join_pieces(const typename Op::args &args, const team_job &job,
                                               const state &piece_total, state *board) {
        auto *const records = reinterpret_cast<record *>(job.work + 1);
        if (threadIdx.x == 0)
            records[blockIdx.x * job.pieces + blockIdx.y] = {piece_total,
                                                             job.is_busy ? job.length : UINT32_MAX};
        if (!__syncthreads_or(threadIdx.x == 0 &&
                              arrives_last(&job.work->arrivals, gridDim.x * job.pieces)))
            return;
        const uint32_t log2 = team_for(gridDim.x), member = threadIdx.x & ((1U << log2) - 1);
        SEGOPS_IMPL_ROLLED
        for (uint32_t first = 0; first < gridDim.x; first += block_threads >> log2) {
            const uint32_t place = first + (threadIdx.x >> log2);
            record all = {Op::identity(), UINT32_MAX};
            SEGOPS_IMPL_ROLLED
            for (uint32_t k = member; k < job.pieces && place < gridDim.x; k += 1U << log2) {
                const record next = records[place * job.pieces + k];
                all = {Op::join(all.total, next.total), next.length};
            }
            all.total = base::join_team(all.total, 1U << log2, board);
            if (member == 0 && all.length != UINT32_MAX)
                Op::store(args, slot_of(job.segment - blockIdx.x + place, all.length), all.total);
        }
    }

    static SEGOPS_IMPL_DEVICE void take(const typename Op::args &args, team_job job, state *board) {
        if (!has_rows)
            job.cells = {};
        const bool has_column = job.column() < job.cells.width;
        /* Only a wrong segops_longest makes for more than one stretch. */
        const uint32_t stretch = 32 * base::rows * job.workers();
        state total = Op::identity();
        SEGOPS_IMPL_ROLLED
        for (uint32_t from = job.of.begin; has_column && from < job.of.end; from += stretch)
            total = Op::join(total, base::template member_total<usual_rows>(
                                        args, job, {from, least(from + stretch, job.of.end)}));
        __syncwarp(); /* a store comes after its segment's fetches in other lanes */
        total = base::join_team(total, job.size(), board, 1U << job.cells.lanes_log2);
        if (!has_rows && job.pieces > 1)
            join_pieces(args, job, total, board);
        else if (job.is_busy && has_column && job.worker() == 0)
            Op::store(args,
                      segops_impl_slot_in_column(slot_of(job.segment, job.length), job.column(),
                                                 job.cells.width),
                      total);
    }
};

} // namespace segops_impl

#endif
