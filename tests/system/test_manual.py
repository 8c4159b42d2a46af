"""The manual's links lead somewhere, and its examples are what the command prints."""

import re
import shlex
import subprocess

from harness import CAPTURES, COMMAND, ROOT, TracingTest, clean_environment, cutrace

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
TERMINAL = {"COLUMNS": "100", "LC_ALL": "C.UTF-8"}


def prose(page):
    return FENCED.sub("", page.read_text())


def blocks(page, language):
    return [text for kind, text in FENCED.findall(page.read_text()) if kind == language]


def links(page):
    """Each relative link, as the file that it leads to and its anchor."""
    for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def printed(*words):
    result = cutrace(*words, env=TERMINAL, cwd=CAPTURES)
    return result.stderr + result.stdout


def as_pattern(shown):
    """A line of three dots stands for any lines."""
    lines = shown.splitlines(keepends=True)
    return "".join(r"(?:.*\n)*" if line == "...\n" else re.escape(line) for line in lines)


class Links(TracingTest):
    def test_each_leads_to_a_file_and_a_heading(self):
        for page in PAGES:
            for target, anchor in links(page):
                with self.subTest(page=str(page.relative_to(ROOT)), anchor=anchor):
                    self.assertTrue(target.exists(), target)
                    if anchor:
                        self.assertIn(anchor, anchors(target), target)

    def test_an_index_lists_each_page(self):
        indexes = [ROOT / "README.md", ROOT / "docs/reference/README.md"]
        listed = {target for index in indexes for target, _ in links(index)}
        self.assertEqual(set(PAGES) - listed, {ROOT / "README.md"})


class Examples(TracingTest):
    def test_each_console_example_is_what_its_command_prints(self):
        examples = [(page, block) for page in PAGES for block in blocks(page, "console")]
        self.assertNotEqual(examples, [])
        for page, block in examples:
            line, _, shown = block.partition("\n")
            with self.subTest(page=str(page.relative_to(ROOT)), command=line):
                words = shlex.split(line)
                self.assertEqual(words[:2], ["$", "cutrace"])
                output = printed(*words[2:])
                self.assertTrue(re.fullmatch(as_pattern(shown), output), f"it prints:\n{output}")

    def test_each_finding_is_worded_as_in_a_report(self):
        """The examples' source lines are left out: in format 1, those need the programs."""
        captures = [
            *CAPTURES.glob("v1/findings/*.full.*"),
            *CAPTURES.glob("v2/cases/*.gz"),
            *CAPTURES.glob("v2/findings/*.gz"),
            *CAPTURES.glob("v1/kernels/underfilled.*"),
        ]
        reports = "".join(printed("report", path, "--table", "findings") for path in captures)
        examples = blocks(ROOT / "docs/findings.md", "text")
        self.assertNotEqual(examples, [])
        for example in examples:
            words = re.split(r"^  at \w+\.(?:cu|py):\d+", example, flags=re.MULTILINE)[0]
            with self.subTest(example.partition(":")[0]):
                self.assertTrue(words in reports, f"no report has:\n{words}")


class Demo(TracingTest):
    def test_with_no_gpu_it_names_lines_and_shows_each_scenario(self):
        folder = self.new_folder()
        (folder / "build-demo").mkdir()
        (folder / "build-demo/cutrace").symlink_to(COMMAND)
        (folder / "tests").symlink_to(ROOT / "tests")
        shown = subprocess.run(
            [ROOT / "tools/scripts/demo.sh", "saved"],
            cwd=folder,
            env=clean_environment() | TERMINAL,
            capture_output=True,
            text=True,
            check=True,
        ).stdout
        line = re.search(r"idle: host work .* at budget_programs\.py:(\d+)", shown)[1]
        self.assertRegex(shown, rf"\n +{line} .*\.sqrt\(\)")
        self.assertIn("at slow_free.cu:67; launched at slow_free.cu:65", shown)
        self.assertEqual(shown.count("\nhidden-wait: cudaFree"), 1)
        self.assertIn("\nmanaged-count: no effect", shown)
        self.assertNotIn("+0x", shown)
