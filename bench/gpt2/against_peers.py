#!/usr/bin/env python3
"""Races the example gpt2 against PyTorch as CUDA graphs, or on `host` against NumPy, for run.py."""

import argparse
import importlib
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Array = Any
NEW_TOKENS = 64


class Model:
    """What the two peers share. Each text has its own keys and values, up to `longest` positions."""

    def __init__(self, folder: Path, convert: Callable[[Array], Array]) -> None:
        config = json.loads((folder / "config.json").read_text())
        self.layers, self.heads, self.width = config["n_layer"], config["n_head"], config["n_embd"]
        data = (folder / "model.safetensors").read_bytes()
        start = 8 + int.from_bytes(data[:8], "little")
        self.weights = {}
        for name, entry in json.loads(data[8:start]).items():
            if name != "__metadata__":
                begin, end = entry["data_offsets"]
                numbers = np.frombuffer(data[start + begin : start + end], np.float32).reshape(entry["shape"])
                self.weights[name.removeprefix("transformer.")] = convert(numbers.copy())

    def pair(self, name: str) -> tuple[Array, Array]:
        return self.weights[name + ".weight"], self.weights[name + ".bias"]


def with_numpy(folder: Path, prompt: Array) -> tuple[Callable[[], Array], Callable[[], Array]]:
    model = Model(folder, lambda numbers: numbers)
    length, depth = prompt.shape[1], model.width // model.heads
    earlier = np.zeros((model.layers, 2, model.heads, length + NEW_TOKENS, depth), np.float32)

    def norm(x: Array, name: str) -> Array:
        (gain, bias), centred = model.pair(name), x - x.mean(-1, keepdims=True)
        return centred / np.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-5) * gain + bias

    def project(x: Array, name: str) -> Array:
        weight, bias = model.pair(name)
        return x @ weight + bias

    def read(tokens: Array, first: int) -> Array:
        end = first + len(tokens)
        x = model.weights["wte.weight"][tokens] + model.weights["wpe.weight"][first:end]
        mask = np.triu(np.full((len(tokens), end), -np.inf, np.float32), first + 1)
        for k in range(model.layers):
            parts = project(norm(x, f"h.{k}.ln_1"), f"h.{k}.attn.c_attn").reshape(-1, 3, model.heads, depth).transpose(1, 2, 0, 3)
            earlier[k, :, :, first:end] = parts[1:]
            scores = parts[0] @ earlier[k, 0, :, :end].swapaxes(1, 2) * depth**-0.5 + mask
            raised = np.exp(scores - scores.max(-1, keepdims=True))
            attended = raised / raised.sum(-1, keepdims=True) @ earlier[k, 1, :, :end]
            x = x + project(attended.swapaxes(0, 1).reshape(x.shape), f"h.{k}.attn.c_proj")
            v = project(norm(x, f"h.{k}.ln_2"), f"h.{k}.mlp.c_fc")
            x = x + project(0.5 * v * (1 + np.tanh(0.7978846 * (v + 0.044715 * v * v * v))), f"h.{k}.mlp.c_proj")
        return model.weights["wte.weight"] @ norm(x[-1], "ln_f")

    return lambda: read(prompt[0], 0), lambda: read(prompt[0, :1], length + NEW_TOKENS // 2).argmax()


def with_torch(folder: Path, prompt: Array, dtype: str) -> tuple[Callable[[], Array], Callable[[], Array]]:
    torch = importlib.import_module("torch")
    functional, kind = torch.nn.functional, getattr(torch, dtype)
    model = Model(folder, lambda numbers: torch.from_numpy(numbers).to("cuda", kind))
    (batch, length), depth = prompt.shape, model.width // model.heads
    earlier = torch.zeros(model.layers, 2, batch, model.heads, length + NEW_TOKENS, depth, device="cuda", dtype=kind)
    every_place = torch.arange(length + NEW_TOKENS, device="cuda")

    def norm(x: Array, name: str) -> Array:
        return functional.layer_norm(x, (model.width,), *model.pair(name))

    def project(x: Array, name: str) -> Array:
        weight, bias = model.pair(name)
        return torch.addmm(bias, x, weight)

    def read(tokens: Array, places: Array) -> tuple[Array, Array]:
        x = (model.weights["wte.weight"][tokens] + model.weights["wpe.weight"][places]).flatten(0, 1)
        mask = torch.where(every_place <= places[-1:, None], 0, -torch.inf).to(kind)
        for k in range(model.layers):
            parts = project(norm(x, f"h.{k}.ln_1"), f"h.{k}.attn.c_attn").view(batch, -1, 3, model.heads, depth).permute(2, 0, 3, 1, 4)
            earlier[k].index_copy_(3, places, parts[1:])
            if len(places) > 1:
                attended = functional.scaled_dot_product_attention(*parts, is_causal=True)
            else:
                attended = functional.scaled_dot_product_attention(parts[0], *earlier[k], attn_mask=mask)
            x = x + project(attended.transpose(1, 2).reshape(x.shape), f"h.{k}.attn.c_proj")
            wide = functional.gelu(project(norm(x, f"h.{k}.ln_2"), f"h.{k}.mlp.c_fc"), approximate="tanh")
            x = x + project(wide, f"h.{k}.mlp.c_proj")
        logits = norm(x.view(batch, -1, model.width)[:, -1], "ln_f") @ model.weights["wte.weight"].T
        return logits, logits.argmax(-1)

    def as_graph(tokens: Array, places: Array, replays: int) -> Callable[[], Array]:
        read(tokens, places)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            logits, _ = read(tokens, places)

        def replay(kept: object = (tokens, places, read)) -> Array:
            for _ in range(replays):
                graph.replay()
            torch.cuda.synchronize()
            return logits

        return replay

    tokens = torch.from_numpy(prompt).cuda()
    return as_graph(tokens, every_place[:length], 1), as_graph(tokens[:, :1], every_place[length : length + 1], NEW_TOKENS)


def milliseconds(work: Callable[[], Array]) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return 1e3 * (time.perf_counter() - start)

    return statistics.median(once() for _ in range(7))


def race(program: str, folder: Path, device: str, kind: str, batch: int, length: int) -> None:
    def run_kiln(*flags: str) -> list[float]:
        command = [program, "--model", str(folder), "--device", device, "--type", kind, "--batch", str(batch)]
        output = subprocess.check_output([*command, "--prompt", " a" * length, *flags], errors="replace")
        return [float(each) for each in re.findall(r": ([\d.]+) ms$", output, re.MULTILINE)]

    with tempfile.TemporaryDirectory() as scratch:
        run_kiln("--tokens", "1", "--logits", f"{scratch}/logits.npy")
        logits = np.load(f"{scratch}/logits.npy")
    runs = [run_kiln("--tokens", str(NEW_TOKENS)) for _ in range(3)]
    prompt = np.full((batch, length), json.loads((folder / "vocab.json").read_bytes())["Ġa"])
    on_host = device == "host"
    start, step = with_numpy(folder, prompt) if on_host else with_torch(folder, prompt, "float32" if kind == "float" else kind)
    expected = start() if on_host else start().float().cpu().numpy()
    if not (error := np.abs(logits - expected).max()) < (1e-3 if kind == "float" else 0.05 * np.abs(expected).max()):
        sys.exit(f"The logits differ by {error}.")
    peers = milliseconds(start), milliseconds(step) / (1 if on_host else NEW_TOKENS)
    for k, work in enumerate(("the prompt", "each further token")):
        own = statistics.median(run[k] for run in runs)
        figure = {"group": "gpt2", "work": f"GPT-2 in {kind}, {batch} x {length} tokens: {work}", "kiln_seconds": own / 1e3}
        print(json.dumps(figure | {"peer": "NumPy" if on_host else "PyTorch as CUDA graphs", "ratio": peers[k] / own}), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the example gpt2")
    parser.add_argument("folder", type=Path, help="the published one, or one from examples/gpt2/generate.py")
    parser.add_argument("--device", choices=("cuda", "host"), default="cuda")
    given = parser.parse_args()
    gpu_races = [(kind, *size) for kind in ("float", "bfloat16") for size in ((8, 512), (1, 128))]
    for each in gpu_races if given.device == "cuda" else [("float", 1, 128)]:
        race(given.program, given.folder, given.device, *each)
