"""The source keeps to the structure that docs/design.md gives."""

import re
import unittest

from harness import ROOT

DESIGN = (ROOT / "docs/design.md").read_text()
SOURCES = ("libtrace", "cupti", "tools")


def drawn_arrows():
    """Each folder of the diagram, from the top, with the folders that its arrow points to."""
    rows = re.findall(r"^    (\w+)(?: +──>((?: +\w+)+))?$", DESIGN, re.MULTILINE)
    return {folder: set(targets.split()) for folder, targets in rows}


def folder_of(path):
    parts = path.relative_to(ROOT).parts
    return parts[1] if parts[0] == "libtrace" else parts[0]


def includes():
    """(file, its folder, the folder of a header that it includes)"""
    for top in SOURCES:
        for path in (ROOT / top).rglob("*.[ch]pp"):
            for target in re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE):
                if target != folder_of(path):
                    yield str(path.relative_to(ROOT)), folder_of(path), target


def reached_from(folder, arrows):
    return arrows[folder].union(*(reached_from(target, arrows) for target in arrows[folder]))


class Layers(unittest.TestCase):
    maxDiff = None

    def test_the_diagram_has_every_folder_and_its_arrows_point_down(self):
        arrows = drawn_arrows()
        folders = {path.parent.name for path in ROOT.glob("libtrace/*/meson.build")}
        self.assertEqual(set(arrows), folders | {"cupti", "tools"})
        order = list(arrows)
        for place, folder in enumerate(order):
            self.assertLessEqual(arrows[folder], set(order[place + 1 :]), folder)

    def test_no_include_goes_against_the_arrows(self):
        arrows = drawn_arrows()
        wrong = [
            f"{path} includes {target}/"
            for path, folder, target in includes()
            if target not in reached_from(folder, arrows)
        ]
        self.assertEqual(wrong, [])

    def test_every_arrow_stands_for_an_include(self):
        real = {(folder, target) for _, folder, target in includes()}
        drawn = {(folder, one) for folder, targets in drawn_arrows().items() for one in targets}
        self.assertEqual(drawn - real, set())

    def test_only_the_reader_knows_the_formats_version(self):
        knowing = {
            folder_of(path)
            for top in SOURCES
            for path in (ROOT / top).rglob("*.[ch]pp")
            if re.search(r"format_version|header\(?\)?\.version|_features\b", path.read_text())
        }
        self.assertEqual(knowing, {"format", "read"})

    def test_the_manual_has_each_setting_and_its_flag(self):
        table = (ROOT / "libtrace/settings/settings.def").read_text()
        rows = re.findall(r'^SETTING\(\w+, "(\w+)", "([\w-]*)', table, re.MULTILINE)
        manual = (ROOT / "docs/reference/settings.md").read_text()
        listed = re.findall(r"^\| `(CUTRACE_\w+)` \| `?([\w-]*)", manual, re.MULTILINE)
        self.assertGreater(len(rows), 10)
        self.assertEqual(sorted(listed), sorted(rows))
