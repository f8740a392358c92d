#!/usr/bin/env python3
"""Races kiln's transforms, convolutions and sparse products against their peers, for run.py."""

import argparse
import importlib.util
import json
import math
import random
import re
import statistics
import subprocess
import sys
import timeit
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass
class Race:
    group: str
    work: str
    lengths: tuple[int, ...]
    batch: int = 1
    type: str = "float"

    def __str__(self) -> str:
        if self.work == "blur":
            side, taps = self.lengths
            return f"a convolution of {side}² with {taps} {'x' if self.batch == 1 else 'and then'} {taps}"
        if self.group == "sparse":
            rows = {"stencil": "a stencil of five points", "long": "rows of about 500", "pareto": "uneven rows"}
            return f"a sparse matrix times a vector: {rows[self.work]}"
        return f"{self.work} {self.type}, {self.batch} of {' x '.join(map(str, self.lengths))}"

    def peer(self, on_gpu: bool) -> str:
        if self.group == "images":
            return "a copy of the image" if on_gpu else "OpenCV"
        if self.group == "sparse":
            return "cusparseSpMV"
        if self.work == "spectrogram":
            return "cuFFT between two maps"
        return "cuFFT" if on_gpu else "FFTW"


def next_prime(number: int) -> int:
    return next(n for n in range(number, 2 * number) if all(n % k for k in range(2, math.isqrt(n) + 1)))


def races(draw: random.Random, on_gpu: bool) -> Iterator[Race]:
    def batch_of(group: str, work: str, lengths: tuple[int, ...], kind: str = "float") -> Race:
        return Race(group, work, lengths, max(2 ** (26 if on_gpu else 22) // math.prod(lengths), 1), kind)

    for work in ("complex", "real"):
        for lengths in (*((2**k,) for k in range(6, 23, 2)), (2048, 2048), (256, 256, 256)):
            yield batch_of("fourier/powers", work, lengths)
    for k in (7, 11, 19):
        yield batch_of("fourier/doubles", "complex", (2**k,), "double")
    for k in range(30):
        length = round(2 ** draw.uniform(6, 20))
        # Ten are prime, ten have no prime factor above 7, and ten are as they fall.
        smooth = min((2**a * 3**b * 5**c * 7**d for a in range(20) for b in range(6) for c in range(5) for d in range(3)), key=lambda n: abs(n - length))
        yield batch_of("fourier/others", "complex", ((next_prime(length), smooth, length)[k % 3],))
    side = 8192 if on_gpu else 2048
    for taps in (3, 5, 7, 11):
        yield Race("images", "blur", (side, taps))
    yield Race("images", "blur", (side, 9), 2)
    if on_gpu:
        yield batch_of("fourier", "spectrogram", (1024,))
        for kind, rows in (("stencil", 4096**2), ("long", 2**18), ("pareto", 2**23)):
            yield Race("sparse", kind, (rows,))


def seconds_of_opencv(race: Race) -> float:
    cv2, numpy = importlib.import_module("cv2"), importlib.import_module("numpy")
    side, taps = race.lengths
    image, out, weights = (numpy.random.rand(n, n).astype("f4") for n in (side, side, taps))

    def blur() -> None:
        if race.batch == 1:
            cv2.filter2D(image, -1, weights, out, borderType=cv2.BORDER_REFLECT)
        else:
            cv2.sepFilter2D(image, -1, weights[0], weights[0], out, borderType=cv2.BORDER_REFLECT)

    return statistics.median(timeit.repeat(blur, number=1, repeat=15))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="kiln_against_cufft, or kiln_against_fftw, whose images need OpenCV's module")
    parser.add_argument("--only", default="", help="a regular expression for the races")
    parser.add_argument("--seed", type=int, default=1, help="of the other lengths")
    flags = parser.parse_args()
    on_gpu = "cufft" in flags.program
    with subprocess.Popen([flags.program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as program:
        assert program.stdin and program.stdout
        for race in races(random.Random(flags.seed), on_gpu):
            if not re.search(flags.only, f"{race.group}: {race}"):
                continue
            if race.peer(on_gpu) == "OpenCV" and not importlib.util.find_spec("cv2"):
                print(f"{race} is left out, since {sys.executable} has no module cv2.", file=sys.stderr)
                continue
            print(race.work, race.type, race.batch, *race.lengths, file=program.stdin, flush=True)
            own, peers, *errors = map(float, program.stdout.readline().split())
            if race.work == "blur" and not on_gpu:
                peers = seconds_of_opencv(race)
            figure = {"group": race.group, "work": str(race), "peer": race.peer(on_gpu), "kiln_seconds": own, "ratio": peers / own}
            print(json.dumps(figure | {"error_over_peers": error for error in errors}), flush=True)


if __name__ == "__main__":
    main()
