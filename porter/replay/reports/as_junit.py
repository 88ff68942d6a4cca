"""A replay as JUnit XML: a suite for each rank and step, and a case for each tensor.

A fault is a failure, once. What could not be checked is an error, so that a CI server shows it.
"""

from collections import defaultdict
from xml.etree.ElementTree import Element, SubElement

from porter.compare.reports.as_junit import document, new_case
from porter.compare.reports.wording import printable
from porter.dumps.model import Source
from porter.replay.reports import summary
from porter.replay.reports.wording import label
from porter.replay.results import Replay


def render(replay: Replay) -> str:
    faults = {fault.index: fault for fault in replay.faults}
    suites: defaultdict[str, list[Element]] = defaultdict(list)

    def add(step: int, rank: int, name: str, source: Source | None = None) -> Element:
        suite = f"porter.rank_{rank}.step_{step}"
        suites[suite].append(new_case(suite, name, source))
        return suites[suite][-1]

    for index, it in enumerate(replay.tensors):
        case = add(it.step, it.rank, label(it), it.source)
        if fault := faults.get(index):
            SubElement(case, "failure", message=printable(fault.reason), type=fault.kind)
        elif it.status == "unpinned":
            SubElement(case, "error", message=printable(it.reason or ""), type=it.status)
        elif it.status != "pass":
            reason = f"the fault {it.fault} again" if it.fault else it.reason or ""
            SubElement(case, "skipped", message=printable(reason))
    for missed in replay.missed:
        case = add(missed.step, missed.rank, "the step")
        SubElement(case, "error", message=printable(missed.reason), type="not replayed")
    return document(suites, [line.text for line in summary.render(replay)], replay.warnings)
