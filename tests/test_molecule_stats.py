"""The example, as a user runs it. Usage: test_molecule_stats.py PROGRAM [TEST...]

SEGOPS_DATA names a folder with solvent_xtb_test.xyz.
"""

import math
import os
import pathlib
import unittest

from example_runner import main, run

HEADER = "Properties=species:S:1:pos:R:3:forces:R:3"
SAMPLE = f"2\n{HEADER}\nO 0 0 1 2 3 6\nH 1 2 4 0 0 -1\n0\nnothing\n1\nplain\nAr 7 8 9\n"
SAMPLE_ROWS = [[0, 2, 0.5, 1, 2.5, 2, 3, 5, 7, 5], [1, 0], [2, 1, 7, 8, 9]]


class Example(unittest.TestCase):
    def rows(self, *arguments, text=""):
        result = run(*arguments, text=text)
        self.assertEqual(result.returncode, 0, result.stderr)
        title, *lines = result.stdout.decode().splitlines()
        self.comments = [line for line in lines if line.startswith("#")]
        self.remarks = result.stderr.decode()
        lines = lines[len(self.comments) + 1 :]
        self.assertRegex(title, "on the CPU$" if "--cpu" in arguments else "on the [CG]PU$")
        return [[float(field) for field in line.split()] for line in lines]


class Reading(Example):
    def test_built_in_batch(self):
        rows = self.rows()
        self.assertEqual([row[1] for row in rows], [3, 2, 1])
        self.assertEqual(rows[1][2:], [4.54, 0, 0, 0, 0, 0, 1.2, 1.2])

    def test_spellings_read_the_same(self):
        for name, text in {
            "as it is": SAMPLE,
            "CRLF": SAMPLE.replace("\n", "\r\n"),
            "CR": SAMPLE.replace("\n", "\r"),
            "tabs": SAMPLE.replace(" ", "\t"),
            "indented": SAMPLE.replace("\n", " \n  "),
            "blank lines": "\n" + SAMPLE.replace("\n", "\n \n"),
            "no last newline": SAMPLE.rstrip(),
            "byte order mark": "\ufeff" + SAMPLE,
            "blank comments": SAMPLE.replace("nothing", "").replace("plain", ""),
            "numeric comments": SAMPLE.replace("nothing", "5").replace("plain", "E 1 2 3"),
            "quoted": SAMPLE.replace(
                HEADER, f'a="Properties=x y" {HEADER.replace("=", "=" + chr(34))}"'
            ),
            "stray quotes": SAMPLE.replace(HEADER, f'a=5" b="c {HEADER}'),
            "long line": SAMPLE.replace(HEADER, "x" * 100000 + " " + HEADER),
            "named forces": SAMPLE.replace("forces", "REF_forces"),
            "Fortran exponents": SAMPLE.replace("7 8 9", "0.7D+01 8d0 90.0D-1"),
        }.items():
            with self.subTest(name):
                self.assertEqual(self.rows("--cpu", "-", text=text), SAMPLE_ROWS)
                self.assertEqual((self.comments, self.remarks), ([], ""))

    def test_undeclared_columns_get_one_remark(self):
        rows = self.rows("-", text="2\n\nH 1 2 3 0.25\nH 3 4 5 0.25\n")
        self.assertEqual(rows, [[0, 2, 2, 3, 4]])
        self.assertRegex(self.remarks, r"^.*-:3: no Properties name these 5 columns.*\n$")

    def test_a_choice_of_force_columns_is_named(self):
        def frame(*names):
            declared = "".join(f":{name}:R:3" for name in names)
            forces = "".join(f" {k + 1} 0 0" for k in range(len(names)))
            return f"1\nProperties=pos:R:3{declared}\n0 0 0{forces}\n"

        both = frame("dft_forces", "ml_forces")
        for text, forces, named in [
            (both * 2, [1, 1], [(0, "dft_forces")]),
            (frame("ml_forces", "forces", "dft_forces"), [2], [(0, "forces")]),
            (frame("velocities", "forces") * 2, [2, 2], []),
            (frame("dft_forces") + both, [1, 1], [(1, "dft_forces")]),
            (frame("forces_a") + frame("forces_ab"), [1, 1], [(1, "forces_ab")]),
            (both + frame("ml_forces", "forces"), [1, 2], [(0, "dft_forces"), (1, "forces")]),
        ]:
            with self.subTest(text):
                self.assertEqual([row[5] for row in self.rows("-", text=text)], forces)
                lines = [f"# from frame {f}, the forces are the column {name}" for f, name in named]
                self.assertEqual(self.comments, lines)

    def test_properties_give_the_columns(self):
        text = "1\nProperties=ml_force:R:3:id:I:2:forces:R:3:pos:R:3\n9 9 9 0 0 0 3 4 1 2 3\n"
        self.assertEqual(self.rows("-", text=text), [[0, 1, 1, 2, 3, 0, 3, 4, 5, 5]])

    def test_a_broken_file_gets_its_line_and_cause(self):
        for old, new, message in [
            ("2\nP", "two\nP", ':1: expected a frame\'s atom count, but found "two"'),
            ("2\nP", "-2\nP", ":1: expected a frame's atom count"),
            ("2\nP", "1\nP", ":4: expected a frame's atom count"),
            ("2\nP", "3\nP", ":5: an atom needs 7 columns, but this line has 1"),
            ("1\nplain", "9" * 18 + "\nplain", ":9: the file ends after 1 of the 9999"),
            ("Ar 7 8 9\n", "", ":8: the file ends after 0 of the 1 atoms that line 7"),
            ("1 2 4", "1 2x 4", ':4: column 3, "2x", is not a finite number'),
            ("3 6", "nan 6", ':3: column 6, "nan", is not a finite number'),
            ("3 6", "3 6 1", ":3: an atom needs 7 columns, but this line has 8"),
            ("plain\nAr 7", "\nAr x", ':9: column 2, "x"'),
            ("pos:R:3", "pos:R:2", ":2: Properties has no pos:R:3"),
            ("forces:R:3", "positions:R:3", ":2: Properties has two columns of positions"),
            ("1 2 4", "1 2d 4", ':4: column 3, "2d", is not a finite number'),
            ("forces:R:3", "forces:R", ":2: Properties needs name:type:count"),
            ("Ar", "A\0", ":9: a NUL byte"),
            (SAMPLE, "\n", ": no frames"),
        ]:
            with self.subTest(message):
                result = run("-", text=SAMPLE.replace(old, new))
                self.assertEqual((result.returncode, result.stdout), (1, b""))
                self.assertIn(message, result.stderr.decode())

    def test_bad_arguments(self):
        for arguments, message in [
            (["missing.xyz"], "missing.xyz: No such file"),
            (["."], ".: Is a directory"),
            (["--fast"], "usage"),
            (["a", "b"], "usage"),
        ]:
            result = run(*arguments)
            self.assertEqual(result.returncode, 1)
            self.assertIn(message, result.stderr.decode())


class RealData(Example):
    def test_solvent_frames_on_each_back_end(self):
        path = pathlib.Path(os.environ.get("SEGOPS_DATA", ""), "solvent_xtb_test.xyz")
        if not path.exists():
            self.skipTest(f"{path} is absent")
        lines = iter(path.read_text().splitlines())
        expected = []
        for count in map(int, lines):
            next(lines)
            atoms = [[float(field) for field in next(lines).split()[1:]] for _ in range(count)]
            sums = [math.fsum(column) for column in zip(*atoms)]
            norms = [math.hypot(*atom[4:7]) for atom in atoms]
            centroid = [total / count for total in sums[:3]]
            rms = math.hypot(*norms) / math.sqrt(count)
            expected.append([len(expected), count, *centroid, *sums[4:7], max(norms), rms])

        tolerances = [(0, 0)] * 2 + [(0, 1e-6)] * 3 + [(1e-3, 1e-13)] * 3 + [(1e-5, 0)] * 2
        for arguments in [[], ["--cpu"]]:
            rows = self.rows(*arguments, path)
            self.assertEqual([len(row) for row in rows], [10] * 1000)
            for row, want in zip(rows, expected):
                for got, value, (relative, absolute) in zip(row, want, tolerances):
                    close = math.isclose(got, value, rel_tol=relative, abs_tol=absolute)
                    self.assertTrue(close, f"{row} is not {want}")


if __name__ == "__main__":
    main()
