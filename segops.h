/* segops: segmented operations on CUDA GPUs and on the CPU.
 *
 * One file of your program holds the implementation. As a .cu file it builds both back ends; as
 * a .c file it builds the CPU back end alone and needs no CUDA.
 *
 *     #define SEGOPS_ONLY(X) X(sum, vec3f) X(max, f32)     // optional: build just these pairs
 *     #define SEGOPS_ONLY_WITH(X) X(sorted_ids) X(where)   // optional: and just for these calls
 *     #define SEGOPS_DEBUG                                 // optional: validate on every call
 *     #define SEGOPS_IMPLEMENTATION
 *     #include "segops.h"
 *
 * Any other file, in C11, C++ or CUDA, includes the header alone:
 *
 *     segops_context ctx;
 *     segops_init_cuda(&ctx, stream);
 *     segops_segments molecules = segops_sorted_ids(ids, n_atoms, n_molecules);
 *     segops_status status = segops_sum(&ctx, molecules, forces, net_force);
 *     segops_destroy(&ctx);
 *
 * Names that start with segops_impl or SEGOPS_IMPL_, and members that start with impl, are
 * private. docs/api.md is the full reference, and docs/prototypes.md lists the typed calls.
 */
#include "impl/core/toolchain.h"

#ifndef SEGOPS_H
#define SEGOPS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Version ------------------------------------------------------------------------------- */

/* Meson, pkg-config and CMake take the version from these three lines. */
#define SEGOPS_VERSION_MAJOR 0
#define SEGOPS_VERSION_MINOR 2
#define SEGOPS_VERSION_PATCH 0

/* For comparisons: 1.2.3 is 1002003. */
#define SEGOPS_VERSION                                                                             \
    (SEGOPS_VERSION_MAJOR * 1000000 + SEGOPS_VERSION_MINOR * 1000 + SEGOPS_VERSION_PATCH)
#define SEGOPS_VERSION_STRING                                                                      \
    SEGOPS_IMPL_DOTTED(SEGOPS_VERSION_MAJOR, SEGOPS_VERSION_MINOR, SEGOPS_VERSION_PATCH)
#define SEGOPS_IMPL_DOTTED(major, minor, patch) SEGOPS_IMPL_QUOTE_DOTTED(major, minor, patch)
#define SEGOPS_IMPL_QUOTE_DOTTED(major, minor, patch) #major "." #minor "." #patch

/* The SEGOPS_VERSION of the implementation, which a shared library may have raised since. */
int segops_version(void);

/* ---- Element types ------------------------------------------------------------------------- */

/* clang-format off */
typedef struct segops_f16 { uint16_t bits; } segops_f16;   /* IEEE binary16 */
typedef struct segops_bf16 { uint16_t bits; } segops_bf16; /* bfloat16 */
typedef struct segops_e4m3 { uint8_t bits; } segops_e4m3;  /* the fp8 formats of CUDA and PyTorch, */
typedef struct segops_e5m2 { uint8_t bits; } segops_e5m2;  /* as inputs only */
typedef float segops_f32;
typedef double segops_f64;
typedef int32_t segops_i32;
typedef int64_t segops_i64;
typedef uint8_t segops_u8;                                 /* an entry of a mask */
typedef struct segops_vec3h { segops_f16 x, y, z; } segops_vec3h;
typedef struct segops_vec3f { float x, y, z; } segops_vec3f;
typedef struct segops_vec3d { double x, y, z; } segops_vec3d;
typedef struct segops_mat33h { segops_f16 m[3][3]; } segops_mat33h; /* m[row][column] */
typedef struct segops_mat33f { float m[3][3]; } segops_mat33f;
typedef struct segops_mat33d { double m[3][3]; } segops_mat33d;
/* clang-format on */

/* These conversions are inline, work on host and device, and round to nearest, ties to even:
 *
 *     float       segops_f16_to_f32(segops_f16)      segops_f16  segops_f32_to_f16(float)
 *     float       segops_bf16_to_f32(segops_bf16)    segops_bf16 segops_f32_to_bf16(float)
 */

/* ---- Statuses ------------------------------------------------------------------------------ */

/* A refused call writes nothing. New statuses join the end of the list. */
/* clang-format off */
#define SEGOPS_IMPL_STATUSES(X) \
    X(SEGOPS_OK,                    "success") \
    X(SEGOPS_ERROR_NULL_POINTER,    "a pointer is null where data is needed") \
    X(SEGOPS_ERROR_MISALIGNED,      "a pointer is not aligned to its scalar type")  \
    X(SEGOPS_ERROR_SIZE,            "a size is negative, above SEGOPS_MAX_SIZE, or too large " \
                                    "for the output's type") \
    X(SEGOPS_ERROR_UNSUPPORTED,     "this combination of arguments is not supported") \
    X(SEGOPS_ERROR_UNSORTED,        "this operation needs ordered segments: sort the ids, or " \
                                    "order them with segops_group") \
    X(SEGOPS_ERROR_MODIFIER,        "a modifier is repeated, or its value does not fit") \
    X(SEGOPS_ERROR_NOT_BUILT,       "the implementation file was built without what this needs") \
    X(SEGOPS_ERROR_CONTEXT,         "the context is not initialised") \
    X(SEGOPS_ERROR_WORKSPACE,       "the workspace is smaller than SEGOPS_WORKSPACE_BYTES, or " \
                                    "the scratch than its call needs") \
    X(SEGOPS_ERROR_NO_GPU,          "no CUDA GPU or driver is available") \
    X(SEGOPS_ERROR_WRONG_DEVICE,    "the current CUDA device is not the context's device") \
    X(SEGOPS_ERROR_CAPTURING,       "this call cannot run while the stream is being captured") \
    X(SEGOPS_ERROR_OUT_OF_MEMORY,   "out of memory") \
    X(SEGOPS_ERROR_CUDA,            "a CUDA call failed; segops_cuda_error gives its code") \
    X(SEGOPS_ERROR_BROKEN_SEGMENTS, "ids are not sorted, offsets decrease or leave [0, n], a " \
                                    "list repeats or leaves [0, m) (see segops_validate), or " \
                                    "counts are negative or overflow")
/* clang-format on */

/* Without a base, a C++ enum could not hold the values that a later release adds. */
#ifdef __cplusplus
#define SEGOPS_IMPL_ENUM(name) enum name : int
#else
#define SEGOPS_IMPL_ENUM(name) enum name
#endif
#define SEGOPS_IMPL_ENUMERATOR(name, more) name,
/* clang-format off */
typedef SEGOPS_IMPL_ENUM(segops_status) {
    SEGOPS_IMPL_STATUSES(SEGOPS_IMPL_ENUMERATOR)
} segops_status;
/* clang-format on */

/* A static sentence, never null. */
const char *segops_status_string(segops_status status);

/* ---- Context ------------------------------------------------------------------------------- */

#define SEGOPS_WORKSPACE_BYTES ((size_t)8 << 20)

struct CUstream_st; /* what a cudaStream_t points to */
struct CUevent_st;

typedef struct segops_impl_context {
    uint32_t backend;
    int device, cuda_error, broken;
    int multiprocessors, device_multiprocessors; /* the first are those that the stream can use */
    int threads, shared_bytes, reserved_bytes;   /* of a multiprocessor; CUDA's own in each block */
    struct CUstream_st *stream, *own_stream;
    struct CUevent_st *event;
    void *workspace, *own_workspace;
    const char *call; /* the latest, by name */
    char message[144];
    uint8_t route, forced_route; /* the latest taken, and one that tests and benchmarks ask for */
} segops_impl_context;

/* The size of a segops_context in every release, so that foreign code can hold one. */
#define SEGOPS_CONTEXT_BYTES 256

/* A back end, a stream and a workspace. One context's work must be ordered, graph replays
 * included, and the context must outlive its graphs. Separate contexts are independent. */
typedef struct segops_context {
    segops_impl_context impl;
    uint8_t impl_spare[SEGOPS_CONTEXT_BYTES - sizeof(segops_impl_context)];
} segops_context;

/* The GPU, on a stream of its own, if this build can run on one. Else the CPU, and
 * segops_last_error says why. */
segops_status segops_init(segops_context *ctx);
/* Operations take host pointers, and have finished when they return. */
segops_status segops_init_cpu(segops_context *ctx);
/* Binds the current device. Operations take device pointers and only enqueue on the stream. */
segops_status segops_init_cuda(segops_context *ctx, struct CUstream_st *stream);
/* The same, in SEGOPS_WORKSPACE_BYTES or more of the caller's device memory. Both work while the
 * stream is being captured. */
segops_status segops_init_cuda_with(segops_context *ctx, struct CUstream_st *stream,
                                    void *workspace, size_t bytes);
/* Frees what the context owns. Harmless on a context that is zeroed, failed or destroyed. */
segops_status segops_destroy(segops_context *ctx);

/* Orders the new stream after the old one, unless either is being captured. */
segops_status segops_set_stream(segops_context *ctx, struct CUstream_st *stream);
/* Waits for the context's work. Reports, once, broken segments that an operation came across. */
segops_status segops_sync(segops_context *ctx);

int segops_on_gpu(const segops_context *ctx);
struct CUstream_st *segops_get_stream(const segops_context *ctx);
/* The cudaError_t of the context's latest failed CUDA call, or 0. */
int segops_cuda_error(const segops_context *ctx);
/* A sentence on the context's latest refusal or failure, which names the argument or modifier at
 * fault. It is never null, and is valid until the context's next call. */
const char *segops_last_error(const segops_context *ctx);

/* Memory that the context's operations can use. Zero bytes give a null pointer. */
segops_status segops_alloc(segops_context *ctx, void **pointer, size_t bytes);
segops_status segops_free(segops_context *ctx, void *pointer);
/* Copies in any direction, after the context's earlier work, and waits. */
segops_status segops_copy(segops_context *ctx, void *to, const void *from, size_t bytes);

/* ---- Segments ------------------------------------------------------------------------------ */

/* The most elements, and the most segments, in one call. */
#define SEGOPS_MAX_SIZE ((int64_t)1 << 38)

typedef struct segops_impl_layout {
    const void *index;
    int64_t n, m, length;
    uint8_t layout, index_bytes, list_bytes, live_bytes, gather_bytes, order_bytes, axis;
    uint16_t modifiers;
    int64_t first, count;      /* the range; with a list, 0 and its length */
    int64_t slices, live_unit; /* what a live count counts, and the segments in each */
    int64_t width;
    const void *list, *live, *gather, *order;
    const uint8_t *mask;
    double fill;
    int32_t max_blocks, heads;
} segops_impl_layout;

/* What only the host reads. It is kept apart because kernels take the layout by value. */
typedef struct segops_impl_notes {
    const char *culprit, *fault; /* of a refusal: which call was given what */
    segops_status refusal;
    bool has_longest, has_scratch;
    int64_t longest;
    void *scratch;
    size_t scratch_bytes;
} segops_impl_notes;

/* The size of a segops_segments in every release, so that foreign code can pass one by value. */
#define SEGOPS_SEGMENTS_BYTES 256

/* How n elements divide into m segments. Making one touches no memory; a bad argument is
 * reported by the operation that receives it. */
typedef struct segops_segments {
    segops_impl_layout impl;
    segops_impl_notes impl_notes;
    uint8_t
        impl_spare[SEGOPS_SEGMENTS_BYTES - sizeof(segops_impl_layout) - sizeof(segops_impl_notes)];
} segops_segments;

/* ids[i] is element i's segment, non-decreasing. Ids outside [0, m) are padding. */
segops_segments segops_sorted_ids_i32(const int32_t *ids, int64_t n, int64_t m);
segops_segments segops_sorted_ids_i64(const int64_t *ids, int64_t n, int64_t m);
/* Segment s is the elements [offsets[s], offsets[s + 1]). They need not cover all n. */
segops_segments segops_offsets_i32(const int32_t *offsets, int64_t n, int64_t m);
segops_segments segops_offsets_i64(const int64_t *offsets, int64_t n, int64_t m);
/* Ids in any order, for count, the per-element operations and segops_group; with segops_scratch,
 * also for the built-in reductions and softmax. */
segops_segments segops_unsorted_ids_i32(const int32_t *ids, int64_t n, int64_t m);
segops_segments segops_unsorted_ids_i64(const int64_t *ids, int64_t n, int64_t m);
/* m segments of one length. */
segops_segments segops_uniform(int64_t length, int64_t m);
/* Segment s is the first lengths[s] of the `stride` elements from s * stride on, and the rest is
 * padding. The lengths are read as the call runs, and clamped. */
segops_segments segops_padded_i32(const int32_t *lengths, int64_t stride, int64_t m);
segops_segments segops_padded_i64(const int64_t *lengths, int64_t stride, int64_t m);
/* An axis of a row-major [n, d0, d1] tensor. A reduction along dim 1 gives [n, 1, d1], and along
 * dim 2 [n, d0, 1]; scans keep the shape. It takes only segops_live, which counts slices,
 * segops_if_empty, segops_accumulate, segops_reversed, segops_longest and segops_invariant. */
segops_segments segops_axis(int64_t n, int64_t d0, int64_t d1, int dim);

/* Modifiers return a new value, and compose in any order. The first four narrow the scope: a
 * segment out of scope is not fetched, and its outputs are untouched. */

/* The segments [begin, end). */
segops_segments segops_range(segops_segments seg, int64_t begin, int64_t end);
/* The listed segments: distinct, in any order. Not with a range or unsorted ids. */
segops_segments segops_subset_i32(segops_segments seg, const int32_t *list, int64_t count);
segops_segments segops_subset_i64(segops_segments seg, const int64_t *list, int64_t count);
/* Of all segments, the range or the list, the first *count: read as the call runs, and clamped. */
segops_segments segops_live_i32(segops_segments seg, const int32_t *count);
segops_segments segops_live_i64(segops_segments seg, const int64_t *count);
/* Of those, each segment s whose mask[s] is not 0. */
segops_segments segops_where(segops_segments seg, const uint8_t *mask);
/* For scalar types: every array has `width` columns, but for weights w and the output of count.
 * So the y of mul and the a of axpy are [m, width]. The width may be 0. */
segops_segments segops_rows(segops_segments seg, int64_t width);
/* With rows: weights w and the output of element_dot have this many columns, each for width / heads
 * neighbouring columns of x. */
segops_segments segops_heads(segops_segments seg, int64_t heads);
/* For reductions and element_dot: element i reads x at index[i]. Other inputs and positions stay at
 * i. */
segops_segments segops_gather_i32(segops_segments seg, const int32_t *index);
segops_segments segops_gather_i64(segops_segments seg, const int64_t *index);
/* Element i is at order[i] in every per-element input, output and position, and in a gather index.
 * Not with unsorted ids: segops_group turns those into offsets and such an order. */
segops_segments segops_permute_i32(segops_segments seg, const int32_t *order);
segops_segments segops_permute_i64(segops_segments seg, const int64_t *order);
/* An empty segment gets `value` in every component of every result. Positions stay -1. */
segops_segments segops_if_empty(segops_segments seg, double value);
/* sum, prod, max, min, dot, weighted_sum and outer_sum join their result into what `out` holds. */
segops_segments segops_accumulate(segops_segments seg);
/* A running scan goes from each segment's end. */
segops_segments segops_reversed(segops_segments seg);
/* Launches at most this many blocks, to leave room on the GPU for other work, unless a large call
 * needs more to stay accurate. */
segops_segments segops_max_blocks(segops_segments seg, int64_t blocks);
/* No segment is longer than this, which can make a call cheaper. Every operation takes it. If it is
 * wrong, results are still right, but may be slower and differ in their last bits. */
segops_segments segops_longest(segops_segments seg, int64_t length);
/* A segment's bits depend on its own elements, and not on its position, the rest of the batch, the
 * layout, the scope or the size of the GPU. Not for programs or conversions. */
segops_segments segops_invariant(segops_segments seg);
/* Lends the call memory of any alignment and contents. segops_scratch_bytes gives its size. */
segops_segments segops_scratch(segops_segments seg, void *pointer, size_t bytes);

/* The shape of a reduction's result: that of an axis, or else [m, 1, width]. */
segops_status segops_output_shape(segops_segments seg, int64_t shape[3]);

/* The size of segops_group's scratch, on either back end and for either type. It may be 0. */
segops_status segops_group_bytes(segops_segments seg, size_t *bytes);

/* Waits, and checks every id or offset, then the list. *position, if wanted, is the first bad one
 * or -1. */
segops_status segops_validate(segops_context *ctx, segops_segments seg, int64_t *position);

/* ---- User-defined operations --------------------------------------------------------------- */

/* A file that defines SEGOPS_CUSTOM before the include can turn its own functions into a call
 * name(ctx, seg, ARGS), and under nvcc gets warp and block reducers. docs/custom.md and
 * docs/programs.md have the rest. With SEGOPS_GPU_ONLY too, they are device code alone.
 *
 *     SEGOPS_FN STATE fetch(const ARGS *, int64_t index)     // or segops_element
 *     SEGOPS_FN void store(const ARGS *, segops_slot, STATE total)
 *     SEGOPS_FN void each(const ARGS *, segops_element)
 *     SEGOPS_FN void put(const ARGS *, segops_element, STATE so_far)
 *     SEGOPS_FN void routine(const ARGS *, segops_team *)
 *     SEGOPS_FN bool condition(const ARGS *, int64_t segment)
 *
 *     SEGOPS_REDUCTION(name, ARGS, STATE, fetch, store);     // a condition may follow
 *     SEGOPS_MAP(name, ARGS, each);                          // here too
 *     SEGOPS_PROGRAM(name, ARGS, routine);                   // and here
 *     SEGOPS_SCAN(name, ARGS, STATE, fetch, put);
 *
 * A team of threads runs a routine once for each segment. Each collective is also a barrier, which
 * all members must reach, and gives them all the same bits:
 *
 *     SEGOPS_FOR(team, i) statement                          // this member's elements; no nesting
 *     T segops_team_sum(team, T value)                       // also _max and _min
 *     STATE segops_team_reduce(team, STATE state, join)
 *     void segops_team_sum_array(team, float or double *array, int count)
 *     void segops_team_sync(team)
 */

/* A later release may add members at the end of these three. */
typedef struct segops_element {
    int64_t segment;
    int64_t local; /* its position in the segment; -1 with unsorted ids */
    int64_t index; /* its position among all n, after segops_permute */
    int64_t row;   /* what segops_gather gives for it, or else `index` */
    int64_t column;
} segops_element;

typedef struct segops_slot {
    int64_t segment;
    int64_t column;
    int64_t place; /* the segment's position in the subset's list; with no list, `segment` */
    bool empty;
} segops_slot;

typedef struct segops_impl_team {
    const void *order;
    void *cells;        /* through which its blocks exchange values */
    uint32_t *arrivals; /* of those blocks, at all `turn` barriers so far */
    int order_bytes, kind;
    uint32_t first_seat, turn;
} segops_impl_team;

typedef struct segops_team {
    int64_t segment;
    int64_t place;         /* as in a slot */
    int64_t begin, length; /* of its elements, before segops_permute */
    int rank, size;        /* this member, of how many */
    segops_impl_team impl;
} segops_team;

/* ---- Operations ---------------------------------------------------------------------------- */

/* For segops_reduce. New names join the end of each list. */
/* clang-format off */
#define SEGOPS_IMPL_OP_NAMES(X) \
    X(SEGOPS_OP_SUM, sum) X(SEGOPS_OP_MEAN, mean) X(SEGOPS_OP_MAX, max) X(SEGOPS_OP_MIN, min) \
    X(SEGOPS_OP_L2_NORM, l2_norm) X(SEGOPS_OP_PROD, prod) X(SEGOPS_OP_LOGSUMEXP, logsumexp)
#define SEGOPS_IMPL_TYPE_NAMES(X) \
    X(SEGOPS_TYPE_F16, f16) X(SEGOPS_TYPE_BF16, bf16) X(SEGOPS_TYPE_F32, f32) \
    X(SEGOPS_TYPE_F64, f64) X(SEGOPS_TYPE_I32, i32) X(SEGOPS_TYPE_I64, i64) \
    X(SEGOPS_TYPE_VEC3H, vec3h) X(SEGOPS_TYPE_VEC3F, vec3f) X(SEGOPS_TYPE_VEC3D, vec3d) \
    X(SEGOPS_TYPE_MAT33H, mat33h) X(SEGOPS_TYPE_MAT33F, mat33f) X(SEGOPS_TYPE_MAT33D, mat33d) \
    X(SEGOPS_TYPE_F16_TO_F32, f16_to_f32) X(SEGOPS_TYPE_BF16_TO_F32, bf16_to_f32) \
    X(SEGOPS_TYPE_F32_TO_F64, f32_to_f64) X(SEGOPS_TYPE_VEC3F_TO_VEC3D, vec3f_to_vec3d) \
    X(SEGOPS_TYPE_I32_TO_I64, i32_to_i64) X(SEGOPS_TYPE_E4M3_TO_BF16, e4m3_to_bf16) \
    X(SEGOPS_TYPE_E5M2_TO_BF16, e5m2_to_bf16)
typedef SEGOPS_IMPL_ENUM(segops_op) { SEGOPS_IMPL_OP_NAMES(SEGOPS_IMPL_ENUMERATOR) } segops_op;
typedef SEGOPS_IMPL_ENUM(segops_type) {
    SEGOPS_IMPL_TYPE_NAMES(SEGOPS_IMPL_ENUMERATOR)
} segops_type;
/* clang-format on */

typedef SEGOPS_IMPL_ENUM(segops_scratch_use){SEGOPS_SCRATCH_UNSORTED,
                                             SEGOPS_SCRATCH_SORT} segops_scratch_use;

/* Enough scratch for that use of this type, on either back end. The segments must have every other
 * modifier in place. It may change between releases. */
segops_status segops_scratch_bytes(segops_segments seg, segops_scratch_use use, segops_type type,
                                   size_t *bytes);

/* Declares segops_<op>_<type>(ctx, seg, inputs..., outputs...) for every pair in ops.def. */
#include "impl/core/tables.h"
SEGOPS_IMPL_PAIRS(SEGOPS_IMPL_DECLARE)

/* A reduction chosen at run time. A pair that SEGOPS_ONLY left out gives SEGOPS_ERROR_NOT_BUILT,
 * and one that does not exist gives SEGOPS_ERROR_UNSUPPORTED. */
segops_status segops_reduce(segops_context *ctx, segops_segments seg, segops_op op,
                            segops_type type, const void *x, void *out);

#ifdef __cplusplus
}
#endif

#include "impl/api/generic.h"
#include "impl/math/half.h"

/* The generic names pick the typed call from the pointers; C++ has them as overloads. */
#ifndef __cplusplus
/* clang-format off */
#define segops_sorted_ids(ids, n, m)   SEGOPS_IMPL_LAYOUT(segops_sorted_ids, ids, n, m)
#define segops_unsorted_ids(ids, n, m) SEGOPS_IMPL_LAYOUT(segops_unsorted_ids, ids, n, m)
#define segops_offsets(offsets, n, m)  SEGOPS_IMPL_LAYOUT(segops_offsets, offsets, n, m)
#define segops_padded(lengths, stride, m) SEGOPS_IMPL_LAYOUT(segops_padded, lengths, stride, m)
#define segops_subset(seg, list, count) \
    SEGOPS_IMPL_BY_INDEX(segops_subset, list)(seg, (const void *)(list), count)
#define segops_gather(seg, index) \
    SEGOPS_IMPL_BY_INDEX(segops_gather, index)(seg, (const void *)(index))
#define segops_permute(seg, order) \
    SEGOPS_IMPL_BY_INDEX(segops_permute, order)(seg, (const void *)(order))
#define segops_live(seg, count) \
    SEGOPS_IMPL_BY_INDEX(segops_live, count)(seg, (const void *)(count))

/* Reductions write one result for each segment. An empty one gets 0 unless stated. Some also take a
 * wider `out`, as in segops_sum_f32_to_f64. */

/* The sum of x. Integers wrap. */
#define segops_sum(ctx, seg, x, out)           SEGOPS_IMPL_CALL_1_1(sum, ctx, seg, x, out)
/* The sum of all components of the vectors x, as a scalar. */
#define segops_component_sum(ctx, seg, x, out) SEGOPS_IMPL_CALL_1_1(component_sum, ctx, seg, x, out)
/* The sum of x . y, as a scalar. */
#define segops_dot(ctx, seg, x, y, out)        SEGOPS_IMPL_CALL_2_1(dot, ctx, seg, x, y, out)
/* The sums of x . y, x . x and y . y, in one pass. */
#define segops_inner_products(ctx, seg, x, y, xy, xx, yy) \
    SEGOPS_IMPL_CALL_2_3(inner_products, ctx, seg, x, y, xy, xx, yy)
/* The greatest length of the vectors x. NaN propagates. */
#define segops_max_norm(ctx, seg, x, out)      SEGOPS_IMPL_CALL_1_1(max_norm, ctx, seg, x, out)
/* The greatest x. NaN propagates. Empty: -infinity, or the lowest integer. */
#define segops_max(ctx, seg, x, out)           SEGOPS_IMPL_CALL_1_1(max, ctx, seg, x, out)
/* The least x. NaN propagates. Empty: +infinity, or the highest integer. */
#define segops_min(ctx, seg, x, out)           SEGOPS_IMPL_CALL_1_1(min, ctx, seg, x, out)
/* Both, in one pass. */
#define segops_min_max(ctx, seg, x, least, greatest) \
    SEGOPS_IMPL_CALL_1_2(min_max, ctx, seg, x, least, greatest)
/* One of them with its position among all n, as int64_t. The first NaN wins, or else the lowest position
 * among equals. Empty: position -1. */
#define segops_argmax(ctx, seg, x, value, position) \
    SEGOPS_IMPL_CALL_1_2(argmax, ctx, seg, x, value, position)
#define segops_argmin(ctx, seg, x, value, position) \
    SEGOPS_IMPL_CALL_1_2(argmin, ctx, seg, x, value, position)
/* The product of x. Integers wrap. Empty: 1. */
#define segops_prod(ctx, seg, x, out)          SEGOPS_IMPL_CALL_1_1(prod, ctx, seg, x, out)
/* The sum of w x, with scalar w. */
#define segops_weighted_sum(ctx, seg, w, x, out) \
    SEGOPS_IMPL_CALL_2_1(weighted_sum, ctx, seg, w, x, out)
/* That over the sum of w, or 0 where that sum is 0. */
#define segops_weighted_mean(ctx, seg, w, x, out) \
    SEGOPS_IMPL_CALL_2_1(weighted_mean, ctx, seg, w, x, out)
/* The sum of the matrices x transpose(y). */
#define segops_outer_sum(ctx, seg, x, y, out)  SEGOPS_IMPL_CALL_2_1(outer_sum, ctx, seg, x, y, out)
/* The mean of x. */
#define segops_mean(ctx, seg, x, out)          SEGOPS_IMPL_CALL_1_1(mean, ctx, seg, x, out)
/* The root of the mean squared length of the vectors x. */
#define segops_rms_norm(ctx, seg, x, out)      SEGOPS_IMPL_CALL_1_1(rms_norm, ctx, seg, x, out)
/* The root of the sum of squares. */
#define segops_l2_norm(ctx, seg, x, out)       SEGOPS_IMPL_CALL_1_1(l2_norm, ctx, seg, x, out)
/* The mean of x, and its squared deviations over the count less `correction`, which is 0 or 1. The
 * variance is 0 where that leaves nothing. */
#define segops_mean_var(ctx, seg, x, correction, mean, var) \
    SEGOPS_IMPL_CALL_1_2_WITH(mean_var, ctx, seg, x, correction, mean, var)
/* The logarithm of the sum of exp(x), without overflow. Empty: -infinity. */
#define segops_logsumexp(ctx, seg, x, out)     SEGOPS_IMPL_CALL_1_1(logsumexp, ctx, seg, x, out)
/* The number of elements, as int32_t (wrapping) or int64_t. */
#define segops_count(ctx, seg, out)            SEGOPS_IMPL_CALL_0_1(count, ctx, seg, out)

/* Per-element operations, where s is element i's segment. An element in no segment keeps its
 * output. The output may be the same array as a per-element input of its type. */

/* out[i] = values[s] */
#define segops_broadcast(ctx, seg, values, out) \
    SEGOPS_IMPL_CALL_1_1(broadcast, ctx, seg, values, out)
/* out[i] = x[i] * y[s], with scalar y */
#define segops_mul(ctx, seg, x, y, out)        SEGOPS_IMPL_CALL_2_1(mul, ctx, seg, x, y, out)
/* out[i] = x[i] + y[s]. A scalar beside a vector is added to each component. */
#define segops_add(ctx, seg, x, y, out)        SEGOPS_IMPL_CALL_2_1(add, ctx, seg, x, y, out)
#define segops_add_scalar(ctx, seg, x, y, out) SEGOPS_IMPL_CALL_2_1(add_scalar, ctx, seg, x, y, out)
#define segops_add_to_scalar(ctx, seg, x, y, out) \
    SEGOPS_IMPL_CALL_2_1(add_to_scalar, ctx, seg, x, y, out)
/* out[i] = x[i] - y[s] */
#define segops_sub(ctx, seg, x, y, out)        SEGOPS_IMPL_CALL_2_1(sub, ctx, seg, x, y, out)
/* out[i] = transpose(m[s]) v[i] */
#define segops_matvec(ctx, seg, v, m, out)     SEGOPS_IMPL_CALL_2_1(matvec, ctx, seg, v, m, out)
/* out[i] = m[s] v[i] */
#define segops_transform(ctx, seg, v, m, out)  SEGOPS_IMPL_CALL_2_1(transform, ctx, seg, v, m, out)
/* y[i] += a[s] * x[i], with scalar a */
#define segops_axpy(ctx, seg, a, x, y)         SEGOPS_IMPL_CALL_2_1(axpy, ctx, seg, a, x, y)
/* out[i] = a[s] * x[i] + b[s] * y[i], with scalar a and b */
#define segops_axpby(ctx, seg, a, x, b, y, out) \
    SEGOPS_IMPL_CALL_4_1(axpby, ctx, seg, a, x, b, y, out)
/* out[i] = x[i] . y[s], a scalar: over a whole row, or one for each head. It takes a gather. */
#define segops_element_dot(ctx, seg, x, y, out) \
    SEGOPS_IMPL_CALL_2_1(element_dot, ctx, seg, x, y, out)
/* out[i] = numerator[i] / denominator[i] for i < n, or 0 where the int32_t denominator is 0 */
#define segops_div(ctx, n, numerator, denominator, out) \
    SEGOPS_IMPL_CALL_2_1(div, ctx, n, numerator, denominator, out)

/* These also need ordered segments. */

/* exp(x[i]) over its segment's sum of those, or the logarithm of that. A segment of only -infinity
 * gets 0, or -infinity. One with NaN or +infinity gets NaN. */
#define segops_softmax(ctx, seg, x, out)       SEGOPS_IMPL_CALL_1_1(softmax, ctx, seg, x, out)
#define segops_log_softmax(ctx, seg, x, out)   SEGOPS_IMPL_CALL_1_1(log_softmax, ctx, seg, x, out)
/* Their gradients dx, from their output y and its gradient dy. */
#define segops_softmax_backward(ctx, seg, y, dy, dx) \
    SEGOPS_IMPL_CALL_2_1(softmax_backward, ctx, seg, y, dy, dx)
#define segops_log_softmax_backward(ctx, seg, y, dy, dx) \
    SEGOPS_IMPL_CALL_2_1(log_softmax_backward, ctx, seg, y, dy, dx)
/* The sum of the segment's x up to element i, with it or without. Integers wrap. Real types sum in
 * f64, so rounding can make an f64 one fall by a last place where no x is negative. */
#define segops_cumsum(ctx, seg, x, out)        SEGOPS_IMPL_CALL_1_1(cumsum, ctx, seg, x, out)
#define segops_cumsum_exclusive(ctx, seg, x, out) \
    SEGOPS_IMPL_CALL_1_1(cumsum_exclusive, ctx, seg, x, out)
/* The product, the greatest and the least, with element i. NaN propagates. */
#define segops_cumprod(ctx, seg, x, out)       SEGOPS_IMPL_CALL_1_1(cumprod, ctx, seg, x, out)
#define segops_cummax(ctx, seg, x, out)        SEGOPS_IMPL_CALL_1_1(cummax, ctx, seg, x, out)
#define segops_cummin(ctx, seg, x, out)        SEGOPS_IMPL_CALL_1_1(cummin, ctx, seg, x, out)

/* Order, for ordered segments without rows. Positions are as those of argmax. Equal values keep their
 * order. No output may overlap x. */

/* The k greatest or least, as [m, k], best first and NaN before all. A shorter segment is filled up
 * as an empty one's max or min, at position -1. `values` may be null. Above 2,048, k needs scratch. */
#define segops_top_k(ctx, seg, x, k, values, positions) \
    SEGOPS_IMPL_CALL_RANKING(top_k, ctx, seg, x, k, values, positions)
#define segops_bottom_k(ctx, seg, x, k, values, positions) \
    SEGOPS_IMPL_CALL_RANKING(bottom_k, ctx, seg, x, k, values, positions)
/* Each segment sorted in its own place, with NaN as the greatest. Either output may be null. It needs
 * scratch, for SEGOPS_SCRATCH_SORT. */
#define segops_sort(ctx, seg, x, descending, values, positions) \
    SEGOPS_IMPL_CALL_RANKING(sort, ctx, seg, x, descending, values, positions)
/* The value at rank q (length - 1), for q in [0, 1], interpolated linearly. NaN propagates. */
#define segops_quantile(ctx, seg, x, q, out) SEGOPS_IMPL_CALL_1_1_WITH(quantile, ctx, seg, x, q, out)
/* m + 1 offsets from 0, and in order the indices of the elements in scope whose keep[i] is not 0. The
 * index has room for n. With a null `keep`, all are kept. */
#define segops_compact(ctx, seg, keep, offsets, index) \
    SEGOPS_IMPL_CALL_FILTER(compact, ctx, seg, keep, offsets, index)

/* Conversions, to int32_t or int64_t. The result describes the same segments. */

/* m + 1 offsets from sorted ids. Padding falls before the first and after the last. */
#define segops_ids_to_offsets(ctx, seg, offsets) \
    SEGOPS_IMPL_CALL_0_1(ids_to_offsets, ctx, seg, offsets)
/* n sorted ids from offsets or a uniform length. Padding gets -1 in front and m behind. */
#define segops_offsets_to_ids(ctx, seg, ids)   SEGOPS_IMPL_CALL_0_1(offsets_to_ids, ctx, seg, ids)
/* m + 1 offsets, from 0, from m counts of the same type. They may be the same array. */
#define segops_counts_to_offsets(ctx, m, counts, offsets) \
    SEGOPS_IMPL_CALL_1_1(counts_to_offsets, ctx, m, counts, offsets)
/* Lists each s < m whose mask[s] is not 0, in order, and sets *count. The list has room for m. */
#define segops_select(ctx, m, mask, list, count) \
    SEGOPS_IMPL_CALL_1_2(select, ctx, m, mask, list, count)
/* From ids in any order: m + 1 offsets from 0, and the n indices by segment, each segment's in
 * increasing order. Those with ids outside [0, m) come last. The scratch may have any alignment
 * and contents; segops_group_bytes gives its size. */
#define segops_group(ctx, seg, offsets, order, scratch, bytes) \
    SEGOPS_IMPL_CALL_0_2(group, ctx, seg, offsets, order, scratch, bytes)
/* clang-format on */
#endif

#endif /* SEGOPS_H */

#if defined(SEGOPS_IMPLEMENTATION) && !defined(SEGOPS_IMPL_IMPLEMENTED)
#define SEGOPS_IMPL_IMPLEMENTED
#ifdef __CUDACC__
#include "segops_impl.cuh"
#else
#include "impl/api/without_cuda.h"
/* after the back end */
#include "impl/api/pairs.h"
#endif
#endif

#ifdef SEGOPS_CUSTOM
#ifdef __CUDACC__
#include "impl/api/program.cuh"
#elif !defined(SEGOPS_IMPL_CUDA)
#include "impl/api/without_cuda.h"
#endif
#include "impl/api/program.h"
#endif
