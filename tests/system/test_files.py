"""Captures that are gzipped or in subfolders, and the format that a file's ending chooses."""

import gzip
import json
import os

from harness import TracingTest, cutrace, output_of, report
from patched import Patched

MIB = 1 << 20


class Gzip(TracingTest):
    def test_every_verb_gives_what_it_gives_for_the_plain_file(self):
        plain = self.recorded("slow_free.full")
        packed = self.new_folder() / "a.cutrace.gz"
        packed.write_bytes(gzip.compress(plain.read_bytes()))
        for words in (
            ["report"],
            ["report", "--format=json"],
            ["report", "--format=html", "--from=1ms"],
            ["export", "--format=perfetto"],
            ["diff", "--all", plain],
            ["check", "--limit=cudaFree.count==4"],
        ):
            expected = output_of(*words, plain).replace(str(plain), str(packed))
            self.assertEqual(output_of(*words, packed.parent), expected)
        self.assertIn("is a capture", cutrace("report", plain, "-o", packed).stderr)

    def test_a_kept_original_and_its_gzipped_copy_are_one_capture(self):
        plain = self.recorded("slow_free.full")
        plain.with_suffix(".cutrace.gz").write_bytes(gzip.compress(plain.read_bytes()))
        self.assertEqual([process["file"] for process in report(plain.parent)], [str(plain)])

    def test_each_damage_is_named(self):
        whole = gzip.compress(Patched("pytorch").content)
        path = self.new_folder() / "a.cutrace.gz"
        for content, cause in (
            (whole[:30], "gzip data is truncated"),
            (whole[: len(whole) // 2], "gzip data is truncated"),
            (whole[:-4], "gzip data is truncated"),
            (whole[:-8] + bytes(8), "gzip data is corrupt"),
            (gzip.compress(b"hello" * 99), "not a cutrace capture"),
            (gzip.compress(b""), "is empty"),
        ):
            path.write_bytes(content)
            result = cutrace("report", path)
            self.assertEqual((result.returncode, result.stdout), (1, ""))
            self.assertRegex(result.stderr, f"^cutrace: {path}: .*{cause}")

    def test_a_bomb_is_refused_and_leaves_nothing(self):
        path, scratch = self.new_folder() / "bomb.cutrace.gz", self.new_folder()
        zeros = gzip.compress(bytes(64 * MIB))
        path.write_bytes(gzip.compress(Patched().set(used=60 << 30).content) + zeros * 16)
        result = cutrace("report", path, env={"TMPDIR": str(scratch)})
        self.assertEqual((result.returncode, list(scratch.iterdir())), (1, []))
        self.assertRegex(result.stderr, r"unpack to more than 3\d\d MiB")
        self.assertIn("set TMPDIR", cutrace("report", path, env={"TMPDIR": "/no/such"}).stderr)


class Subfolders(TracingTest):
    def test_each_capture_is_read_once_whatever_the_links(self):
        outer, elsewhere = self.new_folder(), self.new_folder()
        folder = outer / "traces"
        Patched().set(pid=9).save(outer, "unrelated.cutrace")
        Patched().set(pid=1).save(folder, "a.cutrace")
        Patched().set(pid=2).save(folder, "node/deep/a.cutrace")
        Patched().set(pid=3).save(elsewhere)
        links = {"loop": folder, "up": outer, "again": "deep", "far": elsewhere, "dead": "dead"}
        for name, target in links.items():
            (folder / "node" / name).symlink_to(target)
        self.assertEqual([process["pid"] for process in report(folder)], [1, 2, 3])

    def test_with_no_path_the_newest_may_be_below(self):
        folder = self.new_folder()
        os.utime(Patched("leak.full").save(folder), (0, 0))
        os.utime(Patched().save(folder, "traces/a.cutrace"), (9, 9))
        Patched("pytorch").save(folder, ".trash/a.cutrace")
        result = cutrace("report", cwd=folder)
        self.assertTrue(result.stdout.startswith("cutrace: slow_free"))
        self.assertEqual(result.stderr, "cutrace: the newest capture is traces/a.cutrace\n")

    def test_a_huge_tree_is_not_searched_unless_it_is_named(self):
        folder = self.new_folder()
        Patched().save(folder, "data/deep/a.cutrace")
        for number in range(10_100):
            (folder / f"data/{number}").touch()
        result = cutrace("report", cwd=folder)
        self.assertEqual(result.returncode, 1)
        self.assertIn("stopped after 10,000 files in subfolders; name the folder", result.stderr)
        self.assertEqual(len(report(folder)), 1)


class Endings(TracingTest):
    def written(self, name, *words):
        path = self.new_folder() / name
        output_of(*words, self.recorded("slow_free.full"), "-o", path)
        return path.read_bytes()

    def test_an_ending_chooses_the_format(self):
        other = self.recorded("leak.full")
        self.assertIn("figures", json.loads(self.written("d.JSON", "diff", other)))
        for name, words, start in (
            ("r.HTML", ["report"], b"<!doctype html"),
            ("r.json", ["report"], b'{"schema"'),
            ("r.csv", ["report"], b"host,rank,pid,name,runtime_name"),
            ("r.Csv", ["report", "--table=nvtx_sum"], b"time (%)"),
            ("r.txt", ["report"], b"cutrace: "),
            ("r.html", ["report", "--format=text"], b"cutrace: "),
            ("e.json", ["export"], b'{"displaytimeunit"'),
            ("e.sqlite", ["export"], b"sqlite format 3"),
            ("e.prom", ["export"], b"# help"),
        ):
            self.assertEqual(self.written(name, *words)[: len(start)].lower(), start)

    def test_an_ending_that_the_verb_cannot_write(self):
        capture = self.recorded("slow_free.full")
        for words, cause in (
            (["report", "-o", "r.sqlite"], "use cutrace export"),
            (["export", "-o", "e.csv"], "--format is required"),
            (["diff", capture, "-o", "d.html"], "text or JSON"),
        ):
            result = cutrace(*words, capture, cwd=capture.parent)
            self.assertEqual((result.returncode, list(capture.parent.iterdir())), (2, [capture]))
            self.assertIn(cause, result.stderr)
