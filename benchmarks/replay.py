"""Scores `porter replay` on runs of a simulated device, healthy and with planted faults.

A healthy run must pass. A fault is right if its line is the source of a reported fault, and the
replay of that run names nothing that was not planted. The targets are every healthy run, and 95%
of the faults.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.dumping import ONE_THREAD
from benchmarks.replay_cases import SCRIPTS, SETS, Case, Fault, every_case, sample
from porter.processes import available_cores

STEPS = "0,3"
TARGET = 0.95
OUTCOMES = {
    "right": "named at its line, with nothing else",
    "crowded": "named at its line, but so is a healthy line",
    "listed": "only among the lines, the stack or the layer of a fault",
    "missed": "not named",
}
COLUMNS = ("healthy", "passed", "faults", *OUTCOMES)

Json = Mapping[str, Any]


class RunFailed(Exception):
    pass


class Result(NamedTuple):
    case: Case
    passed: bool
    outcomes: dict[Fault, str]
    complaints: list[str]
    """Each reported fault that is not at a planted line, and what was not checked."""
    highest: tuple[float, str] = (0.0, "")
    """The highest score, and its tensor."""

    @property
    def is_right(self) -> bool:
        return set(self.outcomes.values()) == {"right"} if self.case.faults else self.passed


def run_porter(
    verb: str, options: Sequence[str], job: tuple[Mapping[str, str], list[str]], folder: Path
) -> str:
    """Gives the output, and leaves it in VERB.out and VERB.err, with the command in VERB.sh."""
    variables, command = {**ONE_THREAD, **job[0]}, job[1]
    argv = [sys.executable, "-m", "porter", verb, str(folder / "recording"), *options]
    argv += ["--", *command]
    shown = shlex.join(["env", *map("=".join, variables.items()), *argv])
    (folder / f"{verb}.sh").write_text(f"cd {shlex.quote(str(SCRIPTS))} && {shown}\n")
    done = subprocess.run(
        argv, cwd=SCRIPTS, env=os.environ | variables, capture_output=True, text=True
    )
    (folder / f"{verb}.out").write_text(done.stdout)
    (folder / f"{verb}.err").write_text(done.stderr)
    if not done.stdout:
        cause = " ".join(done.stderr.split())[-300:]
        raise RunFailed(f"{verb} exited with {done.returncode}: {cause}")
    return done.stdout


def record(case: Case, folder: Path, reuse: bool) -> None:
    if not (reuse and (folder / "recording").exists()):
        shutil.rmtree(folder / "recording", ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        run_porter("record", ["--steps", STEPS], case.recorded(), folder)
    log = (folder / "recording" / "training.log").read_text(errors="replace")
    for fault in case.faults:
        if not fault.in_script and f"MISCOMPUTED {fault.kind}:{fault.line}\n" not in log:
            raise RunFailed(f"the device never computed {fault}")


def run(case: Case, folder: Path, reuse: bool) -> Result:
    try:
        record(case, folder, reuse)
        report = run_porter("replay", ["--output-format", "json"], case.replayed(), folder)
    except RunFailed as error:
        return Result(case, False, dict.fromkeys(case.faults, "missed"), [str(error)])
    return score(case, json.loads(report))


def score(case: Case, report: Json) -> Result:
    def lines(sources: Iterable[Json | None]) -> set[int]:
        name = case.cell.file.name
        return {it["line"] for it in sources if it and Path(it["file"]).name == name}

    def listed(fault: Json) -> set[int]:
        around = [*(fault["lines"]), fault["layer"] or {}]
        return lines([*(it.get("source") for it in around), *fault["stack"]])

    planted, reported = {fault.line for fault in case.faults}, report["faults"]
    named = planted & lines(fault["source"] for fault in reported)
    others = [fault for fault in reported if not lines([fault["source"]]) & planted]
    # One that lists a planted line is a vague report of that fault, unless that has its own.
    is_crowded = any(not listed(fault) & (planted - named) for fault in others)
    outcomes = dict.fromkeys(planted, "missed")
    outcomes |= {line: "listed" for fault in reported for line in listed(fault)}
    outcomes |= dict.fromkeys(named, "crowded" if is_crowded else "right")
    scores = (
        (float(it["score"] or 0), f"{it['name']}, {it['tensor']}") for it in report["tensors"]
    )
    complaints = list(map(describe, others))
    complaints += gaps(report)
    by_fault = {fault: outcomes[fault.line] for fault in case.faults}
    passed = report["verdict"] == "pass"
    return Result(case, passed, by_fault, complaints, max(scores, default=(0.0, "")))


def gaps(report: Json) -> list[str]:
    missed = [f"step {it['step']} was not replayed: {it['reason']}" for it in report["missed"]]
    unpinned = Counter(it["reason"] for it in report["tensors"] if it["status"] == "unpinned")
    return [*missed, *(f"{count} unpinned: {reason}" for reason, count in unpinned.items())]


def describe(fault: Json) -> str:
    source = fault["source"]
    place = f"{Path(source['file']).name}:{source['line']}" if source else "no line"
    return f"named {place}: {fault['name']}, {fault['kind']}: {fault['reason']}"


def show_misses(result: Result) -> None:
    if not (result.case.faults or result.passed):
        print(f"  failed:  {result.case}")
    for fault, outcome in result.outcomes.items():
        if outcome != "right":
            print(f"  {outcome + ':':9}{fault} in {result.case}")
    for complaint in result.complaints[:3]:
        print(f"{'':11}{complaint}")
    if result.complaints[3:]:
        print(f"{'':11}and {len(result.complaints) - 3} more")
    sys.stdout.flush()


def show_table(title: str, marks: Iterable[tuple[str, str]]) -> None:
    """Each mark is a row and a column."""
    rows: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row, column in marks:
        rows[row][column] += 1
    print(f"\n  {title:20}", *(f"{column:>8}" for column in COLUMNS))
    for row, counts in sorted(rows.items()):
        print(f"  {row:20}", *(f"{counts[column] or '.':>8}" for column in COLUMNS))


def summarize(results: Sequence[Result]) -> bool:
    """Print the tables, and say whether the targets are met."""
    healthy = [result for result in results if not result.case.faults]
    faults = [(it.case, *pair) for it in results for pair in it.outcomes.items()]
    by_fault = [(fault, column) for _, fault, outcome in faults for column in ("faults", outcome)]
    by_case = [(case, column) for case, _, outcome in faults for column in ("faults", outcome)]
    by_case += [(it.case, "healthy") for it in healthy]
    by_case += [(it.case, "passed") for it in healthy if it.passed]
    show_table("style", ((f"{it.cell.style}, {it.cell.runtime}", mark) for it, mark in by_case))
    show_table("machine", ((case.machine, mark) for case, mark in by_case))
    show_table("kind", ((fault.kind, mark) for fault, mark in by_fault))
    show_table("planted in", ((fault.place, mark) for fault, mark in by_fault))
    show_table("", (("total", mark) for _, mark in by_case))
    print("", *(f"  {name}: {meaning}" for name, meaning in OUTCOMES.items()), "", sep="\n")
    if any(result.highest[1] for result in healthy):
        worst = max(healthy, key=lambda result: result.highest)
        highest, tensor = worst.highest
        print(f"  highest healthy score {highest:.2f} ({tensor}), in {worst.case}")
    passed = sum(result.passed for result in healthy)
    right = sum(outcome == "right" for _, _, outcome in faults)
    met = passed == len(healthy) and right >= TARGET * len(faults)
    print(
        f"  {passed} of {len(healthy)} healthy runs pass, target all; {right} of {len(faults)} "
        f"faults are right, target {TARGET:.0%}: {'met' if met else 'MISSED'}"
    )
    return met


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.replay", description=__doc__)
    parser.add_argument("--set", choices=SETS, default="score", help="of nets")
    parser.add_argument("--all", action="store_true", help="each fault by itself; takes hours")
    parser.add_argument("--seed", type=int, default=0, help="of the sample; no run is seeded")
    parser.add_argument(
        "-k",
        action="append",
        default=[],
        metavar="REGEX",
        help="only the runs whose name matches each",
    )
    parser.add_argument("--list", action="store_true", help="only print the names of the runs")
    parser.add_argument("--jobs", type=int, default=available_cores())
    parser.add_argument("--keep", type=Path, help="where to leave each run's files and commands")
    parser.add_argument("--reuse", action="store_true", help="replay the recordings in --keep")
    options = parser.parse_args()
    cells = SETS[options.set]
    cases = every_case(cells) if options.all else sample(cells, options.seed)
    chosen = [case for case in cases if all(re.search(it, str(case)) for it in options.k)]
    if not chosen:
        parser.error("no run has such a name: see --list, --set and --all")
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    if options.list:
        print(*chosen, sep="\n")
        return 0

    sizes = [len(case.faults) for case in chosen if case.faults]
    print(
        f"Replay of steps {STEPS} on the {options.set} nets: {len(chosen) - len(sizes)} healthy "
        f"runs, and {sum(sizes)} faults in {len(sizes)} runs, up to {max(sizes, default=0)} in one",
        flush=True,
    )
    start, results = time.monotonic(), []
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        folder = Path(options.keep or scratch).resolve()
        for result in pool.map(lambda case: run(case, folder / str(case), options.reuse), chosen):
            if not result.is_right:
                show_misses(result)
            results.append(result)
    print(f"  took {time.monotonic() - start:.0f} s")
    return 0 if summarize(results) else 1


if __name__ == "__main__":
    sys.exit(main())
