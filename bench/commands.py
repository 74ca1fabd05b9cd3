#!/usr/bin/env python3
"""Times each level under each launcher, then each format and command, for docs/performance.md.

Run it on an idle GPU. A launcher that is not installed is left out.
"""

import argparse
import shutil
import tempfile

from compare import APART, Case, take_turns

LEVELS = ["--passive", "", "--fabric", "--deep"]
LAUNCHERS = [
    "mpiexec.mpich -n 2",
    "mpiexec.openmpi -n 2",
    "torchrun --standalone --nproc-per-node 2 --no-python",
]
FORMATS = ["text", "json", "line", "csv", "prometheus", "html"]
COMMANDS = ["--backend opencl", "ps", "topo", "topo --format gres", "exec -- true"]


def time_levels(gpumuster: str, rounds: int) -> None:
    print(f"| ms | {' | '.join(level or 'default' for level in LEVELS)} |\n|---|--:|--:|--:|--:|")
    for launcher in ["", *(line for line in LAUNCHERS if shutil.which(line.split()[0]))]:
        start = [*launcher.split(), *APART] if launcher else []
        cases = {level: Case([*start, gpumuster, *level.split()]) for level in LEVELS}
        take_turns(cases, 1 if launcher.startswith("torchrun") else rounds)
        times = " | ".join(f"{case.milliseconds():.0f}" for case in cases.values())
        print(f"| {launcher or 'no launcher'} | {times} |")


def time_commands(gpumuster: str, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        report = f"{folder}/report.json"
        Case([gpumuster, "--save", report]).run()
        lines = [f"--format {name}" for name in FORMATS] + COMMANDS
        cases = {line: Case([gpumuster, *line.split()]) for line in lines}
        for command in ["report", "site", "history"]:
            cases[command] = Case([gpumuster, command, report])
        take_turns(cases, rounds)
    print("\n| Command | ms |\n|---|--:|")
    for line, case in cases.items():
        print(f"| {line} | {case.milliseconds():.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpumuster", default="gpumuster")
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    time_levels(given.gpumuster, given.rounds)
    time_commands(given.gpumuster, given.rounds)


if __name__ == "__main__":
    main()
