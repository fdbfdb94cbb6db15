"""The Meson options and ./run commands of release 0.1.0, a record that may only be added to.

compile/released.c holds the names of the library. Usage: test_release.py BUILD_FOLDER
"""

import json
import os
import pathlib
import shutil
import subprocess
import sys
import tempfile
import unittest

from example_runner import main

ROOT = pathlib.Path(__file__).resolve().parent.parent
FEATURE = ("combo", {"enabled", "disabled", "auto"})
OPTIONS = {
    "cuda": FEATURE,
    "gpu_pairs": ("combo", {"all", "sample", "checked"}),
    "gpu_arch": ("string", set()),
    "tests": FEATURE,
    "cmocka_dir": ("string", set()),
    "shared": ("boolean", set()),
    "mpi": FEATURE,
}
SUITES = {"compile", "install", "docs", "examples"}
CMOCKA_SUITES = {"cpu", "shim", "gpu"}
EXAMPLES = [
    "fire",
    "graph_attention",
    "molecule_stats",
    "page_scores",
    "pagerank",
    "sharded",
    "thermostat",
    "warp_layernorm",
]

# Stand-ins that build at once. A program that this Ninja builds prints its own command line.
TOOLS = {
    "meson": """case $1 in
        --version) echo 1.12.0 ;;
        setup) echo "$*" >>"$SEGOPS_BUILD_DIR/setups" && touch "$SEGOPS_BUILD_DIR/build.ninja" ;;
        *) echo "meson $*" ;;
        esac""",
    "ninja": """program=$2/${*: -1}
        if [ -e "$program" ]; then echo "ninja: no work to do."; exit; fi
        if [ "$3" = -n ]; then exit; fi
        mkdir -p "${program%/*}"
        printf '#!/bin/sh\\necho "$0" "$@"' >"$program" && chmod +x "$program"
        """,
    "nvcc": "",
}


def introspect(topic):
    return json.loads(pathlib.Path(sys.argv[1], f"meson-info/intro-{topic}.json").read_text())


class Meson(unittest.TestCase):
    def test_options_keep_their_types_and_values(self):
        options = {option["name"]: option for option in introspect("buildoptions")}
        for name, (kind, values) in OPTIONS.items():
            with self.subTest(name):
                self.assertEqual(options[name]["type"], kind)
                self.assertLessEqual(values, set(options[name].get("choices", [])))

    def test_suites_keep_their_names(self):
        tests = introspect("tests")
        has_cmocka = all(test["name"] != "cmocka is missing" for test in tests)
        suites = {suite.removeprefix("segops:") for test in tests for suite in test["suite"]}
        self.assertLessEqual(SUITES | CMOCKA_SUITES if has_cmocka else SUITES, suites)


class Run(unittest.TestCase):
    """On a copy of ./run, which has no .tools/ to prefer to the stand-ins."""

    def setUp(self):
        self.top = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.build = self.top / "elsewhere"
        self.build.mkdir()
        shutil.copy(ROOT / "run", self.top)
        (self.top / "examples").symlink_to(ROOT / "examples")
        for name, script in TOOLS.items():
            (self.top / name).write_text(f"#!/usr/bin/env bash\n{script}\n")
            (self.top / name).chmod(0o755)

    def command(self, *arguments):
        env = {"PATH": f"{self.top}:{os.environ['PATH']}", "SEGOPS_BUILD_DIR": str(self.build)}
        result = subprocess.run(
            [self.top / "run", *arguments],
            env=os.environ | env,
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(result.returncode, 0, result.stderr)
        return result

    def test_each_program_gets_its_arguments(self):
        programs = {f"example {name}": f"examples/{name}" for name in EXAMPLES}
        programs["example"] = "examples/molecule_stats"
        programs |= {"bench": "bench/bench", "studies": "bench/studies"}
        for command, program in programs.items():
            with self.subTest(command):
                printed = self.command(*command.split(), "my.xyz").stdout
                self.assertEqual(printed, f"{self.build}/{program} my.xyz\n")

    def test_an_example_says_when_it_is_being_built(self):
        self.assertIn("building the example molecule_stats", self.command("example").stderr)
        self.assertEqual(self.command("example").stderr, "")

    def test_test_and_setup_hand_their_arguments_to_meson(self):
        self.assertRegex(
            self.command("test", "--suite", "cpu").stdout, "^meson test .* --suite cpu"
        )
        self.command("setup", "-Dgpu_arch=sm_90")
        self.assertRegex((self.build / "setups").read_text(), " -Dgpu_arch=sm_90\n$")

    def test_help(self):
        for word in ["help", "-h", "--help"]:
            self.assertIn("usage: ./run", self.command(word).stdout)


if __name__ == "__main__":
    main()
