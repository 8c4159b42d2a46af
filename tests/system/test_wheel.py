"""The wheel, in a fresh environment outside the checkout.

CUTRACE_TEST_DIST      the folder that ./run package has filled
CUTRACE_TEST_BUILDER   a Python that has meson-python, to build from a git URL too
"""

import os
import shutil
import signal
import sys
import sysconfig
import unittest
import zipfile

from harness import DOUBLES, ON_GPU, ROOT, TracingTest, doubles_only
from python_module import LOADS, TRAINING
from test_install import packaged, run
from test_tensors import torch_environment

PROFILE = """
import cutrace, training
with cutrace.profile() as run:
    training.train()
print(run.findings[0]["site"])"""


class Wheel(TracingTest):
    def environment(self, python=sys.executable, *options):
        prefix = self.new_folder() / "my env"
        run(python, "-m", "venv", "--without-pip", *options, prefix)
        return prefix

    def install(self, prefix, *words, python=sys.executable, env=None):
        pip = (python, "-m", "pip", "--python", prefix / "bin/python")
        run(*pip, "install", "--no-index", "--no-cache-dir", *words, env=env)

    def installed(self):
        wheel = packaged("*.whl")
        prefix = self.environment()
        self.install(prefix, wheel)
        if ON_GPU:  # PyTorch may be in an environment, which a new one does not inherit
            (packages,) = prefix.glob("lib/*/site-packages")
            (packages / "pytorch.pth").write_text(sysconfig.get_path("purelib"))
        return prefix

    def assert_does_the_main_job(self, prefix):
        folder = self.new_folder()
        (folder / "training.py").write_text(TRAINING + "if __name__ == '__main__': train()\n")
        env = torch_environment() | {"PATH": f"{prefix}/bin:/usr/bin:/bin"}
        if not ON_GPU:
            # The driver's double stands alone, and CUPTI's is where NVIDIA's wheel puts it.
            (packages,) = prefix.glob("lib/*/site-packages")
            (packages / "nvidia/cu13/lib").mkdir(parents=True)
            cupti = shutil.copy(DOUBLES / "libcupti.so.13", packages / "nvidia/cu13/lib")
            for name in ("libcuda.so.1", "libcudart.so.13"):
                shutil.copy(DOUBLES / name, folder)
            env["LD_LIBRARY_PATH"] = str(folder)
            said = self.trace("cutrace", "doctor", mode=None, env=env, status=None).stdout
            self.assertEqual(
                os.path.normpath(" ".join(said.split("CUPTI")[1].split("\nmode")[0].split())), cupti
            )
        options = {"cwd": folder, "env": env}
        summary = run("cutrace", "run", "--", "python", "training.py", **options).stderr
        self.assertRegex(summary, rf"(?s), full,.*host-blocked.*training.py:{LOADS}")
        self.assertIn(f"training.py:{LOADS}", run("cutrace", "report", **options).stdout)
        run("cutrace", "export", "-o", "run.sqlite", **options)
        self.assertEqual(run("python", "-c", PROFILE, **options).stdout, f"training.py:{LOADS}\n")

    def test_it_traces_a_script_and_a_stretch(self):
        self.assert_does_the_main_job(self.installed())

    @doubles_only
    def test_it_is_one_manylinux_wheel_for_every_python_with_no_requirement(self):
        wheel = packaged("*.whl")
        self.assertRegex(wheel.name, r"^cutrace-[\d.]+-py3-none-manylinux_2_28_\w+\.whl$")
        with zipfile.ZipFile(wheel) as archive:
            (metadata,) = [name for name in archive.namelist() if name.endswith("/METADATA")]
            self.assertNotIn(b"Requires-Dist", archive.read(metadata))
            self.assertLessEqual(
                {"cutrace/py.typed", "cutrace/licences/from-conda-forge.txt"},
                set(archive.namelist()),
            )

    @doubles_only
    def test_the_traced_program_inherits_nothing_from_python(self):
        prefix = self.installed()
        words = ("run", "--", "sh", "-c", "env | sort; grep SigIgn /proc/self/status")
        (native,) = prefix.glob("lib/*/site-packages/cutrace/bin/cutrace")
        through_python, direct = (
            run(command, *words).stdout for command in (prefix / "bin/cutrace", native)
        )
        self.assertEqual(through_python, direct)
        self.assertEqual(int(direct.split()[-1], 16) & 1 << signal.SIGPIPE - 1, 0)

    @doubles_only
    def test_a_local_git_url_installs_too(self):
        if "CUTRACE_TEST_BUILDER" not in os.environ:
            raise unittest.SkipTest("it builds everything once more; set CUTRACE_TEST_BUILDER")
        python = os.environ["CUTRACE_TEST_BUILDER"]
        prefix = self.environment(python, "--system-site-packages")
        path = {"PATH": f"{os.environ['PATH']}:{os.path.dirname(python)}"}
        self.install(prefix, "--no-build-isolation", f"git+file://{ROOT}", python=python, env=path)
        self.assert_does_the_main_job(prefix)
