"""Adds operations and a type to a copy of the headers, as docs/architecture.md says."""

import re
import shutil

from example_runner import main
from scratch_build import PRELUDE, ROOT, Scratch

ROWS = r"""
#define SEGOPS_IMPL_OP_weighted_dot(X) X(reduction, real_vec, triple)
#define SEGOPS_IMPL_OP_weigh(X)        X(reduction, vec,      weighing)
#define SEGOPS_IMPL_OP_shift(X)        X(map,       vec,      shifting)
#define SEGOPS_IMPL_FORM_triple(X, type) \
    X(type, weight, scalar, mass) X(type, source, whole, u) X(type, input, whole, v) \
    X(type, result, scalar, out)
#define SEGOPS_IMPL_FORM_weighing(X, type) \
    X(type, weight, scalar, w) X(type, source, whole, x) \
    X(type, result, whole, out) X(type, result, scalar, mass)
#define SEGOPS_IMPL_FORM_shifting(X, type) \
    X(type, input, whole, x) X(type, value, whole, by) \
    X(type, output, scalar, square) X(type, output, whole, out)
"""

WEIGHTED_DOT = """
SEGOPS_IMPL_STATE(weighted_dot, SEGOPS_IMPL_TYPED(segops_by_sum), 0)
SEGOPS_IMPL_LIFT(weighted_dot) { return mass * segops_impl_dot(u, v); }
SEGOPS_IMPL_FINISH(weighted_dot) { *out = total; }
"""

OF_VECTORS = """
SEGOPS_IMPL_STATE(weigh, SEGOPS_IMPL_SUMS(4), 0)
SEGOPS_IMPL_LIFT(weigh) {
    const SEGOPS_IMPL_SUMS(4) term = {{w * x.part[0], w * x.part[1], w * x.part[2], w}};
    return term;
}
SEGOPS_IMPL_FINISH(weigh) {
    SEGOPS_IMPL_EACH(3)
        out->part[k] = total.part[k];
    *mass = total.part[3];
}

SEGOPS_IMPL_APPLY(shift) {
    *out = segops_impl_add_scaled(x, 1, by);
    *square = segops_impl_dot(*out, *out);
}
"""

U32 = """
#define SEGOPS_IMPL_TYPE_u32(X, ...) X(__VA_ARGS__, u32, u32, i64, 1)
#define SEGOPS_IMPL_CONVERT_u32_i64(value) ((int64_t)(value))
#define SEGOPS_IMPL_CONVERT_i64_u32(value) ((uint32_t)(value))
"""

HEAD = """
#define SEGOPS_ONLY(X) X(weighted_dot, f16) X(weigh, vec3f) X(shift, vec3f) X(sum, u32)
#define SEGOPS_IMPLEMENTATION
#include "segops.h"
#include "impl/core/routes.h"
"""

# Small whole numbers, so that every order of joins gives the same result.
PROGRAM = r"""
enum { m = 400, n = 6000, width = 4 };
static int32_t starts[m + 1], segment_of[n], backwards[n], in_order[n];
static float a[n], b[n * width], c[n * width];

static void weighted_dot(segops_segments seg, int columns, bool gathers) {
    static segops_f16 mass[n], u[n * width], v[n * width], out[m * width];
    for (int i = 0; i < n * width; ++i) {
        mass[i % n] = segops_f32_to_f16(a[i % n]);
        u[i] = segops_f32_to_f16(b[i]), v[i] = segops_f32_to_f16(c[i]);
    }
    memset(out, 0x55, sizeof out);
    segops_f16 *const result = UP(segops_f16, out);
    seg = columns > 1 ? segops_rows(seg, columns) : seg;
    seg = gathers ? segops_gather(seg, UP(int32_t, backwards)) : seg;
    OK(segops_weighted_dot_f16(&ctx, seg, UP(segops_f16, mass), UP(segops_f16, u),
                               UP(segops_f16, v), result));
    DOWN(out, result);
    for (int at = 0; at < m * columns; ++at) {
        const int s = at / columns, k = at % columns;
        float sum = 0;
        for (int i = starts[s]; i < starts[s + 1]; ++i)
            sum += a[i] * b[(gathers ? backwards[i] : i) * columns + k] * c[i * columns + k];
        CHECK(segops_f16_to_f32(out[at]) == segops_f16_to_f32(segops_f32_to_f16(sum)));
    }
}

static void weigh(segops_segments seg) {
    static float out[3 * m], mass[m];
    memset(out, 0x55, sizeof out), memset(mass, 0x55, sizeof mass);
    segops_vec3f *const sums = UP(segops_vec3f, out);
    float *const masses = UP(float, mass);
    OK(segops_weigh_vec3f(&ctx, seg, UP(float, a), UP(segops_vec3f, b), sums, masses));
    DOWN(out, sums), DOWN(mass, masses);
    for (int at = 0; at < 3 * m; ++at) {
        float sum = 0, weight = 0;
        for (int i = starts[at / 3]; i < starts[at / 3 + 1]; ++i)
            sum += a[i] * b[3 * i + at % 3], weight += a[i];
        CHECK(out[at] == sum && mass[at / 3] == weight);
    }
}

/* With a skew, the two outputs are aligned differently. */
static void shift(segops_segments seg, int skew) {
    static float out[3 * n], square[n + 1];
    memset(out, 0x55, sizeof out), memset(square, 0x55, sizeof square);
    segops_vec3f *const moved = UP(segops_vec3f, out);
    float *const squares = UP(float, square);
    OK(segops_shift_vec3f(&ctx, seg, UP(segops_vec3f, b), UP(segops_vec3f, c), squares + skew,
                          moved));
    DOWN(out, moved), DOWN(square, squares);
    for (int i = 0; i < n; ++i) {
        float sum = 0;
        for (int k = 0; k < 3; ++k) {
            CHECK(out[3 * i + k] == b[3 * i + k] + c[3 * segment_of[i] + k]);
            sum += out[3 * i + k] * out[3 * i + k];
        }
        CHECK(square[i + skew] == sum);
    }
}

static void sum_u32(segops_segments seg) {
    static uint32_t x[n], out[m];
    for (uint32_t i = 0; i < n; ++i)
        x[i] = 0x9e3779b9U * (i + 1);
    memset(out, 0x55, sizeof out);
    uint32_t *const values = UP(uint32_t, x), *const sums = UP(uint32_t, out);
    CHECK(segops_sum(&ctx, segops_if_empty(seg, -1), values, sums) == SEGOPS_ERROR_MODIFIER);
    OK(segops_sum(&ctx, segops_if_empty(seg, 4e9), values, sums));
    DOWN(out, sums);
    for (int s = 0; s < m; ++s) {
        uint32_t sum = starts[s] == starts[s + 1] ? 4000000000U : 0;
        for (int i = starts[s]; i < starts[s + 1]; ++i)
            sum += x[i];
        CHECK(out[s] == sum);
    }
}

int main(void) {
    OK(segops_init(&ctx));
    for (int s = 0; s < m; ++s) /* short, empty and single ones, and then a long one */
        starts[s + 1] = s == m - 1 ? n : starts[s] + (s < 100 ? s % 23 : s >= 200);
    for (int s = 0; s < m; ++s)
        for (int i = starts[s]; i < starts[s + 1]; ++i)
            segment_of[i] = s, in_order[i] = backwards[n - 1 - i] = i, a[i] = (float)(rand() % 3);
    for (int i = 0; i < n * width; ++i)
        b[i] = (float)(rand() % 5 - 2), c[i] = (float)(rand() % 5 - 2);

    const segops_segments layouts[] = {segops_offsets(UP(int32_t, starts), n, m),
                                       segops_sorted_ids(UP(int32_t, segment_of), n, m)};
    for (int k = 0; k < 2; ++k) {
        for (int route = 0; route < segops_impl_route_count; ++route) {
            ctx.impl.forced_route = (uint8_t)route;
            weighted_dot(layouts[k], 1, false);
            weigh(layouts[k]);
            shift(layouts[k], k);
            sum_u32(layouts[k]);
        }
        ctx.impl.forced_route = segops_impl_route_whole;
        shift(segops_permute(layouts[k], UP(int32_t, in_order)), 0);
        weighted_dot(layouts[k], width, false);
        weighted_dot(layouts[k], width, true);
    }
    printf("%d\n", segops_on_gpu(&ctx));
    return 0;
}
"""


class Extended(Scratch):
    def setUp(self):
        super().setUp()
        self.include = self.folder / "segops"
        shutil.copytree(ROOT / "impl", self.include / "impl")
        for name in ["segops.h", "segops_impl.cuh", "ops.def", "dtypes.def"]:
            shutil.copy(ROOT / name, self.include)

        self.add("ops.def", ROWS)
        self.add("ops.def", " X(with, weighted_dot) X(with, weigh) X(with, shift)", "X(with, sum)")
        self.add("impl/math/families/real_vec.h", WEIGHTED_DOT)
        self.add("impl/math/families/vec.h", OF_VECTORS)

        self.add("segops.h", " typedef uint32_t segops_u32;", "typedef int64_t segops_i64;")
        self.add("segops.h", " X(SEGOPS_TYPE_U32, u32)", "X(SEGOPS_TYPE_MAT33D, mat33d)")
        self.add("dtypes.def", U32)
        self.add("dtypes.def", " X(op, u32)", "#define SEGOPS_IMPL_FAMILY_int(X, op)")

    def add(self, name, text, after=None):
        path = self.include / name
        old = path.read_text()
        self.assertTrue(after is None or old.count(after) == 1, after)
        path.write_text(old.replace(after, after + text) if after else old + text)

    def errors(self):
        (self.folder / "main.c").write_text(HEAD)
        result = self.attempt(*self.command("cpu"), "-fsyntax-only")
        self.assertNotEqual(result.returncode, 0)
        return result.stderr


class Host(Extended):
    def test_on_the_cpu(self):
        self.run_on("cpu", HEAD + PRELUDE + PROGRAM)

    def test_under_the_shim(self):
        self.run_on("shim", HEAD + PRELUDE + PROGRAM)

    def test_a_typo_is_reported_at_its_own_line(self):
        path = self.include / "impl/math/families/vec.h"
        text = path.read_text().replace("*mass = total.part[3]", "*mass = total.prat[3]")
        path.write_text(text)
        line = text[: text.index("prat")].count("\n") + 1
        report = self.errors()
        self.assertEqual(set(re.findall(r"(\w+\.h:\d+):\d+: error", report)), {f"vec.h:{line}"})
        self.assertLess(report.count("\n"), 25)

    def test_a_role_that_the_engine_lacks_is_an_error(self):
        self.add("ops.def", " X(type, value, scalar, centre)", "X(type, weight, scalar, mass)")
        self.assertIn("weighted_dot: a reduction takes", self.errors())


class Gpu(Extended):
    def test_on_a_gpu(self):
        self.run_on("gpu", HEAD + PRELUDE + PROGRAM)


if __name__ == "__main__":
    main(first_test=1)
