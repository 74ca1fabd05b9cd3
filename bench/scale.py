#!/usr/bin/env python3
"""Times `gpumuster report` on simulated fleets beside `jq empty`, and checks what it finds.

usage: scale.py BUILD_FOLDER, after `make check` has built tests/bin/fleet there.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FORMATS = ["text", "json", "line", "prometheus", "html", "csv"]
ROUNDS = 3
SITE_ROUNDS = 7


def run_once(command: list[str]) -> tuple[float, float]:
    """Seconds, and peak memory in MiB."""
    start = time.perf_counter()
    child = subprocess.Popen(command)
    _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in range(4):
        raise SystemExit(f"{' '.join(command)} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def site_file(nodes: int) -> str:
    """1,000 sections: one for all, racks, and waivers by node and by serial number."""
    waiver = "waive = xid-logged\nuntil = 2027-02-01\nwhy = replacement ordered"
    sections = [f"nodes = gpu[00001-{nodes:05}]\ngpus = 8\nnvlinks = 18\nmodel = H100"]
    for i in range(499):
        rack = f"gpu[{i * nodes // 499 + 1:05}-{(i + 1) * nodes // 499:05}]"
        sections.append(f"nodes = {rack}\nmin_read_gbps = {2900 + i % 100}\nfail = power-limit")
    for i in range(0, nodes, nodes // 250):
        sections.append(f"nodes = gpu{i + 1:05}\ngpu = 3\n{waiver}")
        sections.append(f"gpu = 165{i + 2:07}005\n{waiver}")
    return "".join(f"[section {i}]\n{text}\n" for i, text in enumerate(sections))


def measure(build: Path, folder: Path, nodes: int, faulty: int) -> dict[str, tuple[float, float]]:
    fleet, planted = folder / "fleet.json", folder / "planted"
    with fleet.open("w") as out, planted.open("w") as errors:
        generator = [str(build / "tests/bin/fleet"), str(nodes), str(faulty), "1"]
        subprocess.run(generator, stdout=out, stderr=errors, check=True)
    report = [str(build / "gpumuster"), "report", str(fleet)]
    commands = {"jq empty": ["jq", "empty", str(fleet)]}
    for name in FORMATS:
        commands[name] = [*report, "--format", name, "--output", str(folder / name)]
    rounds = [{name: run_once(each) for name, each in commands.items()} for _ in range(ROUNDS)]

    pairs = '[.findings[] | "\\(.nodes[]) \\(.id)"]'
    found = json.loads(subprocess.check_output(["jq", pairs, folder / "json"]))
    if sorted(found) != sorted(planted.read_text().splitlines()):
        raise SystemExit("the findings are not the planted faults")
    lines = len((folder / "text").read_text().splitlines())
    sizes = [f"{(folder / name).stat().st_size / 1e6:.1f} MB" for name in ("fleet.json", "html")]
    print(f"{nodes} nodes, {faulty} faulty: input {sizes[0]}, {lines} lines, page {sizes[1]}")
    return {
        name: (statistics.median(r[name][0] for r in rounds), max(r[name][1] for r in rounds))
        for name in commands
    }


def site_cost(build: Path, folder: Path) -> float:
    """The share that it adds, by the best of several turns: noise only adds time."""
    (folder / "site.conf").write_text(site_file(10000))
    plain = [str(build / "gpumuster"), "report", str(folder / "fleet.json"), "--output", os.devnull]
    with_site = [*plain, "--site", str(folder / "site.conf")]
    turns = [(run_once(plain)[0], run_once(with_site)[0]) for _ in range(SITE_ROUNDS)]
    return min(turn[1] for turn in turns) / min(turn[0] for turn in turns) - 1


def main() -> None:
    build = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        for share in (100, 1):
            small = measure(build, Path(folder), 1000, 1000 // share)
            large = measure(build, Path(folder), 10000, 10000 // share)
            print("\n| 10,000 nodes | s | MiB | Time, memory / jq | Time, memory / 1,000 nodes |")
            print("|---|--:|--:|--:|--:|")
            for name, (seconds, memory) in large.items():
                ratios = [
                    f"{seconds / other[0]:.2f}, {memory / other[1]:.2f}"
                    for other in (large["jq empty"], small[name])
                ]
                print(f"| {name} | {seconds:.2f} | {memory:.0f} | {' | '.join(ratios)} |")
            print(f"\nA site file of 1,000 sections adds {site_cost(build, Path(folder)):.0%}.\n")


if __name__ == "__main__":
    main()
