"""Writes clang-tidy's compile commands into a folder, and filters the list of sources to check.

A source that is built twice is checked once. Those that are built as one file are checked as one,
under the name that makes the path analyser look into its parts.
"""

import json
import re
import sys
from pathlib import Path


def main() -> None:
    folder = Path(sys.argv[1]).resolve()
    sources = [Path(name).resolve() for name in sys.stdin.read().split("\0") if name]
    entries = {}
    for entry in json.loads(Path("build/compile_commands.json").read_text()):
        entry["command"] = re.sub(r" '?-mmemset-strategy=\S*", "", entry["command"])
        path = Path(entry["directory"], entry["file"])
        if "-unity" in path.name:
            text = path.read_text()
            parts = {Path(part).resolve() for part in re.findall(r"#include ?<(.*)>", text)}
            whole = folder / f"UnifiedSource-{path.name}"
            whole.write_text(text.replace(">\n", ">  // NOLINT(bugprone-suspicious-include)\n"))
            sources = [whole, *(source for source in sources if source not in parts)]
            entry["command"] = entry["command"].replace(f"-c {entry['file']}", f"-c {whole}")
            entry["file"] = str(whole)
        entries[entry["file"]] = entry
    (folder / "compile_commands.json").write_text(json.dumps(list(entries.values())))
    print(*sources, sep="\0", end="\0")


if __name__ == "__main__":
    main()
