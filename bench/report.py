#!/usr/bin/env python3
"""Writes the tables of a page from the results of run.py, with a column for each machine.

A table follows a line `<!-- figures: PATTERN -->`, and has the rows whose "group: work" matches that.
"""

import argparse
import re
from pathlib import Path

from figures import Row, rows_in

TABLE = re.compile(r"(?m)^(<!-- figures: (.*) -->\n)(\n(\|.*\n)+)?")


def time_of(seconds: float) -> str:
    scale, unit = (1e6, "µs") if seconds < 1e-4 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{float(f'{seconds * scale:.2g}'):g} {unit}"


def cell_for(row: Row) -> str:
    detail = f"least {min(row.ratios):.2f}" if len(row.ratios) > 1 else time_of(row.seconds)
    return f"**{row.ratio:.{2 if row.ratio < 10 else 0}f}** ({detail})"


def table_of(rows: list[Row]) -> str:
    machines = list(dict.fromkeys(row.machine for row in rows))
    lines = [["work", "peer", *machines], ["---"] * (2 + len(machines))]
    for work in dict.fromkeys(row.work for row in rows):
        cells = {row.machine: row for row in rows if row.work == work}
        peers = dict.fromkeys(re.sub(r"^cub::.*", "CUB", peer) for row in cells.values() for peer in row.peers)
        lines.append([work, "; ".join(peers), *(cell_for(cells[each]) if each in cells else "" for each in machines)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path, help="docs/performance.md")
    parser.add_argument("results", type=Path, nargs="+", help="a JSON file for each machine")
    given = parser.parse_args()
    rows = rows_in(given.results)

    def filled(found: re.Match[str]) -> str:
        if not (chosen := [row for row in rows if row.matches(found[2])]):
            parser.error(f"no figure matches {found[2]}, so the page stays as it is")
        return f"{found[1]}\n{table_of(chosen)}"

    given.page.write_text(TABLE.sub(filled, given.page.read_text()))


if __name__ == "__main__":
    main()
