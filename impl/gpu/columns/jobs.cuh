/* Deals out the work of a call with rows, a gather or an order.
 *
 * Columns are cut into strips. Every segment is whole here, so no edges are joined: a warp keeps
 * the short ones that its chunk closes, and queues the long ones, strip by strip, for another
 * launch. That makes chunks unequal, so there are many, and whoever is free takes the next. */
#ifndef SEGOPS_IMPL_GPU_COLUMNS_JOBS_CUH
#define SEGOPS_IMPL_GPU_COLUMNS_JOBS_CUH

#include "../split/batch_loop.cuh"
#include "strips.cuh"
#include "uniform.cuh"

namespace segops_impl {

/* Segments of more tiles than this are left to the second launch. */
constexpr int64_t kept_row_tiles(bool staged) { return staged ? 16 : 12; }

/* Chunks have about this many cells. Finding one costs some 600 instructions. */
constexpr int64_t row_chunk_cells = 6144;

/* These keep the promised accuracy of a sum: the rows of a piece, and the rows times strips of a
 * launch, with which the longest segment that a warp keeps must grow. */
constexpr int64_t longest_piece = 1 << 17;
constexpr int64_t most_strip_rows = 1 << 27;

struct row_plan {
    slice_plan slices;
    span_plan spans;
    strip_plan strips;
    uint32_t chunks;
    uint32_t across; /* a warp takes every this-many-th strip */
};

/* A piece of a half type has up to twice the rows in flight: as many as do not spill. */
template <class Op>
constexpr uint32_t rows_of_piece() {
    constexpr uint32_t rows = rows_in_flight<Op>;
    if constexpr (scalar_bytes<Op> == 2) {
        constexpr bool wide = pack_cells<Op> >= 4;
        constexpr bool is_bf16 =
            std::is_same_v<typename first_of<inputs_of<Op>>::scalar, segops_bf16>;
        if (wide && (cell_inputs_of<Op>::count > 1 || std::is_same_v<typename Op::state, float>))
            return rows;
        return weights_of<Op>::count > 0 || (wide && is_bf16) ? rows + rows / 2 : 2 * rows;
    }
    return rows;
}
template <class Op>
constexpr uint32_t piece_rows = rows_of_piece<Op>();

struct parked_job {
    int64_t job, places;
    chunk mine;
    uint32_t segments, segment, position, reach, strip;
    bool stale;
};

template <class Op>
union row_memory {
    slice_board<Op> boards[block_warps];
    span_table dealt[block_warps];
    struct {
        parked_job parked[block_warps];
        strip_table tables[block_warps];
        typename Op::state stages[block_warps][staged_cells<Op>];
    } batches;
    struct {
        pack_states<Op> totals[block_warps][32];
        uint32_t next;
        uint32_t count, drawn; /* thread 0 parks these */
    } pieces;
};

/* Each of `takers` starts on the job of its own number, and calls this once after every job. So the
 * tickets wrap to zero. */
SEGOPS_IMPL_DEVICE uint32_t next_job(uint32_t jobs, uint32_t takers, workspace *work) {
    return jobs > takers ? takers + atomicInc(&work->tickets, jobs - 1) : jobs;
}

/* The whole block calls visit(slot) for each of its pieces. Returns whether any block has one. */
template <class Op, class Visit>
SEGOPS_IMPL_DEVICE bool for_row_pieces(const row_plan &plan, row_memory<Op> &memory,
                                       workspace *work, Visit visit) {
    const uint32_t count = shuffle(queued_pieces(plan.spans.queue, work), 0);
    if (blockIdx.x >= count)
        return count > 0;
    if (threadIdx.x == 0)
        memory.pieces.count = count;
    for (uint32_t slot = blockIdx.x; slot != UINT32_MAX; slot = shuffle(memory.pieces.next, 0)) {
        uint32_t soon = slot;
        if (threadIdx.x == 0) {
            const uint32_t next = next_job(memory.pieces.count, gridDim.x, work);
            memory.pieces.drawn = next < memory.pieces.count ? next : UINT32_MAX;
            soon = next < memory.pieces.count ? next : slot;
        }
        prefetch(queue_of(work) + soon); /* within the branch, this would hold two registers */
        if (ballot(queue_of(work)[slot].count > 0) != 0)
            visit(slot);
        __syncthreads();
        if (threadIdx.x == 0)
            memory.pieces.next = memory.pieces.drawn;
        __syncthreads();
    }
    return true;
}

/* The strips from `strip` on of the segments that a batch closes. */
template <class Op, class Visit>
SEGOPS_IMPL_DEVICE void visit_row_batch(const segops_impl_layout &seg,
                                        const typename Op::args &args, const row_plan &plan,
                                        const batch &spans, int64_t strip, prefetcher &ahead,
                                        row_memory<Op> &memory, workspace *work, Visit visit) {
    span whole = spans.mine;
    if (whole.kind == span_kind::head)
        whole = {whole.segment, whole.place, whole.begin - spans.earlier,
                 whole.length + spans.earlier, span_kind::whole};
    if (whole.kind != span_kind::whole || (!Op::stores && whole.length == 0))
        whole = span();
    if (!Op::stores && ballot(whole.length > 0) == 0) {
        __syncwarp(); /* as list_spans would, for the parked job */
        return;
    }
    SEGOPS_IMPL_ROLLED
    for (int64_t other = strip; other < plan.strips.end; other += plan.across) {
        span kept = whole;
        defer_long_spans(kept, static_cast<uint32_t>(other), plan.spans.queue, work);
        if (other + plan.across >= plan.strips.end)
            whole = kept;
    }
    strip_table &table = memory.batches.tables[this_warp()];
    const listed_spans count = list_spans(whole, plan.strips, table);
    SEGOPS_IMPL_ROLLED
    for (; strip < plan.strips.end; strip += plan.across) {
        const auto me = strip_lane<Op>::of(seg, args, plan.strips, strip);
        for_rounds(me, count, table, ahead, [&](strip_round round) { visit(me, round, table); });
    }
}

/* Calls visit(strip_lane, strip_round, strip_table) for each round that the warp keeps. A job is a
 * chunk or a batch of places, and its first strip. */
template <class Op, class Visit>
SEGOPS_IMPL_DEVICE void for_row_rounds(const segops_impl_layout &seg, const typename Op::args &args,
                                       const row_plan &plan, row_memory<Op> &memory,
                                       workspace *work, Visit visit) {
    const bool by_chunks = plan.spans.source == span_source::chunks;
    const uint32_t warps = gridDim.x * block_warps, jobs = plan.chunks * plan.across;
    int64_t places = segops_impl_places(&seg);
    int64_t job = blockIdx.x * block_warps + this_warp();
    uint32_t strip = blockIdx.y;
    chunk_cursor at = {};
    prefetcher ahead = {};
    for (bool started = false;; started = true) {
        batch spans;
        if (!by_chunks) {
            if (ballot(started && job * 32 >= places) != 0)
                break;
            spans = batch_of_places<Op>(seg, args, places, job, memory.dealt, work);
            if (!started)
                __syncthreads(); /* every warp is done with `dealt` */
            job += warps;
        } else if (ballot(at.segment < at.segments) != 0) {
            spans = next_of_chunk<Op>(seg, args, at, work);
        } else {
            if (started)
                job = shuffle(this_lane() == 0 ? next_job(jobs, warps, work) : 0, 0);
            if (ballot(job >= jobs) != 0)
                break;
            strip = static_cast<uint32_t>(job) % plan.across;
            at = open_chunk(seg, plan.spans.grid, static_cast<uint32_t>(job) / plan.across, work);
            at.segments = at.mine.segments > 0 ? at.segments : 0;
            ahead.done = static_cast<uint32_t>(at.mine.first_element);
            ahead.end = ahead.done + at.mine.elements;
            continue;
        }
        /* Parked in shared memory, this frees its registers for the rows. */
        parked_job &parked = memory.batches.parked[this_warp()];
        if (this_lane() == 0)
            parked = {job,         places,   at.mine, at.segments, at.segment,
                      at.position, at.reach, strip,   at.stale};
        prefetch_ahead(seg, at);
        visit_row_batch<Op>(seg, args, plan, spans, plan.strips.first + strip, ahead, memory, work,
                            visit);
        job = parked.job, places = parked.places, strip = parked.strip;
        at = {parked.mine,
              parked.segments,
              parked.segment,
              parked.position,
              parked.reach,
              parked.stale,
              0,
              0};
        load_ahead(seg, at);
        __syncwarp();
    }
}

/* No more than the launch uses, because the rest serves as L1 cache. */
template <class Op>
size_t shared_bytes(const row_plan &plan) {
    typedef row_memory<Op> memory;
    if (plan.slices.items > 0)
        return sizeof memory::boards;
    if (plan.spans.source == span_source::pieces)
        return sizeof memory::pieces;
    static_assert(sizeof(strip_table) >= sizeof(span_table), "they share their memory");
    return sizeof memory::batches -
           (plan.strips.staged_width.value > 0 ? 0 : sizeof memory::batches.stages);
}

/* A tile for each of `warps` in a small call, and more chunks than warps in a large one. A range is
 * taken to hold its share of the rows. */
static inline int64_t count_chunks(const segops_impl_layout &seg, int64_t tile, int64_t columns,
                                   int64_t warps) {
    const int64_t steps = seg.n + seg.count;
    const int64_t likely = segops_impl_min(
        (seg.n / (seg.m / seg.count) + seg.count) * columns / row_chunk_cells, seg.count / 2);
    return segops_impl_clamp(
        segops_impl_max(segops_impl_min(divide_up(steps, tile), warps), likely),
        divide_up(steps << id_weight_log2, max_chunk_work), max_chunks);
}

/* Equal segments need no balancing, so they get as few pieces as will nearly fill the GPU. */
static inline void fit_one_wave(queue_plan &queue, int64_t segments, int64_t length, int64_t full) {
    const int64_t pieces = full / segments;
    if (8 * pieces * segments >= 7 * full && length <= pieces * longest_piece)
        queue.most_pieces = static_cast<uint32_t>(pieces);
}

/* Calls launches(plan, grid) for each set of strips, with a plan for the first launch. `full`
 * blocks fill the GPU. Needs ordered segments, and m > 0. */
template <class Op, class Launches>
segops_status plan_rows(const segops_impl_layout &seg, const typename Op::args &args, int64_t full,
                        Launches launches) {
    const bool picks = Op::has_condition || segops_impl_has(&seg, segops_impl_masked);
    const bool by_places = segops_impl_has(&seg, segops_impl_listed) ||
                           (seg.layout == segops_impl_uniform && seg.count >= block_warps);
    row_plan plan = {};
    plan.strips = plan_strips<Op>(seg, args, !picks && !by_places);
    const int64_t all = plan.strips.end, tile = int64_t{plan.strips.workers} * piece_rows<Op>;

    /* A user's store may put its segment out of scope, so one warp must decide for all strips. */
    const bool may_leave = picks && !Op::is_built_in;
    const int64_t strips =
        may_leave ? all : segops_impl_clamp(most_strip_rows / (seg.n + 1), 1, all);
    /* Each taker of strips reads the segments anew, and a scan has no work for empty ones. */
    const int64_t takers =
        segops_impl_min(may_leave   ? 1
                        : by_places ? full
                                    : full * block_warps,
                        Op::stores ? strips : divide_up(seg.n * strips, seg.count));
    const int64_t across = divide_up(strips, divide_up(strips, takers));
    plan.across = static_cast<uint32_t>(across);
    plan.spans.queue = plan_queue(seg.n * strips, sizeof(pack_states<Op>) * plan.strips.lanes.value,
                                  kept_row_tiles(plan.strips.staged_width.value > 0) * tile, full,
                                  Op::stores ? most_segment_pieces : most_scan_pieces,
                                  piece_factor(segops_impl_has(&seg, segops_impl_indirect)));
    if (seg.layout == segops_impl_uniform && !picks && !segops_impl_has(&seg, segops_impl_live))
        fit_one_wave(plan.spans.queue, seg.count * strips, seg.length, full);
    grid_size grid = {segops_impl_min(divide_up(seg.count, block_warps), full / across), across};
    if (by_places) {
        plan.spans.source = span_source::places;
    } else {
        const int64_t chunks =
            count_chunks(seg, tile, divide_up(seg.width, all), full * block_warps / across);
        plan.chunks = static_cast<uint32_t>(chunks);
        plan.spans.grid.per_warp = UINT64_MAX / plan.chunks;
        grid = segops_impl_min(divide_up(chunks * across, block_warps), full);
    }
    for (; plan.strips.first < all; plan.strips.first += strips) {
        plan.strips.end = segops_impl_min(plan.strips.first + strips, all);
        SEGOPS_IMPL_TRY(launches(plan, grid));
    }
    return SEGOPS_OK;
}

} // namespace segops_impl

#endif
