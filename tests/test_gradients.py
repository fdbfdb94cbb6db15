"""Compiles each row of docs/gradients.md, and checks it against finite differences on the CPU."""

import pathlib
import re
import subprocess
import tempfile
import unittest

ROOT = pathlib.Path(__file__).resolve().parent.parent
PAGE = (ROOT / "docs/gradients.md").read_text()
ROWS = re.findall(
    r"^\| `((?:\w+\.)?\w+\([\w, .]+\))` \| (`.*) \|$", PAGE.partition("\n## ")[2], re.M
)
PROTOTYPES = {
    (op, kind): parameters.split(", ")[2:]
    for op, kind, parameters in re.findall(
        r"segops_(\w+?)(?<!_to)_(f64|vec3d)\((.*)\);", (ROOT / "docs/prototypes.md").read_text()
    )
}

# n equals m, and every array has room for as many matrices. What a call does not use stays 0.
HARNESS = r"""
#define SEGOPS_IMPLEMENTATION
#include "segops.h"
#include <stdio.h>
#include <stdlib.h>

enum { n = 8, room = 9 * n, slots = 5 };
/* Segment 2 is out of scope, and the last element is padding. */
static const int32_t to[n] = {0, 0, 0, 2, 3, 7, 7, n}, from[n] = {5, 0, 2, 2, 7, 5, 1, 5};
static const int32_t back_ids[n] = {5, 0, 2, -1, 7, 5, 1, -1};
static const uint8_t mask[n] = {1, 1, 0, 1, 1, 1, 1, 1};
static double given[slots][room], arrays[slots][room], seeds[slots][room], found[slots][room];
static double t[n], u[2 * n], spare[room];
static int32_t c[n];
static int64_t p[2 * n];
static char scratch[1 << 14];
static segops_context ctx;
static segops_segments seg, reversed, elements, segments, chosen, edges, back;

#define OK(call) if ((call) != SEGOPS_OK) exit(puts(segops_last_error(&ctx)))

static void describe(int heads) {
    seg = segops_scratch(segops_where(segops_sorted_ids(to, n, n), mask), scratch, sizeof scratch);
    reversed = segops_reversed(seg);
    elements = segments = segops_uniform(1, n);
    chosen = segops_scratch(segops_unsorted_ids(p, 2 * n, n), scratch, sizeof scratch);
    back = segops_scratch(segops_unsorted_ids(back_ids, n, n), scratch, sizeof scratch);
    edges = segops_rows(segops_gather(seg, from), 6);
    back = segops_rows(segops_gather(back, to), 6);
    if (heads > 1)
        edges = segops_heads(edges, heads), back = segops_heads(back, heads);
}

static double loss(void (*pass)(int), unsigned reads, unsigned writes) {
    double sum = 0;
    for (int k = 0; k < slots * room; ++k)
        arrays[k / room][k % room] = reads >> k / room & 1 ? given[k / room][k % room] : 0;
    pass(0);
    for (int k = 0; k < slots * room; ++k)
        if ((writes >> k / room & 1) && isfinite(arrays[k / room][k % room]))
            sum += seeds[k / room][k % room] * arrays[k / room][k % room];
    return sum;
}

static void check(const char *name, void (*pass)(int), unsigned reads, unsigned writes, int heads,
                  int used) {
    double worst = 0, size = 0;
    describe(heads);
    for (int k = 0; k < slots * room; ++k) {
        given[k / room][k % room] = 0.5 + rand() / (double)RAND_MAX;
        seeds[k / room][k % room] = k % room < used ? rand() / (double)RAND_MAX - 0.3 : 0;
        found[k / room][k % room] = 0;
        c[k % n] = k % n + 1;
        t[k % n] = u[k % n] = spare[k % room] = 0;
        p[k % (2 * n)] = -1;
    }
    loss(pass, reads, writes);
    for (int k = 0; k < slots * room; ++k)
        seeds[k / room][k % room] *= arrays[k / room][k % room] != 0;
    pass(1);
    for (int k = 0; k < slots * room; ++k) {
        double *const x = &given[k / room][k % room], kept = *x;
        *x = kept + 1e-6;
        const double above = loss(pass, reads, writes);
        *x = kept - 1e-6;
        const double slope = (above - loss(pass, reads, writes)) / 2e-6;
        const double off = fabs(slope - found[k / room][k % room]);
        *x = kept;
        worst = off > worst || isnan(off) ? off : worst;
        size += fabs(slope);
    }
    printf("%s %s\n", name, worst < 1e-7 && size > 0.1 ? "agrees" : "differs");
}
"""


def statement(step):
    call = re.fullmatch(r"(?:(\w+)\.)?(\w+)\((.*)\)", step)
    if call:
        return f"OK(segops_{call[2]}(&ctx, {call[1] or 'seg'}, {call[3]}));"
    return f"for (int s = 0, i = 0; s < n; ++s, ++i) {step};"


def case(name, forward, backward, kind, parameters):
    """A function for both passes, and the call that checks it."""
    names = re.search(r"\((.*)\)", forward)[1].split(", ")
    arrays = [
        (slot, given, re.search(r"segops_\w+", parameter)[0], "const" in parameter)
        for slot, (given, parameter) in enumerate(zip(names, parameters, strict=True))
        if "*" in parameter and given not in "cp"
    ]
    outputs = [slot for slot, _, _, is_input in arrays if not is_input]
    updates = forward.startswith("axpy")
    inputs = [slot for slot, _, _, is_input in arrays if is_input or updates]
    lines = [f"segops_{kind} *v = (void *)spare;"]
    for slot, given, held, _ in arrays:
        lines.append(f"{held} *{given} = (void *)arrays[{slot}];")
        if slot in inputs:
            lines.append(f"{held} *d{given} = (void *)found[{slot}];")
        if slot in outputs:
            lines.append(f"{held} *g{given * (len(outputs) > 1)} = (void *)seeds[{slot}];")
    steps = " ".join(map(statement, re.findall(r"`(.*?)`", backward)))
    lines.append(f"if (backward) {{ {steps} }} else {{ {statement(forward)} }}")
    reads, writes = (sum(1 << slot for slot in slots) for slots in (inputs, outputs))
    heads = 2 if re.match(r"edges\.(weighted|element)", forward) else 1
    used = f"n * sizeof(segops_{kind}) / 8" if updates else "room"
    return (
        f"static void {name}(int backward) {{ {' '.join(lines)} }}\n",
        f'check("{forward} {kind}", {name}, {reads}, {writes}, {heads}, {used});',
    )


def op_of(forward):
    return re.search(r"(\w+)\(", forward)[1]


def verdicts(rows):
    cases = [
        case(f"pass_{number}_{kind}", forward, backward, kind, parameters)
        for number, (forward, backward) in enumerate(rows)
        for (op, kind), parameters in PROTOTYPES.items()
        if op == op_of(forward) and (kind == "f64" or not forward.startswith("edges"))
    ]
    functions, calls = ("\n".join(parts) for parts in zip(*cases))
    pairs = " ".join(f"X({op}, {kind})" for op, kind in PROTOTYPES)
    source = f"#define SEGOPS_ONLY(X) X(count, i32) X(cummax, i64) {pairs}\n"
    source += f"{HARNESS}{functions}int main(void) {{ OK(segops_init_cpu(&ctx)); {calls} }}"
    with tempfile.TemporaryDirectory() as folder:
        command = ["cc", "-std=c11", f"-I{ROOT}", "-x", "c", "-", "-lm", "-o", f"{folder}/check"]
        subprocess.run(command, input=source, text=True, check=True)
        return subprocess.check_output([f"{folder}/check"], text=True).splitlines()


class Gradients(unittest.TestCase):
    def test_every_real_operation_has_a_row(self):
        self.assertEqual({op_of(forward) for forward, _ in ROWS}, {op for op, _ in PROTOTYPES})

    def test_every_row_agrees_and_a_wrong_one_would_not(self):
        *lines, wrong = verdicts([*ROWS, ("l2_norm(x, out)", "`mul(x, g, dx)`")])
        self.assertGreater(len(lines), len(ROWS))
        self.assertEqual([line for line in lines if not line.endswith(" agrees")], [])
        self.assertTrue(wrong.endswith(" differs"))


if __name__ == "__main__":
    unittest.main()
