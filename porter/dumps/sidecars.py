"""The CSV files that dump tools leave beside their tensors."""

from pathlib import Path

from porter.dumps.names import clean
from porter.encoding import as_text
from porter.errors import PorterError

MAPPING = "mapping.csv"
EXECUTION_ORDER = "execution_order"


def read_lines(path: Path) -> list[str]:
    """The lines of a text file, however an editor or a spreadsheet saved it."""
    if path.exists() and not path.is_file():
        raise PorterError(f"cannot read {path}: it is not a regular file")
    return [line.strip() for line in as_text(path.read_bytes()).split("\n")]


def full_names(folder: Path, files: list[str]) -> list[str]:
    """`files`, each under the name that it would have if file names could be of any length.

    A converted file keeps the number of its raw file, with suffixes added.
    """
    if not (folder / MAPPING).is_file():
        return files
    rows = (line.partition(",") for line in read_lines(folder / MAPPING))
    mapping = {short.strip('" '): full.strip('" ') for short, _, full in rows}

    def resolve(file: str) -> str:
        number, dot, suffixes = file.partition(".")
        if full := mapping.get(file):
            return full
        full = mapping.get(number)
        return full + dot + suffixes if full else file

    return [resolve(file) for file in files]


def planned_order(step_folder: Path) -> dict[str, int]:
    """Each op's place in MindSpore's plan for `{rank}/{net}/{graph}/{step}`, if it left one."""
    graph = step_folder.resolve().parent
    plan = graph.parent.parent / EXECUTION_ORDER / f"ms_execution_order_graph_{graph.name}.csv"
    if not plan.is_file():
        return {}
    return {clean(line): place for place, line in enumerate(read_lines(plan))}
