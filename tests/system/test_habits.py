"""What people expect of any command: help, a manual, completion, care for terminals and files."""

import fcntl
import functools
import os
import pty
import re
import shlex
import signal
import struct
import subprocess
import termios

from harness import (
    BUILD,
    COMMAND,
    TracingTest,
    clean_environment,
    cutrace,
    eventually,
    installed_tool,
    output_of,
)


def verbs():
    return re.findall(
        r"^  (\w+) ",
        output_of("--help").split("Subcommands:")[1].split("Examples:")[0],
        re.MULTILINE,
    )


def flags_of(verb):
    return set(re.findall(r"--[a-z-]+", output_of(verb, "--help").split("Examples:")[0]))


def on_terminal(*words, columns=80, env=None, watch=lambda shown: None):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
    variables = clean_environment() | {"TERM": "xterm"} | (env or {})
    with subprocess.Popen([COMMAND, *words], stdout=theirs, stderr=theirs, env=variables):
        os.close(theirs)
        shown = b""
        try:
            while more := os.read(ours, 1 << 16):
                shown += more
                watch(shown)
        except OSError:  # which is how a terminal ends
            os.close(ours)
    return shown.decode().replace("\r\n", "\n")


class Help(TracingTest):
    def test_every_verb_has_examples_that_use_its_own_flags(self):
        self.assertLessEqual({"run", "report", "export", "diff", "check", "doctor"}, set(verbs()))
        for verb in verbs():
            examples = output_of(verb, "--help").split("Examples:")[1]
            self.assertIn(f"cutrace {verb}", examples)
            own_words = re.sub(" -- .*", "", examples)
            self.assertLessEqual(set(re.findall(r"--[a-z-]+", own_words)), flags_of(verb))
        self.assertRegex(output_of("--version"), r"^cutrace \d+\.\d+")

    def test_man_shows_every_verb_and_flag_with_no_warning(self):
        page = subprocess.run(
            [installed_tool("man"), "--warnings", "-l", BUILD / "cutrace.1"],
            capture_output=True,
            text=True,
            check=True,
            env=clean_environment() | {"MANWIDTH": "100"},
        )
        self.assertEqual(page.stderr, "")
        for verb in verbs():
            section = re.search(rf"(?s)\n   cutrace {verb}\n.*?Examples:", page.stdout)[0]
            self.assertLessEqual(flags_of(verb) - {"--help"}, set(re.findall("--[a-z-]+", section)))

    def test_bash_completes_verbs_flags_choices_and_captures(self):
        folder = self.recorded("slow_free.full").parent
        (folder / "notes.txt").touch()

        def offered(*words):
            script = f"""source {shlex.quote(str(BUILD / "cutrace.bash"))}; complete -p cutrace >&2
                COMP_WORDS=(cutrace "$@") COMP_CWORD=$#; _cutrace
                printf '%s\\n' "${{COMPREPLY[@]}}" """
            result = subprocess.run(
                ["bash", "-c", script, "bash", *words], cwd=folder, capture_output=True, text=True
            )
            self.assertIn("-F _cutrace", result.stderr)
            return set(result.stdout.split())

        self.assertEqual(offered("") - {"--help", "--version"}, set(verbs()))
        self.assertEqual(offered("export", "--"), flags_of("export"))
        formats = {"text", "summary", "json", "csv", "html"}
        self.assertEqual(offered("report", "--format", ""), formats)
        self.assertEqual(offered("report", "--table", "=", "nv"), {"nvtx_sum", "nvtx_gpu_proj_sum"})
        self.assertEqual(offered("run", "--mode", "l"), {"light"})
        self.assertEqual(offered("diff", ""), {"slow_free.full.cutrace"})
        self.assertIn("bash", offered("run", "--", "bas"))


class Terminal(TracingTest):
    def test_colour_only_on_a_terminal_and_not_under_no_color(self):
        capture = self.recorded("slow_free.full")
        coloured = on_terminal("report", capture)
        self.assertIn("\x1b[1;33mhidden-wait\x1b[0m", coloured)
        for env in ({"NO_COLOR": "1"}, {"TERM": "dumb"}):
            self.assertEqual(
                on_terminal("report", capture, env=env), re.sub("\x1b.*?m", "", coloured)
            )
        self.assertNotIn(
            "\x1b", output_of("report", capture) + on_terminal("report", capture, "--format=json")
        )

    def test_tables_fit_the_width_and_the_locale(self):
        folder = self.recorded("pytorch").parent
        other = self.recorded("ping_pong.full", folder)
        for columns in (72, 80, 100, 140):
            for words in (["report", folder], ["diff", other, folder / "pytorch.cutrace", "--all"]):
                for env in ({"LANG": "C"}, {"LANG": "C.UTF-8"}):
                    text = on_terminal(*words, columns=columns, env=env | {"NO_COLOR": "1"})
                    longest = max(text.splitlines(), key=len)
                    self.assertLessEqual(len(longest), columns, longest)
                    self.assertEqual(text.isascii(), env["LANG"] == "C")

    def test_long_work_shows_progress_on_a_terminal_alone(self):
        def slow_export(seconds, run):
            """Its output is not read until that time is up, or the progress has been shown."""
            pipe = self.new_folder() / "pipe"
            os.mkfifo(pipe)
            script = 'exec 3<"$0" >/dev/null; timeout "$1" cat; cat <&3'
            words = ["sh", "-c", script, pipe, str(seconds)]
            with subprocess.Popen(words, stdin=subprocess.PIPE) as self.reader:
                return run("export", self.recorded("pytorch"), "--format=perfetto", "-o", pipe)

        def watch(shown):
            if b"capture 1 of 1" in shown:
                self.reader.stdin.close()

        shown = slow_export(60, functools.partial(on_terminal, watch=watch))
        self.assertRegex(shown, "\rcutrace: capture 1 of 1, .*\r\x1b\\[K$")
        self.assertEqual(slow_export(1.5, cutrace).stderr, "")


class Files(TracingTest):
    WRITERS = (
        "report --format text",
        "report --format json",
        "report --format html",
        "report --format csv --table calls",
        "export --format perfetto",
        "export --format sqlite",
        "export --format prometheus",
    )

    def test_a_failed_write_leaves_the_old_file_and_nothing_else(self):
        capture = self.recorded("pytorch")
        old = self.new_folder() / "old"
        for writer in self.WRITERS:
            old.write_text("old")
            words = ["prlimit", "--fsize=500", COMMAND, *writer.split(), capture, "-o", old]
            result = subprocess.run(words, capture_output=True, text=True)
            self.assertEqual((result.returncode, old.read_text()), (1, "old"), writer)
            self.assertEqual(list(old.parent.iterdir()), [old])
            self.assertIn("is a capture", cutrace(*writer.split(), capture, "-o", capture).stderr)

    def test_so_does_an_interrupt(self):
        folder = self.scenario("busy_threads", 2, 1000).folder
        old = self.new_folder() / "old"
        old.write_text("old")
        words = [COMMAND, "export", folder, "--format", "perfetto", "-o", old]
        with subprocess.Popen(words) as child:
            eventually(lambda: len(list(old.parent.iterdir())) == 2)
            child.send_signal(signal.SIGTERM)
        self.assertEqual((child.returncode, old.read_text()), (-signal.SIGTERM, "old"))
        self.assertEqual(list(old.parent.iterdir()), [old])

    def test_the_newest_capture_is_every_verbs_default(self):
        folder = self.recorded("slow_free.full").parent
        os.utime(self.recorded("leak.full", folder), (0, 0))
        self.assertIn('program="slow_free"', output_of("export", "--format=prometheus", cwd=folder))
        self.assertIn("ok", output_of("check", "--limit", "cudaFree.count==4", cwd=folder))
