"""Running the user's compiler and interpreter, and saying in one line why one of them failed."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import NamedTuple

from porter.errors import PorterError
from porter.source.errors import describe

PathLike = str | os.PathLike[str]

_LONGEST_REASON = 400
_INSTALL = "pip install npu-compiler tensorflow==1.15.5 'protobuf<3.21'"
_COMPLAINT = re.compile(r"^.*(?:\[ERROR\]|is not supported!).*", re.MULTILINE)
_LAST_TRACEBACK = re.compile(
    r"(?s:.*)^Traceback \(most.*\n(?P<frames>(?:[ \t].*\n|\n)*)(?P<exception>.+)", re.MULTILINE
)
_COMPILER_OP = re.compile(r"[._]ops\.Ops(\w+?)(?:Base)?\.")
_PADDING = re.compile(r"^(\w+\.)+(?=\w+:)| in binary running on .*")
"""An exception's package, and the page of advice that follows an unknown op."""
_HINTS = {
    "OverflowError": "weights that are all zero cannot be compressed, so is the model trained?",
    "No module named 'pandas'": "gxnpuc needs it but does not declare it, so install it there",
    "No module named 'tensorflow": "name an interpreter that has it",
    "The Python requirement is": "gxnpuc compiles TensorFlow graphs on Python 3.6 and 3.7",
    "Op type not registered": "it is newer than this TensorFlow, so name its own with --python",
    "Descriptors cannot": "TensorFlow 1.15 needs 'protobuf<3.21'",
}


class ExternalTool(NamedTuple):
    """A command line's first words, and who hears what it prints."""

    command: Sequence[str]
    listener: Callable[[str], None] | None = None

    def run(self, *arguments: str, failure: str, success: str = "") -> str:
        """Return all that it prints, which must include `success`. `failure` starts an error."""
        try:
            result = subprocess.run(
                [*self.command, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                # gxnpuc opens a config in the locale's encoding.
                env={"PYTHONUTF8": "1", **os.environ, "PYTHONUNBUFFERED": "1"},
            )
        except OSError as error:
            is_orphan = isinstance(error, FileNotFoundError)
            reason = "the interpreter on its first line is gone" if is_orphan else describe(error)
            raise PorterError(f"Cannot run {self.command[0]}: {reason}") from None
        output = result.stdout.decode(errors="replace").replace("\r\n", "\n")
        if self.listener:
            self.listener(output)
        if result.returncode or success not in output:
            raise PorterError(f"{failure}: {_reason(output, result.returncode)}")
        return output


def find_compiler(compiler: PathLike | None, python: PathLike | None) -> str:
    """The one named, or else the one beside the interpreter, or else the one on PATH."""
    if compiler is not None:
        return _named(compiler, "compiler")
    beside = python and shutil.which("gxnpuc", path=os.path.dirname(_named(python, "interpreter")))
    if found := beside or shutil.which("gxnpuc"):
        return found
    raise PorterError(
        f"gxnpuc is not on PATH: name it with --compiler, or on Python 3.7 run `{_INSTALL}`"
    )


def find_python(python: PathLike | None, compiler: str, needs_tensorflow_2: bool = False) -> str:
    """The one named, or else the compiler's own, which has the TensorFlow that must read it.

    That is TensorFlow 1.15. A model that needs a later one takes porter's own, if there is one.
    """
    if python is not None:
        return _named(python, "interpreter")
    if needs_tensorflow_2 and find_spec("tensorflow"):
        return sys.executable
    beside = shutil.which("python", path=os.path.dirname(os.path.realpath(compiler)))
    if found := _interpreter_of(compiler) or beside:
        return found
    raise PorterError("Freezing needs an interpreter with TensorFlow: name one with --python")


def _named(program: PathLike, role: str) -> str:
    if found := shutil.which(os.fspath(program)):
        return os.path.abspath(found)
    reason = "is not a program" if os.path.exists(program) else "was not found"
    raise PorterError(f"The {role} {os.fspath(program)!r} {reason}")


def _interpreter_of(script: str) -> str | None:
    with open(script, "rb") as file:
        line = re.fullmatch(rb"#! *(?:\S*/env +)?(\S*python[\d.]*)\s*", file.readline(4096))
    return shutil.which(os.fsdecode(line[1])) if line else None


def _reason(output: str, status: int) -> str:
    """Its own complaints, which a traceback often only follows, or else the exception."""
    if status < 0:
        return f"it was killed by signal {-status}"
    complaints = _COMPLAINT.findall(output) or [_exception(output)]
    parts = (" ".join(line.rpartition("[ERROR]")[2].split()).rstrip("! ") for line in complaints)
    reason = "; ".join(dict.fromkeys(parts)) or f"it printed nothing and exited with {status}"
    hints = [hint for sign, hint in _HINTS.items() if sign in reason]
    if len(reason) > _LONGEST_REASON:
        reason = f"{reason[:_LONGEST_REASON]}..."
    return "; ".join([reason, *hints])


def _exception(output: str) -> str:
    """The last one, with the kind of op that the compiler was at. Without one, the last line."""
    traceback = _LAST_TRACEBACK.match(output)
    if not traceback:
        return output.strip().rpartition("\n")[2]
    ops = _COMPILER_OP.findall(traceback["frames"])
    return _PADDING.sub("", traceback["exception"]) + (f" (op: {ops[-1]})" if ops else "")
