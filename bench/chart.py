#!/usr/bin/python3
"""Draws the ratios in the results of run.py as bars."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
from figures import rows_in

AHEAD, BEHIND = "#d9622b", "#7d8590"
HEADLINES = {
    "conjugate gradients, against a CUDA graph": "gpu/solver.*a graph",
    "GPT-2, a prompt, against PyTorch": "gpu/gpt2.*bfloat16, 8.*prompt",
    "GPT-2, each further token, against PyTorch": "gpu/gpt2.*bfloat16, 8.*further",
    "Black-Scholes, against Thrust step by step": "gpu/pipelines.*steps: Black",
    "the same, against Thrust fused by hand": "gpu/pipelines.*fused: Black",
    "a * x + y, against Thrust": "gpu/large.*float: map",
    "sum, against CUB": "gpu/large.*float: sum",
    "scan, against CUB": "gpu/large.*float: scan",
    "sort of 32-bit keys, against CUB": "gpu/sorts.*uint32: sort$",
    "sort of 64-bit pairs, against CUB": "gpu/sorts.*uint64: sort of pairs",
    "softmax and norms of 30 shapes, against PyTorch": "gpu/arrays/lines",
    "matmul of 60 shapes, against cuBLAS": "gpu/products/float",
    "matmul of 4096³ in bfloat16, against cuBLAS": "gpu/products: bfloat16, 4096",
    "FFT of powers of two, against cuFFT": "gpu/fourier/powers",
    "FFT of 30 other lengths, against cuFFT": "gpu/fourier/others",
    "sparse product, uneven rows, against cuSPARSE": "gpu/sparse.*uneven",
    "attention in tiles, heads of 128, against PyTorch": "gpu/tiles.*4 x 16 x 4096 x 128",
}


def draw(races: list[tuple[str, float]], path: Path) -> None:
    plt.rcParams.update({"svg.hashsalt": "kiln", "svg.fonttype": "none", "text.parse_math": False})
    figure, axes = plt.subplots(figsize=(3 + 0.075 * max(len(label) for label, _ in races), 0.9 + 0.25 * len(races)), layout="constrained")
    ratios = [ratio for _, ratio in races]
    rows = range(len(races))
    axes.barh(rows, [r - 1 for r in ratios], left=1, color=[AHEAD if r >= 1 else BEHIND for r in ratios])
    for row, ratio in zip(rows, ratios):
        axes.annotate(f"{ratio:.2f}", (max(ratio, 1), row), (4, 0), textcoords="offset points", va="center")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.set_xlim(min(*ratios, 1) / 1.3, max(*ratios, 1) * 1.5)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("the peer's time over kiln's")
    axes.set_yticks(rows, [label for label, _ in races])
    axes.set_ylim(len(races) - 0.4, -0.6)
    axes.spines[["top", "right", "left"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chart", type=Path, help="the SVG or PNG file to write")
    parser.add_argument("results", type=Path, nargs="+")
    parser.add_argument("--headlines", action="store_true", help="only the GPU's races that the README shows")
    arguments = parser.parse_args()
    rows = rows_in(arguments.results)
    if arguments.headlines:
        races = [(label, row.ratio) for label, pattern in HEADLINES.items() for row in rows if row.matches(pattern)]
    else:
        races = [(f"{row.group}: {row.work}", row.ratio) for row in rows]
    if not races:
        parser.error("no race matches")
    draw(races, arguments.chart)


if __name__ == "__main__":
    main()
