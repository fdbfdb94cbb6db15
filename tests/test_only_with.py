"""SEGOPS_ONLY_WITH, for built-ins, hooks and programs."""

import re

from example_runner import main
from scratch_build import PRELUDE, WARNINGS, Scratch

HEAD = """
#define SEGOPS_ONLY(X) X(sum, f32) X(mul, f32) X(cumsum, f32) X(div, f32)
#define SEGOPS_ONLY_WITH(X) LIST
#define SEGOPS_IMPLEMENTATION
#define SEGOPS_CUSTOM
#include "segops.h"

typedef struct { const float *x; float *out; } args;
SEGOPS_FN float fetch(const args *a, int64_t i) { return a->x[i]; }
SEGOPS_FN void store(const args *a, segops_slot at, float sum) { a->out[at.segment] = sum; }
SEGOPS_REDUCTION(hooked_sum, args, segops_by_sum_f32, fetch, store);
SEGOPS_FN void length(const args *a, segops_team *t) {
    if (t->rank == 0)
        a->out[t->segment] = (float)t->length;
}
SEGOPS_PROGRAM(lengths, args, length);
"""

# Every layout gives two segments of three ones, and no modifier changes the first one's result.
PROGRAM = r"""
static float *x, *out;

static void expect(segops_status status, const char *missing, int at, float value) {
    float got[6] = {0};
    if (missing != NULL) {
        CHECK(status == SEGOPS_ERROR_NOT_BUILT);
        CHECK(strstr(segops_last_error(&ctx), missing) != NULL);
    } else {
        OK(status);
    }
    DOWN(got, out);
    CHECK(got[at] == (missing != NULL ? 0 : value));
    memset(got, 0, sizeof got);
    OK(segops_copy(&ctx, out, got, sizeof got));
}

static const char *unlisted(const char *name) {
    return name == NULL || strstr("LIST", name) != NULL ? NULL : name;
}

static void call_all(segops_segments seg, const char *name) {
    const char *const missing = unlisted(name);
    const args a = {x, out};
    expect(segops_sum(&ctx, seg, x, out), missing, 0, 3);
    expect(segops_mul(&ctx, seg, x, x, out), missing, 2, 1);
    expect(segops_cumsum(&ctx, seg, x, out), missing, 2, 3);
    expect(hooked_sum(&ctx, seg, a), missing, 0, 3);
    expect(lengths(&ctx, seg, a), missing, 0, 3);
}

int main(void) {
    const float ones[] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}, zeros[6] = {0};
    const int32_t offsets[] = {0, 3, 6}, ids[] = {0, 0, 0, 1, 1, 1}, order[] = {0, 1, 2, 3, 4, 5};
    const uint8_t mask[] = {1, 0};
    OK(segops_init(&ctx));
    x = UP(float, ones), out = UP(float, zeros);
    const segops_segments by_offsets = segops_offsets(UP(int32_t, offsets), 6, 2);
    const segops_segments by_ids = segops_sorted_ids(UP(int32_t, ids), 6, 2);
    call_all(by_offsets, "offsets");
    call_all(by_ids, "sorted_ids");
    call_all(segops_uniform(3, 2), "uniform");

    const segops_segments seg = unlisted("offsets") == NULL   ? by_offsets
                                : unlisted("uniform") == NULL ? segops_uniform(3, 2)
                                                              : by_ids;
    int32_t *const counting = UP(int32_t, order);
    call_all(segops_where(seg, UP(uint8_t, mask)), "where");
    call_all(segops_range(seg, 0, 1), "range");
    call_all(segops_subset(seg, counting, 1), "subset");
    call_all(segops_live(seg, counting + 1), "live");
    call_all(segops_permute(seg, counting), "permute");
    call_all(segops_longest(segops_max_blocks(seg, 1), 3), NULL);
    expect(segops_sum(&ctx, segops_if_empty(seg, 1), x, out), NULL, 0, 3);
    expect(segops_sum(&ctx, segops_invariant(seg), x, out), unlisted("invariant"), 0, 3);
    expect(segops_cumsum(&ctx, segops_invariant(seg), x, out), unlisted("invariant"), 2, 3);
    expect(segops_sum(&ctx, segops_rows(seg, 1), x, out), unlisted("rows"), 0, 3);
    expect(segops_sum(&ctx, segops_gather(seg, counting), x, out), unlisted("gather"), 0, 3);
    expect(segops_sum(&ctx, segops_rows(seg, 2), x, out), unlisted("rows"), 3, 3);
    expect(segops_sum(&ctx, segops_axis(2, 3, 2, 1), x, out), unlisted("axis"), 3, 3);
    expect(segops_div(&ctx, 6, x, counting, out), NULL, 2, 0.5F);
    printf("%d\n", segops_on_gpu(&ctx));
    return 0;
}
"""


class OnlyWith(Scratch):
    def check(self, target):
        self.command(target)  # a skip within a subtest would be reported as a pass
        for names in [
            "X(offsets)",
            "X(offsets) X(subset) X(gather)",
            "X(sorted_ids) X(where) X(range) X(permute)",
            "X(sorted_ids) X(live) X(axis)",
            "X(uniform) X(rows) X(invariant)",
        ]:
            with self.subTest(names):
                self.run_on(target, (HEAD + PRELUDE + PROGRAM).replace("LIST", names))


class Host(OnlyWith):
    def test_on_the_cpu(self):
        self.check("cpu")

    def test_under_the_shim(self):
        self.check("shim")

    def test_a_typo_is_named_in_the_first_error(self):
        (self.folder / "main.c").write_text(HEAD.replace("LIST", "X(offsets) X(wehre)"))
        report = self.attempt(*self.command("cpu"), "-fsyntax-only").stderr
        self.assertIn("wehre", re.search("error: .*", report)[0])


class Nvcc(OnlyWith):
    def test_kernels_are_few_and_named_after_their_operations(self):
        self.need("nvcc")
        uses = "int use(segops_context *c, segops_segments s, args a) "
        uses += "{ return hooked_sum(c, s, a) + lengths(c, s, a); }"
        (self.folder / "main.cu").write_text(HEAD.replace("LIST", "X(offsets)") + uses)
        strict = ["-Werror=all-warnings", "-Xcompiler=" + ",".join(WARNINGS)]
        self.succeed("nvcc", "-c", "--keep", *strict, f"-I{self.include}", "main.cu")
        kernels = re.findall(r"\.entry (\w+)", (self.folder / "main.ptx").read_text())
        for name, count in {"sum_f32": 1, "mul_f32": 3, "hooked_sum": 2, "lengths": 1}.items():
            self.assertEqual(sum(f"_{name}_gpu" in kernel for kernel in kernels), count, name)


class Gpu(OnlyWith):
    def test_on_a_gpu(self):
        self.check("gpu")


if __name__ == "__main__":
    main(first_test=1)
