"""The results of run.py as rows to show. A sweep over many shapes becomes one row."""

import json
import re
import statistics
from dataclasses import dataclass
from pathlib import Path

SWEEPS = {
    "small": "{} races of the six algorithms above, on under 2^20 elements",
    "products/float": "float, {} shapes",
    "products/bfloat16": "bfloat16, {} shapes",
    "fourier/powers": "{} complex and real transforms of powers of two",
    "fourier/doubles": "{} of them in double",
    "fourier/others": "{} other lengths",
    "arrays/lines": "softmax and layer normalisation, {} shapes",
    "ranks/one": "{} kinds of work, on one rank",
}


@dataclass
class Row:
    machine: str
    group: str
    work: str
    peers: list[str]
    ratios: list[float]
    seconds: float

    @property
    def ratio(self) -> float:
        return statistics.geometric_mean(self.ratios)

    def matches(self, pattern: str) -> bool:
        return bool(re.search(pattern, f"{self.group}: {self.work}"))


def rows_in(results: list[Path]) -> list[Row]:
    rows: dict[tuple[str, str, str], Row] = {}
    for figure in (each for path in results for each in json.loads(path.read_text())):
        machine, group = figure["machine"], figure["group"]
        sweep = SWEEPS.get(group.partition("/")[2]) if group != "cpu/small" else None
        work = sweep or re.sub(r"^(CPU|GPU|spirv)[,:] ", "", figure["work"])
        row = rows.setdefault((machine, group, work), Row(machine, group, work, [], [], figure["kiln_seconds"]))
        row.peers.append(re.sub(r", by_\w+", "", figure["peer"]))
        row.ratios.append(figure["ratio"])
    for row in rows.values():
        row.work = row.work.replace("{}", str(len(row.ratios)))
    return list(rows.values())
