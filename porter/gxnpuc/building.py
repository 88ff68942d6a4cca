"""From a config to a compiled model: check, freeze, quantize, compile."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from porter.errors import PorterError
from porter.gxnpuc import freezing
from porter.gxnpuc.build_plan import BuildPlan, make_folder_for
from porter.gxnpuc.graph import GraphError
from porter.gxnpuc.graph_reader import read_graph
from porter.gxnpuc.memory import Memory, read_report
from porter.gxnpuc.toolchain import ExternalTool, PathLike, find_compiler, find_python
from porter.lint.checker import document_suffixes
from porter.lint.configuration import Configuration
from porter.lint.linter import Linter
from porter.lint.results import CheckResult
from porter.source.discovery import FileFinder

_GRAPH_RULES = "GX02"
_WARNING = re.compile(r"^\[WARN(?:ING)?\] *(.+)", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class Build:
    check: CheckResult
    """If it is not `ok`, nothing was compiled."""
    max_memory: int | None = None
    frozen: Path | None = None
    quantized: Path | None = None
    output: Path | None = None
    """These three are the files that this build wrote."""
    memory: Memory | None = None
    warnings: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether the model was compiled, and fits."""
        if self.memory is None:
            return False
        return self.max_memory is None or self.memory.total_size <= self.max_memory

    def __bool__(self) -> bool:
        return self.ok


def build(
    config: PathLike,
    *,
    freeze: PathLike | None = None,
    graph: PathLike | None = None,
    quantize: bool = False,
    max_memory: int | None = None,
    compiler: PathLike | None = None,
    python: PathLike | None = None,
    ignore: Sequence[str] | None = None,
    strict: bool | None = None,
    listener: Callable[[str], None] | None = None,
) -> Build:
    """Check a config, and compile its model with the real gxnpuc.

    Args:
        freeze: A checkpoint, SavedModel or text graph, to freeze into the config's model file.
        graph: The checkpoint's graph, in place of its `.meta` file.
        quantize: Make QUANT_FILE again. One that is missing is made anyway.
        max_memory: The most bytes that the model may need in all, for the result to be `ok`.
        compiler: The gxnpuc program. By default the one beside `python`, or on PATH.
        python: The interpreter that freezes. By default the compiler's own.
        ignore: Rules not to run.
        strict: Whether a warning stops the build. By default, as the settings say.
        listener: Is given all that the compiler and the interpreter print.

    Raises:
        PorterError: A file or a program is missing, or freezing or compiling failed.
    """
    if graph is not None and freeze is None:
        raise PorterError("--graph needs --freeze, with the checkpoint that holds its weights")
    path = Path(config)
    _require_config(path)
    # The graph that is there now says nothing of the one that will replace it.
    excused = () if freeze is None else (_GRAPH_RULES,)
    checked = check_config(path, [*(ignore or ()), *excused], strict)
    if not checked:
        return Build(check=checked, max_memory=max_memory)

    plan = BuildPlan(path)
    program = find_compiler(compiler, python)
    frozen = None
    if freeze is not None:
        trained = freezing.find_trained(Path(freeze), None if graph is None else Path(graph))
        freezer = find_python(python, program, trained.graph.serves_function)
        tool = ExternalTool([freezer], listener)
        freezing.freeze(trained, plan.inputs, plan.outputs, plan.model, tool)
        frozen, checked = plan.model, check_config(path, ignore, strict)
        if not checked:
            return Build(check=checked, max_memory=max_memory, frozen=frozen)
    elif not plan.model.is_file():
        raise PorterError(f"There is no model at {plan.model}; --freeze makes it from a checkpoint")

    gxnpuc = ExternalTool([program], listener)
    quantized = _quantize(plan, gxnpuc, quantize)
    make_folder_for(plan.output)
    failure = f"gxnpuc could not compile {path}"
    printed = gxnpuc.run(os.path.abspath(path), failure=failure, success="Compile OK")
    return Build(
        check=checked,
        max_memory=max_memory,
        frozen=frozen,
        quantized=quantized,
        output=plan.output,
        memory=read_report(printed),
        warnings=(*_doubts(plan), *dict.fromkeys(_WARNING.findall(printed))),
    )


class _NothingExcluded(FileFinder):
    """A config that is to be built is checked even where git ignores it, as in `build/`."""

    def is_excluded(self, path: Path, is_folder: bool = False) -> bool:
        return False


def check_config(
    config: Path, ignore: Sequence[str] | None = None, strict: bool | None = None
) -> CheckResult:
    configuration = Configuration({"ignore": ignore, "strict": strict})
    finder = _NothingExcluded(configuration.excludes)
    return Linter([config], configuration, 1, finder=finder).check()


def _require_config(path: Path) -> None:
    if path.name.endswith(document_suffixes()) and path.is_file():
        return
    with suppress(GraphError):
        read_graph(path)
        raise PorterError(f"{path} is a graph; `porter gxnpuc init` writes the config to build")
    if not path.is_file():
        raise PorterError(f"There is no config file at {path}")


def _quantize(plan: BuildPlan, gxnpuc: ExternalTool, again: bool) -> Path | None:
    if again and not plan.quantization:
        raise PorterError("--quantize is for a core that reads QUANT_FILE: APUS, FORNAX or AQUILA")
    if not plan.quantization:
        return None
    samples, ranges = plan.quantization
    if ranges.exists() and not again:
        return None
    if not samples.is_file():
        raise PorterError(f"There are no sample inputs at {samples}, from which to make {ranges}")
    make_folder_for(ranges)
    failure = f"gxnpuc could not quantize {plan.config}"
    gxnpuc.run("-q", os.path.abspath(plan.config), failure=failure, success="Quant OK")
    return ranges


def _doubts(plan: BuildPlan) -> list[str]:
    doubts = []
    if not plan.config.name.endswith(document_suffixes()):
        doubts.append(f"{plan.config} was not checked, since its name does not end in .yaml")
    if plan.quantization:
        samples, ranges = plan.quantization
        sources = [path for path in (plan.model, samples) if path.exists()]
        if newer := [path for path in sources if path.stat().st_mtime > ranges.stat().st_mtime]:
            doubts.append(f"{ranges} is older than {newer[0]}; --quantize makes it again")
    return doubts
