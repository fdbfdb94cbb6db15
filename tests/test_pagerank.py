"""The example, as a user runs it. Usage: test_pagerank.py PROGRAM [TEST...]

SEGOPS_DATA names a folder with cora.cites and adder_dcop_05.mtx.
"""

import collections
import os
import pathlib
import unittest

from example_runner import main, run

EDGES = "1 2\n1 3 3\n2 3\n3 1\n3 4\n"
MATRIX = "%%MatrixMarket matrix coordinate real general\n% a comment\n4 4 5\n"
ENTRIES = "1 2 1\n1 3 -3e0\n2 3 1\n3 1 1\n3 4 1\n"


def expected_ranks(links, nodes=()):
    nodes = {*nodes, *(node for link in links for node in link[:2])}
    weight_out = collections.Counter()
    for source, _, weight in links:
        weight_out[source] += weight
    rank = dict.fromkeys(nodes, 1 / len(nodes))
    for _ in range(150):
        stranded = sum(rank[node] for node in nodes if weight_out[node] == 0)
        following = dict.fromkeys(nodes, (0.15 + 0.85 * stranded) / len(nodes))
        for source, target, weight in links:
            following[target] += weight and 0.85 * rank[source] * weight / weight_out[source]
        rank = following
    return rank


def links_of(text):
    rows = [line.split() + ["1"] for line in text.splitlines()]
    return [(row[0], row[1], abs(float(row[2]))) for row in rows]


class Example(unittest.TestCase):
    def expect(self, want, *arguments, text=""):
        result = run(*arguments, text=text)
        self.assertEqual(result.returncode, 0, result.stderr)
        rows = [line.split() for line in result.stdout.decode().splitlines()[2:-1]]
        leaders = sorted(want.values(), reverse=True)[:10]
        self.assertEqual(len(rows), len(leaders))
        for (rank, node), leader in zip(rows, leaders):
            self.assertAlmostEqual(float(rank), want[node], delta=1e-8)
            self.assertAlmostEqual(float(rank), leader, delta=1e-8)


class Reading(Example):
    def test_built_in_graph(self):
        result = run()
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(result.stdout.decode().splitlines()[2].split()[1], "home")

    def test_spellings_read_the_same(self):
        for text in [
            EDGES,
            EDGES.replace(" ", ";"),
            EDGES.replace(" ", ", ").replace("\n", "\r\n"),
            EDGES.replace(" ", "\t").replace("\n", "\r"),
            "\ufeff# from to\n\n  " + EDGES.rstrip(),
            MATRIX + ENTRIES,
            "\n" + MATRIX.upper() + ENTRIES + "\n\n",
            MATRIX.replace("real", "complex") + ENTRIES.replace("\n", " 0\n"),
        ]:
            with self.subTest(text):
                self.expect(expected_ranks(links_of(EDGES)), "-", text=text)

    def test_reverse(self):
        links = [(target, source, weight) for source, target, weight in links_of(EDGES)]
        self.expect(expected_ranks(links), "--reverse", "-", text=EDGES)

    def test_a_symmetric_matrix_is_mirrored_and_keeps_lone_nodes(self):
        text = "%%MatrixMarket matrix coordinate pattern symmetric\n4 4 3\n2 1\n2 2\n3 2\n"
        links = links_of("2 1\n1 2\n2 2\n3 2\n2 3")
        self.expect(expected_ranks(links, "1234"), "-", text=text)

    def test_links_of_no_weight_lead_nowhere(self):
        self.expect({"a": 0.5, "b": 0.5}, "-", text="a b 0\n")
        self.expect({"1": 1}, "-", text=MATRIX.replace("4 4 5", "1 1 0"))

    def test_bad_input_is_named(self):
        for text, message in [
            ("", "no links"),
            ("1 2\n3\n", "-:2: expected FROM TO"),
            ("Source,Target\n1,2\n", "-:1: this looks like a heading"),
            ("1;2;0,5\n", "-:1: expected FROM TO"),
            ("Route 66,7\n", "-:1: mixed separators"),
            ("% made by hand\n" + MATRIX + ENTRIES, "-:2: %%MatrixMarket must come first"),
            ("1,,2\n", "-:1: expected FROM TO"),
            ("1 2 3 4\n", "-:1: expected FROM TO"),
            ("1 2 heavy\n", "-:1: the weight"),
            ("1 2 nan\n", "-:1: the weight"),
            ("1 2\0\n", "NUL"),
            (MATRIX.replace("coordinate", "array"), "-:1: expected %%MatrixMarket"),
            (MATRIX.replace("general", "odd"), "-:1: the symmetry"),
            (MATRIX.replace("4 4", "4 5"), "-:3: the matrix is not square"),
            (MATRIX + "1 2 1\n", "fewer entries"),
            (MATRIX + ENTRIES + "1 1 1\n", "-:9: the file has more entries"),
            (MATRIX + "0 2 1\n", "-:4: no such row"),
            (MATRIX + "1 5 1\n", "-:4: no such column"),
            (MATRIX + "1 2\n", "-:4: the entry has the wrong number"),
        ]:
            with self.subTest(text):
                result = run("-", text=text)
                self.assertEqual((result.returncode, result.stdout), (1, b""))
                self.assertIn(message, result.stderr.decode())


class RealData(Example):
    def text_of(self, name):
        path = pathlib.Path(os.environ.get("SEGOPS_DATA", ""), name)
        if not path.exists():
            self.skipTest(f"{path} is absent")
        return path.read_text()

    def test_citations(self):
        text = self.text_of("cora.cites")
        self.expect(expected_ranks(links_of(text)), "-", text=text)

    def test_circuit(self):
        text = self.text_of("adder_dcop_05.mtx")
        entries = [line for line in text.splitlines() if not line.startswith("%")][1:]
        self.expect(expected_ranks(links_of("\n".join(entries))), "-", text=text)


if __name__ == "__main__":
    main()
