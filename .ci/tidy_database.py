"""Writes clang-tidy's compile commands into a folder, and filters the list of sources to check.

Most of its time goes on headers. So a source that is built twice is checked once, and the sources
of one target are checked as one file, under the name that makes the path analyser look into its
parts. That file's path mirrors its first part's, so that the tests' own settings apply to them.
"""

import json
import re
import sys
from collections import defaultdict
from pathlib import Path


def parts_of(path: Path) -> list[Path]:
    if "-unity" not in path.name:
        return [path.resolve()]
    return [Path(part).resolve() for part in re.findall(r"#include ?<(.*)>", path.read_text())]


def main() -> None:
    folder = Path(sys.argv[1]).resolve()
    unchecked = {Path(name).resolve() for name in sys.stdin.read().split("\0") if name}
    targets: dict[str, list[Path]] = defaultdict(list)
    commands = {}
    for entry in json.loads(Path("build/compile_commands.json").read_text()):
        target = Path(entry["output"]).parent.name
        parts = parts_of(Path(entry["directory"], entry["file"]))
        targets[target] += [part for part in parts if part in unchecked]
        unchecked -= set(parts)
        commands[target] = entry

    entries = []
    for target, parts in targets.items():
        if not parts:
            continue
        whole = folder / parts[0].parent.relative_to(Path.cwd()) / f"UnifiedSource-{target}.cpp"
        whole.parent.mkdir(parents=True, exist_ok=True)
        whole.write_text(
            "".join(
                f'#include "{part}"  // NOLINT(bugprone-suspicious-include)\n' for part in parts
            )
        )
        entry = commands[target]
        command = re.sub(r" '?-mmemset-strategy=\S*", "", entry["command"])
        command = command.replace(f"-c {entry['file']}", f"-c {whole}")
        entries.append({"directory": entry["directory"], "command": command, "file": str(whole)})
    (folder / "compile_commands.json").write_text(json.dumps(entries))
    # The longest first, so that no processor is left with one of them at the end.
    entries.sort(key=lambda entry: -Path(entry["file"]).stat().st_size)
    print(*(entry["file"] for entry in entries), *sorted(unchecked), sep="\0", end="\0")


if __name__ == "__main__":
    main()
