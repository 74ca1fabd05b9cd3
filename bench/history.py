#!/usr/bin/env python3
"""Times `gpumuster history` on a simulated year of 100 nodes beside `jq empty`.

usage: history.py BUILD_FOLDER, after `make check` has built tests/bin/diary there.
It needs GNU time, and 1 GB in the folder for temporary files.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

NODES = 100
ROUNDS = 3


def run_once(command: list[str], folder: Path) -> tuple[float, float]:
    """CPU seconds, and peak MiB. A child of Python's own would start with Python's peak."""
    usage = folder / "usage"
    timed = ["/usr/bin/time", "-f", "%U %S %M", "-o", str(usage), *command]
    subprocess.run(timed, check=True, cwd=folder)
    user, system, kib = map(float, usage.read_text().split())
    return user + system, kib / 1024


def measure(build: Path, folder: Path, what: str) -> None:
    jq = ["find", "reports", "-type", "f", "-exec", "jq", "empty", "{}", "+"]
    history = [str(build / "gpumuster"), "history", "reports", "--format", "json"]
    history += ["--output", "history.json"]
    rounds = [(run_once(jq, folder), run_once(history, folder)) for _ in range(ROUNDS)]

    changes = json.loads((folder / "history.json").read_text())["changes"]
    if {(c["node"], c["gpu"]) for c in changes if c["severity"] != "note"} != {("gpu00002", 3)}:
        raise SystemExit("the warnings are not those of the GPU that wears out")
    megabytes = sum(report.stat().st_size for report in (folder / "reports").iterdir()) / 1e6
    theirs, ours = (statistics.median(each[side][0] for each in rounds) for side in (0, 1))
    memory = max(each[1][1] for each in rounds)
    cells = [what, f"{megabytes:.0f}", f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}"]
    print(f"| {' | '.join(cells)} | {memory:.1f} |", flush=True)


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    print("| Reports | MB | CPU s | `jq empty`, CPU s | Ratio | MiB |\n|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        reports = Path(name) / "reports"
        reports.mkdir()
        for days in 36, 365:
            subprocess.run([build / "tests/bin/diary", str(NODES), str(days), reports], check=True)
            measure(build, Path(name), f"{NODES * days:,}, of {days} days")
        for report in list(reports.iterdir()):
            report.write_text(json.dumps(json.loads(report.read_text()), separators=(",", ":")))
        measure(build, Path(name), "the same without white space")


if __name__ == "__main__":
    main()
