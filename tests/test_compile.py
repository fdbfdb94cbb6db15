"""What must compile, and what must not. Usage: test_compile.py LANGUAGE COMPILER..."""

import os
import pathlib
import re
import shutil
import subprocess
import sys
import tempfile
import unittest

ROOT = pathlib.Path(__file__).resolve().parent.parent
LANGUAGE, *COMPILER = sys.argv[1:]
STANDARD = {"c": "-std=c11", "c++": "-std=c++17"}.get(LANGUAGE)
STRICT = ["-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]

MISTAKES = [
    "segops_max(&ctx, seg, x, &d)",
    "segops_sum(&ctx, seg, x, x)",
    "segops_sum(&ctx, seg, v, f)",
    "segops_sum(&ctx, seg, cuda_w, &net)",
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
    "segops_top_k(&ctx, seg, x, 1, &d, index)",
    "segops_sort(&ctx, seg, x, 0, NULL, bounds)",
    "segops_compact(&ctx, seg, NULL, bounds, index)",
    "segops_permute(seg, mask)",
    "segops_subset(seg, x, 1)",
    "segops_live(seg, mask)",
    "segops_sorted_ids(x, 2, 1)",
    "segops_offsets((short *)0, 2, 1)",
    "segops_offsets((unsigned *)0, 2, 1)",
    "segops_unsorted_ids((uint64_t *)0, 2, 1)",
    "segops_gather(seg, (struct incomplete *)0)",
    "segops_sum(&ctx, seg, ids, &d)",
    "segops_count(&ctx, seg, small)",
]
CALLS = (ROOT / "tests/compile/calls.c").read_text()

# For one mistake. Most of it is the compiler's trail of macros.
MOST_LINES, MOST_BYTES = 25, 2500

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
SEGOPS_FN void routine(const args *a, segops_team *t) {
    const state all = segops_team_reduce(t, state_identity(), state_join);
    SEGOPS_FOR(t, i) a->x[i] = all.bytes[0];
}
SEGOPS_PROGRAM(step, args, routine, wanted);
int use(segops_context *ctx, segops_segments seg, args a) {
    return op(ctx, seg, a) != SEGOPS_OK || visit(ctx, seg, a) || step(ctx, seg, a);
}
"""

BAD_HOOKS = [
    ("[128]", "[129]", "op: the state state is larger than 128 bytes"),
    ("int64_t i", "int i", "op: fetch must return state"),
    ("segops_slot s, state all", "state all, segops_slot s", "op: store must return void"),
    ("bool wanted", "int wanted", "op: wanted must return bool"),
    ("void routine(const args", "void routine(args", "step: routine must return void"),
    ("#define SEGOPS_CUSTOM", "#define SEGOPS_CUSTOM\n#define SEGOPS_GPU_ONLY", "with nvcc"),
    ("SEGOPS_FOR(t, i)", "SEGOPS_FOR(t, j) SEGOPS_FOR(t, i)", "SEGOPS_FOR cannot nest"),
    ("= all.bytes[0];\n}\nSEGOPS_P", "= segops_team_max(t, all).bytes[0];\n}\nSEGOPS_P", "scalars"),
    ("void each(const args", "void each(args", "visit: each must return void"),
]


def first_error(result):
    return next(line for line in result.stderr.splitlines() if "error" in line)


def refusal(mistake):
    return mistake.split("(")[0] + " does not take these types"


def compile_text(source, *flags, compiler=COMPILER):
    return subprocess.run(
        [*compiler, STANDARD, f"-I{ROOT}", "-x", LANGUAGE, "-", *flags],
        input=source,
        capture_output=True,
        text=True,
        env={**os.environ, "LC_ALL": "C"},
        check=False,
    )


class Messages(unittest.TestCase):
    def check_one_short_error(self, result, mistake):
        self.assertNotEqual(result.returncode, 0)
        self.assertIn(refusal(mistake), first_error(result))
        text = result.stderr.replace(str(ROOT), "")
        self.assertEqual(text.count("error:"), 1, text)
        self.assertLessEqual(len(text.splitlines()), MOST_LINES, text)
        self.assertLessEqual(len(text), MOST_BYTES, text)


class GenericNames(Messages):
    compiler = COMPILER

    def attempt(self, statement, *flags):
        flags = ["-fsyntax-only", f"-DMISTAKE={statement}", *flags]
        return compile_text(CALLS, *flags, compiler=self.compiler)

    def test_right_calls_raise_no_warning(self):
        result = self.attempt("(void)0", *STRICT)
        self.assertEqual(result.returncode, 0, result.stderr)

    def test_a_wrong_type_is_one_short_error_even_with_warnings_off(self):
        head = CALLS[: CALLS.index("#ifdef MISTAKE")]
        declarations = re.sub(r"^    EXPECT\(.*?\);$", "", head, flags=re.MULTILINE | re.DOTALL)
        for mistake in MISTAKES:
            with self.subTest(mistake):
                source = f"{declarations}{mistake};}}"
                result = compile_text(source, "-fsyntax-only", "-w", compiler=self.compiler)
                self.check_one_short_error(result, mistake)

    def test_the_error_lists_the_types_that_would_do(self):
        for mistake, listed in [
            ("segops_argmax(&ctx, seg, x, f, f)", "(f32 f32 i64)"),
            ("segops_add(&ctx, seg, x, x, w)", "(vec3f f32 vec3f)"),
            ("segops_sum(&ctx, seg, y, d)", "(f64 f64)"),
            ("segops_offsets(x, 2, 1)", "int32_t or int64_t"),
        ]:
            with self.subTest(mistake):
                self.assertIn(listed, first_error(self.attempt(mistake, "-w")))


@unittest.skipUnless(shutil.which("clang-22") or shutil.which("clang"), "clang is absent")
class GenericNamesInClang(GenericNames):
    compiler = [shutil.which("clang-22") or "clang"]


class Compile(unittest.TestCase):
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


class Nvcc(Messages):
    def build(self, source):
        with tempfile.TemporaryDirectory() as folder:
            path = pathlib.Path(folder, "hooks.cu")
            path.write_text(source)
            command = [*COMPILER, f"-I{ROOT}", "-ptx", path, "-o", f"{folder}/hooks.ptx"]
            return subprocess.run(command, capture_output=True, text=True, check=False)

    def test_a_wrong_type_is_one_short_error(self):
        for mistake in ["segops_sum(&ctx, seg, ids, &d)", "segops_offsets((unsigned *)0, 2, 1)"]:
            with self.subTest(mistake):
                self.check_one_short_error(
                    self.build(f"#define MISTAKE {mistake}\n{CALLS}"), mistake
                )

    def test_the_first_error_explains_a_large_state(self):
        right, wrong, message = BAD_HOOKS[0]
        self.assertIn(message, first_error(self.build(HOOKS.replace(right, wrong))))

    def test_a_teams_join_without_its_qualifier_is_an_error(self):
        first = "static state first(state a, state) { return a; }\nSEGOPS_FN void routine"
        source = HOOKS.replace("SEGOPS_FN void routine", first).replace("state_join);", "first);")
        self.assertIn("first", first_error(self.build(source)))

    def test_a_hook_without_its_qualifier_is_an_error(self):
        for hook in ["state fetch", "void store", "bool wanted", "void each", "state state_join"]:
            with self.subTest(hook):
                result = self.build(HOOKS.replace(f"SEGOPS_FN {hook}", f"static {hook}"))
                self.assertNotEqual(result.returncode, 0)
                self.assertIn(hook.split()[1], first_error(result))


if __name__ == "__main__":
    classes = ["Nvcc"] if LANGUAGE == "cuda" else ["GenericNames", "GenericNamesInClang", "Compile"]
    unittest.main(argv=[sys.argv[0], *classes])
