/* Reduces short segments of one length, with or without rows: most axes of a tensor.
 *
 * Nothing is searched and nothing crosses warps. A warp takes one item, a strip of the columns of a
 * few neighbouring segments, and exits. A worker is enough lanes for one row of the strip, and a
 * team of workers shares a segment. Their totals meet on a board in shared memory, from which the
 * results go out in order. */
#ifndef SEGOPS_IMPL_GPU_REDUCE_SLICES_CUH
#define SEGOPS_IMPL_GPU_REDUCE_SLICES_CUH

#include "../../core/scope.h"
#include "../whole/packs.cuh"

namespace segops_impl {

/* The trips to memory that an item should take. About 2 KiB is best, but single cells cost more to
 * join than packs. */
constexpr int64_t slice_trips(size_t scalar_bytes, bool packed) {
    return (packed ? 1 : 2) * (scalar_bytes <= 2 ? int64_t{2} : 1);
}

/* An item that would take more than this many has one segment in place of several. */
constexpr int64_t shared_slice_trips(bool fills_gpu) { return fills_gpu ? 8 : 2; }

/* And beyond this many, a segment is shared between warps. */
constexpr int64_t most_slice_trips(bool fills_gpu) { return fills_gpu ? 32 : 8; }

/* Beyond this many waves of blocks, a warp takes several items, to spread its set-up. */
constexpr int64_t slice_waves = 6;
constexpr int64_t warp_slices(size_t scalar_bytes) { return scalar_bytes <= 2 ? 4 : 2; }

template <class Op>
constexpr uint32_t slice_resident =
    (Op::state_bytes <= 4 && runs_on_copies<Op> && inputs_of<Op>::count == 1 ? 4
     : Op::state_bytes <= 16                                                 ? 3
                                                                             : 2) -
    (Op::joins_heavily || (widens<Op> && Op::state_bytes <= 16 && input_bytes<Op> >= 24));

/* Rows of results that a warp stores at a time. */
constexpr uint32_t board_rows = 4;

struct slice_plan {
    uint32_t items; /* 0 if the call is not of this kind */
    uint32_t strips, segments;
    small_divisor lanes, team, columns; /* of a worker, a segment and a strip */
    uint32_t teams;
    uint32_t pitch; /* between the workers of a team on the board */
    /* From one of a lane's packs in flight to the next, in segments or else in rows; and in cells
     */
    uint32_t pack_segments, pack_rows, pack_step;
    uint32_t worker_rows, trip_rows; /* from one worker to the next, and one trip to the next */
    bool packed;
    bool folds; /* there is one column, so a pack is neighbouring rows */
};

template <class Op>
struct slice_board {
    /* A full tile of several f32 inputs would spill. */
    static constexpr bool halved =
        cell_inputs_of<Op>::count > 1 && scalar_bytes<Op> == 4 && Op::state_bytes == 4;
    static constexpr uint32_t lane_cells = tile_rows(Op::state_bytes) / (halved ? 2 : 1);
    static constexpr bool padded = lane_cells >= 4;
    alignas(16) typename Op::state at[32 * (lane_cells + (padded ? pack_cells<Op> : 0))];
};

/* Puts each worker's totals on the board. `first` and `column` are the item's. */
template <class Op, uint32_t cells>
SEGOPS_IMPL_DEVICE void fill_board(const segops_impl_layout &seg, const typename Op::args &args,
                                   const slice_plan &plan, bool aligned, int64_t first,
                                   uint32_t segments, uint32_t column, slice_board<Op> &board) {
    typedef pack_states<Op, cells> states;
    constexpr uint32_t packs = slice_board<Op>::lane_cells / cells;
    const uint32_t worker = plan.lanes.quotient(this_lane());
    const uint32_t team = plan.team.quotient(worker), member = plan.team.remainder(worker);
    const uint32_t in_strip = plan.lanes.remainder(this_lane()) * cells;
    const auto width = static_cast<uint32_t>(seg.width), length = static_cast<uint32_t>(seg.length);
    column += in_strip;
    if (team >= least(plan.teams, segments) || column >= width)
        return;

    states totals[packs];
    SEGOPS_IMPL_UNROLL
    for (uint32_t p = 0; p < packs; ++p)
        totals[p] = states::identity();
    const bool folds = cells > 1 && plan.folds;
    const int64_t s = first + team, begin = s * length;
    SEGOPS_IMPL_ROLLED
    for (uint32_t row = member * plan.worker_rows; row < length; row += plan.trip_rows) {
        const uint32_t left = plan.pack_rows != 0 ? length - row : segments - team;
        const int64_t at = (begin + row) * width + column;
        const auto cell_at = [&](uint32_t p, uint32_t k) {
            const uint32_t later = p * plan.pack_segments;
            const uint32_t further =
                p * (plan.pack_segments * length + plan.pack_rows) + (folds ? k : 0);
            segops_impl_cell cell = segops_impl_element(s + later, begin + int64_t{later} * length,
                                                        begin + row + further);
            cell.column = folds ? 0 : column + k;
            cell.in_source = cell.in_elements = at + int64_t{plan.pack_step} * p + k;
            return cell;
        };
        fetch_packs<Op, cells, packs, true>(
            args, {cells, aligned},
            [&](uint32_t p) { return p * (plan.pack_segments + plan.pack_rows) < left; }, cell_at,
            [&](uint32_t p, const states &value) { totals[p] = states::join(totals[p], value); });
    }

    typename Op::state *const mine =
        board.at + (member * plan.pitch + team * plan.columns.value + in_strip);
    const auto put = [&](uint32_t p) {
        typename Op::state *const place = mine + p * plan.teams * plan.columns.value;
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 1; k < cells && folds; ++k)
            totals[p].at[0] = Op::join(totals[p].at[0], totals[p].at[k]);
        if (folds)
            *place = totals[p].at[0];
        else
            *reinterpret_cast<states *>(place) = totals[p];
    };
    SEGOPS_IMPL_UNROLL
    for (uint32_t p = 1; p < packs && plan.pack_rows != 0; ++p)
        totals[0] = states::join(totals[0], totals[p]);
    SEGOPS_IMPL_UNROLL
    for (uint32_t p = 1; p < packs && plan.pack_rows == 0; ++p)
        put(p);
    put(0);
}

/* Joins and stores this result of the item, and every 32nd after it up to `rows` in all. More than
 * one needs a single strip. */
template <class Op, uint32_t rows>
SEGOPS_IMPL_DEVICE void store_board(const segops_impl_layout &seg, const typename Op::args &args,
                                    const slice_plan &plan, int64_t first, uint32_t column,
                                    uint32_t result, const slice_board<Op> &board) {
    typename Op::state totals[rows];
    const typename Op::state *from = board.at + result;
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row < rows; ++row)
        totals[row] = from[size_t{32} * row];
    const auto join_member = [&] {
        from += plan.pitch;
        SEGOPS_IMPL_UNROLL
        for (uint32_t row = 0; row < rows; ++row)
            totals[row] = Op::join(totals[row], from[size_t{32} * row]);
    };
    uint32_t left = plan.team.value - 1;
    SEGOPS_IMPL_ROLLED
    for (; rows == 1 && left >= 3; left -= 3)
        join_member(), join_member(), join_member();
    SEGOPS_IMPL_ROLLED
    for (; left > 0; --left)
        join_member();

    const auto width = static_cast<uint32_t>(seg.width);
    const uint32_t skipped =
        rows > 1 ? 0 : plan.columns.quotient(result) * (width - plan.columns.value);
    const int64_t at = first * width + (column + result + skipped);
    SEGOPS_IMPL_UNROLL
    for (uint32_t row = 0; row < rows; ++row) {
        const int64_t s = first + plan.columns.quotient(result + 32 * row);
        Op::store(args,
                  {s, seg.length, s, column + plan.columns.remainder(result + 32 * row),
                   at + int64_t{32} * row},
                  totals[row]);
    }
}

template <class Op>
__global__ void __launch_bounds__(block_threads, slice_resident<Op>)
    slices_kernel(segops_impl_layout seg, typename Op::args args, slice_plan plan, bool aligned) {
    auto &board = reinterpret_cast<slice_board<Op> *>(shared_memory)[this_warp()];
    await_stream();
    const auto width = static_cast<uint32_t>(seg.width);
    SEGOPS_IMPL_ROLLED
    for (uint32_t item = blockIdx.x * block_warps + this_warp(); item < plan.items;
         item += gridDim.x * block_warps) {
        const uint32_t group = plan.strips > 1 ? item / plan.strips : item;
        const uint32_t column = (item - group * plan.strips) * plan.columns.value;
        const int64_t place = int64_t{group} * plan.segments, first = seg.first + place;
        const int64_t places = segops_impl_places(&seg); /* each time, to free its registers */
        if (place >= places)
            break;
        const auto segments = static_cast<uint32_t>(segops_impl_min(places - place, plan.segments));
        if (pack_cells<Op> > 1 && plan.packed)
            fill_board<Op, pack_cells<Op>>(seg, args, plan, aligned, first, segments, column,
                                           board);
        else
            fill_board<Op, 1>(seg, args, plan, aligned, first, segments, column, board);
        __syncwarp();

        const uint32_t results = segments * plan.columns.value;
        uint32_t done = 0;
        SEGOPS_IMPL_ROLLED
        for (; plan.strips == 1 && done + 32 * board_rows <= results; done += 32 * board_rows)
            store_board<Op, board_rows>(seg, args, plan, first, 0, done + this_lane(), board);
        SEGOPS_IMPL_ROLLED
        for (uint32_t result = done + this_lane(); result < results; result += 32)
            if (column + plan.columns.remainder(result) < width)
                store_board<Op, 1>(seg, args, plan, first, column, result, board);
        __syncwarp();
    }
}

/* The workers for each segment: near what `trips` asks for, if more trips do not idle fewer lanes.
 */
static inline int64_t choose_team(int64_t rows, int64_t workers, int64_t trips) {
    int64_t best = 1, best_teams = 0, best_trips = 1;
    for (const int64_t last = trips + 2; trips <= last && rows > 0; ++trips) {
        const int64_t team = segops_impl_min(divide_up(rows, trips), workers);
        const int64_t teams = workers / team, needed = divide_up(rows, team);
        if (8 * teams * best_trips > 9 * best_teams * needed)
            best = team, best_teams = teams, best_trips = needed;
    }
    return best;
}

template <class Op>
int64_t full_slice_grid(const segops_context *ctx) {
    return full_grid(ctx, slice_resident<Op>, block_warps * sizeof(slice_board<Op>));
}

/* Has no items unless the call is of this kind. */
template <class Op>
slice_plan plan_slices(const segops_context *ctx, const segops_impl_layout &seg) {
    constexpr unsigned picks = segops_impl_listed | segops_impl_masked | segops_impl_indirect |
                               segops_impl_invariant | segops_impl_headed;
    /* Offsets within an item are 32-bit. */
    if (Op::has_condition || seg.layout != segops_impl_uniform || segops_impl_has(&seg, picks) ||
        seg.width > INT32_MAX / 32)
        return {};
    constexpr int64_t pack = pack_cells<Op>;
    const bool folds = pack > 1 && seg.width == 1 && seg.length % pack == 0;
    const bool packed = folds || (pack > 1 && seg.width % pack == 0);
    const int64_t run = folds ? pack : 1, across = packed && !folds ? pack : 1;
    const int64_t packs = slice_board<Op>::lane_cells / (run * across);
    const int64_t strips = divide_up(seg.width, 32 * across);
    const int64_t lanes = divide_up(seg.width, strips * across);
    const int64_t rows = seg.length / run;
    const int64_t team = choose_team(rows, 32 / lanes, slice_trips(scalar_bytes<Op>, packed));
    const int64_t teams = 32 / lanes / team;

    const int64_t warps = full_slice_grid<Op>(ctx) * block_warps;
    const bool fills = divide_up(seg.count, teams * packs) * strips >= warps;
    const bool alone = teams == 1 && divide_up(rows, team) > shared_slice_trips(fills);
    const int64_t segments = alone ? 1 : teams * packs;
    const int64_t items = divide_up(seg.count, segments) * strips;
    const int64_t trip_rows = team * run * (alone ? packs : 1);
    const int64_t pack_step = (alone ? team * run : teams * seg.length) * seg.width;
    if ((items | pack_step) > INT32_MAX ||
        seg.length > trip_rows * most_slice_trips(items >= 8 * warps))
        return {};
    const auto word = [](int64_t value) { return static_cast<uint32_t>(value); };
    return {word(items),
            word(strips),
            word(segments),
            small_divisor::of(lanes),
            small_divisor::of(team),
            small_divisor::of(lanes * across),
            word(teams),
            word(segments * lanes * across + (slice_board<Op>::padded ? across : 0)),
            word(alone ? 0 : teams),
            word(alone ? team * run : 0),
            word(pack_step),
            word(run),
            word(trip_rows),
            packed,
            folds};
}

/* With a live count, most blocks of a grid for the whole capacity might only start and exit. */
template <class Op>
segops_status launch_slices(segops_context *ctx, segops_impl_layout seg, typename Op::args args,
                            slice_plan plan) {
    const int64_t waves = full_slice_grid<Op>(ctx) * slice_waves;
    const int64_t wanted =
        segops_impl_has(&seg, segops_impl_live)
            ? waves
            : segops_impl_max(divide_up(plan.items, block_warps * warp_slices(scalar_bytes<Op>)),
                              waves);
    const int64_t blocks = segops_impl_min(divide_up(plan.items, block_warps),
                                           segops_impl_min(wanted, seg.max_blocks));
    return launch_early(ctx, slices_kernel<Op>, {blocks}, block_warps * sizeof(slice_board<Op>),
                        seg, args, plan, aligns_packs<Op>(args));
}

} // namespace segops_impl

#endif
