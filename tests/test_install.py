"""The ways in of docs/install.md, by that page's own blocks. Usage: test_install.py TEST..."""

import ctypes
import os
import pathlib
import re
import shutil
import subprocess
import sys
import tempfile
import unittest

from example_runner import main

ROOT = pathlib.Path(__file__).resolve().parent.parent
HAS_GPU = subprocess.run("nvidia-smi -L", shell=True, capture_output=True).returncode == 0
VERSION = re.findall(r"#define SEGOPS_VERSION_[A-Z]+ (\d+)", (ROOT / "segops.h").read_text())
DOTTED = ".".join(VERSION)
SECTIONS = {
    section.split("\n")[0]: re.findall(r"^```(\w+)\n(.*?)^```", section, re.MULTILINE | re.DOTALL)
    for section in (ROOT / "docs/install.md").read_text().split("\n## ")
}
QUICK = {"CFLAGS": "-O0", "NVCC_APPEND_FLAGS": "--Ofast-compile=max"}
ONLY_C = {"CXX": "absent", "CUDACXX": "absent"}  # as on a machine without CUDA


class Way(unittest.TestCase):
    """Works in an empty folder outside the checkout."""

    def setUp(self):
        top = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.folder, self.prefix, self.checkout = top / "app", top / "prefix", top / "checkout"
        self.folder.mkdir()
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(("GIT_", "DESTDIR"))}
        self.env |= QUICK | ONLY_C | {"SEGOPS": str(ROOT), "PREFIX": str(self.prefix)}
        self.write_files("The program")

    def need(self, *tools):
        for tool in tools:
            if shutil.which(tool) is None:
                self.skipTest(f"{tool} is absent")

    def shell(self, script):
        result = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", script],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        self.assertEqual(result.returncode, 0, f"{script}\n{result.stdout}")
        return result.stdout

    def commit_checkout(self):
        """A repository of the files as they are now, committed or not."""
        self.need("git")
        self.env |= {"SEGOPS": str(self.checkout), "TREE": str(ROOT)}
        self.env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        self.shell(
            """git init -q -b main "$SEGOPS"
            cd "$SEGOPS"
            git --work-tree="$TREE" add -A
            git -c user.name=test -c user.email=test commit -qm test
            git reset -q --hard"""
        )

    def write_files(self, section):
        """A block that is not shell is a file, named in its first line."""
        for language, text in SECTIONS[section]:
            if language != "sh":
                path = self.folder / text.split()[1]
                path.parent.mkdir(exist_ok=True)
                path.write_text(text.replace("GIT_URL", self.checkout.as_uri()))

    def follow(self, section, step):
        return self.shell([text for language, text in SECTIONS[section] if language == "sh"][step])

    def check_program(self, path="./app", on_gpu=False):
        printed = f"segops {DOTTED} on the {'G' if on_gpu else 'C'}PU: 1 1 2 2\n"
        self.assertEqual(self.shell(path), printed)

    def install_with_meson(self):
        self.need("meson", "ninja")
        self.follow("Installing with Meson", 0)


class Copy(Way):
    def test_cc(self):
        self.follow("Copying the files", 0)
        self.follow("Copying the files", 1)
        self.check_program()


class CopyNvcc(Way):
    def test_nvcc(self):
        self.need("nvcc")
        self.follow("Copying the files", 0)
        self.follow("Copying the files", 2)
        self.check_program(on_gpu=HAS_GPU)


IMPLEMENT = "#define SEGOPS_ONLY(X) X(broadcast, f32)\n#define SEGOPS_IMPLEMENTATION\n"
CUSTOM = "#define SEGOPS_CUSTOM\n"
ONCE = '#include "segops.h"\n'
MODES = [
    ONCE,
    IMPLEMENT + ONCE,
    CUSTOM + ONCE,
    CUSTOM + IMPLEMENT + ONCE + ONCE,
    ONCE + IMPLEMENT + ONCE + CUSTOM + ONCE,
    CUSTOM + ONCE + IMPLEMENT + ONCE,
    "#define SEGOPS_IMPL_PAIRS_ALONE\n" + IMPLEMENT + ONCE,
]


class Single(Way):
    def setUp(self):
        super().setUp()
        self.follow("A single header", 0)

    def test_the_program(self):
        self.follow("Copying the files", 1)
        self.check_program()

    def test_it_is_about_the_size_of_its_parts(self):
        parts = [ROOT / "segops.h", *ROOT.glob("*.cuh"), *ROOT.glob("*.def")]
        parts += ROOT.glob("impl/**/*.*")
        size = (self.folder / "segops/segops.h").stat().st_size
        self.assertLess(size, 1.1 * sum(path.stat().st_size for path in parts))

    def check_modes(self, compiler, modes):
        """It must compile, and leave the same code and macros as the files, in whatever order."""
        for mode in modes:
            with self.subTest(compiler, mode=mode):
                (self.folder / "mode.c").write_text(mode)
                self.shell(f"{compiler} -I segops -fsyntax-only mode.c")
                single, files = (
                    set(self.shell(f"{compiler} -I {folder} -E -P -dM mode.c").splitlines())
                    | set(self.shell(f"{compiler} -I {folder} -E -P mode.c").splitlines())
                    for folder in ["segops", '"$SEGOPS"']
                )
                self.assertEqual({line.strip() for line in single ^ files} - {""}, set())

    def test_as_c(self):
        self.check_modes("cc -std=c11 -pedantic -Wall -Wextra -Werror", MODES)

    def test_as_cpp(self):
        self.need("c++")
        self.check_modes("c++ -x c++ -std=c++17 -pedantic -Wall -Wextra -Werror", MODES[:4])

    def test_as_cuda_under_the_shim(self):
        self.need("c++")
        shim = '-D__CUDACC__ -I "$SEGOPS/tests/shim" -include cuda_runtime.h'
        self.check_modes(f"c++ -x c++ -std=c++17 {shim}", MODES[:6])


class SingleNvcc(Way):
    def test_the_program(self):
        self.need("nvcc")
        self.follow("A single header", 0)
        (self.folder / "segops.c").write_text(CUSTOM + IMPLEMENT + ONCE + ONCE)
        self.follow("Copying the files", 2)
        self.check_program(on_gpu=HAS_GPU)


class PkgConfig(Way):
    def test_meson_install(self):
        self.need("pkg-config")
        self.install_with_meson()
        self.assertEqual(os.listdir(self.prefix / "include"), ["segops"])
        built = (self.folder / "build/.ninja_log").read_text()
        self.assertNotRegex(built, r"\.o\s", "a target lacks build_by_default: false")
        self.follow("Installing with Meson", 1)
        self.check_program()
        self.env["PKG_CONFIG_PATH"] = str(self.prefix / "share/pkgconfig")
        self.assertEqual(self.shell("pkg-config --modversion segops").strip(), DOTTED)
        self.shell("cc -I build/packaging main.c segops.c -lm -o single")
        self.check_program("./single")


class MesonGit(Way):
    def provide(self):
        pass

    def test_subproject(self):
        self.need("meson", "ninja")
        self.commit_checkout()
        self.env |= {"PKG_CONFIG": "absent", "CMAKE": "absent"}  # hides an installed segops
        self.write_files("Meson subproject")
        self.provide()
        self.follow("Meson subproject", 1)
        self.check_program("build/app")


class MesonArchive(MesonGit):
    def provide(self):
        self.need("tar", "xz")
        (self.folder / "subprojects/segops.wrap").unlink()
        self.follow("Meson subproject", 0)


class FetchContent(Way):
    def test_fetch(self):
        self.need("cmake", "make")
        self.commit_checkout()
        self.write_files("CMake FetchContent")
        self.follow("CMake FetchContent", 0)
        self.check_program("build/app")


class FindPackage(Way):
    def check_package(self):
        self.prefix = self.prefix.rename(self.prefix.with_name("moved"))
        self.env["PREFIX"] = str(self.prefix)
        self.write_files("CMake find_package")
        self.follow("CMake find_package", 1)
        self.check_program("app-build/app")

        later = f"{int(VERSION[0]) + 1}.0"
        requests = dict.fromkeys(["", "0.0.1", f"{DOTTED} EXACT", f"0.0.1...{DOTTED}"], 1)
        requests |= dict.fromkeys([later, "0.0.1 EXACT", f"0.0.1...<{DOTTED}", "0...0.0.9"], 0)
        lines = ["cmake_minimum_required(VERSION 3.21)", "project(versions NONE)"]
        for request in requests:
            lines += [f"find_package(segops {request} QUIET PATHS $ENV{{PREFIX}} NO_DEFAULT_PATH)"]
            lines += ['message("found ${segops_FOUND}")']
        (self.folder / "CMakeLists.txt").write_text("\n".join(lines))
        found = re.findall(r"found (\d)", self.shell("cmake -B versions"))
        self.assertEqual(dict(zip(requests, map(int, found))), requests)

    def test_installed_by_cmake(self):
        self.need("cmake", "make")
        self.follow("CMake find_package", 0)
        self.check_package()

    def test_installed_by_meson(self):
        self.need("cmake", "make")
        self.install_with_meson()
        self.check_package()


class Shared(Way):
    def test_the_cpu_library(self):
        self.need("meson", "ninja", "nm", "readelf")
        self.write_files("Shared library")
        self.follow("Shared library", 0)
        printed = self.follow("Shared library", 1)
        self.assertIn(f"  # {printed}", (self.folder / "sums.py").read_text())
        self.check_program()

        path = self.prefix / "lib/libsegops.so"
        self.assertIn("soname: [libsegops.so.0]", self.shell(f"LC_ALL=C readelf -d {path}"))
        header = self.shell('cc -E -P "$SEGOPS/segops.h"')
        declared = set(re.findall(r"\b(segops_(?!impl)\w+)\([^(){};]*\);", header))
        inline = set(re.findall(r"\b(segops_\w+)\([^(){};]*\) *{", header))
        exported = self.shell(f"nm -D --defined-only {path}").split()[2::3]
        self.assertEqual(set(exported), declared - inline)
        number = int("".join(part.zfill(3) for part in VERSION))
        self.assertEqual(ctypes.CDLL(str(path)).segops_version(), number)


class Pip(Way):
    """The commands of docs/pytorch.md, for the CPU. python/tests checks what they install."""

    def test_each_command(self):
        self.commit_checkout()
        self.shell(f'"{sys.executable}" -m venv "$PREFIX"')
        self.env["PATH"] = f"{self.prefix}/bin:{self.env['PATH']}"
        brief = 'pip() { command pip "$@" --no-deps --config-settings=setup-args=-Dcuda=disabled; }'
        commands = re.findall(r"\| `(pip .*)` \|", (ROOT / "docs/pytorch.md").read_text())
        self.assertEqual(len(commands), 3)
        for command in commands:
            with self.subTest(command):
                self.shell(f"{brief}\n{command.replace('GIT_URL', self.checkout.as_uri())}")
                shown = self.shell("pip show -f segops && pip uninstall -y segops")
                for part in f"Version: {DOTTED}", "segops/py.typed", "segops/_native.abi3.so":
                    self.assertIn(part, shown)
                self.assertNotRegex(shown, r"\.(h|cuh|def|pc|cmake)\n")


class Examples(Way):
    """Each is copied out, with formats/ if its opening comment says so, and built by its lines."""

    def build_all(self, compiler, more):
        self.need(compiler)
        self.shell('mkdir -p path/to && ln -s "$SEGOPS" path/to/segops')
        built = 0
        for source in sorted(ROOT.glob("examples/*.c*")):
            comment = source.read_text().split("*/")[0]
            lines = re.findall(r"^ \* {5}((?:nvcc|cc|mpicc) .*?)(?: +\(.*\))?$", comment, re.M)
            self.assertEqual(len(lines), 2 if source.suffix == ".c" else 1, source.name)
            for line in lines:
                lacks_mpi = "mpicxx" in line and shutil.which("mpicxx") is None
                if line.split()[0] == compiler and not lacks_mpi:
                    with self.subTest(line):
                        self.shell("rm -rf formats")
                        shutil.copy(source, self.folder)
                        if "formats/" in comment:
                            shutil.copytree(source.parent / "formats", self.folder / "formats")
                        self.shell(f"{line} {more} && rm {source.name} {source.stem}")
                    built += 1
        self.assertGreater(built, 0)

    def test_cc(self):
        self.build_all("cc", "-O0")

    def test_mpicc(self):
        self.build_all("mpicc", "-O0")

    def test_nvcc(self):
        """Without a GPU, nvcc only takes its options and finds the headers, which is quick."""
        self.build_all("nvcc", "" if HAS_GPU else "-M")


if __name__ == "__main__":
    main(first_test=1)
