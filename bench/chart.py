#!/usr/bin/python3
"""Draws the ratios in kiln_bench's JSON files as bars."""

import argparse
import json
import re
from pathlib import Path

import matplotlib.pyplot as plt

AHEAD, BEHIND = "#d9622b", "#7d8590"


def draw(races: list[tuple[str, float]], path: Path) -> None:
    plt.rcParams.update({"svg.hashsalt": "kiln", "svg.fonttype": "none", "text.parse_math": False})
    figure, axes = plt.subplots(figsize=(9, 0.9 + 0.25 * len(races)), layout="constrained")
    ratios = [ratio for _, ratio in races]
    rows = range(len(races))
    axes.barh(rows, [r - 1 for r in ratios], left=1, color=[AHEAD if r >= 1 else BEHIND for r in ratios])
    for row, ratio in zip(rows, ratios):
        axes.annotate(f"{ratio:.2f}", (max(ratio, 1), row), (4, 0), textcoords="offset points", va="center")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.set_xlim(min(*ratios, 1) / 1.3, max(*ratios, 1) * 1.5)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("the fastest peer's time over kiln's")
    axes.set_yticks(rows, [label for label, _ in races])
    axes.set_ylim(len(races) - 0.4, -0.6)
    axes.spines[["top", "right", "left"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chart", type=Path, help="the SVG or PNG file to write")
    parser.add_argument("results", type=Path, nargs="+")
    parser.add_argument("--only", type=re.compile, default="", help="a regular expression for the races' names")
    arguments = parser.parse_args()
    results = [race for path in arguments.results for race in json.loads(path.read_text())]
    races = [(race["work"], race["ratio"]) for race in results if arguments.only.search(race["work"])]
    if not races:
        parser.error("no race matches")
    draw(races, arguments.chart)


if __name__ == "__main__":
    main()
