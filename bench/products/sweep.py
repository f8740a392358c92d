#!/usr/bin/env python3
"""Races kiln's matrix products against cuBLAS or OpenBLAS, for run.py."""

import argparse
import json
import random
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass
class Race:
    group: str
    type: str
    sides: tuple[int, int, int]
    batch: int = 1
    transposes: tuple[int, int] = (0, 0)

    def words(self) -> str:
        return " ".join(map(str, (self.type, self.batch, *self.sides, *self.transposes, int(self.group == "tiles"))))

    def __str__(self) -> str:
        batch = f"{self.batch} of " if self.batch > 1 else ""
        transposed = "".join(f", {name} transposed" for name, flag in zip("ab", self.transposes) if flag)
        return f"{self.type}, {batch}{' x '.join(map(str, self.sides))}{transposed}"


def named_races() -> Iterator[Race]:
    for sides in ((4096,) * 3, (1000,) * 3, (16, 4096, 4096), (1, 768, 50257), (128, 262144, 128)):
        yield Race("products", "float", (sides[0], sides[1], sides[2]))
    yield Race("products", "float", (512, 64, 512), 96)
    for kind in ("double", "bfloat16", "half"):
        yield Race("products", kind, (4096, 4096, 4096))
    for kind in ("bfloat16", "float"):
        for sides in ((4096,) * 3, (6000, 3000, 5000)):
            yield Race("tiles", kind, (sides[0], sides[1], sides[2]))


def sweep(kind: str, longest: int, count: int, draw: random.Random) -> Iterator[Race]:
    """Half have sides that are multiples of 8. A batch is no more work than a cube of a quarter of the longest side."""
    for k in range(count):
        step = 8 if k % 2 == 0 else 1
        m, depth, n = (round(longest ** draw.random()) for _ in range(3))
        m, depth, n = (side if side < step else side // step * step for side in (m, depth, n))
        room = min((longest // 4) ** 3 // (m * depth * n), longest**2 // max(m * depth, depth * n, m * n))
        batch = max(min(round(256 ** draw.random()), room), 1) if draw.random() < 0.3 else 1
        yield Race(f"products/{kind}", kind, (m, depth, n), batch, (draw.randrange(2), draw.randrange(2)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="kiln_against_cublas or kiln_against_openblas")
    parser.add_argument("--only", default="", help="a regular expression for the races")
    parser.add_argument("--seed", type=int, default=1, help="of the sweep's shapes")
    parser.add_argument("--count", type=int, default=60, help="of the sweep's shapes, for each type")
    flags = parser.parse_args()
    draw = random.Random(flags.seed)
    if "cublas" in flags.program:
        races = [*named_races(), *sweep("float", 16384, flags.count, draw), *sweep("bfloat16", 16384, flags.count, draw)]
    else:
        races = [Race("products", "float", (1, 768, 768)), *sweep("float", 2048, flags.count, draw)]
    races = [race for race in races if re.search(flags.only, f"{race.group}: {race}")]
    lines = "".join(race.words() + "\n" for race in races)
    times = subprocess.run([flags.program], input=lines, stdout=subprocess.PIPE, text=True, check=True).stdout
    peer = "cuBLAS" if "cublas" in flags.program else "OpenBLAS"
    for race, line in zip(races, times.splitlines(), strict=True):
        own, peers = map(float, line.split())
        print(json.dumps({"group": race.group, "work": str(race), "peer": peer, "kiln_seconds": own, "ratio": peers / own}))


if __name__ == "__main__":
    main()
