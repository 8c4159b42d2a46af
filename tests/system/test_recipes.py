"""The manual's recipes, as they stand. Programs that this machine lacks are doubles."""

import html
import json
import os
import shutil
import subprocess
from pathlib import Path

from harness import COMMAND, DOUBLES, ON_GPU, TracingTest, doubles_only, eventually, missing, report
from page_case import PageTest
from python_module import LOADS, PYTHON, block_under, with_package
from sampler_case import refusing
from test_frameworks import installed

SITE = f"training.py:{LOADS}"
SCRIPT = "import training\ntraining.train(pause={})\n"
# Nothing can look into the page's sandbox, so this goes inside, follows links, and tells.
INFORMER = """<script>
const errors = [];
addEventListener("error", event => errors.push(event.message));
addEventListener("load", () => setTimeout(() => {
  const findings = document.querySelector("#findings").innerText;
  history.pushState(null, "", "#calls");
  document.querySelector('nav a[href="#timeline"]').click();
  setTimeout(() => parent.postMessage([findings, location.href, errors], "*"), 200);
}));
</script>"""


def recipe(heading):
    return block_under("recipes.md", heading)


class Shell(TracingTest):
    def setUp(self):
        super().setUp()
        if ON_GPU and not installed("torch"):
            self.skipTest("PyTorch is not installed")
        self.tools, self.work = self.new_folder(), self.new_folder() / "project"
        self.work.mkdir()
        (self.tools / "cutrace").symlink_to(COMMAND)
        self.tool("python", f'exec {PYTHON} "$@"')
        (self.work / "train.py").write_text(SCRIPT.format(0.004))
        self.env = with_package(self.new_folder()) | {"PATH": f"{self.tools}:{os.environ['PATH']}"}

    def tool(self, name, text):
        (self.tools / name).write_text(f"#!/bin/bash\n{text}\n")
        (self.tools / name).chmod(0o755)

    def follow(self, heading, status=0, **env):
        text = f"cd {self.work}\n{recipe(heading)}"
        return self.trace("bash", "-c", text, mode=None, env=self.env | env, status=status)

    def test_a_pytorch_script(self):
        run = self.follow("A PyTorch script")
        self.assertIn(SITE, run.stderr)
        self.assertIn(SITE, (self.work / "report.html").read_text())

    def test_slurm_with_torchrun(self):
        self.tool("scontrol", "echo 127.0.0.1")
        self.tool("srun", 'SLURM_STEP_ID=0 SLURM_PROCID=0 exec "$@"')
        if not ON_GPU:
            self.tool(
                "torchrun", 'for r in 0 1; do RANK=$r WORLD_SIZE=2 python "${@: -1}" & done; wait'
            )
        self.follow("Slurm with `torchrun`", SLURM_JOB_ID="4242", SLURM_NNODES="1")
        text = (self.work / "report-4242.txt").read_text()
        self.assertIn("job 4242", text)
        self.assertIn(SITE, text)

    @doubles_only
    def test_a_container_with_no_extra_rights_still_gets_pythons_lines(self):
        inside = " ".join(f"'{word}'" for word in refusing("perf_event_open"))
        skip_options = 'while [ "$1" != my-image ]; do shift; done; shift'
        self.tool("docker", f'{skip_options}\nexec {inside} "${{@/#\\/traces/traces}}"')
        self.follow("A container")
        (process,) = report(self.work / "traces")
        self.assertEqual((process["mode"], process["findings"][0]["site"]), ("full", SITE))
        self.assertIn("perf_event_open", process["budget"]["sampler_lacks"])

    @doubles_only
    def test_a_ci_job_fails_on_a_slower_step_and_on_no_other(self):
        def git(*words):
            who = ("-c", "user.name=test", "-c", "user.email=test@localhost")
            subprocess.run(["git", *who, *words], cwd=self.work, check=True, capture_output=True)

        (self.work / "train.py").write_text(SCRIPT.format(0.012))
        git("init")
        git("add", "train.py")
        git("commit", "-m", "Train")
        git("update-ref", "refs/remotes/origin/main", "HEAD")
        for pause, status in ((0.002, 0), (0.04, 1)):
            (self.work / "train.py").write_text(SCRIPT.format(pause))
            run = self.follow("A CI job that fails on a slower step", status)
            self.assertIn("step", run.stdout)
            git("worktree", "remove", "--force", "../base")
            for name in ("before", "after"):
                shutil.rmtree(self.work / name)


@doubles_only
class Notebook(PageTest):
    def test_a_real_kernel_shows_the_page_and_pandas_takes_the_tables(self):
        python = os.environ.get("CUTRACE_TEST_JUPYTER") or missing("Jupyter")
        folder = self.new_folder()
        env = with_package(self.new_folder())
        env |= {"IPYTHONDIR": str(folder), "JUPYTER_RUNTIME_DIR": str(folder)}
        cells = ["from training import train", *[recipe("A notebook")] * 2]
        cells += ["import pandas\nint(pandas.DataFrame(run.table('kernels'))['count'].sum())"]
        cells += ["pandas.DataFrame(run.findings).site[0], len(pandas.DataFrame(run.budget)) > 1"]
        client = Path(__file__).with_name("notebook_client.py")
        run = self.trace(
            python, client, *cells, mode=None, env=env | {"LD_LIBRARY_PATH": str(DOUBLES)}
        )
        _, first, second, count, finding = json.loads(run.stdout)
        self.assertEqual((count["text/plain"], finding["text/plain"]), ("30", repr((SITE, True))))
        self.assertIn(SITE, first["text/plain"])
        self.assertIn('sandbox="allow-scripts"', second["text/html"])

        page = folder / "notebook.html"
        listener = "<script>onmessage = event => window.told = event.data</script>"
        frame = second["text/html"].replace("&lt;head&gt;", html.escape(f"<head>{INFORMER}"), 1)
        page.write_text(f'<meta charset="utf-8">{listener}{frame}')
        self.browser.open(page.as_uri())
        findings, address, errors = eventually(lambda: self.browser.value("window.told"))
        self.assertIn(SITE, findings)
        self.assertRegex(address, "^about:srcdoc#timeline")
        self.assertEqual(errors, [])
