#!/usr/bin/env python3
"""Writes scipy_cases.inc, the results of SciPy's ndimage that images.cpp compares with. It needs SciPy."""

import importlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

ndimage = importlib.import_module("scipy.ndimage")
MODES = ("nearest", "grid-wrap", "reflect", "grid-constant")
OUTSIDE = 7
FILTERED = (((9,), (3,)), ((5,), (4,)), ((3,), (8,)), ((4, 5), (3, 2)), ((2, 3), (5, 4)), ((3, 2, 4), (2, 3, 3)))


def pattern(shape: tuple[int, ...], factor: int) -> Any:
    return (np.arange(math.prod(shape)) * factor % 11 - 4.0).reshape(shape)


def braced(numbers: Any) -> str:
    return "{" + ", ".join(f"{each:.9g}" for each in np.ravel(numbers)) + "}"


def lines() -> Iterator[str]:
    yield f"// Written by scipy_cases.py, with SciPy {importlib.import_module('scipy').__version__}."
    for shape, weights in FILTERED:
        for work in ("correlate", "convolve"):
            results = [getattr(ndimage, work)(pattern(shape, 7), pattern(weights, 5), mode=mode, cval=OUTSIDE) for mode in MODES]
            yield f'{{"{work}", {braced(shape)}, {braced(weights)}, {braced(results)}}},'
    for shape in ((5,), (3, 4), (2, 3, 4)):
        positions = (np.arange(12 * len(shape)) * 29 % 61 - 24).reshape(12, -1) / 4
        # SciPy mirrors a position before it rounds, and so takes the other side of a tie beyond the edge.
        for order, (work, places) in enumerate((("nearest", np.floor(positions + 0.5)), ("linear", positions))):
            results = [ndimage.map_coordinates(pattern(shape, 7), places.T[::-1], order=order, mode=mode, cval=OUTSIDE) for mode in MODES]
            yield f'{{"{work}", {braced(shape)}, {{}}, {braced(results)}}},'


Path(__file__).with_suffix(".inc").write_text("\n".join(lines()) + "\n")
