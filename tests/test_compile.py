"""What must compile, and what must not. Usage: test_compile.py LANGUAGE COMPILER..."""

import os
import pathlib
import subprocess
import sys
import tempfile
import unittest

ROOT = pathlib.Path(__file__).resolve().parent.parent
LANGUAGE, *COMPILER = sys.argv[1:]
STANDARD = {"c": "-std=c11", "c++": "-std=c++17"}.get(LANGUAGE)
STRICT = ["-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]

MISTAKES = [
    "segops_sum(&ctx, seg, x, &d)",
    "segops_sum(&ctx, seg, x, x)",
    "segops_sum(&ctx, seg, v, f)",
    "segops_sum(&ctx, seg, cuda_v, &cuda_net)",
    "segops_sum(&ctx, seg, (void *)f, f)",
    "segops_sum(&ctx, seg, (unsigned *)0, (unsigned *)0)",
    "segops_dot(&ctx, seg, x, y, f)",
    "segops_inner_products(&ctx, seg, x, x, f, f, &d)",
    "segops_mean(&ctx, seg, ids, &small)",
    "segops_max_norm(&ctx, seg, x, f)",
    "segops_count(&ctx, seg, f)",
    "segops_add(&ctx, seg, x, x, w)",
    "segops_mul(&ctx, seg, v, v, w)",
    "segops_matvec(&ctx, seg, v, v, w)",
    "segops_axpy(&ctx, seg, x, v, v)",
    "segops_axpby(&ctx, seg, x, x, y, x, f)",
    "segops_div(&ctx, 2, x, x, f)",
    "segops_counts_to_offsets(&ctx, 2, ids, index)",
    "segops_argmax(&ctx, seg, x, f, &small)",
    "segops_select(&ctx, 2, mask, index, &small)",
    "segops_group(&ctx, any, bounds, index, f, sizeof f)",
    "segops_mean_var(&ctx, seg, x, 1, f, &d)",
    "segops_softmax(&ctx, seg, ids, bounds)",
    "segops_permute(seg, mask)",
    "segops_subset(seg, x, 1)",
    "segops_live(seg, mask)",
    "segops_sorted_ids(x, 2, 1)",
    "segops_offsets((short *)0, 2, 1)",
]

# Foreign callers hold these as numbers, so each list may only grow at its end.
RELEASED = {
    "SEGOPS_": """OK ERROR_NULL_POINTER ERROR_MISALIGNED ERROR_SIZE ERROR_UNSUPPORTED ERROR_UNSORTED
        ERROR_MODIFIER ERROR_NOT_BUILT ERROR_CONTEXT ERROR_WORKSPACE ERROR_NO_GPU ERROR_WRONG_DEVICE
        ERROR_CAPTURING ERROR_OUT_OF_MEMORY ERROR_CUDA ERROR_BROKEN_SEGMENTS""",
    "SEGOPS_OP_": "SUM MEAN MAX MIN L2_NORM PROD LOGSUMEXP",
    "SEGOPS_TYPE_": "F16 BF16 F32 F64 I32 I64 VEC3H VEC3F VEC3D MAT33H MAT33F MAT33D",
}

DEBUG_PROGRAM = """
#define SEGOPS_DEBUG
#define SEGOPS_ONLY(X) X(sum, f32)
#define SEGOPS_IMPLEMENTATION
#include "segops.h"
#include "segops.h"
int main(void) {
    const int32_t unsorted[] = {1, 0}, sorted[] = {0, 1};
    const float x[] = {3, 4};
    float out[] = {9, 9};
    segops_context ctx;
    segops_init(&ctx);
    if (segops_sum(&ctx, segops_sorted_ids(unsorted, 2, 2), x, out) != SEGOPS_ERROR_BROKEN_SEGMENTS)
        return 1;
    if (out[0] != 9 || out[1] != 9)
        return 2;
    return segops_sum(&ctx, segops_sorted_ids(sorted, 2, 2), x, out) != SEGOPS_OK || out[1] != 4;
}
"""

HOOKS = """
#define SEGOPS_CUSTOM
#include "segops.h"
typedef struct { float *x; } args;
typedef struct { char bytes[128]; } state;
SEGOPS_FN state state_identity(void) { const state zero = {{0}}; return zero; }
SEGOPS_FN state state_join(state a, state b) { return a.bytes[0] ? a : b; }
SEGOPS_FN state fetch(const args *a, int64_t i) { return (void)a, (void)i, state_identity(); }
SEGOPS_FN void store(const args *a, segops_slot s, state all) { a->x[s.segment] = all.bytes[0]; }
SEGOPS_FN bool wanted(const args *a, int64_t s) { return a->x[s] > 0; }
SEGOPS_FN void each(const args *a, segops_element e) { a->x[e.index] = 0; }
SEGOPS_REDUCTION(op, args, state, fetch, store, wanted);
SEGOPS_MAP(visit, args, each);
int use(segops_context *ctx, segops_segments seg, args a) {
    return op(ctx, seg, a) != SEGOPS_OK || visit(ctx, seg, a) != SEGOPS_OK;
}
"""

BAD_HOOKS = [
    ("[128]", "[129]", "op: the state state is larger than 128 bytes"),
    ("int64_t i", "int i", "op: fetch must return state"),
    ("segops_slot s, state all", "state all, segops_slot s", "op: store must return void"),
    ("bool wanted", "int wanted", "op: wanted must return bool"),
    ("void each(const args", "void each(args", "visit: each must return void"),
]


def first_error(result):
    return next(line for line in result.stderr.splitlines() if "error" in line)


def compile_text(source, *flags):
    return subprocess.run(
        [*COMPILER, STANDARD, f"-I{ROOT}", "-x", LANGUAGE, "-", *flags],
        input=source,
        capture_output=True,
        text=True,
        env={**os.environ, "LC_ALL": "C"},
        check=False,
    )


class Compile(unittest.TestCase):
    calls = (ROOT / "tests/compile/calls.c").read_text()

    def test_right_calls_raise_no_warning(self):
        result = compile_text(self.calls, "-fsyntax-only", "-DMISTAKE=(void)0", *STRICT)
        self.assertEqual(result.returncode, 0, result.stderr)

    def test_a_wrong_type_is_an_error_even_with_warnings_off(self):
        for mistake in MISTAKES:
            with self.subTest(mistake):
                result = compile_text(self.calls, "-fsyntax-only", "-w", f"-DMISTAKE={mistake}")
                self.assertNotEqual(result.returncode, 0)

    def test_the_first_error_names_a_bad_pair(self):
        for pair, named in [
            ("summ, f32", "summ"),
            ("sum, f33", "f33"),
            ("mean, i32", "mean does not take i32"),
        ]:
            with self.subTest(pair):
                result = compile_text(
                    '#include "segops.h"',
                    "-fsyntax-only",
                    "-DSEGOPS_IMPLEMENTATION",
                    f"-DSEGOPS_ONLY(X)=X(max, f32) X({pair})",
                )
                self.assertIn(named, first_error(result))

    def test_released_enumerators_keep_their_values(self):
        checks = [
            f'SEGOPS_IMPL_ASSERT({prefix}{name} == {value}, "{prefix}{name} has moved");'
            for prefix, names in RELEASED.items()
            for value, name in enumerate(names.split())
        ]
        result = compile_text("\n".join(['#include "segops.h"', *checks]), "-fsyntax-only")
        self.assertEqual(result.returncode, 0, result.stderr)

    def test_right_hooks_raise_no_warning(self):
        result = compile_text(HOOKS, "-fsyntax-only", *STRICT)
        self.assertEqual(result.returncode, 0, result.stderr)

    def test_the_first_error_explains_a_bad_hook(self):
        for right, wrong, message in BAD_HOOKS:
            with self.subTest(wrong):
                result = compile_text(HOOKS.replace(right, wrong), "-fsyntax-only")
                self.assertIn(message, first_error(result))

    def test_debug_covers_the_operations_of_other_files(self):
        caller = """
        int main(void) {
            const int32_t unsorted[] = {1, 0};
            float x[] = {3, 4};
            const args a = {x};
            segops_context ctx;
            segops_init(&ctx);
            const segops_status status = visit(&ctx, segops_sorted_ids(unsorted, 2, 2), a);
            return status != SEGOPS_ERROR_BROKEN_SEGMENTS;
        }"""
        with tempfile.TemporaryDirectory() as folder:
            # The same operations again, which must not clash at the link.
            library = pathlib.Path(folder, "library.c")
            library.write_text(DEBUG_PROGRAM.split("int main")[0] + HOOKS.replace("use(", "use2("))
            result = compile_text(HOOKS + caller, library, "-o", f"{folder}/debug", "-lm")
            self.assertEqual(result.returncode, 0, result.stderr)
            self.assertEqual(subprocess.run([f"{folder}/debug"], check=False).returncode, 0)

    def test_debug_refuses_broken_segments_before_writing(self):
        with tempfile.TemporaryDirectory() as folder:
            program = f"{folder}/debug"
            result = compile_text(DEBUG_PROGRAM, "-o", program, "-lm", *STRICT)
            self.assertEqual(result.returncode, 0, result.stderr)
            self.assertEqual(subprocess.run([program], check=False).returncode, 0)


class Nvcc(unittest.TestCase):
    def build(self, source):
        with tempfile.TemporaryDirectory() as folder:
            path = pathlib.Path(folder, "hooks.cu")
            path.write_text(source)
            command = [*COMPILER, f"-I{ROOT}", "-ptx", path, "-o", f"{folder}/hooks.ptx"]
            return subprocess.run(command, capture_output=True, text=True, check=False)

    def test_the_first_error_explains_a_large_state(self):
        right, wrong, message = BAD_HOOKS[0]
        self.assertIn(message, first_error(self.build(HOOKS.replace(right, wrong))))

    def test_a_hook_without_its_qualifier_is_an_error(self):
        for hook in ["state fetch", "void store", "bool wanted", "void each", "state state_join"]:
            with self.subTest(hook):
                result = self.build(HOOKS.replace(f"SEGOPS_FN {hook}", f"static {hook}"))
                self.assertNotEqual(result.returncode, 0)
                self.assertIn(hook.split()[1], first_error(result))


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], "Nvcc" if LANGUAGE == "cuda" else "Compile"])
