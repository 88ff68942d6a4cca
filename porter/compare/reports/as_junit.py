"""A comparison as JUnit XML: a suite for each rank and step, and a case for each tensor."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from porter.compare.reports import summary
from porter.compare.reports.wording import label, location, nearby, printable
from porter.compare.results import METRIC_NAMES, REPLICA_KINDS, Comparison, TensorResult


def render(comparison: Comparison) -> str:
    suites = defaultdict(list)
    for tensor in comparison.tensors:
        step = "" if tensor.step is None else f".step_{tensor.step}"
        suites[f"porter.rank_{tensor.rank}{step}"].append(tensor)
    first = comparison.first_divergence
    root = Element("testsuites", _counts(comparison.tensors), name="porter")
    for name, tensors in suites.items():
        suite = SubElement(root, "testsuite", _counts(tensors), name=name)
        for tensor in tensors:
            suite.append(_case(tensor, name, is_first=tensor is first))
        if len(root) == 1:
            warnings = (f"Warning: {printable(warning)}" for warning in comparison.warnings)
            SubElement(suite, "system-out").text = "\n".join(
                [*summary.render(comparison), *warnings]
            )
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _counts(tensors: Sequence[TensorResult]) -> dict[str, str]:
    statuses = [tensor.status for tensor in tensors]
    failures = statuses.count("fail")
    return {
        "tests": str(len(statuses)),
        "failures": str(failures),
        "errors": "0",
        "skipped": str(len(statuses) - failures - statuses.count("pass")),
        "time": "0",
    }


def _case(tensor: TensorResult, suite: str, *, is_first: bool) -> Element:
    name = f"replicas of {label(tensor)}" if tensor.kind in REPLICA_KINDS else label(tensor)
    case = Element("testcase", classname=suite, name=printable(name), time="0")
    if tensor.source:
        case.set("file", printable(nearby(tensor.source.file)))
        case.set("line", str(tensor.source.line))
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
