"""Each way of installing cutrace traces a program outside the checkout.

CUTRACE_TEST_DIST is the folder that ./run package has filled.
"""

import os
import re
import shutil
import subprocess
import unittest
from pathlib import Path

from harness import (
    BUILD,
    DOUBLES,
    NO_REAL_SLEEP,
    SPIN,
    TracingTest,
    clean_environment,
    installed_tool,
    program,
)

CLOCK = "libvirtual_clock.so"
GLIBC = r"lib(c|m|dl|rt|pthread)\.so|ld-linux"


def run(*words, env=None, **options):
    result = subprocess.run(
        words, env=clean_environment() | (env or {}), capture_output=True, text=True, **options
    )
    assert result.returncode == 0, result.stderr
    return result


def packaged(pattern):
    if "CUTRACE_TEST_DIST" not in os.environ:
        raise unittest.SkipTest("no packages were made")
    (path,) = Path(os.environ["CUTRACE_TEST_DIST"]).resolve().glob(pattern)
    return path


def libraries_of(path):
    return re.findall(r"(/\S+) \(0x", run("ldd", path).stdout)


class Install(TracingTest):
    def user_folder(self, folder):
        """A program, and the doubles that stand for NVIDIA's libraries and for the clock."""
        folder.mkdir()
        shutil.copy(program("static"), folder / "app")
        for name in ("libcuda.so.1", "libcupti.so.13", CLOCK):
            shutil.copy(DOUBLES / name, folder)
        return folder

    def assert_traces(self, prefix):
        folder = self.user_folder(self.new_folder() / "user")
        command = prefix / "bin/cutrace"
        # The sampler sleeps by the real clock, and so would keep its turn on the virtual one.
        options = {"cwd": folder, "env": {"LD_LIBRARY_PATH": str(folder)} | NO_REAL_SLEEP}
        app = ["sh", "-c", f'LD_PRELOAD="$LD_PRELOAD:{CLOCK}" exec ./app free_behind_kernel']
        self.assertIn(SPIN, run(command, "run", "--", *app, **options).stderr)
        self.assertIn("hidden-wait", run(command, "report", **options).stdout)
        self.assertIn("uPlot", run(command, "report", "--format=html", **options).stdout)
        for name in (
            "man/man1/cutrace.1",
            "bash-completion/completions/cutrace.bash",
            "doc/cutrace/docs/reports.md",
            "cutrace/grafana/cutrace.json",
            "cutrace/bpftrace/gaps.bt",
        ):
            self.assertTrue((prefix / "share" / name).exists(), name)

    def test_meson_install_to_a_prefix_that_then_moves(self):
        staged = self.new_folder()
        run(installed_tool("meson"), "install", "-C", BUILD, "--no-rebuild", "--destdir", staged)
        (command,) = staged.glob("**/bin/cutrace")
        self.assertEqual(list(staged.glob("**/libcuda*")), [])
        self.assert_traces(command.parents[1].rename(self.new_folder() / "any prefix"))

    def test_the_tarball_wherever_it_is_unpacked(self):
        folder = self.new_folder() / "on a cluster"
        folder.mkdir()
        run("tar", "-C", folder, "-xf", packaged("*.tar.gz"))
        (prefix,) = folder.iterdir()
        self.assert_traces(prefix)
        for path in [prefix / "bin/cutrace", *prefix.glob("lib/**/*.so*")]:
            facts = run("readelf", "-dV", path).stdout
            self.assertLessEqual(max(map(int, re.findall(r"GLIBC_2\.(\d+)", facts))), 28, path)
            self.assertNotRegex(facts, r"(rpath|runpath): \[(?!\$ORIGIN)", path)
            for needed in re.findall(r"Shared library: \[(.+)\]", facts):
                self.assertTrue(
                    re.match(GLIBC, needed) or (prefix / "lib/cutrace" / needed).exists(), needed
                )
        self.assertIn(
            "elfutils", (prefix / "share/doc/cutrace/licences/from-conda-forge.txt").read_text()
        )

    def test_the_deb_on_a_system_that_has_only_the_c_library(self):
        package = packaged("*.deb")
        root = self.new_folder()
        if subprocess.run(["chroot", "/", "true"], capture_output=True).returncode != 0:
            self.skipTest("chroot is not allowed")
        user = self.user_folder(root / "user")
        for library in libraries_of(program("static")) + libraries_of(DOUBLES / "libcuda.so.1"):
            # The program's own C++ library stays out of the system's folders.
            is_system = re.search(GLIBC, library)
            copy = root / library[1:] if is_system else user / Path(library).name
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, copy)
        (system,) = {
            Path(path).parent for path in libraries_of(program("static")) if "libc." in path
        }
        for name in ("libdl.so.2", "librt.so.1", "libpthread.so.0"):
            shutil.copy(system / name, root / system.relative_to("/"))
        (root / "var/lib/dpkg").mkdir(parents=True)
        (root / "var/lib/dpkg/status").touch()
        run(
            "dpkg",
            f"--root={root}",
            "--log=/dev/null",
            "--ignore-depends=libc6",
            "--install",
            package,
        )

        # No /proc is mounted there, so the libraries that $ORIGIN leads to are named outright.
        traced = run(
            "chroot", root, "/user/app", "free_behind_kernel",
            env={"LD_PRELOAD": f"libcutrace.so:{CLOCK}", "LD_LIBRARY_PATH": "/user",
                 "CUTRACE_OUTPUT": "/", **NO_REAL_SLEEP},
        )  # fmt: skip
        self.assertIn(SPIN, traced.stderr)
        export = ["/usr/bin/cutrace", "export", "/", "--format=sqlite", "-o", "/run.sqlite"]
        run("chroot", root, *export, env={"LD_LIBRARY_PATH": "/usr/lib/cutrace"})
        self.assertTrue((root / "run.sqlite").read_bytes().startswith(b"SQLite format 3"))
        self.assert_traces(root / "usr")
