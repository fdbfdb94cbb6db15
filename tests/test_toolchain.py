"""The toolchains that segops.h refuses, and those that it must go on taking.

SEGOPS_OLD_NVCC may name an nvcc before CUDA 13, which still has the old architectures.
"""

import os
import pathlib
import re
import shutil
import subprocess
import tempfile
import unittest

from example_runner import main

ROOT = pathlib.Path(__file__).resolve().parent.parent
BARE = '#include "segops.h"\n'
IMPLEMENTATION = "#define SEGOPS_ONLY(X) X(sum, f32)\n#define SEGOPS_IMPLEMENTATION\n" + BARE
CUSTOM = "#define SEGOPS_CUSTOM\n" + BARE
USE = """
segops_status use(segops_context *ctx, float *x) {
    return segops_sum(ctx, segops_uniform(1, 1), x, x + 1);
}
"""
DEMANDING = [IMPLEMENTATION, CUSTOM, BARE + CUSTOM + IMPLEMENTATION]

HOST = ["-x", "c++", "-fsyntax-only"]
# What hipcc passes to clang, less the parts of ROCm.
HIP = ["-x", "hip", "-nogpuinc", "-nogpulib", "--cuda-host-only", "-fsyntax-only"]
# The shim's header lets a host compiler pose as any nvcc.
POSE = [*HOST, "-D__CUDACC__", f"-I{ROOT}/tests/shim", "-include", "cuda_runtime.h"]


def cuda_version(major, minor):
    return ["-std=c++17", f"-D__CUDACC_VER_MAJOR__={major}", f"-D__CUDACC_VER_MINOR__={minor}"]


class Toolchain(unittest.TestCase):
    def tool(self, *names):
        found = next(filter(None, map(shutil.which, names)), None)
        if found is None:
            self.skipTest(f"{names[0]} is absent")
        return found

    def build(self, command, source):
        with tempfile.TemporaryDirectory() as folder:
            pathlib.Path(folder, "user.cu").write_text(source + USE)
            return subprocess.run(
                [*command, f"-I{ROOT}", "user.cu"],
                cwd=folder,
                env={**os.environ, "LC_ALL": "C"},
                capture_output=True,
                text=True,
                check=False,
            )

    def check_taken(self, command, sources):
        for source in sources:
            with self.subTest(command, source=source):
                result = self.build(command, source)
                self.assertEqual(result.returncode, 0, result.stderr)

    def check_refused(self, command, advice, sources=DEMANDING):
        for source in sources:
            with self.subTest(command, source=source):
                result = self.build(command, source)
                self.assertNotEqual(result.returncode, 0)
                errors = re.findall(r"error *: (.*)", result.stderr)
                self.assertIn(advice, errors[0])
                self.assertEqual([e for e in errors[1:] if "stops at the error above" not in e], [])


class Host(Toolchain):
    def test_the_cpu_back_end_needs_only_cpp11(self):
        for standard in ["-std=c++11", "-std=c++14"]:
            self.check_taken([self.tool("c++"), *HOST, standard], [BARE + CUSTOM + IMPLEMENTATION])

    def test_cpp98(self):
        self.check_refused([self.tool("c++"), *HOST, "-std=c++98"], "pass -std=c++17", [BARE * 2])

    def test_cpp14_in_a_cuda_compiler_that_goes_on_after_an_error(self):
        self.check_refused([self.tool("c++"), *POSE, "-std=c++14"], "pass -std=c++17")

    def test_cuda_before_11_8(self):
        posing = [self.tool("c++"), *POSE, "-E"]
        for old in [cuda_version(11, 7), cuda_version(10, 9)]:
            self.check_refused([*posing, *old], "CUDA 11.8 or later")
            self.check_taken([*posing, *old], [BARE])
        for new in [cuda_version(11, 8), cuda_version(12, 0)]:
            self.check_taken([*posing, *new], DEMANDING)

    def test_an_architecture_before_sm_70(self):
        posing = [self.tool("c++"), *POSE, "-E", *cuda_version(12, 0)]
        self.check_refused([*posing, "-D__CUDA_ARCH__=620"], "pass -arch=sm_70")
        self.check_taken([*posing, "-D__CUDA_ARCH__=700"], DEMANDING)

    def test_hipcc_builds_for_the_cpu_only_when_told_to(self):
        hipcc = [self.tool("clang-22", "clang"), *HIP]
        self.check_refused(hipcc, "pass -DSEGOPS_ANY_TOOLCHAIN")
        self.check_taken(hipcc, [BARE])
        self.check_taken([*hipcc, "-DSEGOPS_ANY_TOOLCHAIN"], DEMANDING[-1:])


class Nvcc(Toolchain):
    def test_cpp14(self):
        nvcc = [self.tool("nvcc"), "-arch=sm_75", "-ptx", "-std=c++14"]
        self.check_refused(nvcc, "pass -std=c++17")
        self.check_taken(nvcc, [BARE])


class OldNvcc(Toolchain):
    def test_an_architecture_before_sm_70(self):
        if "SEGOPS_OLD_NVCC" not in os.environ:
            self.skipTest("SEGOPS_OLD_NVCC is not set")
        nvcc = [os.environ["SEGOPS_OLD_NVCC"], "-std=c++17", "-c"]
        both = ["-gencode=arch=compute_70,code=sm_70", "-gencode=arch=compute_60,code=sm_60"]
        self.check_refused(nvcc, "pass -arch=sm_70")
        self.check_refused([*nvcc, *both], "pass -arch=sm_70", [CUSTOM])
        self.check_taken(nvcc, [BARE])
        self.check_taken([*nvcc, "-DSEGOPS_ANY_TOOLCHAIN"], [CUSTOM])


if __name__ == "__main__":
    main(first_test=1)
