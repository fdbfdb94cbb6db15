/* The numbers that decide speed and nothing else. They were chosen on an H100. */
#ifndef SEGOPS_IMPL_GPU_BASE_TUNING_CUH
#define SEGOPS_IMPL_GPU_BASE_TUNING_CUH

namespace segops_impl {

constexpr uint32_t block_warps = 8;
constexpr uint32_t block_threads = 32 * block_warps;

/* A tile is `rows` loads of 32 elements, all in flight together. A power of two. */
constexpr uint32_t tile_rows(size_t state_bytes) {
    return state_bytes <= 4    ? 16
           : state_bytes <= 12 ? 8
           : state_bytes <= 24 ? 4
           : state_bytes <= 40 ? 2
                               : 1;
}

/* Whether a tile passes through shared memory as inputs rather than as states. Halves are too small
 * to load one by one. Larger inputs would leave a lane less than a word of each, or no room. */
constexpr bool suits_staging(size_t scalar_bytes, size_t input_bytes, size_t state_bytes) {
    return scalar_bytes == 2 ? input_bytes <= 36 : input_bytes <= state_bytes && input_bytes <= 72;
}

/* Then a lane's run is up to 96 bytes, but for the largest inputs, and up to 144 where the
 * registers allow. */
constexpr uint32_t staged_rows(size_t input_bytes, size_t state_bytes, uint32_t resident) {
    const bool has_room = resident == 2 || state_bytes <= 16;
    return input_bytes <= 3                      ? 32
           : input_bytes <= 6                    ? 16
           : input_bytes <= (has_room ? 18 : 12) ? 8
           : input_bytes <= 36                   ? 4
                                                 : 2;
}

/* Resident blocks on a multiprocessor, which caps the registers of a thread. A light operation has
 * small inputs and a short join. */
constexpr uint32_t resident_blocks(size_t state_bytes, bool by_ids, bool measures,
                                   bool stages_two_vectors, bool is_light) {
    if (by_ids)
        return state_bytes <= (is_light ? 16 : 12) && !stages_two_vectors ? 3 : 2;
    return state_bytes <= (measures ? 16 : 24) ? 3 : 2;
}

/* Inputs of this many bytes cannot stay in the L2 cache. If segments average this length, their
 * offsets and results can, so the inputs are marked to leave it first. */
constexpr int64_t streamed_bytes = int64_t{96} << 20, streamed_length = 32;

/* With ids, an element weighs 2^this times a segment, which if empty is only a store. */
constexpr int id_weight_log2 = 3;

/* With offsets, a segment weighs 2^this times an element, if the elements then have at least half
 * of the weight. Otherwise most segments may be empty, and the two weigh the same. */
constexpr int segment_weight_log2 = 2;

/* The same where an element costs more: a user's brief fetch often gathers, and a user's map has
 * only one row in flight. */
constexpr int brief_segment_weight_log2 = 0, hooked_map_segment_weight_log2 = 1;

/* A chunk may be off by 1 part in this if that shortens the search for its ends. */
constexpr uint32_t chunk_slack = 16;

/* Rows of offsets that are read at a time. */
constexpr uint32_t offset_rows = 4;
constexpr uint32_t offset_batch = 32 * offset_rows;

/* A warp's shared memory. What its tile leaves holds results back, to store them together. More
 * would take from the L1 cache, which needs room for every load in flight. */
constexpr uint32_t warp_shared_bytes = 5632;

/* Results of this many scalars pass through shared memory on their way out. */
constexpr uint32_t gathered_parts = 9;

/* Where some segments are empty, this many rows of them are looked at together. */
constexpr uint32_t occupancy_rows = 4;

/* After a tile that closes more segments than this, ids are read without looking ahead. */
constexpr uint32_t crowded_tile = 2;

/* Counts from offsets have this many in flight in each thread. */
constexpr int64_t length_rows = 4;

/* Edges of states up to this size are first tried in one step. Larger ones would spill. */
constexpr size_t neighbour_state_bytes = 16;

/* ---- Small reductions ---- */

/* A call is small up to this many tiles of elements for each multiprocessor, a quarter as many
 * segments, and this mean length. */
constexpr int64_t small_call_tiles = 32, small_call_length = 16384;

/* Inputs of more bytes than this are seldom in the L2 cache, and chunks read the memory better. */
constexpr int64_t small_call_bytes = int64_t{16} << 20;

/* A team is sized for a segment of twice the mean length to take one trip of this many rows. It
 * leaves those that take more than so many full trips to a larger team. */
constexpr uint32_t team_rows(size_t state_bytes) {
    return state_bytes <= 4 ? 8 : tile_rows(state_bytes);
}
constexpr uint32_t team_trips = 4;

/* Teams take a call whose lengths are uneven by up to this many tiles. */
constexpr uint32_t team_slack = 24;

/* A small call has at least 1 in this many of the blocks that its chunks would like. */
constexpr uint32_t declined_share = 4;

/* Segments that a block takes at a time. */
constexpr uint32_t team_batch = 2048;

/* A thread takes up to this many ids before a multiprocessor gets a second block. */
constexpr uint32_t team_run = 4;

/* This many of a block's first looks past its stretch span a segment of the mean length. */
constexpr uint32_t probed_mean = 96;

/* ---- Scopes ---- */

/* If no span of a batch is longer than this, each lane reduces its own. */
constexpr int64_t short_span = 6;

constexpr uint32_t span_resident_blocks(size_t state_bytes) { return state_bytes <= 16 ? 3 : 2; }

/* A built-in map has this many rows in flight. A user's hook may write what the next one reads, so
 * it has one. More blocks would speed up a light hook, but make a heavier one spill. */
constexpr uint32_t map_span_rows(size_t element_bytes) {
    return element_bytes <= 8 ? 4 : element_bytes <= 24 ? 2 : 1;
}
constexpr uint32_t span_map_blocks = 4;

/* Segments are dealt out by place if their mean length is in this range, and if each warp's share
 * of all elements is this much. */
constexpr int64_t placed_lengths[] = {256, 1500};
constexpr int64_t placed_share = 1024;

/* A map leaves segments above this length to a second launch. A reduction keeps four tiles. */
constexpr int64_t map_long_segment = 256;

/* Ids are prefetched if a batch has up to this many. */
constexpr uint32_t prefetched_ids = 2048;

/* ---- Rows ---- */

/* A lane's neighbouring columns, and the rows of them that it has in flight. */
constexpr uint32_t lane_columns(size_t state_bytes, size_t scalar_bytes) {
    const size_t bytes = state_bytes > scalar_bytes ? state_bytes : scalar_bytes;
    return bytes <= 4 ? 4 : bytes <= 8 ? 2 : 1;
}
constexpr uint32_t worker_rows(size_t state_bytes) {
    return state_bytes <= 16 ? 4 : state_bytes <= 40 ? 2 : 1;
}

constexpr uint32_t row_resident_blocks(size_t state_bytes, bool one_input) {
    return state_bytes <= 4 && one_input ? 4 : span_resident_blocks(state_bytes);
}

/* Rows up to this wide pass through this much shared memory in each warp. */
constexpr int64_t staged_row_width = 7;
constexpr size_t staged_row_bytes = 4864;

/* A segment up to this length takes one worker, and a longer one all of a warp's. */
constexpr uint32_t short_rows(bool staged) { return staged ? 48 : 24; }

/* Segments of more tiles than this are left to the second launch. */
constexpr int64_t kept_row_tiles(bool staged) { return staged ? 16 : 12; }

/* A piece is at least this many times what a warp keeps. Gathered rows come at an uneven pace. */
constexpr int64_t piece_factor(bool indirect) { return indirect ? 2 : 4; }

/* Chunks have about this many cells. Finding one costs some 600 instructions. */
constexpr int64_t row_chunk_cells = 6144;

/* How far ahead of short segments their rows are prefetched. Much more, and the L2 cache drops them
 * before they are used. At most 4096. */
constexpr int64_t prefetched_row_bytes(bool staged) { return staged ? 4096 : 3072; }

constexpr int64_t map_thread_columns = 4;

/* ---- Short uniform segments ---- */

/* The trips to memory that an item should take. About 2 KiB is best, but single cells cost more to
 * join than packs. */
constexpr int64_t slice_trips(size_t scalar_bytes, bool packed) {
    return (packed ? 1 : 2) * (scalar_bytes == 2 ? int64_t{2} : 1);
}

/* An item that would take more than this many has one segment in place of several. */
constexpr int64_t shared_slice_trips(bool fills_gpu) { return fills_gpu ? 8 : 2; }

/* And beyond this many, a segment is shared between warps. */
constexpr int64_t most_slice_trips(bool fills_gpu) { return fills_gpu ? 32 : 8; }

/* Rows of results that a warp stores at a time. */
constexpr uint32_t board_rows = 4;

/* Beyond this many waves of blocks, a warp takes several items, to spread its set-up. */
constexpr int64_t slice_waves = 6;
constexpr int64_t warp_slices(size_t scalar_bytes) { return scalar_bytes == 2 ? 4 : 2; }

/* ---- Maps ---- */

/* Elements that a lane holds of each tile, at most. */
constexpr size_t map_lane_elements(size_t element_bytes) {
    return element_bytes <= 4 ? 16 : 64 / element_bytes;
}

/* As many as leave those in registers. Offsets need the most, to hide their searches. */
constexpr uint32_t map_resident_blocks(size_t element_bytes, int inputs, bool by_offsets) {
    if (inputs > 1)
        return element_bytes == 4 || element_bytes == 8 ? 3 : 4;
    if (element_bytes == 6 || (element_bytes == 2 && by_offsets))
        return 6;
    return element_bytes == 12 || (element_bytes < 12 && by_offsets) ? 5 : 4;
}

/* With offsets, a warp searches once and then takes up to this many elements. Fewer would mean
 * more searches, and more would stray further from a sweep in order. */
constexpr int64_t map_chunk(size_t element_bytes) { return element_bytes <= 6 ? 2048 : 1024; }

/* Up to this many elements for each multiprocessor, a thread each is quicker than tiles. Large
 * elements gain from tiles only outside the L2 cache, and only if there are offsets to search. */
constexpr int64_t map_small_call(size_t element_bytes, bool by_offsets, int64_t m) {
    if (element_bytes < 12 || (by_offsets && m > 2))
        return 2048;
    return by_offsets ? INT32_MAX : 8192;
}

/* The same, against spans, and the mean length below which they lose with ids at any size. */
constexpr int64_t scoped_map_small_call(bool by_offsets) { return by_offsets ? 2048 : 8192; }
constexpr int64_t scoped_map_short_segment(bool narrowed) { return narrowed ? 8 : 256; }

/* Among this many offsets or more, a search first tries where even lengths would put its answer. */
constexpr int64_t guessed_search = 65536;

/* ---- Softmax and running sums ---- */

/* A thread's run of a tile. */
constexpr uint32_t scan_rows(size_t number_bytes) { return number_bytes <= 4 ? 16 : 8; }

constexpr uint32_t scan_resident_blocks(size_t state_bytes) {
    return state_bytes <= 4 ? 4 : state_bytes <= 8 ? 3 : 2;
}

/* Rows of offsets that are read at a time, and how many for each element make a search cheaper. */
constexpr uint32_t flag_rows = 8;
constexpr uint32_t flagged_offsets = 8;

/* ---- Conversions ---- */

constexpr uint32_t convert_rows = 8;
constexpr int64_t convert_blocks = 6; /* for each multiprocessor */

/* ---- Grouping ---- */

/* The longer a tile, the longer the run of each digit that is written together. */
constexpr uint32_t radix_rows = 12;
constexpr uint32_t radix_written_rows = 3; /* at a time */
constexpr uint32_t radix_blocks = 3;       /* for each multiprocessor */

} // namespace segops_impl

#endif
