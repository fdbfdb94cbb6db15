/* Maps on the direct route, where a team knows its segment without a search. */
#ifndef SEGOPS_IMPL_GPU_MAP_DIRECT_CUH
#define SEGOPS_IMPL_GPU_MAP_DIRECT_CUH

#include "../teams/direct.cuh"
#include "whole.cuh"

namespace segops_impl {

template <class Op>
struct direct_map {
    typedef Op op;
    typedef char state;
    static constexpr bool has_rows = false;
    static constexpr uint32_t rows = map_rows_in_flight<Op>(false), usual_rows = 1, tile_rows = 8;
    static constexpr uint32_t block_log2 = whole_block, resident = !Op::has_tiles;
    static constexpr int64_t spread = 1024, lean_length = INT64_MAX;
    static constexpr int64_t piece = int64_t{block_threads} * rows, uncut = piece,
                             most_pieces = 16384;

    static SEGOPS_IMPL_DEVICE void take(const typename Op::args &args, const team_job &job,
                                        state *) {
        SEGOPS_IMPL_ROLLED
        for (uint32_t first = job.of.begin + job.member(); first < job.of.end;
             first += rows * job.size()) {
            if constexpr (Op::has_tiles) {
                int64_t index[rows];
                membership found[rows];
                SEGOPS_IMPL_UNROLL
                for (uint32_t k = 0; k < rows; ++k) {
                    const uint32_t own = first + k * job.size();
                    found[k] = {job.segment, k == 0 || own < job.of.end};
                    index[k] = job.origin + (found[k].belongs ? own : first);
                }
                map_copies<Op>(args, index, found);
            } else {
                Op::each(args, segops_impl_element(job.segment, job.origin, job.origin + first));
            }
        }
    }
};

} // namespace segops_impl

#endif
