"""Lists the random ops and the dropouts of compiled graphs, from the IR that the compiler can save.

Only the saved IR has source lines, so each compilation saves its last pass to a scratch folder.
"""

from __future__ import annotations

import functools
import os
import re
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Callable, Iterator

from mindspore._c_expression import MSContext, ms_ctx_param

from .... import recording, sources
from ....patching import patch
from ....sources import Source
from ..calls import compilers
from ..random_ops import is_random
from . import dropout

_NODE = re.compile(
    r"^ *%\d+\(.*?\) = (?:PrimFunc_)?(?P<op>\w+)\((?P<call>.*)(?P<comments>(?:\n +[:#].*)*)", re.M
)
_FRAME = re.compile(r"# In file (.+?):(\d+)(?:~\d+)?(?:, \d+~\d+)?/")
_DROPOUT = re.compile(r"Dropout([23]D)?")  # live only if it was built before `start()`
_SWITCHED_OFF = re.compile(rf"\b{dropout.MARK}: (?:I64\()?(\d+)")
_KEEPS_ALL = re.compile(r"\bF(32|64)\(1\)")


def inspect_compiled() -> None:
    for compiler in compilers():
        patch(compiler, "compile", _compile)


def _compile(compile_graph: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    with _saving_graphs() as folder:
        older = _last_passes(folder)
        result = compile_graph(*args, **kwargs)
    for file, _ in sorted(_last_passes(folder) - older):
        for node in _NODE.finditer(file.read_text("utf-8", "replace")):
            _inspect(node)
    return result


def _last_passes(folder: Path) -> set[tuple[Path, int]]:
    """With their times, since MindSpore overwrites the files of an earlier run."""
    files = (file for rank in ("", "rank_*/") for file in folder.glob(f"{rank}*_validate_*.ir"))
    return {(file, file.stat().st_mtime_ns) for file in files}


def _inspect(node: Any) -> None:
    op, switched_off = node["op"], _SWITCHED_OFF.search(node["call"])
    if is_random(op) or (_DROPOUT.fullmatch(op) and not _KEEPS_ALL.search(node["call"])):
        recording.current().live_random_op(op, op, _source(node))
    elif switched_off:
        dropout.note(int(switched_off[1]), _source(node))


def _source(node: Any) -> Source | None:
    stack = [Source(file, int(line)) for file, line in _FRAME.findall(node["comments"])]
    return sources.choose(reversed(stack))


@contextmanager
def _saving_graphs() -> Iterator[Path]:
    """The folder that receives the IR: the script's own, if it saves graphs itself."""
    context = MSContext.get_instance()
    path = context.get_param(ms_ctx_param.save_graphs_path)
    overriding_path = os.environ.get("MS_DEV_SAVE_GRAPHS_PATH")
    level = os.environ.get("MS_DEV_SAVE_GRAPHS") or context.get_param(ms_ctx_param.save_graphs)
    if str(level) != "0":
        yield Path(overriding_path or path)
        return
    os.environ.setdefault("MS_DEV_DUMP_IR_PASSES", "validate")  # MindSpore reads it only once
    context.set_param(ms_ctx_param.save_graphs, 1)
    context.set_param(ms_ctx_param.save_graphs_path, str(_scratch()))
    try:
        yield Path(overriding_path or _scratch())
    finally:
        context.set_param(ms_ctx_param.save_graphs, 0)
        context.set_param(ms_ctx_param.save_graphs_path, path)


@functools.lru_cache(maxsize=None)
def _scratch() -> Path:
    return recording.current().scratch()
