"""Portable mode for MindSpore. Importing this package imports no framework."""

from __future__ import annotations

__all__ = ["install"]


def install(_: object) -> None:
    from . import data, dropout, graphs, primitives, weights

    weights.draw_on_host()
    dropout.switch_off()
    primitives.intercept()
    graphs.inspect_compiled()
    data.fix_order()
    data.fix_python_transforms()
