"""A test double for the vendor's dumper of TensorFlow 2. It sees no ops by itself.

Like the real one it is on from its import, writes into the working directory until it is given a
path, and ignores a relative one. A test's model calls `op_ran`, which the real one lacks.
"""

import os
import time

import numpy as np

_is_on = True
_path = "."


def enable():
    global _is_on
    _is_on = True


def disable():
    global _is_on
    _is_on = False


def set_dump_path(path):
    global _path
    if os.path.isabs(path):
        os.makedirs(path, exist_ok=True)
        _path = path


def get_dump_path():
    return _path


def get_dump_switch():
    print(_is_on)


def op_ran(name, value):
    if _is_on:
        np.save(os.path.join(_path, f"{name}.0.{time.time_ns() // 1000}.npy"), value)
