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
        title, _, *lines, _ = result.stdout.decode().splitlines()
        self.assertEqual(int(title.split()[1]), len(want))
        rows = [line.split(maxsplit=1) for line in lines]
        leaders = sorted(want.values(), reverse=True)[:10]
        self.assertEqual(len(rows), len(leaders))
        for (rank, node), leader in zip(rows, leaders):
            self.assertAlmostEqual(float(rank), want[node], delta=1e-8)
            self.assertAlmostEqual(float(rank), leader, delta=1e-8)
        return result

    def expect_links(self, links, text, remark=""):
        """The text must give these links, and that one remark or none."""
        with self.subTest(text):
            result = self.expect(expected_ranks(links), "-", text=text)
            self.assertIn(f" nodes, {len(links)} links,", result.stdout.decode())
            self.assertIn(remark, result.stderr.decode())
            self.assertEqual(result.stderr.count(b"\n"), 1 if remark else 0, result.stderr)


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
            EDGES.replace("\n", " # why\n"),
            EDGES.replace(" ", ",").replace("\n", ",,\n,,,\n"),
            MATRIX + ENTRIES,
            MATRIX + ENTRIES.replace("-3e0", "-0.3D+01"),
            MATRIX + ENTRIES.replace("-3e0", '"-3"'),
            "\n" + MATRIX.upper() + ENTRIES + "\n\n",
            MATRIX.replace("real", "complex") + ENTRIES.replace("\n", " 0\n"),
        ]:
            self.expect_links(links_of(EDGES), text)

    def test_headings_are_not_links(self):
        for heading in ["id1,id2", "from,to", '"from","to"', "Source,Target", "a,b"]:
            for text in [f"{heading}\n0,1\n1,2\n", f"{heading}\n0,1\n{heading}\n1,2\n"]:
                self.expect_links(links_of("0 1\n1 2"), text, "-:1: read as a heading")
        for heading in ["from to", "src dst", "FromNodeId\tToNodeId", "source_id;target_id"]:
            text = f"# title\n{heading}\na b\nb c\n"
            self.expect_links(links_of("a b\nb c"), text, "-:2: read as a heading")

    def test_a_heading_gives_the_columns(self):
        for text in [
            "u,v,score\na,b,1\na,c,3\n",
            "weight,target,source\n1,b,a\n3,c,a\n",
            ",from,to,weight\n0,a,b,1\n1,a,c,3\n",
            '"","from","to","value"\n"1","a","b",1\n"2","a","c",3\n',
            "Source,Target,Type,Label,Weight\na,b,Directed,,1\na,c,Directed,x y,3\n",
            "From Node\tTo Node\tlast seen\tweight\na\tb\t1 May\t1\na\tc\t2 May\t3\n",
        ]:
            self.expect_links(links_of("a b 1\na c 3"), text, '", and weigh "')
        text = "from,to,year\na,b,1990\na,c,2020\n"
        self.expect_links(links_of("a b\na c"), text, "no column is called weight")

    def test_a_first_link_is_not_a_heading(self):
        for text in ["id1 id2\nid2 id3", "fromage tomato\ntomato basil", "a b 2\na b 2\na c 1"]:
            self.expect_links(links_of(text), text)

    def test_doubts_get_a_remark(self):
        for text, remark in [
            ("person friend\nann bob", '-:1: read as an edge, though no other has "person"'),
            ("1 2\n2 3\n3 NA\nNA 1", '-:3: "NA" is a node of its own'),
            ("1 2\n2 3\n3 nan", '-:3: "nan" is a node of its own'),
            ("1 2.0\n2 1", '-:1: "2.0" is a node of its own'),
            ("1.0 2.0\n2.0 0", ""),
        ]:
            self.expect_links(links_of(text), text, remark)
        self.expect_links(links_of("1 2"), "#a b\n1 2\n#N/A 2\n#b 1\n", "-:3: read as a comment")

    def test_quotes_are_not_part_of_a_name(self):
        self.expect_links(links_of("a b\nb c"), '"a","b"\nb,c\n')
        links = [("New York", 'a "b", c', 1), ("#d", "New York", 1)]
        self.expect_links(links, '"New York" "a ""b"", c"\n"#d";"New York"\n')
        text = 'from,to\nNew York , "a ""b"", c"\n"#d",New York\n'
        self.expect_links(links, text, "read as a heading")

    def test_weights_in_quotes_and_dictionaries(self):
        for weight in [
            '"3"',
            "{'weight': 3}",
            '{"weight": 3.0, "a": 1}',
            "{'weight': np.float64(3.0)}",
            """{'a': "# {'weight': 9", 'b': {'weight': 9}, 'c': 'weight', 'weight': 3}""",
        ]:
            for gap in " ,\t":
                rows = [["0", "1", "{}"], ["0", "2", weight], ["0", "3", "{'colour': 'red'}"]]
                text = "\n".join(gap.join(row) for row in rows)
                self.expect_links(links_of("0 1\n0 2 3\n0 3"), text)

    def test_equal_ranks_go_by_name(self):
        lines = run("-", text="c b\nb a\na c\n").stdout.decode().splitlines()
        self.assertEqual([line.split()[1] for line in lines[2:-1]], ["a", "b", "c"])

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
            ("", "no edges"),
            ("from,to\n", "no edges"),
            ("1 2\n3\n", "-:2: expected FROM TO"),
            ("from,to\n1,2,3\n", "-:2: the heading has 2 fields, but this line has 3"),
            ("from,to,weight\n1,2\n", "-:2: the heading has 3 fields, but this line has 2"),
            ("from,to,weight\n1,2,\n", '-:2: the weight ""'),
            ("from,to,source\n1,2,3\n", '-:1: the columns "from" and "source" mean the same'),
            ("from;to;weight\n1;2;0,5\n", '-:2: the weight "0,5"'),
            ("from,to\na,Flat #5\n", '-:2: "#5" could be part of a name'),
            ("1;2;0,5\n", "-:1: mixed separators"),
            ("1\t2\n2\t3 4\n", "-:2: mixed separators"),
            ('1 2\n"3 4\n', "-:2: a quote is not closed"),
            ('"1"2 3\n', "-:1: expected a separator"),
            ("1 2 {'weight': None}\n", '-:1: the weight "None"'),
            ("1 2 {'weight': 3\n", "-:1: expected FROM TO"),
            ("a b 1x\na c 2\n", '-:1: the weight "1x"'),
            ("1 " * 100, "-:1: the line has more than 64 fields"),
            ("Route 66,7\n", "-:1: mixed separators"),
            ("% made by hand\n" + MATRIX + ENTRIES, "-:2: %%MatrixMarket must come first"),
            ("1,,2\n", "-:1: expected FROM TO"),
            ("1 2 3 4\n", "-:1: expected FROM TO"),
            ("1 2 heavy\n", "-:1: the weight"),
            ("1,2,#N/A\n", '-:1: the weight "#N/A"'),
            ("1 2 nan\n", "-:1: the weight"),
            ("1 2\r\n\r2 3\0\n", "-:3: a NUL byte"),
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
