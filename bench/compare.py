#!/usr/bin/env python3
"""Times gpumuster beside installed peers on one GPU, and prints the tables of docs/performance.md.

Every figure is a median of whole-process runs, and the programs take turns within each round.
A peer that is not given is left out.
"""

import argparse
import json
import random
import re
import statistics
import subprocess
import time
from dataclasses import dataclass, field
from typing import Callable

NVBANDWIDTH_TESTS = ["host_to_device_memcpy_ce", "device_to_host_memcpy_ce", "device_local_copy"]
# NCCL lets ranks share a GPU only if it takes them for different hosts.
APART = ["sh", "-c", 'NCCL_HOSTID=$$ NCCL_TESTS_DEVICE=0 exec "$@"', "-"]


@dataclass
class Case:
    command: list[str]
    every: int = 1  # a slow case runs only in some rounds
    seconds: list[float] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)

    def run(self) -> None:
        start = time.perf_counter()
        done = subprocess.run(self.command, capture_output=True, text=True, timeout=120)
        self.seconds.append(time.perf_counter() - start)
        if done.returncode:
            raise SystemExit(f"{' '.join(self.command)} failed:\n{done.stdout}{done.stderr}")
        self.outputs.append(done.stdout)

    def milliseconds(self) -> float:
        return 1e3 * statistics.median(self.seconds)

    def median_of(self, figure: Callable[[str], float]) -> float:
        return statistics.median(map(figure, self.outputs))


def take_turns(cases: dict[str, Case], rounds: int) -> None:
    for number in range(rounds):
        due = [case for case in cases.values() if number % case.every == 0]
        # A program's start is slowed by the exit of the one before it, so the order changes.
        for case in random.Random(number).sample(due, len(due)):
            case.run()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpumuster", default="gpumuster")
    parser.add_argument("--mpiexec", default="mpiexec.mpich")
    parser.add_argument("--nvbandwidth")
    parser.add_argument("--device-query")
    parser.add_argument("--babelstream")
    parser.add_argument("--all-reduce-perf", help="of nccl-tests, built with MPICH")
    parser.add_argument("--floor", help="the program that 'make bench/floor' builds")
    parser.add_argument("--fabric-floor", help="and 'make bench/fabric-floor'")
    parser.add_argument("--app", help="a large program, to time --app on")
    parser.add_argument("--deep", action="store_true", help="add --deep and all of nvbandwidth")
    parser.add_argument("--rounds", type=int, default=15)
    return parser.parse_args()


def make_cases(given: argparse.Namespace) -> dict[str, Case]:
    def launched(ranks: int, *command: str) -> list[str]:
        return [given.mpiexec, "-n", str(ranks), *command]

    ours = [given.gpumuster, "--format", "json"]
    cases = {
        "gpumuster": Case(launched(1, *ours)),
        "gpumuster --mpi none": Case(launched(1, *ours, "--mpi", "none")),
        "gpumuster, 8 ranks": Case(launched(8, *ours)),
        "gpumuster, 16 ranks": Case(launched(16, *ours)),
    }
    if given.floor:
        cases["floor"] = Case(launched(1, given.floor))
    if given.device_query:
        cases["deviceQuery"] = Case(launched(1, given.device_query))
        cases["deviceQuery, 8 ranks"] = Case(launched(8, given.device_query), every=3)
    if given.app:
        cases["gpumuster --app"] = Case(launched(1, *ours, "--app", given.app))
    if given.nvbandwidth:
        cases["nvbandwidth"] = Case(launched(1, given.nvbandwidth, "-t", *NVBANDWIDTH_TESTS), 3)
    if given.babelstream:
        cases["BabelStream"] = Case([given.babelstream, "-s", str(2**28), "-n", "20"], every=99)
    if given.all_reduce_perf:
        cases["gpumuster --fabric"] = Case(launched(2, *APART, *ours, "--fabric"))
        cases["all_reduce_perf"] = Case(launched(2, *APART, given.all_reduce_perf))
    if given.fabric_floor:
        cases["fabric floor"] = Case([given.fabric_floor])
    if given.deep:
        cases["gpumuster --deep"] = Case(launched(1, *ours, "--deep"), every=3)
    if given.deep and given.nvbandwidth:
        cases["nvbandwidth, every test"] = Case(launched(1, given.nvbandwidth), every=99)
    return cases


def print_times(cases: dict[str, Case]) -> None:
    print("| Program | Median, ms | Runs |\n|---|--:|--:|")
    for name, case in cases.items():
        print(f"| {name} | {case.milliseconds():.0f} | {len(case.seconds)} |")
    print("\n| Ratio of times | |\n|---|--:|")
    for above, below in [
        ("nvbandwidth", "gpumuster"),
        ("deviceQuery", "gpumuster"),
        ("deviceQuery, 8 ranks", "gpumuster, 8 ranks"),
        ("nvbandwidth, every test", "gpumuster --deep"),
        ("all_reduce_perf", "gpumuster --fabric"),
        ("gpumuster --fabric", "fabric floor"),
        ("gpumuster", "floor"),
        ("gpumuster", "gpumuster --mpi none"),
        ("gpumuster, 16 ranks", "gpumuster"),
        ("gpumuster --app", "gpumuster"),
    ]:
        if above in cases and below in cases:
            ratio = cases[above].milliseconds() / cases[below].milliseconds()
            print(f"| {above} / {below} | {ratio:.2f} |")


def print_rates(cases: dict[str, Case]) -> None:
    gpus = [json.loads(output)["nodes"][0]["gpus"][0] for output in cases["gpumuster"].outputs]
    references = [("read_gbps", "peak", float(gpus[0]["peak_gbps"]))]
    if "nvbandwidth" in cases:
        # nvbandwidth counts each byte of a copy once.
        keys = [("h2d_gbps", 1), ("d2h_gbps", 1), ("copy_gbps", 2)]
        for (key, factor), test in zip(keys, NVBANDWIDTH_TESTS):
            rate = cases["nvbandwidth"].median_of(
                lambda output: float(re.findall(rf"SUM {test} (\S+)", output)[0])
            )
            references.append((key, "nvbandwidth", factor * rate))
    if "BabelStream" in cases:
        output = cases["BabelStream"].outputs[0]
        rates = re.findall(r"^(?:Copy|Mul|Add|Triad|Dot) +(\S+)", output, re.M)
        references.append(("read_gbps", "BabelStream's best", max(map(float, rates)) / 1e3))
    print(f"\n| GB/s on {gpus[0]['name']} | gpumuster | Reference | | Share |")
    print("|---|--:|---|--:|--:|")
    for key, name, reference in references:
        rate = statistics.median(gpu["measured"][key] for gpu in gpus)
        print(f"| {key} | {rate:.1f} | {name} | {reference:.1f} | {100 * rate / reference:.1f}% |")


def print_bus_bandwidth(cases: dict[str, Case]) -> None:
    ours = cases["gpumuster --fabric"].median_of(
        lambda output: float(json.loads(output)["trials"][-1]["gbps"])
    )
    theirs = cases["all_reduce_perf"].median_of(
        lambda output: float(re.findall(r"Avg bus bandwidth *: (\S+)", output)[0])
    )
    share = 100 * ours / theirs
    print(f"| bus bandwidth | {ours:.2f} | all_reduce_perf | {theirs:.2f} | {share:.1f}% |")


def main() -> None:
    given = parse_arguments()
    cases = make_cases(given)
    take_turns(cases, given.rounds)
    print_times(cases)
    print_rates(cases)
    if given.all_reduce_perf:
        print_bus_bandwidth(cases)


if __name__ == "__main__":
    main()
