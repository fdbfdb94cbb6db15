"""Builds and runs a one-file program on each target."""

import pathlib
import shutil
import subprocess
import tempfile
import unittest

ROOT = pathlib.Path(__file__).resolve().parent.parent
SHIM = ROOT / "tests/shim"
WARNINGS = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]

# Comes after a program's #include "segops.h".
PRELUDE = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static segops_context ctx;
#define CHECK(claim) ((claim) ? (void)0 : (printf("line %d: %s\n", __LINE__, #claim), exit(1)))
#define OK(call) CHECK((call) == SEGOPS_OK)

static void *upload(const void *host, size_t bytes) {
    void *array;
    OK(segops_alloc(&ctx, &array, bytes));
    OK(segops_copy(&ctx, array, host, bytes));
    return array;
}
#define UP(type, host) ((type *)upload(host, sizeof(host)))
#define DOWN(host, array) (OK(segops_copy(&ctx, host, array, sizeof(host))), OK(segops_sync(&ctx)))
"""


class Scratch(unittest.TestCase):
    def setUp(self):
        self.folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.include = ROOT

    def need(self, tool):
        if shutil.which(tool) is None:
            self.skipTest(f"{tool} is absent")

    def attempt(self, *command):
        return subprocess.run(command, capture_output=True, text=True, cwd=self.folder, check=False)

    def succeed(self, *command):
        result = self.attempt(*command)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr[:4000])
        return result.stdout

    def command(self, target):
        """Compiles main.c."""
        command = {
            "cpu": ["cc", "-std=c11", *WARNINGS],
            "shim": ["c++", "-x", "c++", "-std=c++17", *WARNINGS, "-D__CUDACC__", f"-I{SHIM}"]
            + ["-include", "cuda_runtime.h", "-fno-strict-aliasing", "-fsanitize=alignment"]
            + ["-fno-sanitize-recover=all", SHIM / "runtime.cpp", SHIM / "threads.cpp"],
            "gpu": ["nvcc", "-x", "cu", "-std=c++17", "-arch=native"],
        }[target]
        self.need(command[0])
        if target == "gpu":
            self.need("nvidia-smi")
        return [*command, f"-I{self.include}", "main.c"]

    def run_on(self, target, source):
        """The program must print segops_on_gpu."""
        (self.folder / "main.c").write_text(source)
        self.succeed(*self.command(target), "-lm")
        self.assertEqual(self.succeed("./a.out"), f"{int(target != 'cpu')}\n")
