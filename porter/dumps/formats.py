"""Where each element of a tensor lies in an Ascend device format. Nothing here reads a file."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Shape = tuple[int, ...]
Index = Any
"""A position along one axis: a number, or a NumPy array of them."""

PLAIN = frozenset({"ND", "NCHW", "NHWC", "HWCN", "NCDHW", "NDHWC", "RESERVED", "DefaultFormat"})
"""Formats that neither pad nor tile."""

# The orders that an original's axes may have. Axes that are left out have length 1.
_IMAGE_AXES = ("NHWC", "NCHW", "HWCN", "NDHWC", "NCDHW", "HWC", "CHW", "NC", "C")
_FILTER_AXES = ("HWCN", "NCHW", "NHWC", "DHWCN", "NCDHW", "NDHWC", "CN", "NC")

# Only an array with these is taken for a tiled one when nothing names its format.
_USUAL_BLOCKS = (4, 8, 16, 32)
_TILE_ROWS = 16


@dataclass(frozen=True)
class _Lettered:
    axes: str
    shape: Shape

    @property
    def lengths(self) -> Mapping[str, int]:
        return dict.fromkeys("NDHWC", 1) | dict(zip(self.axes, self.shape, strict=True))

    def named(self, original: Sequence[Index]) -> Mapping[str, Index]:
        return dict.fromkeys("NDHWC", 0) | dict(zip(self.axes, original, strict=True))


@dataclass(frozen=True)
class _Transposed(_Lettered):
    stored_axes: str

    @property
    def stored_shape(self) -> Shape:
        return tuple(self.lengths[axis] for axis in self.stored_axes)

    def locate(self, original: Sequence[Index]) -> Sequence[Index]:
        return [self.named(original)[axis] for axis in self.stored_axes]


@dataclass(frozen=True)
class _Image(_Lettered):
    """NC1HWC0 and NDC1HWC0: the channels are cut into C1 blocks of C0."""

    c0: int

    @property
    def stored_shape(self) -> Shape:
        n, d, h, w, c = (self.lengths[axis] for axis in "NDHWC")
        return n, d, _blocks(c, self.c0), h, w, self.c0

    def locate(self, original: Sequence[Index]) -> Sequence[Index]:
        n, d, h, w, c = (self.named(original)[axis] for axis in "NDHWC")
        return n, d, c // self.c0, h, w, c % self.c0


@dataclass(frozen=True)
class _Filter(_Lettered):
    """FRACTAL_Z and FRACTAL_Z_3D: tiles of N0 filters by C0 channels.

    Small groups of a grouped convolution share tiles, along whose diagonal they lie.
    """

    n0: int
    c0: int
    groups: int

    @property
    def _filters(self) -> int:
        return self.lengths["N"] // self.groups

    @property
    def _merged(self) -> int:
        """How many groups it takes to fill whole tiles."""
        channels = self.c0 // math.gcd(self.lengths["C"], self.c0)
        return min(math.lcm(channels, self.n0 // math.gcd(self._filters, self.n0)), self.groups)

    @property
    def stored_shape(self) -> Shape:
        d, h, w, c = (self.lengths[axis] for axis in "DHWC")
        c1, n1 = _blocks(self._merged * c, self.c0), _blocks(self._merged * self._filters, self.n0)
        return _blocks(self.groups, self._merged), d, c1, h, w, n1, self.n0, self.c0

    def locate(self, original: Sequence[Index]) -> Sequence[Index]:
        n, d, h, w, c = (self.named(original)[axis] for axis in "NDHWC")
        bundle, n = divmod(n, self._merged * self._filters)
        if self._merged > 1:
            c = c + n // self._filters * self.lengths["C"]
        return bundle, d, c // self.c0, h, w, n // self.n0, n % self.n0, c % self.c0


@dataclass(frozen=True)
class _Matrix:
    """FRACTAL_NZ: tiles of M0 rows by K0 columns, column by column. A vector is one row."""

    shape: Shape
    m0: int
    k0: int

    @property
    def stored_shape(self) -> Shape:
        *batch, rows, columns = (1, *self.shape)
        return *batch, _blocks(columns, self.k0), _blocks(rows, self.m0), self.m0, self.k0

    def locate(self, original: Sequence[Index]) -> Sequence[Index]:
        *batch, row, column = (0, *original)
        return *batch, column // self.k0, row // self.m0, row % self.m0, column % self.k0


Arrangement = _Transposed | _Image | _Filter | _Matrix
"""One way to store an original. `locate` gives its element's position in `stored_shape`."""


def arrangements(
    stored: Shape, format: str | None, original: Shape, axes: str | None = None, groups: int = 1
) -> list[Arrangement]:
    """Every way in which an array of shape `stored` can hold one of shape `original`.

    `format` is the stored array's, and `axes` the original's, each None if it is not known.
    """
    if not (stored and original and all(stored) and all(original)):
        return []
    if format is None and stored[-1] not in _USUAL_BLOCKS:
        return []
    found = list(_fitting(stored, format, original, groups))
    return [way for way in found if isinstance(way, _Lettered) and way.axes == axes] or found


def _fitting(
    stored: Shape, format: str | None, original: Shape, groups: int
) -> Iterator[Arrangement]:
    image_axes = [axes for axes in _IMAGE_AXES if len(axes) == len(original)]
    way: Arrangement
    if format in _IMAGE_AXES:
        for axes in image_axes:
            way = _Transposed(axes, original, format)
            if sorted(axes) == sorted(format) and way.stored_shape == stored:
                yield way
    if format in (None, "NC1HWC0", "NC1HWC0_C04", "NDC1HWC0"):
        for axes in image_axes:
            way = _Image(axes, original, stored[-1])
            if way.stored_shape in (stored, (stored[0], 1, *stored[1:])):
                yield way
    if len(stored) < 4 or (format is None and stored[-2] != _TILE_ROWS):
        return
    if format in (None, "FRACTAL_NZ"):
        way = _Matrix(original, *stored[-2:])
        if _ends_alike(way.stored_shape, stored, 4):
            yield way
    if format in (None, "FRACTAL_Z", "FracZ", "FRACTAL_Z_3D"):
        for axes in _FILTER_AXES:
            if len(axes) == len(original) and original[axes.index("N")] % groups == 0:
                way = _Filter(axes, original, stored[-2], stored[-1], groups)
                if _ends_alike(way.stored_shape, stored, 3):
                    yield way


def _ends_alike(first: Shape, second: Shape, axes: int) -> bool:
    """Whether two shapes differ only in how the axes before the last few are split."""
    return first[-axes:] == second[-axes:] and math.prod(first) == math.prod(second)


def _blocks(length: int, block: int) -> int:
    return -(-length // block)
