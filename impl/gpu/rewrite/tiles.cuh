/* Scans in tiles, over a range of segments with one column.
 *
 * Each block takes a chunk of the elements, a tile at a time. It writes every output that the chunk
 * alone decides, and leaves a record. A second launch joins records, and writes the parts of
 * segments that cross chunks. No block waits for another, and every element is read before it is
 * written, so a call may be in place. */
#ifndef SEGOPS_IMPL_GPU_REWRITE_TILES_CUH
#define SEGOPS_IMPL_GPU_REWRITE_TILES_CUH

#include "block_scan.cuh"
#include "head_flags.cuh"

namespace segops_impl {

/* The second launch owes the outputs [begin, head_end) and [tail_begin, end). If no segment begins
 * in the chunk, `tail` is its total. A running sum has no use for `head`. */
template <class Op>
struct chunk_record {
    int64_t begin, head_end, tail_begin, end;
    typename Op::state head, tail;
    bool has_flag;
};

template <class Op>
SEGOPS_IMPL_DEVICE chunk_record<Op> *records_in(workspace *work) {
    return reinterpret_cast<chunk_record<Op> *>(work + 1);
}

/* Writes every block_threads-th element from `first` on, `rows` at a time while there are so many.
 * Returns the next. */
template <class Op, uint32_t rows>
SEGOPS_IMPL_DEVICE int64_t rewrite_strided(const typename Op::args &args, int64_t first,
                                           int64_t end, typename Op::state total) {
    constexpr int64_t step = block_threads;
    SEGOPS_IMPL_ROLLED
    for (; first + (rows - 1) * step < end; first += rows * step) {
        typename Op::entries x[rows];
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < rows; ++row)
            x[row] = Op::load(args, segops_impl_element(0, 0, first + row * step));
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < rows; ++row)
            Op::save(args, segops_impl_element(0, 0, first + row * step), Op::value(x[row], total));
    }
    return first;
}

/* The block writes a stretch of one segment whose total is known. */
template <class Op>
SEGOPS_IMPL_DEVICE void rewrite_stretch(const typename Op::args &args, int64_t begin, int64_t end,
                                        typename Op::state total) {
    int64_t first = begin + (threadIdx.x - static_cast<uint32_t>(begin)) % block_threads;
    first = rewrite_strided<Op, scan_tile_memory<Op>::rows>(args, first, end, total);
    first = rewrite_strided<Op, 3>(args, first, end, total);
    rewrite_strided<Op, 1>(args, first, end, total);
}

/* Calls visit(row) for each row of a slice in which the lane's element is in [begin, end). */
template <uint32_t rows, class Visit>
SEGOPS_IMPL_DEVICE void for_slice(int32_t begin, int32_t end, Visit visit) {
    const auto lane = static_cast<int32_t>(this_lane());
    if (begin <= 0 && end >= int32_t{32 * rows}) {
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < rows; ++row)
            visit(row);
    } else if (begin < end) {
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < rows; ++row)
            if (static_cast<uint32_t>(lane - begin) + 32 * row < static_cast<uint32_t>(end - begin))
                visit(row);
    }
}

template <class Op>
SEGOPS_IMPL_DEVICE bool runs_backwards(const segops_impl_layout &seg) {
    return Op::runs && segops_impl_is_reversed(&seg);
}

/* Calls use(at), where at(k) is the element k positions after this one. With the branch on the
 * direction outside, each access has a constant offset. */
template <class Op, class Use>
SEGOPS_IMPL_DEVICE void with_direction(const segops_impl_layout &seg, int64_t position, Use use) {
    const int64_t mirrored = seg.n - 1 - position;
    if (runs_backwards<Op>(seg))
        use([&](int64_t k) { return mirrored - k; });
    else
        use([&](int64_t k) { return position + k; });
}

/* Element i of a slice with these marks. Only a user's put can ask for its segment. */
template <class Op, bool by_ids>
SEGOPS_IMPL_DEVICE segops_impl_cell cell_to_save(const segops_impl_layout &seg, slice_marks marks,
                                                 int64_t i) {
    if constexpr (Op::is_built_in)
        return segops_impl_element(0, 0, i);
    const extent ranks = {least(marks.before, marks.after), most(marks.before, marks.after)};
    const int64_t s =
        segops_impl_clamp(by_ids ? segops_impl_id(&seg, i)
                                 : marked_segment(seg.index, seg.index_bytes, seg.length, ranks, i),
                          seg.first, seg.first + seg.count - 1);
    return segops_impl_element(s, begin_of(seg, s, i), i);
}

/* A block's way through its chunk. Positions count from `origin`, a multiple of 32. */
template <class Op>
struct chunk_scan {
    int64_t origin;
    int32_t begin, end;
    int32_t head_end;   /* -1 while the open segment began in an earlier chunk */
    int32_t open_begin; /* of the segment whose outputs wait for its total */
    bool has_flag;
    typename Op::state carry, head;
};

/* The flags of the warp's slice at `position`. */
template <class Op, bool by_ids>
SEGOPS_IMPL_DEVICE uint32_t find_flags(const segops_impl_layout &seg, const chunk_scan<Op> &scan,
                                       int32_t position, slice_marks marks,
                                       scan_tile_memory<Op> &memory, workspace *work) {
    typedef scan_tile_memory<Op> shape;
    if (ballot(marks.before != marks.after && position < scan.end) == 0)
        return 0;
    const bool backwards = runs_backwards<Op>(seg);
    const int64_t first = scan.origin + position;
    bool broken = false;
    uint32_t flags = 0;
    if constexpr (by_ids) {
        flags = flags_of_ids<shape::rows>(
            seg, first, least(static_cast<uint32_t>(scan.end - position), shape::slice), marks,
            backwards, broken);
    } else {
        flags = flags_of_offsets<shape::rows>(
            seg, backwards ? seg.n + 1 - shape::slice - first : first,
            backwards ? slice_marks{marks.after, marks.before} : marks,
            memory.flag_bytes[this_warp()], broken);
        if (backwards)
            flags = mirrored<shape::rows>(flags);
    }

    /* Only the first chunk begins within a slice, and what comes before it may be anything. */
    const int32_t run = position + static_cast<int32_t>(this_lane() * shape::rows);
    if (position < scan.begin)
        flags &= all_lanes << segops_impl_clamp(scan.begin + 1 - run, 0, shape::rows);
    else if (broken)
        report_broken(work);
    return scan.end - run < int32_t{shape::rows}
               ? flags & ~(all_lanes << segops_impl_max(scan.end - run, 0))
               : flags;
}

/* The whole block calls this, for the tile at `start`, whose first mark is number `mark`. */
template <class Op, bool by_ids>
SEGOPS_IMPL_DEVICE void scan_tile_at(const segops_impl_layout &seg, const typename Op::args &args,
                                     chunk_scan<Op> &scan, int32_t start, uint32_t mark,
                                     scan_tile_memory<Op> &memory, workspace *work) {
    typedef scan_tile_memory<Op> shape;
    typedef typename Op::entries entries;
    constexpr int32_t length = shape::length;
    auto &values = memory.values[this_warp()];
    const int32_t position = start + static_cast<int32_t>(this_warp() * shape::slice);
    const int64_t mine = scan.origin + position + this_lane();
    entries x[shape::rows];
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row < shape::rows; ++row)
        x[row] = Op::filler();
    with_direction<Op>(seg, mine, [&](auto at) {
        for_slice<shape::rows>(scan.begin - position, scan.end - position, [&](uint32_t row) {
            x[row] = Op::load(args, segops_impl_element(0, 0, at(row * 32)));
        });
    });
    const slice_marks marks = {memory.marks[mark + this_warp()],
                               memory.marks[mark + this_warp() + 1]};
    const uint32_t flags = find_flags<Op, by_ids>(seg, scan, position, marks, memory, work);
    const uint32_t offset = values.offset_of(this_lane());
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row < shape::rows; ++row)
        values.template at<entries>(offset + values.offset_of(row * 32)) = x[row];
    __syncwarp();
    tile_summary<Op> tile;
    if constexpr (Op::runs)
        tile = rewrite_running<Op>(values.run_of_lane(), flags, scan.carry, memory);
    else
        tile = rewrite_shares<Op>(values.run_of_lane(), flags, scan.carry, memory);
    __syncwarp();

    int32_t begin = start, end = Op::runs ? start + length : start;
    if (tile.first_flag != shape::length) {
        const typename Op::state total =
            Op::runs ? Op::identity() : memory.closed[tile.first_flag / shape::rows];
        if (scan.head_end < 0) {
            begin = scan.head_end = start + static_cast<int32_t>(tile.first_flag);
            scan.head = total;
        } else if (!Op::runs) {
            rewrite_stretch<Op>(args, scan.origin + scan.open_begin, scan.origin + start, total);
        }
        scan.open_begin = start + static_cast<int32_t>(tile.last_flag);
        scan.has_flag = true;
        end = Op::runs ? end : scan.open_begin;
    }
    if (scan.head_end >= 0)
        with_direction<Op>(seg, mine, [&](auto at) {
            for_slice<shape::rows>(
                (begin > scan.begin ? begin : scan.begin) - position,
                (end < scan.end ? end : scan.end) - position, [&](uint32_t row) {
                    Op::save(args, cell_to_save<Op, by_ids>(seg, marks, at(row * 32)),
                             values.template at<entries>(offset + values.offset_of(row * 32)));
                });
        });
    __syncwarp();
}

/* The whole block calls this. Where no output is ready until a segment begins, it takes the tiles
 * before that, from number `tile` of those with marks, and returns how many they are. */
template <class Op>
SEGOPS_IMPL_DEVICE uint32_t absorb_clear_tiles(const segops_impl_layout &seg,
                                               const typename Op::args &args, chunk_scan<Op> &scan,
                                               int32_t start, uint32_t tile,
                                               scan_tile_memory<Op> &memory) {
    typedef scan_tile_memory<Op> shape;
    if ((Op::runs && scan.head_end >= 0) || start < scan.begin)
        return 0;
    const uint32_t lane = this_lane(), end = tile + lane + 1;
    const bool clear = end <= shape::marked_tiles &&
                       (lane + 1) * shape::length <= static_cast<uint32_t>(scan.end - start) &&
                       memory.marks[end * block_warps] == memory.marks[tile * block_warps];
    const uint32_t count = lowest_bit(~ballot(clear));
    if (count == 0)
        return 0;
    const int64_t first = scan.origin + start + (this_warp() * count * shape::slice + lane);
    typename Op::state total;
    with_direction<Op>(seg, first, [&](auto at) {
        const auto fetch = [&](int64_t k) {
            return Op::lift(Op::load(args, segops_impl_element(0, 0, at(k))));
        };
        if constexpr (Op::commutes)
            total = total_of_tiles<Op, shape::rows>(count, fetch);
        else
            total = total_in_order<Op>(count, memory.values[this_warp()], fetch);
    });
    exchange_runs<Op>(lane == 0 ? total : Op::identity(), 0, scan.carry, memory);
    __syncthreads();
    return count;
}

/* The whole block calls this. The total of the segment that is open after chunk `left`, up to its
 * end if `whole`. Every block that asks about a segment joins its records in the same order. */
template <class Op>
SEGOPS_IMPL_DEVICE typename Op::state join_records(const chunk_record<Op> *records, uint32_t left,
                                                   bool whole, scan_tile_memory<Op> &memory) {
    __syncthreads();
    if (threadIdx.x == 0)
        memory.nearest[0] = 0, memory.nearest[1] = whole ? gridDim.x - 1 : left;
    __syncthreads();
    SEGOPS_IMPL_UNROLL_4
    for (uint32_t k = threadIdx.x; k < gridDim.x; k += block_threads) {
        if (records[k].has_flag && k <= left)
            atomicMax(&memory.nearest[0], k);
        else if (records[k].has_flag)
            atomicMin(&memory.nearest[1], k);
    }
    __syncthreads();
    typename Op::state total = Op::identity();
    const uint32_t each = (memory.nearest[1] - memory.nearest[0]) / block_threads + 1;
    const uint32_t own = memory.nearest[0] + threadIdx.x * each;
    SEGOPS_IMPL_ROLLED
    for (uint32_t k = own; k < own + each && k <= memory.nearest[1]; ++k)
        total =
            Op::join(total, k > left && records[k].has_flag ? records[k].head : records[k].tail);
    return join_warps<Op>(warp_total<Op>(total), this_lane() == 0, memory.closed);
}

/* The second launch, where outputs need their whole segment. */
template <class Op>
SEGOPS_IMPL_DEVICE void rewrite_edges(const typename Op::args &args,
                                      const chunk_record<Op> *records,
                                      scan_tile_memory<Op> &memory) {
    const chunk_record<Op> &mine = records[blockIdx.x];
    SEGOPS_IMPL_ROLLED
    for (uint32_t is_tail = 0; is_tail < 2; ++is_tail) {
        const int64_t begin = is_tail != 0 ? mine.tail_begin : mine.begin;
        const int64_t end = is_tail != 0 ? mine.end : mine.head_end;
        if (ballot(begin < end) != 0)
            rewrite_stretch<Op>(args, begin, end,
                                join_records<Op>(records, blockIdx.x - 1 + is_tail, true, memory));
    }
}

/* The block's share of the `live` elements, in whole tiles. */
template <class Op>
SEGOPS_IMPL_DEVICE chunk_scan<Op> open_scan(window live, uint32_t blocks) {
    constexpr uint32_t length = scan_tile_memory<Op>::length;
    const int64_t first = live.begin / 32 * 32;
    const auto tiles = static_cast<uint32_t>(divide_up(live.end - first, length));
    const uint32_t each = tiles / blocks, extra = tiles % blocks;
    const int64_t origin = first + int64_t{each * blockIdx.x + least(blockIdx.x, extra)} * length;
    const auto begin = static_cast<int32_t>(segops_impl_max(live.begin - origin, 0));
    const auto end = static_cast<int32_t>(
        segops_impl_clamp(live.end - origin, begin, int64_t{each + (blockIdx.x < extra)} * length));
    return {origin, begin,          end,           blockIdx.x == 0 ? begin : -1, begin,
            false,  Op::identity(), Op::identity()};
}

/* Each of the first `blocks` calls this, in one launch if it is alone, and else in two. */
template <class Op, bool by_ids>
SEGOPS_IMPL_DEVICE void scan_chunk(const segops_impl_layout &seg, const typename Op::args &args,
                                   uint32_t blocks, bool is_second, scan_tile_memory<Op> &memory,
                                   workspace *work) {
    typedef scan_tile_memory<Op> shape;
    chunk_record<Op> *const records = records_in<Op>(work);
    const bool backwards = runs_backwards<Op>(seg);
    const auto mark = [&](window within, int64_t position) {
        return mark_at<by_ids>(seg, within, backwards ? seg.n + 1 - position : position);
    };
    window live = {};
    chunk_scan<Op> scan = {};
    if (!is_second) {
        const window range = {seg.first, seg.first + segops_impl_places(&seg)};
        live = by_ids ? window_of_ids(seg, range, work) : window_of_offsets(seg, range, work);
        scan =
            open_scan<Op>(backwards ? window{seg.n - live.end, seg.n - live.begin} : live, blocks);
        if constexpr (!by_ids)
            (void)take_flags<shape::rows>(memory.flag_bytes[this_warp()]);
    } else if constexpr (!Op::runs) {
        rewrite_edges<Op>(args, records, memory);
        return;
    } else {
        scan.origin = records[blockIdx.x].begin;
        scan.end = shuffle(static_cast<int32_t>(records[blockIdx.x].head_end - scan.origin), 0);
        if (scan.end == 0)
            return;
        /* No segment begins here. */
        memory.marks[threadIdx.x] = Op::is_built_in ? 0 : mark({0, seg.n}, scan.origin + 1);
        scan.carry = join_records<Op>(records, blockIdx.x - 1, false, memory);
    }

    uint32_t tile = is_second ? 0 : shape::marked_tiles; /* among those with marks */
    SEGOPS_IMPL_ROLLED
    for (int32_t start = 0; ballot(start < scan.end && scan.begin < scan.end) != 0;) {
        if (tile == shape::marked_tiles) {
            const int64_t position = start + int64_t{threadIdx.x} * shape::slice;
            memory.marks[threadIdx.x] =
                mark(live, scan.origin + segops_impl_min(position, scan.end));
            tile = 0;
            __syncthreads();
        }
        const uint32_t clear =
            is_second ? 0 : absorb_clear_tiles<Op>(seg, args, scan, start, tile, memory);
        if (ballot(clear == 0) != 0)
            scan_tile_at<Op, by_ids>(seg, args, scan, start, tile * block_warps, memory, work);
        tile += is_second ? 0 : most(clear, 1);
        start += static_cast<int32_t>(most(clear, 1) * shape::length);
    }

    const int32_t tail_begin = Op::runs || scan.head_end < 0 ? scan.end : scan.open_begin;
    if (!Op::runs && blocks == 1)
        rewrite_stretch<Op>(args, scan.origin + tail_begin, scan.origin + scan.end, scan.carry);
    else if (!is_second && threadIdx.x == 0)
        records[blockIdx.x] = {scan.origin + scan.begin,
                               scan.origin + (scan.head_end < 0 ? scan.end : scan.head_end),
                               scan.origin + tail_begin,
                               scan.origin + scan.end,
                               scan.head,
                               scan.carry,
                               scan.has_flag};
}

} // namespace segops_impl

#endif
