"""The manual against the code: its C compiles, and its tables, links and chart are current."""

import pathlib
import re
import subprocess
import sys
import tempfile
import unittest

ROOT = pathlib.Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# What the fragments take for granted.
GIVEN = """
#define SEGOPS_CUSTOM
#include "segops.h"
extern segops_context ctx;
extern struct CUstream_st *stream;
extern int64_t n, m, entries, rows, max_pages;
extern int32_t *ids, *idx, *offsets, *order, *row_starts, *col, *live_pages;
extern uint8_t *active;
extern float *x, *y, *val, *out;
typedef int args;
float fetch(const args *, int64_t);
segops_by_argmax_f32 fetch_with_position(const args *, int64_t);
void store(const args *, segops_slot, float);
void store_best(const args *, segops_slot, segops_by_argmax_f32);
bool condition(const args *, int64_t);
typedef double T;
"""


def compile_c(source, *flags):
    command = ["cc", "-std=c11", "-pedantic-errors", "-Werror=incompatible-pointer-types"]
    command += [f"-I{ROOT}", "-x", "c", "-", *flags]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=False)


def as_file(block):
    if "SEGOPS_IMPLEMENTATION" in block or "int main" in block:
        return block
    if block.startswith("segops_status segops_"):
        return GIVEN + block
    outside, marker, inside = block.partition("/* in a function */")
    if not marker and not re.search("^(SEGOPS_|#)", block, re.MULTILINE):
        outside, inside = "", block
    return f"{GIVEN}{outside}\nvoid fragment(void) {{\n{inside}\n}}\n"


def built_pairs():
    source = '#include "segops.h"\n#define PAIR(op, type) @op type@\nSEGOPS_IMPL_PAIRS(PAIR)\n'
    return set(re.findall(r"@(\w+) (\w+)@", compile_c(source, "-E", "-P").stdout))


def table_rows(text):
    lines = [line for line in text.splitlines() if line.startswith("| ")]
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]


class Docs(unittest.TestCase):
    def test_every_block_of_c_compiles(self):
        blocks = [
            (page.name, block)
            for page in PAGES
            for block in re.findall(r"^```c\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
        ]
        self.assertGreater(len(blocks), 6)
        for name, block in blocks:
            with self.subTest(name, block=block):
                result = compile_c(as_file(block), "-fsyntax-only")
                self.assertEqual(result.returncode, 0, result.stderr)

    def test_the_first_program_prints_what_it_says(self):
        source = re.search(r"```c\n(.*?)```", PAGES[0].read_text(), re.DOTALL)[1]
        with tempfile.TemporaryDirectory() as folder:
            self.assertEqual(compile_c(source, "-lm", "-o", f"{folder}/first").stderr, "")
            printed = subprocess.run(
                [f"{folder}/first"], capture_output=True, text=True, check=True
            )
        self.assertIn(f"/* {printed.stdout.splitlines()[-1]} */", source)

    def test_the_table_of_pairs_matches_the_def_files(self):
        page = (ROOT / "docs/api.md").read_text()
        titles = ["### Operations by type", "### Wider results"]
        tables = [table_rows(page.split(title)[1].split("\n### ")[0]) for title in titles]
        listed = {
            (op, kind)
            for heading, *rows in tables
            for row in rows
            for op in re.findall(r"`(\w+)`", row[0])
            for kinds, mark in zip(heading[1:], row[1:], strict=True)
            for kind in re.findall(r"`(\w+)`", kinds)
            if mark
        }
        self.assertIn(("sum", "f32"), listed)
        self.assertEqual(listed, built_pairs(), "docs/api.md: update 'Operations by type'")

    def test_the_sample_of_pairs_has_every_operation_and_type(self):
        sample = re.findall(r"X\((\w+), (\w+)\)", (ROOT / "tests/shim/pairs.h").read_text())
        missing = set().union(*built_pairs()) - set().union(*sample)
        self.assertEqual(missing, set(), "name a pair in tests/shim/pairs.h, or CI runs no kernel")

    def test_every_public_call_is_described(self):
        manual = "".join(page.read_text() for page in PAGES)
        header = (ROOT / "segops.h").read_text()
        names = set(re.findall(r"\bsegops_(?!impl)(\w+?)(?:_i32|_i64)?\(", header))
        missing = {name for name in names if not re.search(rf"(`|segops_){name}\b", manual)}
        self.assertEqual(missing - {"bf16_to_f32", "f32_to_bf16"}, set())  # "the bf16 pair"

    def test_links_lead_somewhere(self):
        for page in PAGES:
            for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
                with self.subTest(page.name, path=path, anchor=anchor):
                    text = (page.parent / path if path else page).read_text()
                    titles = re.findall(r"^#+ (.*)", text.lower(), re.MULTILINE)
                    anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                    self.assertIn(anchor, ["", *anchors])

    def test_the_prototypes_are_those_of_the_header(self):
        printed = subprocess.check_output([sys.executable, ROOT / "packaging/prototypes.py"])
        self.assertEqual(printed.count(b"\nsegops_status "), len(built_pairs()))
        self.assertEqual(printed, (ROOT / "docs/prototypes.md").read_bytes())

    def test_the_table_of_routes_has_every_route(self):
        page = (ROOT / "docs/architecture.md").read_text()
        rows = table_rows(page.split("## Routes")[1].split("\n## ")[0])[1:]
        routes = re.findall(r"\bX\((\w+)\)", (ROOT / "impl/core/routes.h").read_text())
        self.assertEqual({row[1].strip("`") for row in rows}, set(routes))

    def test_the_chart_is_that_of_the_results(self):
        command = [sys.executable, ROOT / "bench/chart.py", ROOT / "bench/results/h100_sums.csv"]
        drawn = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        self.assertEqual(drawn, (ROOT / "docs/speed.svg").read_text())


if __name__ == "__main__":
    unittest.main()
