"""The output of `porter dumps ranges`."""

from collections.abc import Iterator, Sequence

from porter.cli.terminal import counted
from porter.compare.reports.excerpts import read_excerpts
from porter.compare.reports.wording import location, printable, some
from porter.dumps.ranges.report import Finding, LossScale, Ranges


def render(ranges: Ranges) -> list[str]:
    by_line: dict[object, list[Finding]] = {}
    cured = [it for it in ranges.findings if it.cured_by_scale]
    for finding in (it for it in ranges.findings if not it.cured_by_scale):
        by_line.setdefault(finding.source or finding.name, []).append(finding)
    scope = counted(ranges.tensors, "tensor")
    if ranges.history_steps:
        scope += f", and each layer's largest value in {counted(ranges.history_steps, 'step')}"
    places = counted(len(by_line), "place") if by_line else "Nothing"
    given = " under a loss scale" if cured else ""
    lines = [f"{places} would overflow or vanish in float16{given} ({scope})"]
    excerpts = read_excerpts(it.source for it in ranges.findings if it.source)
    for findings in by_line.values():
        source = findings[0].source
        lines += ["", location(source) if source else "(no line of the script)"]
        if source and (excerpt := excerpts[source]):
            lines.append(f"    {excerpt.lines[source.line - excerpt.first_line].strip()}")
        lines += (f"  {it}" for it in _described(findings))
    lines += ["", *_advice(ranges.loss_scale)] if ranges.loss_scale else []
    if cured:
        worst = sorted(cured, key=lambda it: -(it.error or 0))
        where = dict.fromkeys(location(it.source) if it.source else it.name for it in worst)
        lines.append(f"{counted(len(cured), 'gradient')} would not fit without it: {some(where)}")
    return list(map(printable, lines))


def _described(findings: Sequence[Finding]) -> Iterator[str]:
    """The layers that a loop builds share a sentence."""
    alike: dict[object, list[Finding]] = {}
    for it in findings:
        alike.setdefault((it.kind, it.what), []).append(it)
    for group in alike.values():
        first, names = group[0], some(it.name for it in group)
        step = "" if first.step is None else f" in step {first.step}"
        if first.what in ("constant", "epsilon"):
            fate = "is beyond 65504" if first.kind == "overflow" else "would be 0"
            yield f"{names}: the {first.what} {first.value:.4g} {fate}"
        elif first.kind == "overflow":
            yield f"{names}: the {first.what} reaches {first.value:.4g}{step}, beyond 65504"
        else:
            scaled = " under the loss scale" if first.what == "gradient" else ""
            yield (
                f"{names}: the {first.what} is at most {abs(first.value):.2g}{step}. It would be "
                f"off by {first.error:.0%}{scaled}, and {first.share:.0%} of it would be 0"
            )


def _advice(scale: LossScale) -> Iterator[str]:
    def power(number: float) -> str:
        return f"{number:.0f}" if number >= 1 else f"1/{1 / number:.0f}"

    if scale.least is None or scale.least > scale.most:
        yield (
            f"No loss scale fits all gradients. Above {power(scale.most)} the largest overflows, "
            "and those listed still vanish there. Keep their layers in float32."
        )
    else:
        least = f"from {power(scale.least)} " * (scale.least > 1)
        yield (
            f"Loss scale: {power(scale.recommended)}. "
            f"Any {least}up to {power(scale.most)} fits the gradients."
        )
    yield (
        f"The largest is {scale.largest_gradient:.3g}. Of their values, "
        f"{scale.vanishing_unscaled:.2%} would be 0 with no loss scale, and "
        f"{scale.vanishing_scaled:.2%} with {power(scale.recommended)}."
    )
