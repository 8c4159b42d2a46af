"""What the library exports and needs."""

import os
import re
import subprocess
import unittest

from harness import BUILD, LIBRARY


def readelf(*flags):
    return subprocess.run(
        ["readelf", "-W", *flags, LIBRARY], capture_output=True, text=True, check=True
    ).stdout


class Linking(unittest.TestCase):
    def test_it_exports_what_the_version_script_lists_with_no_version(self):
        rows = [line.split() for line in readelf("--dyn-syms").splitlines()]
        exported = {
            row[7]
            for row in rows
            if len(row) > 7 and row[4] in ("GLOBAL", "WEAK", "UNIQUE") and row[6] != "UND"
        }
        self.assertEqual(
            exported,
            set(re.findall(r"(\w+);", (BUILD / "libtrace/preload/exports.map").read_text())),
        )
        self.assertEqual(
            {name for name in exported if not name.startswith(("cu", "__cuda"))},
            {
                "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE",
                "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE",
                "dlsym",
                "dlclose",
                "sigaction",
                "signal",
                "__sysv_signal",
                "pthread_sigmask",
                "sigprocmask",
                "prctl",
                "_exit",
                "_Exit",
                "InitializeInjection",
                "InitializeInjectionNvtx2",
                "InitializeInjectionNvtxExtension",
                "__asan_default_options",
                "__tsan_default_suppressions",
            },
        )
        self.assertLessEqual(
            {
                "cudaMallocManaged",
                "cudaFree",
                "cudaLaunchKernel",
                "cudaLaunchKernel_ptsz",
                "__cudaLaunchKernel",
                "__cudaLaunchKernel_ptsz",
                "cudaStreamSynchronize",
                "cudaStreamSynchronize_ptsz",
            },
            exported,
        )

    def test_it_needs_only_the_c_library(self):
        needed = re.findall(r"\(NEEDED\).*\[(.+)\]", readelf("-d"))
        self.assertIn("libc.so.6", needed)
        for name in needed:
            self.assertRegex(name, r"^(lib(c|m|dl|rt|pthread)\.so|ld-linux)")
        self.assertNotRegex(readelf("--dyn-syms"), r"UND _Z[nd]")  # operator new and delete

    @unittest.skipUnless("CUTRACE_TEST_GLIBC" in os.environ, "not a portable build")
    def test_a_portable_build_needs_no_newer_glibc(self):
        def numbers(version):
            return tuple(map(int, version.split(".")))

        newest = max(map(numbers, re.findall(r"GLIBC_([\d.]+)", readelf("-V"))))
        self.assertLessEqual(newest, numbers(os.environ["CUTRACE_TEST_GLIBC"]))
        self.assertNotRegex(readelf("-d"), "RPATH|RUNPATH")
