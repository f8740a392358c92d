#!/usr/bin/env python3
"""Writes a folder like GPT-2's published one, with random weights. The default size is that of distilgpt2."""

import argparse
import json
from pathlib import Path

import numpy as np


def shapes(layers: int, width: int, positions: int, vocabulary: int) -> dict[str, tuple[int, ...]]:
    with_bias: dict[str, tuple[int, ...]] = {"ln_f": (width,)}
    for k in range(layers):
        with_bias |= {f"h.{k}.ln_1": (width,), f"h.{k}.ln_2": (width,)}
        with_bias |= {f"h.{k}.attn.c_attn": (width, 3 * width), f"h.{k}.attn.c_proj": (width, width)}
        with_bias |= {f"h.{k}.mlp.c_fc": (width, 4 * width), f"h.{k}.mlp.c_proj": (4 * width, width)}
    every: dict[str, tuple[int, ...]] = {"wte.weight": (vocabulary, width), "wpe.weight": (positions, width)}
    for name, shape in with_bias.items():
        every |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    return every


def write_weights(path: Path, tensors: dict[str, tuple[int, ...]]) -> None:
    draw = np.random.default_rng(1)
    header, data, end = {}, [], 0
    for name, shape in tensors.items():
        numbers = draw.standard_normal(shape, np.float32) * np.float32(0.1 if len(shape) == 1 else min(shape) ** -0.5)
        data.append((numbers + np.float32("ln_" in name and name.endswith("weight"))).tobytes())
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [end, end := end + len(data[-1])]}
    text = json.dumps(header).encode()
    path.write_bytes(b"".join([len(text).to_bytes(8, "little"), text, *data]))


def write_vocabulary(folder: Path, size: int) -> None:
    seen = [*range(33, 127), *range(161, 173), *range(174, 256)]
    merges = ["Ġ a", "h e", "t he", "Ġ the"]
    pieces = [*map(chr, [*seen, *range(256, 512 - len(seen))]), *(merge.replace(" ", "") for merge in merges)]
    pieces += [f"<{number}>" for number in range(len(pieces), size)]
    (folder / "vocab.json").write_text(json.dumps({piece: number for number, piece in enumerate(pieces)}))
    (folder / "merges.txt").write_text("\n".join(["#version: 0.2", *merges, ""]), encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    sizes = {"n_layer": 6, "n_head": 12, "n_embd": 768, "n_positions": 1024, "vocab_size": 50257}
    for key, default in sizes.items():
        parser.add_argument(f"--{key}", type=int, default=default)
    flags = parser.parse_args()
    flags.folder.mkdir(parents=True, exist_ok=True)
    (flags.folder / "config.json").write_text(json.dumps({key: getattr(flags, key) for key in sizes}))
    write_weights(flags.folder / "model.safetensors", shapes(flags.n_layer, flags.n_embd, flags.n_positions, flags.vocab_size))
    write_vocabulary(flags.folder, flags.vocab_size)
