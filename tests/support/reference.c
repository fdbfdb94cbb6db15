#include "reference.h"

#include <math.h>

static number part(const pair_info *pair, void *const *arrays, int array, int64_t i, int k) {
    const type_info *const type = pair->arrays[array].type;
    return read_number(type->scalar, arrays[array], i * type->parts + k);
}

static void add_term(expectation *to, int at, number term) {
    to->value[at] += term;
    to->scale[at] += fabsl(term);
}

static void add_products(expectation *to, int at, const pair_info *pair, void *const *arrays,
                         int left, int right, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
        for (int k = 0; k < pair->type->parts; ++k)
            add_term(to, at, part(pair, arrays, left, i, k) * part(pair, arrays, right, i, k));
}

/* Keeps NaN, which fmaxl does not. */
static number greater(number a, number b) { return isnan(a) || isnan(b) ? NAN : fmaxl(a, b); }

#define REFERENCE(op)                                                                              \
    static expectation expect_##op(const pair_info *pair, void *const *arrays, int64_t begin,      \
                                   int64_t end)

REFERENCE(sum) {
    expectation result = {{0}, {0}};
    if (is_integer(pair->type->scalar)) {
        uint64_t wrapped = 0;
        for (int64_t i = begin; i < end; ++i)
            wrapped += (uint64_t)(int64_t)part(pair, arrays, 0, i, 0);
        result.value[0] =
            (number)(pair->type->scalar == kind_i32 ? (int32_t)wrapped : (int64_t)wrapped);
        return result;
    }
    for (int64_t i = begin; i < end; ++i)
        for (int k = 0; k < pair->type->parts; ++k)
            add_term(&result, k, part(pair, arrays, 0, i, k));
    return result;
}

REFERENCE(mean) {
    expectation result = expect_sum(pair, arrays, begin, end);
    for (int k = 0; k < pair->type->parts && begin < end; ++k) {
        result.value[k] /= (number)(end - begin);
        result.scale[k] /= (number)(end - begin);
    }
    return result;
}

REFERENCE(component_sum) {
    expectation result = expect_sum(pair, arrays, begin, end);
    result.value[0] += result.value[1] + result.value[2];
    result.scale[0] += result.scale[1] + result.scale[2];
    return result;
}

REFERENCE(dot) {
    expectation result = {{0}, {0}};
    add_products(&result, 0, pair, arrays, 0, 1, begin, end);
    return result;
}

REFERENCE(inner_products) {
    expectation result = expect_dot(pair, arrays, begin, end);
    add_products(&result, 1, pair, arrays, 0, 0, begin, end);
    add_products(&result, 2, pair, arrays, 1, 1, begin, end);
    return result;
}

REFERENCE(max_norm) {
    number longest = 0;
    for (int64_t i = begin; i < end; ++i) {
        number square = 0;
        for (int k = 0; k < 3; ++k)
            square += part(pair, arrays, 0, i, k) * part(pair, arrays, 0, i, k);
        longest = greater(longest, sqrtl(square));
    }
    return (expectation){{longest}, {longest / 16}};
}

REFERENCE(rms_norm) {
    expectation squares = {{0}, {0}};
    add_products(&squares, 0, pair, arrays, 0, 0, begin, end);
    const number root = begin < end ? sqrtl(squares.value[0] / (number)(end - begin)) : 0;
    return (expectation){{root}, {root}};
}

REFERENCE(l2_norm) {
    expectation squares = {{0}, {0}};
    add_products(&squares, 0, pair, arrays, 0, 0, begin, end);
    return (expectation){{sqrtl(squares.value[0])}, {sqrtl(squares.value[0])}};
}

static number lowest(scalar_kind kind) {
    return !is_integer(kind) ? -INFINITY : kind == kind_i32 ? -0x1p31L : -0x1p63L;
}

REFERENCE(max) {
    number best = lowest(pair->type->scalar);
    for (int64_t i = begin; i < end; ++i)
        best = greater(best, part(pair, arrays, 0, i, 0));
    return (expectation){{best}, {0}};
}

REFERENCE(min) {
    number best = -lowest(pair->type->scalar) - 1;
    for (int64_t i = begin; i < end; ++i)
        best = -greater(-best, -part(pair, arrays, 0, i, 0));
    return (expectation){{best}, {0}};
}

REFERENCE(min_max) {
    return (expectation){{expect_min(pair, arrays, begin, end).value[0],
                          expect_max(pair, arrays, begin, end).value[0]},
                         {0}};
}

/* The first NaN, or else the first element that is the extreme. */
static expectation with_position(expectation best, const pair_info *pair, void *const *arrays,
                                 int64_t begin, int64_t end) {
    best.value[1] = -1;
    for (int64_t i = end - 1; i >= begin; --i)
        if (isnan(part(pair, arrays, 0, i, 0)) || part(pair, arrays, 0, i, 0) == best.value[0])
            best.value[1] = (number)i;
    return best;
}

REFERENCE(argmax) {
    return with_position(expect_max(pair, arrays, begin, end), pair, arrays, begin, end);
}

REFERENCE(argmin) {
    return with_position(expect_min(pair, arrays, begin, end), pair, arrays, begin, end);
}

/* Each factor may add one rounding. */
REFERENCE(prod) {
    const bool wraps = is_integer(pair->type->scalar);
    uint64_t wrapped = 1;
    number product = 1;
    for (int64_t i = begin; i < end; ++i) {
        if (wraps)
            wrapped *= (uint64_t)(int64_t)part(pair, arrays, 0, i, 0);
        else
            product *= part(pair, arrays, 0, i, 0);
    }
    if (wraps)
        product = (number)(pair->type->scalar == kind_i32 ? (int32_t)wrapped : (int64_t)wrapped);
    return (expectation){{product}, {fabsl(product) * (number)(end - begin) / 100}};
}

REFERENCE(weighted_sum) {
    expectation result = {{0}, {0}};
    for (int64_t i = begin; i < end; ++i)
        for (int k = 0; k < pair->type->parts; ++k)
            add_term(&result, k, part(pair, arrays, 0, i, 0) * part(pair, arrays, 1, i, k));
    return result;
}

REFERENCE(weighted_mean) {
    expectation result = expect_weighted_sum(pair, arrays, begin, end);
    number weight = 0;
    for (int64_t i = begin; i < end; ++i)
        weight += part(pair, arrays, 0, i, 0);
    for (int k = 0; k < pair->type->parts; ++k) {
        result.value[k] = weight != 0 ? result.value[k] / weight : 0;
        result.scale[k] = weight != 0 ? result.scale[k] / fabsl(weight) : 0;
    }
    return result;
}

REFERENCE(outer_sum) {
    expectation result = {{0}, {0}};
    for (int64_t i = begin; i < end; ++i)
        for (int k = 0; k < 9; ++k)
            add_term(&result, k, part(pair, arrays, 0, i, k / 3) * part(pair, arrays, 1, i, k % 3));
    return result;
}

REFERENCE(logsumexp) {
    const number top = expect_max(pair, arrays, begin, end).value[0];
    number sum = 0;
    for (int64_t i = begin; i < end; ++i)
        sum += expl(part(pair, arrays, 0, i, 0) - top);
    const number value = isinf(top) ? top : top + logl(sum);
    return (expectation){{value}, {1 + fabsl(value) / 16}};
}

/* In two passes. Rounding the mean may move each deviation a little. */
REFERENCE(mean_var) {
    expectation result = expect_mean(pair, arrays, begin, end);
    const number mean = result.value[0];
    for (int64_t i = begin; i < end && end - begin > pair_correction; ++i) {
        const number deviation = part(pair, arrays, 0, i, 0) - mean;
        add_term(&result, 1, deviation * deviation / (number)(end - begin - pair_correction));
    }
    result.scale[1] += fabsl(mean) * (sqrtl(result.value[1]) / 16 + fabsl(mean) * 1e-9L);
    return result;
}

REFERENCE(count) {
    (void)pair;
    (void)arrays;
    return (expectation){{(number)(end - begin)}, {0}};
}

expectation accumulated(expectation total, const pair_info *pair, const void *held, int64_t s) {
    const type_info *const type = pair->arrays[pair->arrays[2].type != NULL ? 2 : 1].type;
    const bool multiplies = strcmp(pair->op, "prod") == 0;
    for (int k = 0; k < type->parts; ++k) {
        const number old = read_number(type->scalar, held, s * type->parts + k),
                     own = total.value[k];
        if (pair->op[0] == 'm') {
            total.value[k] =
                strcmp(pair->op, "max") == 0 ? greater(old, own) : -greater(-old, -own);
        } else if (is_integer(type->scalar)) {
            const uint64_t a = (uint64_t)(int64_t)old, b = (uint64_t)(int64_t)own;
            const uint64_t wrapped = multiplies ? a * b : a + b;
            total.value[k] =
                (number)(type->scalar == kind_i32 ? (int32_t)wrapped : (int64_t)wrapped);
        } else if (multiplies) {
            total.value[k] *= old;
            total.scale[k] = 2 * total.scale[k] * fabsl(old);
        } else {
            add_term(&total, k, old);
        }
    }
    return total;
}

/* Component k, or the only one. */
static number operand(const pair_info *pair, void *const *arrays, int array, int64_t i, int64_t s,
                      int k) {
    const array_info *const info = &pair->arrays[array];
    return part(pair, arrays, array, is_per_element(info) ? i : s, k % info->type->parts);
}

/* A map's terms are exact in long double, or nearly, so it gets far less room than a sum. */
#define MAP_REFERENCE(op, ...)                                                                     \
    static expectation expect_##op(const pair_info *pair, void *const *arrays, int64_t i,          \
                                   int64_t s) {                                                    \
        expectation result = {{0}, {0}};                                                           \
        for (int k = 0; k < pair->type->parts; ++k) {                                              \
            const number terms[] = {__VA_ARGS__};                                                  \
            for (size_t term = 0; term < sizeof terms / sizeof *terms; ++term)                     \
                add_term(&result, k, terms[term]);                                                 \
            result.scale[k] /= 32;                                                                 \
        }                                                                                          \
        return result;                                                                             \
    }
#define ARRAY(array) operand(pair, arrays, array, i, s, k)
#define PRODUCT(j, row, column)                                                                    \
    (part(pair, arrays, 0, i, j) * part(pair, arrays, 1, s, 3 * (row) + (column)))

MAP_REFERENCE(broadcast, ARRAY(0))
MAP_REFERENCE(mul, ARRAY(0) * ARRAY(1))
MAP_REFERENCE(add, ARRAY(0), ARRAY(1))
MAP_REFERENCE(add_scalar, ARRAY(0), ARRAY(1))
MAP_REFERENCE(add_to_scalar, ARRAY(0), ARRAY(1))
MAP_REFERENCE(sub, ARRAY(0), -ARRAY(1))
MAP_REFERENCE(matvec, PRODUCT(0, 0, k), PRODUCT(1, 1, k), PRODUCT(2, 2, k))
MAP_REFERENCE(transform, PRODUCT(0, k, 0), PRODUCT(1, k, 1), PRODUCT(2, k, 2))
MAP_REFERENCE(axpy, ARRAY(0) * ARRAY(1), ARRAY(2))
MAP_REFERENCE(axpby, ARRAY(0) * ARRAY(1), ARRAY(2) * ARRAY(3))
MAP_REFERENCE(div, ARRAY(1) != 0 ? ARRAY(0) / ARRAY(1) : 0)

#define SCAN_REFERENCE(op)                                                                         \
    static void expect_##op(const pair_info *pair, void *const *arrays, int64_t begin,             \
                            int64_t end, scanned *each)

SCAN_REFERENCE(log_softmax) {
    const number top = expect_max(pair, arrays, begin, end).value[0];
    number sum = 0;
    for (int64_t i = begin; i < end; ++i)
        sum += expl(part(pair, arrays, 0, i, 0) - top);
    const number taken = logl(sum);
    for (int64_t i = begin; i < end; ++i) {
        const number value = top == -INFINITY ? top : part(pair, arrays, 0, i, 0) - top - taken;
        each[i - begin] = (scanned){value, 1 + fabsl(value) / 16};
    }
}

SCAN_REFERENCE(softmax) {
    expect_log_softmax(pair, arrays, begin, end, each);
    for (int64_t i = 0; i < end - begin; ++i)
        each[i].value = each[i].scale = expl(each[i].value);
}

SCAN_REFERENCE(softmax_backward) {
    const expectation dot = expect_dot(pair, arrays, begin, end);
    for (int64_t i = begin; i < end; ++i) {
        const number y = part(pair, arrays, 0, i, 0), dy = part(pair, arrays, 1, i, 0);
        each[i - begin] = (scanned){y * (dy - dot.value[0]), fabsl(y) * (fabsl(dy) + dot.scale[0])};
    }
}

SCAN_REFERENCE(log_softmax_backward) {
    const expectation sum = expect_sum(pair, arrays + 1, begin, end);
    for (int64_t i = begin; i < end; ++i) {
        const number share = expl(part(pair, arrays, 0, i, 0)), dy = part(pair, arrays, 1, i, 0);
        each[i - begin] = (scanned){dy - share * sum.value[0], fabsl(dy) + share * sum.scale[0]};
    }
}

SCAN_REFERENCE(cumsum) {
    const scalar_kind kind = pair->type->scalar;
    scanned sum = {0, 0};
    for (int64_t i = begin; i < end; ++i) {
        const number x = part(pair, arrays, 0, i, 0);
        const uint64_t wrapped =
            is_integer(kind) ? (uint64_t)(int64_t)sum.value + (uint64_t)(int64_t)x : 0;
        sum.value = kind == kind_i32   ? (int32_t)wrapped
                    : kind == kind_i64 ? (number)(int64_t)wrapped
                                       : sum.value + x;
        sum.scale += fabsl(x);
        each[i - begin] = sum;
    }
}

SCAN_REFERENCE(cumsum_exclusive) {
    if (begin < end) {
        each[0] = (scanned){0, 0};
        expect_cumsum(pair, arrays, begin, end - 1, each + 1);
    }
}

SCAN_REFERENCE(cummax) {
    number best = lowest(pair->type->scalar);
    for (int64_t i = begin; i < end; ++i) {
        best = greater(best, part(pair, arrays, 0, i, 0));
        each[i - begin] = (scanned){best, 0};
    }
}

SCAN_REFERENCE(cummin) {
    number best = -lowest(pair->type->scalar) - 1;
    for (int64_t i = begin; i < end; ++i) {
        best = -greater(-best, -part(pair, arrays, 0, i, 0));
        each[i - begin] = (scanned){best, 0};
    }
}

/* Each factor may add one rounding, in f64. */
SCAN_REFERENCE(cumprod) {
    const scalar_kind kind = pair->type->scalar;
    number product = 1;
    for (int64_t i = begin; i < end; ++i) {
        const number x = part(pair, arrays, 0, i, 0);
        const uint64_t wrapped =
            is_integer(kind) ? (uint64_t)(int64_t)product * (uint64_t)(int64_t)x : 0;
        product = kind == kind_i32   ? (int32_t)wrapped
                  : kind == kind_i64 ? (number)(int64_t)wrapped
                                     : product * x;
        each[i - begin] = (scanned){
            product, fabsl(product) * (kind == kind_f64 ? (number)(i - begin + 1) : 1) / 100};
    }
}

/* Each row of ops.def gets the function expect_<op>, unless it has a test of its own. */
typedef struct references {
    const char *op;
    reduction_reference *reduction;
    map_reference *map;
    scan_reference *scan;
} references;

#define REFERENCE_OF_reduction(op) .reduction = expect_##op
#define REFERENCE_OF_average REFERENCE_OF_reduction
#define REFERENCE_OF_tally REFERENCE_OF_reduction
#define REFERENCE_OF_map(op) .map = expect_##op
#define REFERENCE_OF_copy REFERENCE_OF_map
#define REFERENCE_OF_elementwise REFERENCE_OF_map
#define REFERENCE_OF_share(op) .scan = expect_##op
#define REFERENCE_OF_running REFERENCE_OF_share
#define REFERENCE_OF_contraction(op)
#define REFERENCE_OF_offsets(op)
#define REFERENCE_OF_ids(op)
#define REFERENCE_OF_prefix(op)
#define REFERENCE_OF_select(op)
#define REFERENCE_OF_group(op)
#define REFERENCE_OF_compact(op)
#define REFERENCE_OF_top(op)
#define REFERENCE_OF_bottom(op)
#define REFERENCE_OF_sort(op)
#define REFERENCE_OF_quantile(op)
#define PICK_REFERENCE(engine, family, form) REFERENCE_OF_##engine
#define REFERENCES(unused, name) {.op = #name, SEGOPS_IMPL_OP_##name(PICK_REFERENCE)(name)},

static const references *references_of(const char *op) {
    static const references all[] = {SEGOPS_IMPL_OPS(REFERENCES, ~){0}};
    const references *found = all;
    while (found->op != NULL && strcmp(found->op, op) != 0)
        ++found;
    return found;
}

reduction_reference *find_reduction_reference(const char *op) {
    return references_of(op)->reduction;
}
map_reference *find_map_reference(const char *op) { return references_of(op)->map; }
scan_reference *find_scan_reference(const char *op) { return references_of(op)->scan; }
