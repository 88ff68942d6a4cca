"""What the names of dump files and their folders say."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from porter.dumps.model import Direction, RankStep, Scheme

RANK_FOLDER = re.compile(r"rank[_-]?([0-9]+)", re.IGNORECASE)
STEP_FOLDER = re.compile(r"step[_-]?([0-9]+)", re.IGNORECASE)
ROLES = re.compile(
    r"(?P<batch>(inputs?|labels?|batch_(x|y|sample_weight)(_.+)?)$)"
    r"|(?P<initial_weight>initial_)"
    r"|(?P<loss>loss$)"
    r"|(?P<gradient>grads?_|(.*_)?[Gg]radient(s|_tape)?_|.+_grad$)"
    r"|(?P<weight>weights?_)"
    r"|(?P<final_weight>final_weights?_)"
)
"""What a name says when no manifest does."""

LONGEST_FILE_NAME = 255
CLOCK_DIGITS = 16

_NUMBER = "[0-9]{1,20}"
_CLOCK = f"(?P<time>[0-9]{{{CLOCK_DIGITS}}})"
_DTYPE = (
    r"(?P<dtype>(?i:bool_?|b?float16|float(?:32|64)|u?int(?:1|4|8|16|32|64)|complex(?:64|128)))"
)
# An op's type and name, its task and stream, the time, and perhaps the four ids of a subtask.
_OP = (
    rf"(?P<op>[^.]+)\.(?P<name>.+?)(?:\.{_NUMBER}){{1,2}}\.%s"
    rf"(?:\.(?P<task_type>{_NUMBER})(?:\.{_NUMBER}){{3}})?"
)
_TIMES = (_CLOCK, f"(?P<time>{_NUMBER})")
"""A whole clock is tried first, since a subtask's last id would pass for any other time."""
_SLOT = rf"{_OP}\.(?P<direction>input|output)\.(?P<output>{_NUMBER})"
_FORMAT = r"(?P<format>[A-Za-z]\w*)"
_SHAPE = rf"(?:\.{_NUMBER}(?:x{_NUMBER})*)"
_COUNTED = (
    r"(?P<time>0|[1-9][0-9]{0,8})_(?P<name>.+?)"
    rf"(?:_(?i:cnode_?)?{_NUMBER}_(?P<mode>in|all)_(?:rank_?)?{_NUMBER})?"
)


def _compiled(*rows: tuple[Scheme, str]) -> list[tuple[Scheme, re.Pattern[str]]]:
    return [(scheme, re.compile(pattern, re.DOTALL)) for scheme, pattern in rows]


# Patterns for what comes before ".npy". The first that fits wins.
_SLOT_STEMS = [
    stem
    for time in _TIMES
    for stem in _compiled(
        ("mindspore", rf"{_SLOT % time}\.{_FORMAT}\.(?P<dtype>[A-Za-z]\w*)"),
        ("ascend-converted", rf"{_SLOT % time}{_SHAPE}?(?:\.{_FORMAT})?"),
    )
]
_OTHER_STEMS = _compiled(
    ("tensorflow", rf"(?P<name>.+)[.:](?P<output>{_NUMBER})\.(?P<time>{_NUMBER})"),
    ("tensorflow", rf"(?P<name>.+)\.{_CLOCK}"),
    ("tensordump", rf"(?P<name>.+)_{_DTYPE}_(?P<time>{_NUMBER})"),
    ("tensordump", rf"{_COUNTED}_{_DTYPE}"),
    ("plain", rf"(?P<name>.+):(?P<output>{_NUMBER})"),
    ("plain", r"(?P<name>.+)"),
)
_RAW_NAMES = [name for time in _TIMES for name in _compiled(("ascend-raw", _OP % time))]
_COUNTED_STEM = re.compile(_COUNTED, re.DOTALL)
_SEPARATORS = re.compile(r"[./\\: ]")
_DIGITS = re.compile(r"([0-9]+)")
_SPLIT_TASK = "4"


class FileName(NamedTuple):
    scheme: Scheme
    name: str
    output: int = 0
    time: int | None = None
    """A timestamp or a counter. It orders the files of one run, and means nothing between runs."""
    direction: Direction = "output"
    op: str | None = None
    dtype: str | None = None
    format: str | None = None
    partial: bool = False
    """Whether the NPU ran the op in slices, of which this is one."""


def parse_file_name(file_name: str) -> FileName | None:
    """Split the name of a tensor's file, or return None for any other file."""
    if file_name[-4:].lower() == ".npy":
        text = file_name[:-4]
        patterns = _SLOT_STEMS + _OTHER_STEMS if "put." in text else _OTHER_STEMS
    else:
        text, patterns = file_name, _RAW_NAMES
    for scheme, pattern in patterns:
        if match := pattern.fullmatch(text):
            return _from_match(scheme, match)
    return None


def parse_together(file_names: Sequence[str]) -> list[FileName | None]:
    """Parse the names in one folder, where some are clear only beside the others.

    `3_add.npy` is from an early TensorDump if every plain name there has a number of its own.
    """
    parsed = [parse_file_name(file_name) for file_name in file_names]
    counted = {}
    for index, file in enumerate(parsed):
        if file and file.scheme == "plain":
            if not (match := _COUNTED_STEM.fullmatch(file_names[index][:-4])):
                return parsed
            counted[index] = _from_match("tensordump", match)
    if len({file.time for file in counted.values()}) < len(counted):
        return parsed
    return [counted.get(index, file) for index, file in enumerate(parsed)]


def _from_match(scheme: Scheme, match: re.Match[str]) -> FileName:
    field = match.groupdict().get
    # Later releases of TensorDump write the mode as this suffix, which a user's name may have too.
    name = match["name"] + ("_in" if field("mode") else "")
    time, dtype, op = field("time"), field("dtype"), field("op")
    return FileName(
        "mindspore" if field("format") == "DefaultFormat" else scheme,
        name,
        int(field("output") or 0),
        int(time) if time else None,
        "input" if field("direction") == "input" else "output",
        op,
        dtype.lower() if dtype else None,
        field("format"),
        bool(op) and (field("task_type") == _SPLIT_TASK or "_lxslice" in name),
    )


def parse_folders(folders: Iterable[str]) -> RankStep:
    """Read the rank and step from nested folders' names. The innermost one wins."""
    place = RankStep()
    for folder in folders:
        if match := RANK_FOLDER.fullmatch(folder):
            place = place._replace(rank=int(match[1]))
        elif match := STEP_FOLDER.fullmatch(folder):
            place = place._replace(step=int(match[1]))
    return place


def clean(name: str) -> str:
    """The one spelling of an op's name: tools disagree on which characters a file name keeps."""
    return _SEPARATORS.sub("_", name)


def natural_order(text: str) -> list[str | int]:
    """A sort key that puts `layer2` before `layer10`."""
    pieces: list[str | int] = list(parts := _DIGITS.split(text))
    pieces[1::2] = map(int, parts[1::2])
    return pieces
