/* The generic names: _Generic in C, overloads in C++. Both check every array's type, and take
 * float3, double3 and either spelling of a 64-bit integer for the segops type of that layout. */
#ifndef SEGOPS_IMPL_API_GENERIC_H
#define SEGOPS_IMPL_API_GENERIC_H

/* X(op, type) for each pair behind the generic name segops_<op>. Those are its own, unless a row
 * SEGOPS_IMPL_SERVES_<op> names another list: segops_add also takes a scalar beside a vector. */
#define SEGOPS_IMPL_SERVED(X, op)                                                                  \
    SEGOPS_IMPL_INVOKE(SEGOPS_IMPL_PICK_LIST, SEGOPS_IMPL_SERVES_##op, SEGOPS_IMPL_PAIRS_OF,       \
                       ~)(X, op)
#define SEGOPS_IMPL_SERVES_add ~, SEGOPS_IMPL_ADDITIONS
#define SEGOPS_IMPL_ADDITIONS(X, op) SEGOPS_IMPL_PAIRS_OF(X, op) SEGOPS_IMPL_MIXED_ADDITIONS(X)
#define SEGOPS_IMPL_MIXED_ADDITIONS(X)                                                             \
    SEGOPS_IMPL_PAIRS_OF(X, add_scalar) SEGOPS_IMPL_PAIRS_OF(X, add_to_scalar)
#define SEGOPS_IMPL_INVOKE(macro, ...) macro(__VA_ARGS__)
#define SEGOPS_IMPL_PICK_LIST(unused, list, ...) list

/* The compiler's message for a call that matches no pair, and for ids, offsets or a list. */
#define SEGOPS_IMPL_WRONG_ARRAYS(op)                                                               \
    "segops_" #op " does not take these types. No output may be const, and the arrays must hold "  \
    "one of:" SEGOPS_IMPL_SERVED(SEGOPS_IMPL_QUOTE_PAIR, op)
#define SEGOPS_IMPL_WRONG_INDEX(name)                                                              \
    #name " does not take these types. Its array must hold int32_t or int64_t"
#define SEGOPS_IMPL_QUOTE_PAIR(op, type)                                                           \
    SEGOPS_IMPL_INVOKE(SEGOPS_IMPL_QUOTE_TYPES, SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_HOLDS, op, type))
#define SEGOPS_IMPL_QUOTE_TYPES(types) " (" #types ")"
#define SEGOPS_IMPL_HOLDS(type, role, shape, name) SEGOPS_IMPL_SHAPED(, role, shape, type)
#define SEGOPS_IMPL_HOLDS_OPTION(type, name)

#ifndef __cplusplus

/* The code of the type that `p` points to, if its qualifier is `qualifier`; else `otherwise`. It
 * raises no error of its own, even if `p` is no pointer, or the program has no float3. */
#define SEGOPS_IMPL_CODE_CASE(qualifier, type) qualifier segops_##type * : segops_impl_code_##type,
#define SEGOPS_IMPL_CODE_IF_SIZE(bytes, type)                                                      \
    ((bytes) == sizeof(segops_##type) ? segops_impl_code_##type : segops_impl_code_other)
/* clang-format off */
#define SEGOPS_IMPL_CODE_STRUCT(p, theirs, type)                                                   \
    theirs *: SEGOPS_IMPL_CODE_IF_SIZE(sizeof *_Generic((p), theirs *: (p), default: ""), type)
#define SEGOPS_IMPL_CODE(qualifier, p, otherwise)                                                  \
    _Generic((p), SEGOPS_IMPL_FAMILY_all(SEGOPS_IMPL_CODE_CASE, qualifier) default:                \
        _Generic((p),                                                                              \
            qualifier segops_u8 *: segops_impl_code_u8,                                            \
            SEGOPS_IMPL_FAMILY_fp8(SEGOPS_IMPL_CODE_CASE, qualifier)                               \
            qualifier long long *: SEGOPS_IMPL_CODE_IF_SIZE(sizeof(long long), i64),               \
            qualifier long *: SEGOPS_IMPL_CODE_IF_SIZE(sizeof(long), i64),                         \
            SEGOPS_IMPL_CODE_STRUCT(p, qualifier struct float3, vec3f),                            \
            SEGOPS_IMPL_CODE_STRUCT(p, qualifier struct double3, vec3d),                           \
            default: (otherwise)))

/* A call's key is the type char (*)[code][code]..., with one dimension for each array. */
#define SEGOPS_IMPL_WRITES(p) [SEGOPS_IMPL_CODE(, p, segops_impl_code_other)]
#define SEGOPS_IMPL_READS(p) [SEGOPS_IMPL_READ_CODE(p)]
/* For an array that may be null. The conditional makes any kind of null a void *, and that gets the
 * code of `like`. */
#define SEGOPS_IMPL_OR_NULL(p, like, code) [_Generic(1 ? (p) : (void *)0, void *: (like), default: (code))]
#define SEGOPS_IMPL_READ_CODE(p) SEGOPS_IMPL_CODE(const, p, SEGOPS_IMPL_CODE(, p, segops_impl_code_other))
#define SEGOPS_IMPL_WRITES_OR_NULL(p, like) \
    SEGOPS_IMPL_OR_NULL(p, like, SEGOPS_IMPL_CODE(, p, segops_impl_code_other))
#define SEGOPS_IMPL_KEY_PART(type, role, shape, name)                                              \
    [SEGOPS_IMPL_SHAPED(segops_impl_code_, role, shape, type)]
#define SEGOPS_IMPL_KEY_PART_OPTION(type, name)
#define SEGOPS_IMPL_KEY_OF(op, type) char (*)SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_KEY_PART, op, type)
#define SEGOPS_IMPL_KEY_FITS(op, type) SEGOPS_IMPL_KEY_OF(op, type): 1,
#define SEGOPS_IMPL_KEY_CASE(op, type) SEGOPS_IMPL_KEY_OF(op, type): segops_##op##_##type,

/* The typed function for a key. Only a struct lets an expression hold an assertion, and the default
 * keeps a second error from following it. Compilers print each macro on the way to an assertion,
 * so here and in C++ none is wrapped in a helper. */
#define SEGOPS_IMPL_SELECT(op, key)                                                                \
    _Generic(((void)sizeof(struct {                                                                \
                 _Static_assert(_Generic((char (*)key)0,                                           \
                                         SEGOPS_IMPL_SERVED(SEGOPS_IMPL_KEY_FITS, op) default: 0), \
                                SEGOPS_IMPL_WRONG_ARRAYS(op));                                     \
                 char impl;                                                                        \
             }), (char (*)key)0),                                                                  \
        SEGOPS_IMPL_SERVED(SEGOPS_IMPL_KEY_CASE, op)                                               \
        default: (segops_status (*)(segops_context *, ...))0)
#define SEGOPS_IMPL_BY_INDEX(name, index)                                                          \
    _Generic(((void)sizeof(struct {                                                                \
                 _Static_assert(_Generic((char (*)SEGOPS_IMPL_READS(index))0,                      \
                                         char (*)[segops_impl_code_i32]: 1,                        \
                                         char (*)[segops_impl_code_i64]: 1, default: 0),           \
                                SEGOPS_IMPL_WRONG_INDEX(name));                                    \
                 char impl;                                                                        \
             }), (char (*)SEGOPS_IMPL_READS(index))0),                                             \
        char (*)[segops_impl_code_i32]: name##_i32, default: name##_i64)
#define SEGOPS_IMPL_LAYOUT(name, index, n, m)                                                      \
    SEGOPS_IMPL_BY_INDEX(name, index)((const void *)(index), n, m)

/* SEGOPS_IMPL_CALL_<inputs>_<outputs> */
#define SEGOPS_IMPL_CALL_0_1(op, ctx, seg, a)                                                      \
    SEGOPS_IMPL_SELECT(op, SEGOPS_IMPL_WRITES(a))(ctx, seg, (void *)(a))
#define SEGOPS_IMPL_CALL_0_2(op, ctx, seg, a, b, scratch, bytes)                                   \
    SEGOPS_IMPL_SELECT(op, SEGOPS_IMPL_WRITES(a) SEGOPS_IMPL_WRITES(b))                            \
    (ctx, seg, (void *)(a), (void *)(b), scratch, bytes)
#define SEGOPS_IMPL_CALL_1_1(op, ctx, seg, a, b)                                                   \
    SEGOPS_IMPL_SELECT(op, SEGOPS_IMPL_READS(a) SEGOPS_IMPL_WRITES(b))                             \
    (ctx, seg, (const void *)(a), (void *)(b))
#define SEGOPS_IMPL_CALL_1_2(op, ctx, seg, a, b, c)                                                \
    SEGOPS_IMPL_SELECT(op, SEGOPS_IMPL_READS(a) SEGOPS_IMPL_WRITES(b) SEGOPS_IMPL_WRITES(c))       \
    (ctx, seg, (const void *)(a), (void *)(b), (void *)(c))
#define SEGOPS_IMPL_CALL_1_2_WITH(op, ctx, seg, a, option, b, c)                                   \
    SEGOPS_IMPL_SELECT(op, SEGOPS_IMPL_READS(a) SEGOPS_IMPL_WRITES(b) SEGOPS_IMPL_WRITES(c))       \
    (ctx, seg, (const void *)(a), option, (void *)(b), (void *)(c))
#define SEGOPS_IMPL_CALL_2_1(op, ctx, seg, a, b, c)                                                \
    SEGOPS_IMPL_SELECT(op, SEGOPS_IMPL_READS(a) SEGOPS_IMPL_READS(b) SEGOPS_IMPL_WRITES(c))        \
    (ctx, seg, (const void *)(a), (const void *)(b), (void *)(c))
#define SEGOPS_IMPL_CALL_4_1(op, ctx, seg, a, b, c, d, e)                                          \
    SEGOPS_IMPL_SELECT(op, SEGOPS_IMPL_READS(a) SEGOPS_IMPL_READS(b) SEGOPS_IMPL_READS(c)          \
                           SEGOPS_IMPL_READS(d) SEGOPS_IMPL_WRITES(e))                             \
    (ctx, seg, (const void *)(a), (const void *)(b), (const void *)(c), (const void *)(d),         \
     (void *)(e))
#define SEGOPS_IMPL_CALL_2_3(op, ctx, seg, a, b, c, d, e)                                          \
    SEGOPS_IMPL_SELECT(op, SEGOPS_IMPL_READS(a) SEGOPS_IMPL_READS(b) SEGOPS_IMPL_WRITES(c)         \
                           SEGOPS_IMPL_WRITES(d) SEGOPS_IMPL_WRITES(e))                            \
    (ctx, seg, (const void *)(a), (const void *)(b), (void *)(c), (void *)(d), (void *)(e))
#define SEGOPS_IMPL_CALL_1_1_WITH(op, ctx, seg, a, option, b)                                      \
    SEGOPS_IMPL_SELECT(op, SEGOPS_IMPL_READS(a) SEGOPS_IMPL_WRITES(b))                             \
    (ctx, seg, (const void *)(a), option, (void *)(b))
#define SEGOPS_IMPL_CALL_RANKING(op, ctx, seg, a, option, b, c)                                    \
    SEGOPS_IMPL_SELECT(op, SEGOPS_IMPL_READS(a)                                                    \
                           SEGOPS_IMPL_WRITES_OR_NULL(b, SEGOPS_IMPL_READ_CODE(a))                 \
                           SEGOPS_IMPL_WRITES_OR_NULL(c, segops_impl_code_i64))                    \
    (ctx, seg, (const void *)(a), option, (void *)(b), (void *)(c))
#define SEGOPS_IMPL_CALL_FILTER(op, ctx, seg, a, b, c)                                             \
    SEGOPS_IMPL_SELECT(op, SEGOPS_IMPL_OR_NULL(a, segops_impl_code_u8, SEGOPS_IMPL_READ_CODE(a))   \
                           SEGOPS_IMPL_WRITES(b) SEGOPS_IMPL_WRITES(c))                            \
    (ctx, seg, (const void *)(a), (void *)(b), (void *)(c))
/* clang-format on */

#else

/* NOLINTBEGIN(bugprone-reserved-identifier): CUDA's names */
struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;
/* NOLINTEND(bugprone-reserved-identifier) */

extern "C++" {
namespace segops_impl {

/* Not <type_traits>: it would be most of the cost of including segops.h. */
template <bool condition>
struct only_if {};
template <>
struct only_if<true> {
    typedef int type;
};
template <class First, class Second>
struct same {
    static constexpr bool value = false;
};
template <class Both>
struct same<Both, Both> {
    static constexpr bool value = true;
};

/* Whether an array of Theirs can stand for an array of Ours. float3 is known by its members,
 * because declaring it here would clash with a program's own. */
template <class Ours, class Theirs, class = int>
struct stands_for : same<Ours, Theirs> {};
template <>
struct stands_for<segops_f16, __half> : same<int, int> {};
template <>
struct stands_for<segops_bf16, __nv_bfloat16> : same<int, int> {};
template <>
struct stands_for<segops_e4m3, __nv_fp8_e4m3> : same<int, int> {};
template <>
struct stands_for<segops_e5m2, __nv_fp8_e5m2> : same<int, int> {};
template <>
struct stands_for<segops_i64, long long> : same<int, int> {};
template <class Ours, class Theirs>
struct stands_for<Ours, Theirs,
                  typename only_if<same<decltype(Ours::x), decltype(Theirs::x)>::value &&
                                   same<decltype(Ours::y), decltype(Theirs::y)>::value &&
                                   same<decltype(Ours::z), decltype(Theirs::z)>::value &&
                                   sizeof(Ours) == sizeof(Theirs)>::type> : same<int, int> {};

/* The parameter type of an overload: converts from the pointers that fit, and no others. */
template <class Ours>
struct array_of {
    Ours *pointer;
    template <class Theirs, typename only_if<stands_for<Ours, Theirs>::value &&
                                             !same<Theirs, const Theirs>::value>::type = 0>
    array_of(Theirs *theirs) : pointer(reinterpret_cast<Ours *>(theirs)) {}
};
template <class Ours>
struct array_of<const Ours> {
    const Ours *pointer;
    template <class Theirs, typename only_if<stands_for<Ours, Theirs>::value>::type = 0>
    array_of(const Theirs *theirs) : pointer(reinterpret_cast<const Ours *>(theirs)) {}
};

/* The same for an array that may be null. */
template <class Ours>
struct array_or_null : array_of<Ours> {
    using array_of<Ours>::array_of;
    array_or_null(decltype(nullptr)) : array_of<Ours>(static_cast<Ours *>(nullptr)) {}
};

} // namespace segops_impl

#define SEGOPS_IMPL_PICK_HOLDER(rows, read, written, at)                                           \
    SEGOPS_IMPL_SECOND(SEGOPS_IMPL_HOLDER_##rows, array_of, ~)
#define SEGOPS_IMPL_HOLDER_optional ~, array_or_null
#define SEGOPS_IMPL_OVERLOAD_PARAMETER(type, role, shape, name)                                    \
    , segops_impl::SEGOPS_IMPL_ROLE_##role(SEGOPS_IMPL_PICK_HOLDER)<SEGOPS_IMPL_CONST(             \
          role) SEGOPS_IMPL_SHAPED(segops_, role, shape, type)>                                    \
          name
#define SEGOPS_IMPL_OVERLOAD_ARGUMENT(type, role, shape, name) , name.pointer
#define SEGOPS_IMPL_OVERLOAD_PARAMETER_OPTION(type, name) , type name
#define SEGOPS_IMPL_OVERLOAD_ARGUMENT_OPTION(type, name) , name
#define SEGOPS_IMPL_OVERLOAD_AS(name, op, type)                                                    \
    inline segops_status name(segops_context *ctx,                                                 \
                              SEGOPS_IMPL_WHERE(SEGOPS_IMPL_DECLARATOR, op)                        \
                                  SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_OVERLOAD_PARAMETER, op, type)) {  \
        return segops_##op##_##type(                                                               \
            ctx, SEGOPS_IMPL_WHERE(SEGOPS_IMPL_NAME, op)                                           \
                     SEGOPS_IMPL_ARRAYS(SEGOPS_IMPL_OVERLOAD_ARGUMENT, op, type));                 \
    }
#define SEGOPS_IMPL_OVERLOAD(op, type) SEGOPS_IMPL_OVERLOAD_AS(segops_##op, op, type)
#define SEGOPS_IMPL_OVERLOAD_ADD(op, type) SEGOPS_IMPL_OVERLOAD_AS(segops_add, op, type)
SEGOPS_IMPL_PAIRS(SEGOPS_IMPL_OVERLOAD)
SEGOPS_IMPL_MIXED_ADDITIONS(SEGOPS_IMPL_OVERLOAD_ADD)

#define SEGOPS_IMPL_OVERLOAD_LAYOUT(name, type)                                                    \
    inline segops_segments name(segops_impl::array_of<const segops_##type> index, int64_t n,       \
                                int64_t m) {                                                       \
        return name##_##type(index.pointer, n, m);                                                 \
    }
SEGOPS_IMPL_FAMILY_index(SEGOPS_IMPL_OVERLOAD_LAYOUT, segops_sorted_ids)
SEGOPS_IMPL_FAMILY_index(SEGOPS_IMPL_OVERLOAD_LAYOUT, segops_offsets)
SEGOPS_IMPL_FAMILY_index(SEGOPS_IMPL_OVERLOAD_LAYOUT, segops_padded)
SEGOPS_IMPL_FAMILY_index(SEGOPS_IMPL_OVERLOAD_LAYOUT, segops_unsorted_ids)

#define SEGOPS_IMPL_OVERLOAD_SCOPES(unused, type)                                                  \
    inline segops_segments segops_subset(                                                          \
        segops_segments seg, segops_impl::array_of<const segops_##type> list, int64_t count) {     \
        return segops_subset_##type(seg, list.pointer, count);                                     \
    }                                                                                              \
    inline segops_segments segops_live(segops_segments seg,                                        \
                                       segops_impl::array_of<const segops_##type> count) {         \
        return segops_live_##type(seg, count.pointer);                                             \
    }                                                                                              \
    inline segops_segments segops_gather(segops_segments seg,                                      \
                                         segops_impl::array_of<const segops_##type> index) {       \
        return segops_gather_##type(seg, index.pointer);                                           \
    }                                                                                              \
    inline segops_segments segops_permute(segops_segments seg,                                     \
                                          segops_impl::array_of<const segops_##type> order) {      \
        return segops_permute_##type(seg, order.pointer);                                          \
    }
SEGOPS_IMPL_FAMILY_index(SEGOPS_IMPL_OVERLOAD_SCOPES, ~)

/* nvcc quotes the preprocessed line of an error, and only a pragma can end a line in a macro. */
#if defined(__NVCC__) && defined(__GNUC__)
#define SEGOPS_IMPL_LINE_BREAK _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic pop")
#else
#define SEGOPS_IMPL_LINE_BREAK
#endif

/* An ellipsis loses to every other overload, so these take just the calls that fit none. Without
 * them, the compiler would list every overload. */
#define SEGOPS_IMPL_REFUSE_ARRAYS(unused, op)                                                      \
    template <bool segops_impl_fits = false>                                                       \
    segops_status segops_##op(...) {                                                               \
        static_assert(segops_impl_fits, SEGOPS_IMPL_WRONG_ARRAYS(op));                             \
        return {};                                                                                 \
    }                                                                                              \
    SEGOPS_IMPL_LINE_BREAK
#define SEGOPS_IMPL_REFUSE_INDEX(name)                                                             \
    template <bool segops_impl_fits = false>                                                       \
    segops_segments name(...) {                                                                    \
        static_assert(segops_impl_fits, SEGOPS_IMPL_WRONG_INDEX(name));                            \
        return {};                                                                                 \
    }
SEGOPS_IMPL_OPS(SEGOPS_IMPL_REFUSE_ARRAYS, ~)
SEGOPS_IMPL_REFUSE_INDEX(segops_sorted_ids)
SEGOPS_IMPL_REFUSE_INDEX(segops_offsets)
SEGOPS_IMPL_REFUSE_INDEX(segops_padded)
SEGOPS_IMPL_REFUSE_INDEX(segops_unsorted_ids)
SEGOPS_IMPL_REFUSE_INDEX(segops_subset)
SEGOPS_IMPL_REFUSE_INDEX(segops_live)
SEGOPS_IMPL_REFUSE_INDEX(segops_gather)
SEGOPS_IMPL_REFUSE_INDEX(segops_permute)
}

#endif
#endif
