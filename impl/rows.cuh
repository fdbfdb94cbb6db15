/* The GPU's engine for reductions of rows, of gathers, and of short uniform segments.
 *
 * Columns are cut into strips. Every segment is whole here, so no edges are joined: a warp keeps
 * the short ones that its chunk closes, and queues the long ones, strip by strip, for a second
 * launch. That makes chunks unequal, so there are many, and whoever is free takes the next. */
#ifndef SEGOPS_IMPL_ROWS_CUH
#define SEGOPS_IMPL_ROWS_CUH

#include "scoped.cuh"
#include "slices.cuh"
#include "strips.cuh"

namespace segops_impl {

/* In rows, to keep the promised accuracy of a sum. */
constexpr int64_t longest_piece = 1 << 17;

struct row_plan {
    slice_plan slices;
    span_plan spans;
    strip_plan strips;
    uint32_t chunks;
    uint32_t across; /* a warp takes every this-many-th strip */
};

template <class Op>
constexpr uint32_t row_resident =
    row_resident_blocks(Op::state_bytes, runs_on_copies<Op> && !has_y<Op> && !has_w<Op>);

template <class Op>
constexpr uint32_t piece_rows = rows_in_flight<Op> * (scalar_bytes<Op> == 2 ? 2 : 1);

struct parked_job {
    int64_t job, places;
    chunk mine;
    uint32_t segments, segment, position, reach;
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
    } pieces;
};

/* Each of `takers` starts on the job of its own number, and calls this once after every job. So the
 * tickets wrap to zero. */
SEGOPS_IMPL_DEVICE uint32_t next_job(uint32_t jobs, uint32_t takers, workspace *work) {
    return jobs > takers ? takers + atomicInc(&work->tickets, jobs - 1) : jobs;
}

/* The whole block calls this. Worker 0 of warp 0 gets the join of every worker of every warp. */
template <class Op>
SEGOPS_IMPL_DEVICE pack_states<Op> join_block(const strip_lane<Op> &me, pack_states<Op> total,
                                              row_memory<Op> &memory) {
    const uint32_t warp = this_warp();
    memory.pieces.totals[warp][this_lane()] = me.join_workers(total);
    __syncthreads();
    total = memory.pieces.totals[0][this_lane()];
    SEGOPS_IMPL_ROLLED
    for (uint32_t other = 1; other < block_warps && warp == 0; ++other)
        total = pack_states<Op>::join(total, memory.pieces.totals[other][this_lane()]);
    return total;
}

/* Of every `step`-th piece from `first` on. Several load at once, because the call waits on this.
 */
template <class Op>
SEGOPS_IMPL_DEVICE pack_states<Op> total_of_pieces(const pack_states<Op> *of_pieces, uint32_t first,
                                                   uint32_t step, uint32_t count, uint32_t lanes) {
    typedef pack_states<Op> states;
    constexpr uint32_t depth = 2 * rows_in_flight<Op>;
    states total = states::identity();
    SEGOPS_IMPL_ROLLED
    for (; first < count; first += depth * step) {
        states values[depth];
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < depth; ++k)
            values[k] = first + k * step < count ? of_pieces[size_t{first + k * step} * lanes]
                                                 : states::identity();
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 1; k < depth; ++k)
            values[0] = states::join(values[0], values[k]);
        total = states::join(total, values[0]);
    }
    return total;
}

/* The whole block calls this. The one that finishes a strip's last piece joins them all. */
template <class Op>
SEGOPS_IMPL_DEVICE void reduce_row_piece(const segops_impl_layout &seg,
                                         const typename Op::args &args, const row_plan &plan,
                                         uint32_t slot, row_memory<Op> &memory, workspace *work) {
    typedef pack_states<Op> states;
    queued_piece *const queue = queue_of(work);
    const queued_piece &piece = queue[slot];
    if (piece.count == 0)
        return;
    const auto me = strip_lane<Op>::of(seg, args, plan.strips, piece.strip);
    const uint32_t lanes = plan.strips.lanes.value, workers = block_warps * plan.strips.workers;
    const uint32_t warp = this_warp(), worker = warp * plan.strips.workers + me.worker;
    const int64_t share = divide_up(piece.length, piece.count);
    const int64_t first = share * (slot - piece.first);
    const auto left = static_cast<int32_t>(segops_impl_min(piece.length - first, share) - worker);
    states total = me.template total<piece_rows<Op>>(
        segops_impl_element(piece.segment, piece.begin, piece.begin + first + worker), left,
        workers);
    total = join_block(me, total, memory);
    if (piece.count > 1) {
        states *const of_pieces = reinterpret_cast<states *>(queue + plan.spans.queue.capacity) +
                                  plan.strips.lanes.remainder(this_lane());
        if (worker == 0)
            of_pieces[size_t{slot} * lanes] = total;
        __syncwarp();
        if (!__syncthreads_or(threadIdx.x == 0 &&
                              arrives_last(&queue[piece.first].arrivals, piece.count)))
            return;
        total = total_of_pieces<Op>(of_pieces + size_t{piece.first} * lanes, worker, workers,
                                    me.columns > 0 ? piece.count : 0, lanes);
        total = join_block(me, total, memory);
    }
    if (worker == 0)
        me.store(segops_impl_slot_of(piece.segment, piece.length, piece.place), total);
}

template <class Op>
SEGOPS_IMPL_DEVICE void reduce_row_pieces(const segops_impl_layout &seg,
                                          const typename Op::args &args, const row_plan &plan,
                                          row_memory<Op> &memory, workspace *work) {
    const uint32_t count = shuffle(queued_pieces(plan.spans.queue, work), 0);
    if (count == 0)
        return;
    for (uint32_t slot = blockIdx.x; slot < count; slot = shuffle(memory.pieces.next, 0)) {
        uint32_t next = 0;
        if (threadIdx.x == 0 && (next = next_job(count, gridDim.x, work)) < count)
            prefetch(queue_of(work) + next);
        reduce_row_piece<Op>(seg, args, plan, slot, memory, work);
        __syncthreads();
        if (threadIdx.x == 0)
            memory.pieces.next = next;
        __syncthreads();
    }
    leave_queue(work);
}

/* The strips from `strip` on of the segments that a batch closes. */
template <class Op>
SEGOPS_IMPL_DEVICE void reduce_row_batch(const segops_impl_layout &seg,
                                         const typename Op::args &args, const row_plan &plan,
                                         const batch &spans, int64_t strip, prefetcher &ahead,
                                         row_memory<Op> &memory, workspace *work) {
    span whole = spans.mine;
    if (whole.kind == span_kind::head)
        whole = {whole.segment, whole.place, whole.begin - spans.earlier,
                 whole.length + spans.earlier, span_kind::whole};
    if (whole.kind != span_kind::whole)
        whole = span();
    SEGOPS_IMPL_ROLLED
    for (int64_t other = strip; other < plan.strips.count; other += plan.across) {
        span kept = whole;
        defer_long_spans(kept, static_cast<uint32_t>(other), plan.spans.queue, work);
        if (other + plan.across >= plan.strips.count)
            whole = kept;
    }
    strip_table &table = memory.batches.tables[this_warp()];
    const listed_spans count = list_spans(whole, plan.strips, table);
    SEGOPS_IMPL_ROLLED
    for (; strip < plan.strips.count; strip += plan.across)
        reduce_listed(strip_lane<Op>::of(seg, args, plan.strips, strip), count, table,
                      memory.batches.stages[this_warp()], ahead);
}

/* A job is a chunk or a batch of places, and its first strip. */
template <class Op>
SEGOPS_IMPL_DEVICE void reduce_row_batches(const segops_impl_layout &seg,
                                           const typename Op::args &args, const row_plan &plan,
                                           row_memory<Op> &memory, workspace *work) {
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
            parked = {job,        places,      at.mine,  at.segments,
                      at.segment, at.position, at.reach, at.stale};
        reduce_row_batch<Op>(seg, args, plan, spans, strip, ahead, memory, work);
        job = parked.job, places = parked.places;
        at = {parked.mine,  parked.segments, parked.segment, parked.position,
              parked.reach, parked.stale,    at.offset,      at.mask};
        __syncwarp();
    }
}

template <class Op>
__global__ void __launch_bounds__(block_threads, row_resident<Op>)
    rows_kernel(segops_impl_layout seg, typename Op::args args, row_plan plan, workspace *work) {
    static_assert(sizeof(row_memory<Op>) <= size_t{48} << 10, "more needs asking for");
    auto &memory = *reinterpret_cast<row_memory<Op> *>(shared_memory);
    if (plan.slices.items > 0)
        reduce_slices<Op>(seg, args, plan.slices, plan.strips.aligned, memory.boards[this_warp()]);
    else if (plan.spans.source == span_source::pieces)
        reduce_row_pieces<Op>(seg, args, plan, memory, work);
    else
        reduce_row_batches<Op>(seg, args, plan, memory, work);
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

template <class Op>
int64_t full_row_grid(const segops_context *ctx) {
    return int64_t{ctx->impl.multiprocessors} * row_resident<Op>;
}

/* With a live count, most blocks of a grid for the whole capacity might only start and exit. */
template <class Op>
segops_status launch_slices(segops_context *ctx, const segops_impl_layout &seg,
                            const typename Op::args &args, const slice_plan &slices) {
    row_plan plan = {};
    plan.slices = slices;
    plan.strips.aligned = aligns_packs<Op>(args);
    const int64_t waves = full_row_grid<Op>(ctx) * slice_waves;
    const int64_t wanted =
        segops_impl_has(&seg, segops_impl_live)
            ? waves
            : segops_impl_max(divide_up(slices.items, block_warps * warp_slices(scalar_bytes<Op>)),
                              waves);
    const int64_t blocks = segops_impl_min(divide_up(slices.items, block_warps),
                                           segops_impl_min(wanted, seg.max_blocks));
    return launch(ctx, rows_kernel<Op>, blocks, shared_bytes<Op>(plan), seg, args, plan,
                  workspace_of(ctx));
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

/* Needs ordered segments, and m > 0. */
template <class Op>
segops_status reduce_rows(segops_context *ctx, const segops_impl_layout &seg,
                          const typename Op::args &args) {
    /* A user's store may put its segment out of scope, so one warp must decide for all strips. */
    const bool picks = Op::has_condition || segops_impl_has(&seg, segops_impl_masked);
    const bool by_places =
        segops_impl_has(&seg, segops_impl_listed) || seg.layout == segops_impl_uniform;
    row_plan plan = {};
    plan.strips = plan_strips<Op>(seg, args, !picks && !by_places);
    const int64_t strips = plan.strips.count;
    const int64_t tile = int64_t{plan.strips.workers} * piece_rows<Op>;
    const int64_t full = segops_impl_min(full_row_grid<Op>(ctx), seg.max_blocks);
    const int64_t across =
        picks && !Op::is_built_in ? 1 : divide_up(strips, divide_up(strips, full));
    plan.across = static_cast<uint32_t>(across);
    plan.spans.queue = plan_queue(seg.n * strips, sizeof(pack_states<Op>) * plan.strips.lanes.value,
                                  kept_row_tiles(plan.strips.staged_width.value > 0) * tile, full);
    if (seg.layout == segops_impl_uniform)
        fit_one_wave(plan.spans.queue, seg.count * strips, seg.length, full);
    grid_size grid = {segops_impl_min(divide_up(seg.count, block_warps), full / across), across};
    if (by_places) {
        plan.spans.source = span_source::places;
    } else {
        const int64_t chunks =
            count_chunks(seg, tile, divide_up(seg.width, strips), full * block_warps / across);
        plan.chunks = static_cast<uint32_t>(chunks);
        plan.spans.grid.per_warp = UINT64_MAX / plan.chunks;
        grid = segops_impl_min(divide_up(chunks * across, block_warps), full);
    }
    const auto launch_over = [&](grid_size blocks) {
        return launch(ctx, rows_kernel<Op>, blocks, shared_bytes<Op>(plan), seg, args, plan,
                      workspace_of(ctx));
    };
    SEGOPS_IMPL_TRY(launch_over(grid));
    plan.spans.source = span_source::pieces;
    return launch_pieces(ctx, seg, plan.spans.queue, strips, full, launch_over);
}

} // namespace segops_impl

#endif
