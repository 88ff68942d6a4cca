"""A comparison as JUnit XML: a suite for each rank and step, and a case for each tensor."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from porter.compare.reports import summary
from porter.compare.reports.wording import label, location, nearby, printable
from porter.compare.results import METRIC_NAMES, REPLICA_KINDS, Comparison, TensorResult
from porter.dumps.model import Source


def render(comparison: Comparison) -> str:
    suites, first = defaultdict(list), comparison.first_divergence
    for tensor in comparison.tensors:
        step = "" if tensor.step is None else f".step_{tensor.step}"
        suite = f"porter.rank_{tensor.rank}{step}"
        suites[suite].append(_case(tensor, suite, is_first=tensor is first))
    return document(suites, summary.render(comparison), comparison.warnings)


def document(
    suites: Mapping[str, Sequence[Element]], lines: Sequence[str], warnings: Sequence[str]
) -> str:
    """The first suite also gets the lines of the summary, and the warnings."""
    root = Element("testsuites", _counts([*chain(*suites.values())]), name="porter")
    for name, cases in suites.items():
        suite = SubElement(root, "testsuite", _counts(cases), name=name)
        suite.extend(cases)
        if len(root) == 1:
            output = [*lines, *(f"Warning: {printable(warning)}" for warning in warnings)]
            SubElement(suite, "system-out").text = "\n".join(output)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _counts(cases: Sequence[Element]) -> dict[str, str]:
    outcomes = Counter(outcome.tag for case in cases for outcome in case)
    return {
        "tests": str(len(cases)),
        "failures": str(outcomes["failure"]),
        "errors": str(outcomes["error"]),
        "skipped": str(outcomes["skipped"]),
        "time": "0",
    }


def new_case(suite: str, name: str, source: Source | None) -> Element:
    case = Element("testcase", classname=suite, name=printable(name), time="0")
    if source:
        case.set("file", printable(nearby(source.file)))
        case.set("line", str(source.line))
    return case


def _case(tensor: TensorResult, suite: str, *, is_first: bool) -> Element:
    name = f"replicas of {label(tensor)}" if tensor.kind in REPLICA_KINDS else label(tensor)
    case = new_case(suite, name, tensor.source)
    reason = printable(tensor.reason or "")
    if tensor.status == "fail":
        message = f"First divergence: {reason}" if is_first else reason
        failure = SubElement(case, "failure", message=message, type=tensor.kind or "mismatch")
        failure.text = "\n".join([message, *map(printable, _details(tensor))])
    elif tensor.status != "pass":
        SubElement(case, "skipped", message=reason)
    return case


def _details(tensor: TensorResult) -> Iterator[str]:
    if tensor.source:
        yield f"source: {location(tensor.source)}"
    for name in ("cause", "origin", "note", "update_error"):
        if value := getattr(tensor, name):
            yield f"{name}: {value}"
    for side, file in (("reference", tensor.reference), ("candidate", tensor.candidate)):
        if file:
            layout = "" if file.shape is None else f" ({file.dtype} {list(file.shape)})"
            yield f"{side}: {file.path}{layout}"
    for name in METRIC_NAMES:
        if (value := getattr(tensor.metrics, name, None)) is not None:
            yield f"{name}: {value}"
