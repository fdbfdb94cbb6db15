/* How a call on the whole-segment route is cut up. The numbers were chosen on an H100. */
#ifndef SEGOPS_IMPL_GPU_WHOLE_PLAN_CUH
#define SEGOPS_IMPL_GPU_WHOLE_PLAN_CUH

#include "long_segments.cuh"
#include "outlook.cuh"

namespace segops_impl {

/* With rows, the most that each worker takes: of a small team, and of the whole warp. */
constexpr int32_t worker_share = 16, longest_worker_share = 48;

/* In a block's trips to memory: the least piece, and the longest segment that is not cut. */
constexpr int64_t piece_trips = 2, uncut_trips = 8;

/* A narrowed scope may hold few of the elements, so its pieces are this many times finer. */
constexpr int64_t narrowed_pieces = 8;

/* Batches of short segments grow to fill a pass, once one warp in this many is busy. */
constexpr int64_t idle_share = 8;

/* A small call gets a block for each of these many cells, to spread over the GPU. */
constexpr int64_t spread_cells = 1024;

/* A narrowed scope may keep only a run of neighbours. From this mean number of cells on, those go
 * to different warps. From this width on they always do, since the elements may all be in one run.
 */
constexpr int64_t dealt_cells = 256, dealt_width = 64;

/* A warp's part of the block's list. When that may not hold another batch, the block empties it. */
constexpr uint32_t warp_jobs = 40;

/* What a verb's kernel tells its plan. */
struct whole_shape {
    bool stores, visits;   /* a result for each segment, and its elements */
    bool has_teams;        /* or else a warp takes its batch as one run of rows */
    team_limits teams;     /* for one column */
    uint32_t block_rows;   /* for each worker, in a block's trip to memory */
    uint32_t most_pieces;  /* of a segment */
    uint32_t block_pieces; /* about what a block gets in a large call that is not invariant */
    uint32_t staged_cells; /* that a warp can hold of the segments for one worker, or 0 */
    size_t state_bytes, pack_bytes; /* filled in by launch_whole */
};

/* Flags are words, which a kernel can test straight from its parameters. */
struct whole_plan {
    offset_range range;
    /* Lane j of warp w starts at place w warp_step + j lane_step, if j is below `batch` and w below
     * `warps`. With strips, `across` warps share each w, and take every this-many-th strip. */
    uint32_t warps, batch, warp_step, lane_step, across;
    uint32_t place_step;  /* from one of a lane's batches to the next */
    uint32_t most_listed; /* the jobs that a warp may list before the block empties the list */
    uint32_t spreads;     /* whether neighbouring w go to different blocks */
    uint32_t looks_ahead; /* whether warps use an outlook */
    uint32_t places;      /* of this launch, from the first */
    int64_t first_place;
    uint32_t stage;   /* 0 for the places, and then counting up for the queue */
    int32_t shortest; /* skips empty segments with no store, and all short ones after round 0 */
    team_limits teams;
    small_divisor staged_width; /* 0 unless the verb stages the segments for one worker */
    strip_plan strips;
    piece_plan pieces;
    /* A block weighs the long segments that it finds, in units of 2^weight_log2 rows. Past its
     * budget it queues even uncut ones, and past the weight of all they must be broken. */
    uint32_t weight_log2, budget, whole_weight;
    int64_t least_queued; /* INT64_MAX if nothing will read the queue */
    window round;         /* long segments are taken if they begin here */
};

/* A few workers are about a quarter of the warp. If nothing `joins`, a block takes over sooner. */
static inline team_limits plan_row_teams(uint32_t workers, bool joins) {
    const uint32_t few_log2 = most(log2_up(workers / 4 + 1), 1) - 1;
    return {worker_share, worker_share << few_log2,
            longest_worker_share / (joins ? 1 : 2) * static_cast<int32_t>(workers), few_log2};
}

/* Rows are staged up to the first width, or to the second where they fill no packs. A segment has
 * up to `staged_length` of them, and must fit the staging at any width. */
constexpr int64_t staged_packed_width = 7, staged_width = 16, staged_length = 32;

static inline void plan_staging(whole_plan &plan, int64_t width, int64_t pack, int64_t cells) {
    if (cells == 0 || width > (width % pack == 0 ? staged_packed_width : staged_width))
        return;
    const int64_t longest = segops_impl_min(cells / staged_width, staged_length);
    plan.staged_width = small_divisor::of(width);
    plan.teams.for_one = static_cast<int32_t>(longest);
    plan.teams.for_few = static_cast<int32_t>(segops_impl_max(plan.teams.for_few, longest));
}

/* Returns the blocks of the first launch, up to `full`. If a store `may_leave` the scope, one warp
 * must decide for all of a segment's strips. */
static inline int64_t plan_batches(whole_plan &plan, const segops_impl_layout &seg,
                                   const whole_shape &shape, int64_t full, bool narrowed,
                                   bool may_leave) {
    const int64_t strips = plan.strips.count, warps = full * block_warps;
    const int64_t mean = seg.n / seg.m;
    /* Each taker of strips reads the segments anew, and only a store has work for empty ones. */
    const int64_t takers = may_leave ? 1
                           : shape.stores
                               ? warps
                               : segops_impl_min(divide_up(seg.n * strips, seg.count), warps);
    const int64_t across = divide_up(strips, divide_up(strips, takers));

    /* The warps get equal shares, in batches of up to 32 that should fill a pass of teams. */
    const int64_t each = divide_up(seg.count, warps / across);
    const int64_t one_pass =
        !shape.has_teams ? segops_impl_min(int64_t{4} * plan.strips.workers / (mean + 1), 32)
        : 2 * mean <= plan.teams.for_one ? plan.strips.workers
        : 2 * mean <= plan.teams.for_few ? plan.strips.workers >> plan.teams.few_log2
                                         : 1;
    const int64_t batch = segops_impl_max(
        divide_up(each, divide_up(each, 32)),
        segops_impl_min(one_pass, divide_up(seg.count * across * idle_share, warps)));
    const int64_t busy = segops_impl_min(divide_up(seg.count, batch), warps / across);
    const bool deals =
        seg.width >= dealt_width || (narrowed && each <= 32 && mean * seg.width >= dealt_cells);

    plan.range = offset_range::of(seg);
    plan.warps = static_cast<uint32_t>(busy * across);
    plan.batch = static_cast<uint32_t>(batch);
    plan.warp_step = deals ? 1 : plan.batch;
    plan.lane_step = deals ? static_cast<uint32_t>(busy) : 1;
    plan.most_listed = warp_jobs - plan.batch;
    plan.spreads = each <= 32;
    plan.looks_ahead = each > 64 && !deals && !segops_impl_has(&seg, segops_impl_listed) &&
                       (segops_impl_has_ids(&seg) || segops_impl_has(&seg, segops_impl_masked));
    plan.across = static_cast<uint32_t>(across);
    plan.place_step = static_cast<uint32_t>(busy * batch);
    const int64_t wanted =
        segops_impl_max(divide_up(plan.warps, block_warps), seg.n * seg.width / spread_cells);
    return segops_impl_min(segops_impl_min(wanted, plan.warps), full);
}

/* If all the pieces could overflow the queue, the launches repeat in rounds. Each takes the long
 * segments that begin in one window of rows. That is rare unless the call is invariant, because
 * pieces otherwise grow with it. No segment should be longer than `longest`. */
static inline void plan_pieces(whole_plan &plan, const segops_impl_layout &seg,
                               const whole_shape &shape, int64_t full, int64_t blocks,
                               int64_t longest, bool narrowed) {
    const int64_t strips = plan.strips.count, rows = seg.n * strips;
    const int64_t trip = int64_t{block_warps} * plan.strips.workers * shape.block_rows;
    const size_t bytes = SEGOPS_WORKSPACE_BYTES - workspace_alignment - sizeof(workspace);
    const auto capacity = static_cast<int64_t>(
        bytes / (piece_queue::slot_bytes + shape.pack_bytes * plan.strips.lanes.value) / 4 * 4);
    const int64_t most = segops_impl_clamp(capacity / 2 / strips, 1, shape.most_pieces);
    const int64_t room = capacity - most * strips; /* less a segment that runs past the window */

    int64_t piece =
        segops_impl_max(piece_trips * trip, 32 * static_cast<int64_t>(shape.state_bytes));
    if (!segops_impl_has(&seg, segops_impl_invariant))
        piece = segops_impl_max(
            piece, segops_impl_min(rows / segops_impl_clamp(room, 1,
                                                            2 * full * shape.block_pieces *
                                                                (narrowed ? +narrowed_pieces : 1)),
                                   1 << 16));
    piece = int64_t{1} << log2_up(piece);
    plan.pieces = {segops_impl_max(uncut_trips * trip, 2 * piece), log2_up(piece),
                   static_cast<uint32_t>(most), static_cast<uint32_t>(capacity)};

    const int64_t found = seg.n * plan.across;
    const int64_t budget = segops_impl_max(plan.pieces.longest_uncut, found / (2 * full));
    plan.weight_log2 = log2_up(found >> 22);
    plan.budget = static_cast<uint32_t>(budget >> plan.weight_log2);
    plan.whole_weight = static_cast<uint32_t>(found >> plan.weight_log2);

    const int64_t block_places =
        divide_up(seg.count, plan.place_step) * divide_up(plan.warps, blocks) * plan.batch;
    const bool may_overrun = found > budget && longest > budget / block_places;
    const bool queues = shape.visits && longest > plan.teams.for_all && room >= strips &&
                        full > 1 && (longest > plan.pieces.longest_uncut || may_overrun);
    plan.least_queued = queues ? segops_impl_min(rows / room + 1, piece) : INT64_MAX;
    plan.round = {0, queues && rows / room >= piece ? room * piece / strips : SEGOPS_MAX_SIZE};
}

} // namespace segops_impl

#endif
