/* A team is a power of two of a block's threads that takes one segment. The `teams` and `direct`
 * routes hand out such jobs, and a Verb does them. It has
 *   op                  its hooks
 *   rows, usual_rows    the elements of a member in one trip: at most, and in a typical segment
 *   visits              whether it touches elements
 *   state               a board has one for each warp and column
 *   take                which the whole block calls, each thread with its team's job */
#ifndef SEGOPS_IMPL_GPU_TEAMS_TEAM_CUH
#define SEGOPS_IMPL_GPU_TEAMS_TEAM_CUH

#include "../../core/scope.h"
#include "../base/arrays.cuh"
#include "../base/index_view.cuh"
#include "../split/search.cuh"

namespace segops_impl {

constexpr uint32_t whole_block = 8; /* as a team_log2 */
static_assert(1U << whole_block == block_threads);

/* How a team lies over rows. A worker is the members that share one, with a column each.
 * Any further columns are in strips that other blocks take. */
struct team_cells {
    uint32_t width = 1, lanes_log2 = 0; /* a row's columns, and a worker's members */
    int32_t step = 1;                   /* cells to the next row, backwards in a reversed scan */
};

struct team_job {
    int64_t segment, origin;
    extent of; /* from the origin; empty if the team is not busy */
    uint32_t team_log2;
    bool is_busy;
    team_cells cells = {};
    /* Where `of` is one of several pieces, which other blocks take. */
    uint32_t pieces = 1, length = 0;
    workspace *work = nullptr;
    uint32_t first_column = 0; /* of its strip */

    SEGOPS_IMPL_DEVICE uint32_t size() const { return 1U << team_log2; }
    SEGOPS_IMPL_DEVICE uint32_t member() const { return threadIdx.x & (size() - 1); }
    SEGOPS_IMPL_DEVICE uint32_t workers() const { return size() >> cells.lanes_log2; }
    SEGOPS_IMPL_DEVICE uint32_t worker() const { return member() >> cells.lanes_log2; }
    SEGOPS_IMPL_DEVICE uint32_t column() const {
        return first_column + (threadIdx.x & ((1U << cells.lanes_log2) - 1));
    }
};

/* The team_log2 of the largest teams that a block has `count` of, or else 0. */
SEGOPS_IMPL_DEVICE uint32_t team_for(uint32_t count) {
    return whole_block - least(highest_bit(2 * count - 1), whole_block);
}

/* Calls use(offset), where offset(s) is entry s of the range, or all ones if that does not fit 32
 * bits. */
template <class Use>
SEGOPS_IMPL_DEVICE void with_offsets(const segops_impl_layout &seg, Use use) {
    if (seg.index_bytes == 4) {
        use([&](uint32_t s) { return static_cast<const uint32_t *>(seg.index)[seg.first + s]; });
    } else if (seg.index_bytes == 8) {
        use([&](uint32_t s) {
            const uint64_t offset = static_cast<const uint64_t *>(seg.index)[seg.first + s];
            return offset >> 32 != 0 ? UINT32_MAX : static_cast<uint32_t>(offset);
        });
    } else {
        use([&](uint32_t s) {
            return (static_cast<uint32_t>(seg.first) + s) * static_cast<uint32_t>(seg.length);
        });
    }
}

/* A call is small up to this many tiles of cells for each multiprocessor. */
constexpr int64_t small_call_tiles(int64_t width) { return width > 1 ? 64 : 32; }

/* Inputs of more bytes than this are seldom in the L2 cache, and other routes read memory better.
 */
constexpr int64_t small_call_bytes = int64_t{16} << 20;

/* The most elements, or 0 if the call is not small. */
template <class Verb>
int64_t small_call_limit(const segops_context *ctx, const segops_impl_layout &seg) {
    const int64_t limit =
        ctx->impl.multiprocessors * small_call_tiles(seg.width) * 32 * Verb::tile_rows;
    const int64_t cells = seg.n * seg.width;
    return segops_impl_has(&seg, segops_impl_capped) || cells > limit || seg.m > limit ||
                   cells * int64_t{input_bytes<typename Verb::op>} > small_call_bytes
               ? 0
               : limit;
}

} // namespace segops_impl

#endif
