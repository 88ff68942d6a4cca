"""Python imports this at its start. It installs the guard, then runs the user's own module.

A Python older than 3.7 can compile this file, and is left alone.
"""

import os
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _FOLDER]

if os.environ.get("PORTER_MIRROR") and sys.hexversion >= 0x03070000:
    try:
        __import__("porter_runtime.guard", fromlist=["install"]).install()
    except Exception as error:  # Python would print it, and go on without protection.
        sys.stderr.write("porter: error: cannot protect your files: " + str(error) + "\n")
        os._exit(2)

_this = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as error:
    if getattr(error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", _this)
