"""How a replayed tensor is put into words, in every format."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

from porter.compare.reports.wording import location
from porter.dumps.model import Op
from porter.replay.results import ReplayedTensor


def label(tensor: ReplayedTensor) -> str:
    """What tells a tensor from the others of its step."""
    return f"{tensor.name}: {tensor.tensor}"


def explanation(tensor: ReplayedTensor, detail: str | None) -> Iterator[str]:
    """The sentences on a wrong tensor: the error's size and shape, and its other lines."""
    is_drawn = tensor.pattern == "distribution"
    claim = "cannot have been drawn as the script asks" if is_drawn else _size(tensor)
    yield f"The {tensor.tensor} {claim}."
    if detail:
        yield f"It is {detail}." if tensor.pattern and not is_drawn else sentence(detail)
    others = [name_op(op) for op in tensor.lines if op.source != tensor.source]
    if others:
        yield f"It may also come from {joined(list(dict.fromkeys(others)), 'or')}."


def _size(tensor: ReplayedTensor) -> str:
    error, allowance, score = tensor.error, tensor.allowance, tensor.score
    rounding = f"{tensor.precision} rounding" if tensor.precision else "rounding"
    if error is None or not 0 < error < math.inf:
        return f"is wrong in a way that {rounding} cannot explain"
    if not allowance:
        return f"is off by {percent(error)}, where no error is allowed"
    if error > allowance:
        excess = f"{_times(error / allowance)} the {percent(allowance)}"
        return f"is off by {percent(error)}, {excess} that {rounding} allows"
    most = f"{_times(score)} what" if score and 1 < score < math.inf else "more than"
    return f"is off by only {percent(error)} as a whole, but in places by {most} {rounding} allows"


def percent(share: float) -> str:
    """Two significant digits, and no exponent unless the figure would be too long."""
    value = 100 * share
    if not 1e-6 <= value < 1e9:
        return f"{value:.2g}%"
    digits = max(0, 1 - math.floor(math.log10(value)))
    text = f"{value:,.{digits}f}"
    return f"{text.rstrip('0').rstrip('.') if digits else text}%"


def _times(ratio: float) -> str:
    if ratio < 1.05:
        return "just over"
    return f"{ratio:.2g} times" if not 10 <= ratio < 1e9 else f"{float(f'{ratio:.2g}'):,.0f} times"


def callers(tensor: ReplayedTensor) -> str:
    """Its call stack, innermost first. A comprehension and its statement are one line."""
    return ", ".join(location(source) for source, _ in groupby(tensor.stack))


def name_op(op: Op) -> str:
    return f"{op.op} at {location(op.source)}" if op.source else op.op


def sentence(text: str) -> str:
    """A clause as a sentence. A first word that may be a name keeps its case."""
    first, space, rest = text.partition(" ")
    start = first.capitalize() if first.isalpha() and first.islower() else first
    return f"{start}{space}{rest}".removesuffix(".") + "."


def joined(words: Sequence[str], conjunction: str = "and") -> str:
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else words[0]
