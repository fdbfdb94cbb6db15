"""segops inside someone else's program. Usage: test_guest.py TEST..."""

import concurrent.futures
import pathlib
import re
import resource
import shutil
import subprocess
import tempfile
import unittest

from example_runner import main

ROOT = pathlib.Path(__file__).resolve().parent.parent
FILES = [ROOT / "tests/guest" / name for name in ["library.c", "other.c", "main.c"]]
WARNINGS = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]
C, CPP = ["-x", "c", "-std=c11"], ["-x", "c++", "-std=c++17"]
EVERYTHING = '#define SEGOPS_CUSTOM\n#define SEGOPS_IMPLEMENTATION\n#include "segops.h"\n'
PREFIXED = re.compile("segops_|SEGOPS_")

# What comes before the include may still call host functions, where only the host calls it.
HELPER = """
static float on_host(float x) { return x; }
template <class T> __host__ __device__ T theirs(T x) { return on_host(x); }
#define SEGOPS_CUSTOM
#include "segops.h"
typedef struct { float *x; } args;
QUALIFIER float twice(float x) { return 2 * x; }
SEGOPS_FN void each(const args *a, segops_element e) { a->x[e.index] = twice(a->x[e.index]); }
SEGOPS_MAP(visit, args, each);
int use(segops_context *c, segops_segments seg, args a) { return visit(c, seg, a) + theirs(1.F); }
"""

ENCLOSED = """
#define SEGOPS_ONLY_WITH(X) X(offsets)
#define SEGOPS_CUSTOM
#include "segops.h"
SCOPE {
typedef struct { float *x; } args;
SEGOPS_FN void each(const args *a, segops_element e) { a->x[e.index] = 0; }
SEGOPS_MAP(clear, args, each);
int use(segops_context *c, segops_segments seg, args a) { return clear(c, seg, a); }
}
"""


class Guest(unittest.TestCase):
    def setUp(self):
        self.folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))

    def tool(self, *names):
        found = next(filter(None, map(shutil.which, names)), None)
        if found is None:
            self.skipTest(f"{names[0]} is absent")
        return found

    def quietly(self, *command, text=None):
        result = subprocess.run(
            command, input=text, capture_output=True, text=True, cwd=self.folder, check=False
        )
        self.assertEqual((result.returncode, result.stderr), (0, ""), command)
        return result.stdout

    def foreign_symbols(self, path):
        lines = self.quietly("nm", "--demangle", "--defined-only", "--extern-only", path)
        self.assertIn("segops_init", lines)
        # Weak ones are inline functions of the standard and CUDA headers.
        names = [
            line.split(maxsplit=2)[2] for line in lines.splitlines() if line.split()[1] in "TDBR"
        ]
        return [name for name in names if not PREFIXED.search(name)]


class Host(Guest):
    def check_compiler(self, c, cpp):
        for compiler, language in [(c, C), (cpp, CPP)]:
            with self.subTest(compiler):
                command = [compiler, *language, "-pedantic", *WARNINGS, f"-I{ROOT}"]
                self.quietly(*command, "-fsyntax-only", "-DEVERY_PAIR", FILES[0])
                self.quietly(*command, "-O2", "-c", *FILES)
                self.assertEqual(self.foreign_symbols("library.o"), [])
                self.quietly(compiler, "library.o", "other.o", "main.o", "-lm", "-o", "program")
                self.quietly("./program")
                for level in ["-O2", "-O3"]:
                    self.quietly(*command, level, ROOT / "tests/guest/aliasing.c", "-lm")
                    self.quietly("./a.out")

    def test_gcc(self):
        self.check_compiler(self.tool("gcc"), self.tool("g++"))

    def test_clang(self):
        self.check_compiler(self.tool("clang-22", "clang"), self.tool("clang++-22", "clang++"))

    def test_the_header_is_quick_to_include(self):
        def seconds(text):
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            self.quietly(self.tool("gcc"), *C, f"-I{ROOT}", "-c", "-", "-o", "out.o", text=text)
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

        with_it, without = (min(map(seconds, [text] * 9)) for text in ['#include "segops.h"', ""])
        self.assertLess(with_it - without, 0.05)


class Names(Guest):
    """The shim stands in for CUDA's header, so that a host compiler sees the kernels too."""

    def test_every_macro_is_prefixed(self):
        sources = [
            *ROOT.glob("*.h"),
            *ROOT.glob("*.cuh"),
            *ROOT.glob("*.def"),
            *ROOT.glob("impl/**/*.*"),
        ]
        text = "".join(path.read_text() for path in sources)
        macros = re.findall(r"^\s*#\s*(?:define|undef)\s+(\w+)", text, re.MULTILINE)
        self.assertIn("SEGOPS_H", macros)
        self.assertEqual([name for name in macros if not PREFIXED.match(name)], [])

    def test_the_macros_of_windows_h_do_no_harm(self):
        theirs = ["near", "far", "pascal", "cdecl", "IN", "OUT", "OPTIONAL", "small char"]
        theirs += ["hyper long", "interface struct", "ERROR 0", "CONST const", "VOID void"]
        theirs += ["min(a, b) @", "max(a, b) @"]
        text = "#include <math.h>\n" + "".join(f"#define {macro}\n" for macro in theirs)
        only = "#define SEGOPS_ONLY(X) X(max, f32) X(min, i32) X(mul, f32) X(softmax, f32)\n"
        for flags in [C, [*CPP, "-D__CUDACC__", "-include", "cuda_runtime.h"]]:
            command = [self.tool("gcc"), *flags, f"-I{ROOT}", f"-I{ROOT}/tests/shim"]
            self.quietly(*command, "-fsyntax-only", "-", text=text + only + EVERYTHING)

    def declared(self, flags, text):
        command = [self.tool("clang-22", "clang"), *flags, f"-I{ROOT}", f"-I{ROOT}/tests/shim"]
        tree = self.quietly(*command, "-fsyntax-only", "-w", "-Xclang", "-ast-dump", "-", text=text)
        names, parents = set(), []
        for indent, kind, rest in re.findall(r"^([| ]*)[|`]-(\w+Decl) (.*)", tree, re.MULTILINE):
            parents[len(indent) // 2 :] = [kind]
            if set(parents[:-1]) <= {"LinkageSpecDecl", "EnumDecl"} and " implicit " not in rest:
                words = rest.split("'")[0].split(">")[-1].split()[1:]
                names.update(word for word in words if word.isidentifier())
        return names

    def test_every_name_at_file_scope_is_prefixed(self):
        headers = ["float", "math", "stdbool", "stddef", "stdint", "stdlib", "string"]
        standard = "".join(f"#include <{name}.h>\n" for name in headers)
        only = "#define SEGOPS_ONLY(X) X(sum, f32) X(mul, f32) X(softmax, f32) X(group, i32)\n"
        for flags, theirs in [
            (C, standard),
            (
                [*CPP, "-D__CUDACC__", "-include", "cuda_runtime.h"],
                standard + "#include <type_traits>\n#include <cuda_awbarrier_primitives.h>\n",
            ),
        ]:
            with self.subTest(flags):
                ours = self.declared(flags, only + EVERYTHING) - self.declared(flags, theirs)
                self.assertLessEqual({"segops_sum_f32", "SEGOPS_OK", "segops_context"}, ours)
                # Forward declarations of CUDA's own types, and words of the dump.
                ours -= {"CUstream_st", "CUevent_st", "__half", "__nv_bfloat16"}
                ours -= {"__nv_fp8_e4m3", "__nv_fp8_e5m2"}
                ours -= {"struct", "enum", "union", "definition", "used", "referenced"}
                self.assertEqual({name for name in ours if not PREFIXED.match(name)}, set())


class Nvcc(Guest):
    def check_flags(self, number, flags):
        has_gpu = shutil.which("nvidia-smi") is not None
        nvcc = [self.tool("nvcc"), "-arch=native" if has_gpu else "-arch=sm_75", *flags]
        strict = ["-Werror=all-warnings", "-Xcompiler", ",".join(WARNINGS), f"-I{ROOT}"]
        objects = [f"{path.stem}{number}.o" for path in FILES]
        for path, output in zip(FILES, objects):
            self.quietly(*nvcc, *strict, "-x", "cu", "-c", path, "-o", output)
        if "-rdc=true" not in flags:
            self.assertEqual(self.foreign_symbols(objects[0]), [])
        self.quietly(*nvcc, *objects, "-o", f"program{number}")
        self.assertEqual(
            self.quietly(f"./program{number}"), f"on the {'G' if has_gpu else 'C'}PU\n"
        )

    def test_all_flags_at_once(self):
        self.check_flags(0, ["-rdc=true", "-G", "--use_fast_math"])

    def test_hooks_in_any_scope_stay_in_their_file(self):
        for scope in ["namespace", "namespace app", 'extern "C"']:
            with self.subTest(scope):
                text = ENCLOSED.replace("SCOPE", scope)
                text += f"void *used = (void *){'app::' if 'app' in scope else ''}use;\n"
                (self.folder / "hooks.cu").write_text(text)
                self.quietly(self.tool("nvcc"), f"-I{ROOT}", "-c", "hooks.cu")
                self.assertIn("user_clear", self.quietly("nm", "hooks.o"))
                self.assertNotIn("user_clear", self.quietly("nm", "--extern-only", "hooks.o"))

    def test_a_helper_without_its_qualifier_is_an_error(self):
        for qualifier in ["static", "constexpr", "SEGOPS_FN"]:
            with self.subTest(qualifier):
                (self.folder / "helper.cu").write_text(HELPER.replace("QUALIFIER", qualifier))
                command = [self.tool("nvcc"), f"-I{ROOT}", "-ptx", "helper.cu"]
                result = subprocess.run(
                    command, capture_output=True, text=True, cwd=self.folder, check=False
                )
                self.assertEqual(result.returncode == 0, qualifier == "SEGOPS_FN", result.stderr)
                if result.returncode != 0:
                    self.assertRegex(result.stderr, "error: .*twice")


class NvccOnGpu(Nvcc):
    def test_each_flag(self):
        self.tool("nvidia-smi")
        flags = [["-O2"], ["-O2", "-rdc=true"], ["-G"], ["-O2", "--use_fast_math"], ["-std=c++20"]]
        with concurrent.futures.ThreadPoolExecutor() as pool:
            list(pool.map(self.check_flags, range(len(flags)), flags))

    def test_a_build_for_another_gpu_says_so(self):
        query = [self.tool("nvidia-smi"), "--query-gpu=compute_cap", "--format=csv,noheader"]
        other = 90 if self.quietly(*query).startswith("8.") else 80
        source = re.search(r"```c\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
        (self.folder / "first.cu").write_text(source)
        gencode = f"-gencode=arch=compute_{other},code=sm_{other}"
        self.quietly(self.tool("nvcc"), gencode, f"-I{ROOT}", "first.cu")
        self.assertRegex(self.quietly("./a.out"), "no code for this GPU.*\n3 0 12\n")

    test_all_flags_at_once = test_a_helper_without_its_qualifier_is_an_error = None
    test_hooks_in_any_scope_stay_in_their_file = None


if __name__ == "__main__":
    main(first_test=1)
