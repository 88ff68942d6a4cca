"""Hands the runtime on to the programs that a process starts, whatever their environment."""

from __future__ import annotations

import os

from ..imports import when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FOLDER = "PORTER_RUNTIME"
"""Names the folder that holds `porter_runtime`."""


def keeping_runtime(code: str) -> str:
    """Shell code in which each change to PYTHONPATH leaves the runtime at the front."""
    if "PYTHONPATH" not in code:
        return code
    import re

    from ..shell_variables import emptying

    assignment = r"(?<![^\s;&|(])PYTHONPATH=(?=([^\s;&|)]?))"
    own = f"PYTHONPATH=${{{FOLDER}}}"
    return re.sub(assignment, lambda it: own + ":" * bool(it[1]), emptying("PYTHONPATH", code))


def follow() -> None:
    folder = os.environ.setdefault(FOLDER, os.path.abspath(f"{__file__}/../../.."))
    environ: Any = os.environ
    put, unset, system = os.putenv, os.unsetenv, os.system

    def with_runtime(path: str) -> str:
        is_there = folder in path.split(os.pathsep)
        return path if is_there else os.pathsep.join(filter(None, [folder, path]))

    def putenv(name: Any, value: Any) -> None:
        is_path = os.fsdecode(name) == "PYTHONPATH"
        put(name, with_runtime(os.fsdecode(value)) if is_path else value)

    def unsetenv(name: Any) -> None:
        if os.fsdecode(name) == "PYTHONPATH":
            put(name, folder)
        else:
            unset(name)

    def follow_popen(subprocess: Any) -> None:
        start = subprocess.Popen.__init__

        def start_with_runtime(process: Any, args: Any, *others: Any, **options: Any) -> None:
            if options.get("env") is not None:
                env = {os.fsdecode(k): os.fsdecode(v) for k, v in options["env"].items()}
                own = {k: v for k, v in os.environ.items() if k.startswith("PORTER_")}
                path = with_runtime(env.get("PYTHONPATH", ""))
                options["env"] = {**own, **env, "PYTHONPATH": path}
            is_code = options.get("shell") and isinstance(args, str)
            start(process, keeping_runtime(args) if is_code else args, *others, **options)

        subprocess.Popen.__init__ = start_with_runtime

    vars(os).update(
        putenv=putenv,
        unsetenv=unsetenv,
        system=lambda command: system(keeping_runtime(os.fsdecode(command))),
    )
    if hasattr(environ, "putenv"):  # Before Python 3.9 it holds its own references.
        environ.putenv, environ.unsetenv = putenv, unsetenv
    when_imported("subprocess", follow_popen)
