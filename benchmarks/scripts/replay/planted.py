"""The faults that are planted in the script itself. SCRIPT_FAULTS lists their kinds."""

import os

KINDS = tuple(os.environ.get("SCRIPT_FAULTS", "").split())


def pick(kind, right, wrong):
    return wrong if kind in KINDS else right
