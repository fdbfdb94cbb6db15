/* Every public name of release 0.1.0, with its type, value or layout. It is valid as C, C++ and
 * CUDA, and passes by compiling and linking. Its tables are a record: they use nothing of segops'
 * own, and a row may be added but never changed. test_compile.py holds the macros that a program
 * defines, and test_release.py the build's options and commands. */
#define SEGOPS_CUSTOM
#include "segops.h"

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

#ifdef __cplusplus
#include <type_traits>
#define HOLD(...) static_assert(__VA_ARGS__, #__VA_ARGS__)
#define IS(x, ...) std::is_same<std::decay_t<decltype(x)>, __VA_ARGS__>::value
#define ALIGNMENT alignof
#else
#define HOLD(...) _Static_assert(__VA_ARGS__, #__VA_ARGS__)
#define IS(x, ...) _Generic((x), __VA_ARGS__: 1, default: 0)
#define ALIGNMENT _Alignof
#endif

/* NOLINTBEGIN(misc-redundant-expression): a name is compared with what it stands for */
/* clang-format off */

/* ---- Macros and enumerators ---- */

#if SEGOPS_VERSION < 1000 || \
    SEGOPS_VERSION != \
        SEGOPS_VERSION_MAJOR * 1000000 + SEGOPS_VERSION_MINOR * 1000 + SEGOPS_VERSION_PATCH
#error "the version has changed its form"
#endif
HOLD(sizeof("" SEGOPS_VERSION_STRING) >= sizeof "0.1.0");
HOLD(SEGOPS_VERSION_PATCH >= 0); /* which #if would take for 0 if it were gone */
HOLD(SEGOPS_VERSION_MAJOR >= 0);
HOLD(SEGOPS_WORKSPACE_BYTES == 8388608 && IS(SEGOPS_WORKSPACE_BYTES, size_t));
HOLD(SEGOPS_MAX_SIZE == 274877906944 && IS(SEGOPS_MAX_SIZE, int64_t));
HOLD(SEGOPS_CONTEXT_BYTES == 256);
HOLD(SEGOPS_SEGMENTS_BYTES == 256);
HOLD(SEGOPS_MAX_STATE_BYTES == 128);

HOLD(SEGOPS_OK                    == 0);
HOLD(SEGOPS_ERROR_NULL_POINTER    == 1);
HOLD(SEGOPS_ERROR_MISALIGNED      == 2);
HOLD(SEGOPS_ERROR_SIZE            == 3);
HOLD(SEGOPS_ERROR_UNSUPPORTED     == 4);
HOLD(SEGOPS_ERROR_UNSORTED        == 5);
HOLD(SEGOPS_ERROR_MODIFIER        == 6);
HOLD(SEGOPS_ERROR_NOT_BUILT       == 7);
HOLD(SEGOPS_ERROR_CONTEXT         == 8);
HOLD(SEGOPS_ERROR_WORKSPACE       == 9);
HOLD(SEGOPS_ERROR_NO_GPU          == 10);
HOLD(SEGOPS_ERROR_WRONG_DEVICE    == 11);
HOLD(SEGOPS_ERROR_CAPTURING       == 12);
HOLD(SEGOPS_ERROR_OUT_OF_MEMORY   == 13);
HOLD(SEGOPS_ERROR_CUDA            == 14);
HOLD(SEGOPS_ERROR_BROKEN_SEGMENTS == 15);

HOLD(SEGOPS_OP_SUM       == 0);
HOLD(SEGOPS_OP_MEAN      == 1);
HOLD(SEGOPS_OP_MAX       == 2);
HOLD(SEGOPS_OP_MIN       == 3);
HOLD(SEGOPS_OP_L2_NORM   == 4);
HOLD(SEGOPS_OP_PROD      == 5);
HOLD(SEGOPS_OP_LOGSUMEXP == 6);

HOLD(SEGOPS_TYPE_F16    == 0);
HOLD(SEGOPS_TYPE_BF16   == 1);
HOLD(SEGOPS_TYPE_F32    == 2);
HOLD(SEGOPS_TYPE_F64    == 3);
HOLD(SEGOPS_TYPE_I32    == 4);
HOLD(SEGOPS_TYPE_I64    == 5);
HOLD(SEGOPS_TYPE_VEC3H  == 6);
HOLD(SEGOPS_TYPE_VEC3F  == 7);
HOLD(SEGOPS_TYPE_VEC3D  == 8);
HOLD(SEGOPS_TYPE_MAT33H == 9);
HOLD(SEGOPS_TYPE_MAT33F == 10);
HOLD(SEGOPS_TYPE_MAT33D == 11);

/* ---- Types ---- */

#define ALIAS(name, type) HOLD(IS((name *)0, type *))
#define TAGGED(kind, name, bytes, as_aligned_as) \
    ALIAS(name, kind name); \
    HOLD(sizeof(name) == bytes && ALIGNMENT(name) == ALIGNMENT(as_aligned_as))
#define MEMBER(name, member, offset, ...) \
    HOLD(offsetof(name, member) == offset && IS(&((name *)0)->member, __VA_ARGS__))
#define VECTOR(name, scalar, bytes) \
    TAGGED(struct, name, 3 * (size_t)bytes, scalar); \
    MEMBER(name, x, 0, scalar *); \
    MEMBER(name, y, bytes, scalar *); \
    MEMBER(name, z, 2 * (size_t)bytes, scalar *)
#define MATRIX(name, scalar, bytes) \
    TAGGED(struct, name, 9 * (size_t)bytes, scalar); \
    MEMBER(name, m, 0, scalar (*)[3][3])

ALIAS(segops_f32, float);
ALIAS(segops_f64, double);
ALIAS(segops_i32, int32_t);
ALIAS(segops_i64, int64_t);
ALIAS(segops_u8,  uint8_t);
TAGGED(enum,   segops_status,   sizeof(int), int);
TAGGED(enum,   segops_op,       sizeof(int), int);
TAGGED(enum,   segops_type,     sizeof(int), int);
TAGGED(struct, segops_context,  256,         void *);
TAGGED(struct, segops_segments, 256,         int64_t);
TAGGED(struct, segops_f16,      2,           uint16_t);
TAGGED(struct, segops_bf16,     2,           uint16_t);
MEMBER(segops_f16,  bits, 0, uint16_t *);
MEMBER(segops_bf16, bits, 0, uint16_t *);
VECTOR(segops_vec3h,  segops_f16, 2);
VECTOR(segops_vec3f,  float,      4);
VECTOR(segops_vec3d,  double,     8);
MATRIX(segops_mat33h, segops_f16, 2);
MATRIX(segops_mat33f, float,      4);
MATRIX(segops_mat33d, double,     8);

/* segops.h lets these two grow at their ends, so their sizes alone may be raised. */
TAGGED(struct, segops_element, 40, int64_t);
TAGGED(struct, segops_slot,    32, int64_t);
MEMBER(segops_element, segment, 0,  int64_t *);
MEMBER(segops_element, local,   8,  int64_t *);
MEMBER(segops_element, index,   16, int64_t *);
MEMBER(segops_element, row,     24, int64_t *);
MEMBER(segops_element, column,  32, int64_t *);
MEMBER(segops_slot,    segment, 0,  int64_t *);
MEMBER(segops_slot,    column,  8,  int64_t *);
MEMBER(segops_slot,    place,   16, int64_t *);
MEMBER(segops_slot,    empty,   24, bool *);

/* ---- Ready-made states ---- */

#define JOINS(state) \
    HOLD(IS(&state##_identity, state (*)(void)) && IS(&state##_join, state (*)(state, state)))
#define STATE(name, type) ALIAS(segops_by_##name, type); JOINS(segops_by_##name)
#define INTEGER_STATES(name) \
    STATE(name##_i32, int32_t); STATE(name##_i64, int64_t); \
    STATE(name##_u32, uint32_t); STATE(name##_u64, uint64_t)
#define NUMBER_STATES(name) \
    STATE(name##_f32, float); STATE(name##_f64, double); INTEGER_STATES(name)
#define POSITION_STATE(state, type) \
    TAGGED(struct, state, 16, int64_t); \
    MEMBER(state, value, 0, type *); \
    MEMBER(state, position, 8, int64_t *); \
    JOINS(state)
#define POSITION_STATES(name) \
    POSITION_STATE(segops_by_##name##_f32, float); POSITION_STATE(segops_by_##name##_f64, double); \
    POSITION_STATE(segops_by_##name##_i32, int32_t); POSITION_STATE(segops_by_##name##_i64, int64_t)

NUMBER_STATES(sum);
NUMBER_STATES(prod);
NUMBER_STATES(max);
NUMBER_STATES(min);
INTEGER_STATES(bit_and);
INTEGER_STATES(bit_or);
INTEGER_STATES(bit_xor);
POSITION_STATES(argmax);
POSITION_STATES(argmin);
STATE(sum_vec3f, segops_vec3f);
STATE(sum_vec3d, segops_vec3d);
STATE(logical_and, bool);
STATE(logical_or, bool);

/* ---- Functions ---- */

/* Storing a function's address makes the linker look for it. */
static void (*volatile linked)(void);
#define FUNCTION(result, name, ...) \
    HOLD(IS(&name, result (*)(__VA_ARGS__))); \
    linked = (void (*)(void))name

#define CTX segops_context *
#define SEG segops_segments
#define STREAM struct CUstream_st *

static void functions(void) {
    FUNCTION(int,           segops_version,        void);
    FUNCTION(const char *,  segops_status_string,  segops_status);
    FUNCTION(float,         segops_f16_to_f32,     segops_f16);
    FUNCTION(float,         segops_bf16_to_f32,    segops_bf16);
    FUNCTION(segops_f16,    segops_f32_to_f16,     float);
    FUNCTION(segops_bf16,   segops_f32_to_bf16,    float);
    FUNCTION(segops_status, segops_init,           CTX);
    FUNCTION(segops_status, segops_init_cpu,       CTX);
    FUNCTION(segops_status, segops_init_cuda,      CTX, STREAM);
    FUNCTION(segops_status, segops_init_cuda_with, CTX, STREAM, void *, size_t);
    FUNCTION(segops_status, segops_destroy,        CTX);
    FUNCTION(segops_status, segops_set_stream,     CTX, STREAM);
    FUNCTION(segops_status, segops_sync,           CTX);
    FUNCTION(int,           segops_on_gpu,         const CTX);
    FUNCTION(STREAM,        segops_get_stream,     const CTX);
    FUNCTION(int,           segops_cuda_error,     const CTX);
    FUNCTION(segops_status, segops_alloc,          CTX, void **, size_t);
    FUNCTION(segops_status, segops_free,           CTX, void *);
    FUNCTION(segops_status, segops_copy,           CTX, void *, const void *, size_t);
    FUNCTION(SEG,           segops_uniform,        int64_t, int64_t);
    FUNCTION(SEG,           segops_axis,           int64_t, int64_t, int64_t, int);
    FUNCTION(SEG,           segops_range,          SEG, int64_t, int64_t);
    FUNCTION(SEG,           segops_where,          SEG, const uint8_t *);
    FUNCTION(SEG,           segops_rows,           SEG, int64_t);
    FUNCTION(SEG,           segops_if_empty,       SEG, double);
    FUNCTION(SEG,           segops_max_blocks,     SEG, int64_t);
    FUNCTION(segops_status, segops_output_shape,   SEG, int64_t *);
    FUNCTION(segops_status, segops_group_bytes,    SEG, size_t *);
    FUNCTION(segops_status, segops_validate,       CTX, SEG, int64_t *);
    FUNCTION(segops_status, segops_reduce,         CTX, SEG, segops_op, segops_type,
                                                   const void *, void *);
}

/* ---- Typed calls, and their generic names ---- */

/* A value of each of two to seven types. */
#define ANY(type) (*(type *)anywhere)
#define ANY_2(a, b) ANY(a), ANY(b)
#define ANY_3(a, ...) ANY(a), ANY_2(__VA_ARGS__)
#define ANY_4(a, ...) ANY(a), ANY_3(__VA_ARGS__)
#define ANY_5(a, ...) ANY(a), ANY_4(__VA_ARGS__)
#define ANY_6(a, ...) ANY(a), ANY_5(__VA_ARGS__)
#define ANY_7(a, ...) ANY(a), ANY_6(__VA_ARGS__)
#define CALL(name, ...) name(__VA_ARGS__)
#define TYPED(result, name, type, count, ...) \
    FUNCTION(result, segops_##name##_##type, __VA_ARGS__); \
    ANY(result) = CALL(segops_##name, ANY_##count(__VA_ARGS__));

/* Each family gives a form the type, its scalar and its matrix. */
#define REAL(form, op) \
    form(op, f16, f16, ~) form(op, bf16, bf16, ~) form(op, f32, f32, ~) form(op, f64, f64, ~)
#define INT(form, op)  form(op, i32, i32, ~) form(op, i64, i64, ~)
#define VEC(form, op) \
    form(op, vec3h, f16, mat33h) form(op, vec3f, f32, mat33f) form(op, vec3d, f64, mat33d)
#define MAT(form, op)  form(op, mat33h, f16, ~) form(op, mat33f, f32, ~) form(op, mat33d, f64, ~)
#define REAL_INT(form, op) REAL(form, op) INT(form, op)
#define REAL_VEC(form, op) REAL(form, op) VEC(form, op)
#define ALL(form, op)      REAL(form, op) INT(form, op) VEC(form, op) MAT(form, op)

#define IN(type) const segops_##type *
#define OUT(type) segops_##type *
#define LAYOUT(op, T, S, M)    TYPED(SEG, op, T, 3, IN(T), int64_t, int64_t)
#define LIST(op, T, S, M)      TYPED(SEG, op, T, 3, SEG, IN(T), int64_t)
#define MODIFIER(op, T, S, M)  TYPED(SEG, op, T, 2, SEG, IN(T))
#define WRITES(op, T, S, M)    TYPED(segops_status, op, T, 3, CTX, SEG, OUT(T))
#define UNARY(op, T, S, M)     TYPED(segops_status, op, T, 4, CTX, SEG, IN(T), OUT(T))
#define MEASURE(op, T, S, M)   TYPED(segops_status, op, T, 4, CTX, SEG, IN(T), OUT(S))
#define PRODUCT(op, T, S, M)   TYPED(segops_status, op, T, 5, CTX, SEG, IN(T), IN(T), OUT(S))
#define PRODUCTS(op, T, S, M) \
    TYPED(segops_status, op, T, 7, CTX, SEG, IN(T), IN(T), OUT(S), OUT(S), OUT(S))
#define POSITION(op, T, S, M)  TYPED(segops_status, op, T, 5, CTX, SEG, IN(T), OUT(T), OUT(i64))
#define OUTER(op, T, S, M)     TYPED(segops_status, op, T, 5, CTX, SEG, IN(T), IN(T), OUT(M))
#define MOMENTS(op, T, S, M)   TYPED(segops_status, op, T, 6, CTX, SEG, IN(T), int, OUT(T), OUT(T))
#define BINARY(op, T, S, M)    TYPED(segops_status, op, T, 5, CTX, SEG, IN(T), IN(T), OUT(T))
#define BY_SCALAR(op, T, S, M) TYPED(segops_status, op, T, 5, CTX, SEG, IN(T), IN(S), OUT(T))
#define OF_SCALAR(op, T, S, M) TYPED(segops_status, op, T, 5, CTX, SEG, IN(S), IN(T), OUT(T))
#define BY_MATRIX(op, T, S, M) TYPED(segops_status, op, T, 5, CTX, SEG, IN(T), IN(M), OUT(T))
#define AXPBY(op, T, S, M) \
    TYPED(segops_status, op, T, 7, CTX, SEG, IN(S), IN(T), IN(S), IN(T), OUT(T))
#define QUOTIENT(op, T, S, M)  TYPED(segops_status, op, T, 5, CTX, int64_t, IN(T), IN(i32), OUT(T))
#define PREFIX(op, T, S, M)    TYPED(segops_status, op, T, 4, CTX, int64_t, IN(T), OUT(T))
#define SELECT(op, T, S, M)    TYPED(segops_status, op, T, 5, CTX, int64_t, IN(u8), OUT(T), OUT(T))
#define GROUP(op, T, S, M) \
    TYPED(segops_status, op, T, 6, CTX, SEG, OUT(T), OUT(T), void *, size_t)
#define MIXED(op, T, S, M) \
    CALL(segops_##op, ANY_5(CTX, SEG, IN(T), IN(S), OUT(T))); \
    CALL(segops_##op, ANY_5(CTX, SEG, IN(S), IN(T), OUT(T)));

static void typed_calls(void *anywhere) {
    INT      (LAYOUT,    sorted_ids)
    INT      (LAYOUT,    unsorted_ids)
    INT      (LAYOUT,    offsets)
    INT      (LIST,      subset)
    INT      (MODIFIER,  live)
    INT      (MODIFIER,  gather)
    INT      (MODIFIER,  permute)
    ALL      (UNARY,     sum)
    VEC      (MEASURE,   component_sum)
    REAL_VEC (PRODUCT,   dot)
    REAL_VEC (PRODUCTS,  inner_products)
    VEC      (MEASURE,   max_norm)
    REAL_INT (UNARY,     max)
    REAL_INT (UNARY,     min)
    REAL_INT (POSITION,  argmax)
    REAL_INT (POSITION,  argmin)
    REAL_INT (UNARY,     prod)
    REAL     (UNARY,     l2_norm)
    REAL_VEC (OF_SCALAR, weighted_sum)
    REAL_VEC (OF_SCALAR, weighted_mean)
    VEC      (OUTER,     outer_sum)
    REAL     (UNARY,     logsumexp)
    REAL     (MOMENTS,   mean_var)
    REAL_VEC (UNARY,     mean)
    VEC      (MEASURE,   rms_norm)
    INT      (WRITES,    count)
    ALL      (UNARY,     broadcast)
    REAL_VEC (BY_SCALAR, mul)
    REAL_VEC (BINARY,    add)
    REAL_VEC (BINARY,    sub)
    VEC      (BY_SCALAR, add_scalar)
    VEC      (OF_SCALAR, add_to_scalar)
    VEC      (BY_MATRIX, matvec)
    VEC      (BY_MATRIX, transform)
    REAL_VEC (OF_SCALAR, axpy)
    REAL_VEC (AXPBY,     axpby)
    REAL     (UNARY,     softmax)
    REAL     (UNARY,     log_softmax)
    REAL_INT (UNARY,     cumsum)
    REAL_INT (UNARY,     cumsum_exclusive)
    REAL     (QUOTIENT,  div)
    INT      (WRITES,    ids_to_offsets)
    INT      (WRITES,    offsets_to_ids)
    INT      (PREFIX,    counts_to_offsets)
    INT      (SELECT,    select)
    INT      (GROUP,     group)
    VEC      (MIXED,     add)
}
/* clang-format on */
/* NOLINTEND(misc-redundant-expression) */

/* ---- Hooks and reducers ---- */

#ifdef __CUDACC__
#define SCALAR_REDUCERS(name, x)                                                                   \
    HOLD(IS(segops_warp_##name(x), Scalar) && IS(segops_block_##name(x), Scalar));                 \
    x = segops_block_##name(segops_warp_##name(segops_warp_##name(x), 8))

template<class Scalar> __device__ static void reduce(void *anywhere) {
    SCALAR_REDUCERS(sum, ANY(Scalar));
    SCALAR_REDUCERS(max, ANY(Scalar));
    SCALAR_REDUCERS(min, ANY(Scalar));
}

template<class... Scalars> __global__ static void reducers(void *anywhere) {
    (reduce<Scalars>(anywhere), ...);
    segops_vec3f &state = ANY(segops_vec3f);
    state = segops_warp_reduce(state, segops_by_sum_vec3f_join);
    state = segops_warp_reduce(state, segops_by_sum_vec3f_join, 8);
    state = segops_block_reduce(state, segops_by_sum_vec3f_join);
}

static void own_code(void) {
    linked = (void (*)(void))reducers<int8_t, uint16_t, int, unsigned, long long, uint64_t, float,
                                      double, segops_f16, segops_bf16, __half, __nv_bfloat16>;
}
#else
typedef struct args {
    float *x;
} args;
SEGOPS_FN float by_index(const args *a, int64_t i) { return a->x[i]; }
SEGOPS_FN float by_element(const args *a, segops_element e) { return a->x[e.index]; }
SEGOPS_FN void store(const args *a, segops_slot s, float total) { a->x[s.segment] = total; }
SEGOPS_FN void each(const args *a, segops_element e) { a->x[e.index] = 0; }
SEGOPS_FN bool wanted(const args *a, int64_t s) { return a->x[s] > 0; }
SEGOPS_REDUCTION(brief, args, segops_by_sum_f32, by_index, store);
SEGOPS_REDUCTION(full_if, args, segops_by_sum_f32, by_element, store, wanted);
SEGOPS_MAP(map, args, each);
SEGOPS_MAP(map_if, args, each, wanted);

static void own_code(void) {
    FUNCTION(segops_status, brief, CTX, SEG, args);
    FUNCTION(segops_status, full_if, CTX, SEG, args);
    FUNCTION(segops_status, map, CTX, SEG, args);
    FUNCTION(segops_status, map_if, CTX, SEG, args);
}
#endif

int main(void) {
    functions();
    own_code();
    linked = (void (*)(void))typed_calls;
    return 0;
}
