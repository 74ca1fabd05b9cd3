#!/usr/bin/env python3
"""Times --app on a PyTorch script, and ps beside a running job, for docs/performance.md.

Run it on an idle GPU, with a Python that has PyTorch.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from compare import Case, take_turns

ONE_TENSOR = "import torch\ntorch.ones(1, device='cuda')\n"
BUSY_RANK = """import os, time, torch
matrix = torch.ones(4096, 4096, device="cuda")
os.write(1, b"ready\\n")
end = time.time() + 120
while time.time() < end:
    float((matrix @ matrix)[0, 0])
"""


def compare(cases: dict[str, Case], rounds: int) -> None:
    """The last case is the peer."""
    take_turns(cases, rounds)
    peer = list(cases.values())[-1].milliseconds()
    for name, case in cases.items():
        time = case.milliseconds()
        print(f"| {name} | {time:.0f} | {len(case.seconds)} | {peer / time:.1f} |")


def time_app(gpumuster: str, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "train.py")
        script.write_text(ONE_TENSOR)
        apps = ["--app", sys.executable, "--app", str(script)]
        cases = {
            "gpumuster": Case([gpumuster, "--strict"]),
            "gpumuster --app train.py": Case([gpumuster, "--strict", *apps]),
            "python train.py": Case([sys.executable, str(script)], every=5),
        }
        compare(cases, rounds)


def time_ps(gpumuster: str, mpiexec: str, rounds: int) -> None:
    command = [mpiexec, "-n", "2", sys.executable, "-c", BUSY_RANK]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        try:
            if not job.stdout or not all(b"ready" in job.stdout.readline() for _ in range(2)):
                raise SystemExit("the PyTorch job did not start")
            cases = {"gpumuster ps": Case([gpumuster, "ps"]), "nvidia-smi": Case(["nvidia-smi"])}
            compare(cases, rounds)
        finally:
            job.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpumuster", default="gpumuster")
    parser.add_argument("--mpiexec", default="mpiexec.mpich")
    parser.add_argument("--rounds", type=int, default=21)
    given = parser.parse_args()
    print("| Program | Median, ms | Runs | Times faster than the peer |\n|---|--:|--:|--:|")
    time_app(given.gpumuster, given.rounds)
    time_ps(given.gpumuster, given.mpiexec, given.rounds)


if __name__ == "__main__":
    main()
