"""Tells MindSpore's random primitives by their names."""

from __future__ import annotations

import re

from ... import recording

_RANDOM = re.compile(
    r"Rand|(?<!Map)Uniform|Normal(?!iz)|Bernoulli|Multinomial|Poisson|Laplace|Cauchy|NonDeterministic"
    r"|^Gamma$|InplaceExponential|SampleDistorted|^Fractional(Max|Avg)Pool$"
    r"|Dropout(GenMask|(2d)?Ext)"
)
_DROPOUT = re.compile(r"Dropout([23]D)?(Grad)?|LSTM(Grad)?")  # Portable mode has them keep all.
_MAY_DRAW = re.compile(r"Dropout|LSTM|GRU|RNN|Attention|Sampler|Shuffle")


def is_random(op: str) -> bool:
    return bool(_RANDOM.search(op)) and "Grad" not in op


def has_generator(op: str) -> bool:
    """Whether its results may depend on how often its kernel has run."""
    is_switched_off = recording.current().settings.portable and _DROPOUT.fullmatch(op)
    return is_random(op) or bool(_MAY_DRAW.search(op) and not is_switched_off)
