"""Python imports this at its start. It loads porter's runtime, then runs the user's own module.

It lies beside `porter_runtime`. A Python older than 3.7 can compile it, and is left alone.
"""

import os
import sys


def _load_runtime():  # type: () -> None
    try:
        if os.environ.get("PORTER_MIRROR"):
            __import__("porter_runtime.guard", fromlist=["install"]).install()
        if os.environ.get("PORTER_DUMP_DIR"):
            __import__("porter_runtime.autoload", fromlist=["install"]).install()
    except Exception as error:  # Python would print it, and go on without protection.
        sys.stderr.write("porter: error: cannot load the runtime: " + str(error) + "\n")
        os._exit(2)


def _run_next_sitecustomize():  # type: () -> None
    folder = os.path.dirname(os.path.abspath(__file__))
    own = [(n, entry) for n, entry in enumerate(sys.path) if os.path.abspath(entry) == folder]
    for n, _ in reversed(own):
        del sys.path[n]
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)
        for n, entry in own:
            sys.path.insert(n, entry)


if sys.hexversion >= 0x03070000 and "porter_runtime" not in sys.modules:
    _load_runtime()
_run_next_sitecustomize()
