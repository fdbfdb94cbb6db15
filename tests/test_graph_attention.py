"""The example against a layer written in Python. Usage: test_graph_attention.py PROGRAM [TEST...]

SEGOPS_DATA names a folder with cora.cites.
"""

import collections
import math
import os
import pathlib
import unittest

from example_runner import main, run

HEADS, FEATURES = 4, 8
WIDTH = HEADS * FEATURES
EDGES = "a b\nc b\nb é\nd é\nb a\né b\n"


def random_rows(count, seed):
    values = []
    for _ in range(count * WIDTH):
        seed = (seed * 1664525 + 1013904223) % 2**32
        values.append((seed >> 8) / 2**23 - 1)
    return [values[row * WIDTH : (row + 1) * WIDTH] for row in range(count)]


def attend(x, node, sources):
    """Each neighbour's share of the node's attention, and the node's first output."""
    for_source, for_target = random_rows(2, 2)
    shares, output = collections.Counter(), 0
    for head in range(HEADS):
        columns = range(head * FEATURES, (head + 1) * FEATURES)
        own = sum(for_target[f] * x[node][f] for f in columns)
        scores = [own + sum(for_source[f] * x[s][f] for f in columns) for s in sources]
        weights = [math.exp(score if score > 0 else 0.2 * score) for score in scores]
        total = sum(weights)
        for source, weight in zip(sources, weights):
            shares[source] += weight / total / HEADS
            output += weight / total * x[source][0] if head == 0 else 0
    return shares, output


class Example(unittest.TestCase):
    def rows_of(self, *arguments, text=""):
        result = run(*arguments, text=text)
        self.assertEqual(result.returncode, 0, result.stderr)
        return [line.split() for line in result.stdout.decode().splitlines()]

    def expect(self, plain, text=None):
        names = plain.split()
        sources = {name: [] for name in names}
        for source, target in zip(names[::2], names[1::2]):
            sources[target].append(source)
        x = dict(zip(sources, random_rows(len(sources), 1)))
        busiest = sorted(sources, key=lambda node: -len(sources[node]))[:5]

        counts, _, *rows, _ = self.rows_of("-", text=text or plain)
        self.assertEqual((int(counts[1]), int(counts[3])), (len(sources), len(names) // 2))
        self.assertEqual([row[0] for row in rows], busiest)
        for node, degree, neighbour, share, output in rows:
            shares, want = attend(x, node, sources[node])
            self.assertEqual(int(degree), len(sources[node]))
            self.assertEqual(neighbour, max(shares, key=shares.get, default="-"))
            self.assertAlmostEqual(float(share), shares[neighbour], delta=2e-5)
            self.assertAlmostEqual(float(output), want, delta=2e-5)


class Reading(Example):
    def test_built_in_graph(self):
        rows = self.rows_of()
        self.assertEqual(rows[2][:2], ["ann", "4"])
        self.assertEqual(rows[-2], ["eve", "0", "-", "0.00000", "0.00000"])

    def test_separators_line_ends_and_comments(self):
        for gap, end in [(" ", "\n"), ("\t", "\r"), (",", "\r\n"), (" ; ", " # why\n\n ")]:
            with self.subTest(gap=gap, end=end):
                text = EDGES.replace(" ", gap).replace("\n", end)
                self.expect(EDGES, text)
                self.expect(EDGES, f"\ufeff# source target{end}% more{end}{text.rstrip()}")

    def test_comment_lines_are_counted(self):
        counts = self.rows_of("-", text="% title\na b\n\n#tag b\n")[0]
        self.assertEqual(counts[3:7], ["1", "edges,", "2", "comment"])

    def test_headings_are_not_edges(self):
        for heading in ["id1,id2", "from,to", '"from","to"']:
            with self.subTest(heading):
                self.expect("0 1\n1 2", f"{heading}\n0,1\n1,2\n")
        self.expect("a b\nc b", "target,source\nb,a\nb,c\n")

    def test_quotes_are_not_part_of_a_name(self):
        self.expect("a b\nb c", '"a","b"\nb,c\n')

    def test_weights_are_ignored_with_a_remark(self):
        for weight, remarks in [("{}", 0), ("1", 0), ('"2.5"', 1), ("{'weight': 4}", 1)]:
            with self.subTest(weight):
                text = EDGES.replace("\n", f" {weight}\n")
                self.expect(EDGES, text)
                self.assertEqual(run("-", text=text).stderr.count(b"ignores the edges' w"), remarks)

    def test_a_matrix(self):
        banner = "%%MatrixMarket matrix coordinate pattern general\n"
        self.expect("1 2\n3 2\n2 1", banner + "3 3 3\n1 2\n3 2\n2 1\n")
        rows = self.rows_of("-", text=banner + "1 1 0\n")
        self.assertEqual(rows[2], ["1", "0", "-", "0.00000", "0.00000"])

    def test_self_loops_and_repeated_edges(self):
        self.expect("a a")
        self.expect("a b\nb b\na b\nc b\na b\n")

    def test_one_node_with_many_neighbours(self):
        self.expect("".join(f"{k} hub\n{k} {k * k % 701}\n" for k in range(20000)))

    def test_bad_input_is_named(self):
        lines = ["a", "a,", ",b", "a,,b", "a b 1 2", '"a b"', "a #b"]
        cases = {f"x y\r\n\r{line}\n": "-:3: expected FROM TO" for line in lines}
        cases["x y\nNew York,b\n"] = "-:2: mixed separators"
        cases["x y\nNew York b\n"] = '-:2: the weight "b"'
        cases["# nothing\n"] = "no edges"
        cases["a b\r\nc\0 d\n"] = "-:2: a NUL byte"
        for text, message in cases.items():
            with self.subTest(text):
                self.expect_refusal(message, "-", text=text)

    def test_bad_arguments_are_named(self):
        self.expect_refusal("absent.txt: ", "absent.txt")
        self.expect_refusal("usage", "--help")
        self.expect_refusal("usage", "one", "two")

    def expect_refusal(self, message, *arguments, text=""):
        result = run(*arguments, text=text)
        self.assertIn(message, result.stderr.decode())
        self.assertEqual((result.returncode, result.stdout), (1, b""))


class RealData(Example):
    def test_citations_in_both_directions(self):
        cora = pathlib.Path(os.environ.get("SEGOPS_DATA", "")) / "cora.cites"
        if not cora.exists():
            self.skipTest(f"{cora} is absent")
        text = cora.read_text()
        self.assertEqual(self.rows_of(str(cora))[0][1:5], ["2708", "nodes,", "5429", "edges,"])
        self.expect(text)
        self.expect("\n".join(" ".join(line.split()[::-1]) for line in text.splitlines()))


if __name__ == "__main__":
    main()
