#!/usr/bin/env python3
"""Races kiln's array expressions against the faster of PyTorch and torch.compile, for run.py."""

import argparse
import ctypes
import importlib
import json
import math
import multiprocessing
import os
import random
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

torch = importlib.import_module("torch")
functional = torch.nn.functional
Tensor = Any
NAMES = {
    "layer_norm": "layer normalisation",
    "plus_transposed": "x + transposed(x)",
    "stencil": "a stencil of seven points",
    "max_element": "max_element of each row",
    "gelu": "GELU",
    "loss": "a loss of 30 operations with its gradient",
    "layer": "a product of depth 1024 with a bias, GELU and a residual",
    "attention": "causal attention",
}


@dataclass
class Race:
    group: str
    work: str
    shape: tuple[int, ...]
    dtype: str = "float32"
    axis: int = -1

    def __str__(self) -> str:
        along = " along the first axis" if self.axis == 0 else ""
        return f"{NAMES.get(self.work, self.work)}, {self.dtype.removesuffix('32')}, {' x '.join(map(str, self.shape))}{along}"


def races(seed: int, on_gpu: bool) -> Iterator[Race]:
    draw = random.Random(seed)

    def enough(length: int) -> int:
        return math.ceil(2**26 * draw.uniform(1, 2) / length)

    for work in ("softmax", "layer_norm"):
        for length in (1024, 50257):
            yield Race("arrays", work, (enough(length), length))
    if not on_gpu:
        return
    for _ in range(3):
        side, length = draw.randrange(8192, 11586), round(2 ** draw.uniform(6, 14))
        yield Race("arrays", "plus_transposed", (side, side))
        yield Race("arrays", "stencil", (draw.randrange(407, 512), draw.randrange(407, 512), draw.randrange(407, 512)))
        yield Race("arrays", "max_element", (enough(length), length))
    yield Race("arrays", "max_element", (enough(1024), 1024))
    yield Race("arrays", "uniform", (enough(1),))
    yield Race("arrays", "normal", (enough(1),))
    yield Race("arrays", "gelu", (2 * enough(1),), "bfloat16")
    for size in (2**20 + draw.randrange(2**20), enough(1)):
        yield Race("gradients", "loss", (size,))
    yield Race("products", "layer", (8192, 4096), "bfloat16")
    for depth in (64, 128):
        for texts, heads in ((4, 2048 // depth), (1, 24)):
            yield Race("tiles", "attention", (texts, heads, 4096, depth), "bfloat16")
    for k in range(30):
        length = round(3 * (1e6 / 3) ** draw.random())
        lines, axis = math.ceil(2**26 / length), draw.randrange(2)
        shape = (lines, length) if axis == 1 else (length, lines)
        yield Race("arrays/lines", ("softmax", "layer_norm")[k % 2], shape, draw.choice(("float32", "bfloat16")), axis)


def pattern(size: int, device: str, factor: int = 2654435761) -> Tensor:
    return ((torch.arange(size, device=device) * factor & 0xFFFFFFFF) >> 24).float() / 64 - 2


def loss(x: Tensor, target: Tensor) -> Tensor:
    error = torch.tanh(0.8 * x + 0.1) * torch.exp(-0.25 * x * x) + 0.3 * torch.sin(2 * x) - target
    penalties = 0.05 * torch.abs(x) + x * x / (1 + x * x)
    return (torch.sqrt(error * error + 0.01) + torch.log1p(torch.exp(-x * target)) + penalties).sum()


def variants_of(race: Race, function: Callable[[Tensor], Tensor], compiles: bool) -> list[Callable[[Tensor], Tensor]]:
    """The eager one comes first."""
    plain = [function] + ([torch.compile(function)] if compiles else [])
    if race.work != "loss":
        return plain

    def with_backward_pass(forward: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
        return lambda x: torch.autograd.grad(forward(x.requires_grad_()), x)[0]

    return [with_backward_pass(each) for each in plain]


def function_for(race: Race, gain: Tensor, bias: Tensor) -> Callable[[Tensor], Tensor]:
    def layer_norm(x: Tensor) -> Tensor:
        if race.axis != 0:
            return functional.layer_norm(x, gain.shape, gain, bias)
        variance, mean = torch.var_mean(x.float(), 0, correction=0, keepdim=True)
        return ((x - mean) * torch.rsqrt(variance + 1e-5) * gain[:, None] + bias[:, None]).to(x.dtype)

    def stencil(x: Tensor) -> Tensor:
        p, m = functional.pad(x[None], (1,) * 6, "replicate")[0], slice(1, -1)
        return p[:-2, m, m] + p[2:, m, m] + p[m, :-2, m] + p[m, 2:, m] + p[m, m, :-2] + p[m, m, 2:] - 6 * x

    def factor(rows: int, columns: int) -> Tensor:
        return (pattern(rows * columns, gain.device) / 8).to(gain.dtype).reshape(rows, columns)

    if race.work == "layer":
        inputs, weights = factor(race.shape[0], 1024), factor(1024, race.shape[1])
        return lambda x: functional.gelu(inputs @ weights + bias) + x
    if race.work == "loss":
        targets = pattern(race.shape[0], gain.device, 2246822519)
        return lambda x: loss(x, targets)
    if race.work == "attention":
        size = math.prod(race.shape)
        keys, values = (pattern(size, gain.device, k).to(gain.dtype).reshape(race.shape) for k in (2246822519, 3266489917))
        return lambda x: functional.scaled_dot_product_attention(x, keys, values, is_causal=True)
    functions: dict[str, Callable[[Tensor], Tensor]] = {
        "softmax": lambda x: torch.softmax(x, race.axis),
        "layer_norm": layer_norm,
        "plus_transposed": lambda x: x + x.T,
        "stencil": stencil,
        "max_element": lambda x: x.argmax(race.axis),
        "uniform": lambda x: torch.rand_like(x),
        "normal": lambda x: torch.randn_like(x),
        "gelu": lambda x: functional.gelu(x),
    }
    return functions[race.work]


def median_seconds(function: Callable[[Tensor], Tensor], x: Tensor) -> float:
    def seconds(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            function(x)
        if x.is_cuda:
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / calls

    seconds(1)
    count = 10 if x.is_cuda and seconds(1) < 0.01 else 1
    return statistics.median(seconds(count) for _ in range(5))


def peer_for(race: Race, device: str) -> tuple[Callable[[Tensor], Tensor], Tensor]:
    dtype = getattr(torch, race.dtype)
    x = pattern(math.prod(race.shape), device).to(dtype).reshape(race.shape)
    gain = pattern(race.shape[race.axis], device).to(dtype)
    torch.compiler.reset()
    return function_for(race, gain, -gain), x


def fill_torchs_cache(race: Race, device: str) -> None:
    function, x = peer_for(race, device)
    variants_of(race, function, True)[-1](x)


def run(race: Race, kiln: subprocess.Popen[str], device: str, compiles: bool) -> None:
    def ask_kiln(work: str) -> list[float]:
        assert kiln.stdin and kiln.stdout
        print(work, race.dtype, race.axis, *race.shape, file=kiln.stdin, flush=True)
        return [float(word) for word in kiln.stdout.readline().split()]

    (seconds, checksum), (copy_seconds, _) = ask_kiln(race.work), ask_kiln("copy")
    function, x = peer_for(race, device)
    variants = variants_of(race, function, compiles)
    result = variants[0](x).flatten()
    expected = (result.double().abs() * (3 + pattern(len(result), device))).sum().item()
    if not math.isclose(checksum, expected, rel_tol=1e-3 if race.dtype == "float32" else 1e-2):
        sys.exit(f"{race}: kiln's checksum is {checksum}, and PyTorch's {expected}")
    peer = min(median_seconds(each, x) for each in variants)
    figure = {"group": race.group, "work": str(race), "peer": "PyTorch", "kiln_seconds": seconds, "ratio": peer / seconds}
    print(json.dumps(figure | {"share_of_a_copys_speed": copy_seconds / seconds}), flush=True)


def keep_freed_memory() -> None:
    """On a CPU, PyTorch would else spend most of its time on the page faults of each new result."""
    trim_threshold, most_mappings = -1, -4
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(trim_threshold, -1)
    mallopt(most_mappings, 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="kiln_array_times")
    parser.add_argument("--only", default="", help="a regular expression for the races")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--seed", type=int, default=1, help="of the shapes")
    parser.add_argument("--eager", action="store_true", help="leave torch.compile out")
    flags = parser.parse_args()
    keep_freed_memory()
    environment = os.environ | {"KILN_DEVICE": "cuda" if flags.device == "cuda" else "host"}
    chosen = [race for race in races(flags.seed, flags.device == "cuda") if re.search(flags.only, f"{race.group}: {race}")]
    if not flags.eager:
        with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
            list(pool.map(fill_torchs_cache, chosen, [flags.device] * len(chosen)))
    pipe = subprocess.PIPE
    with subprocess.Popen([flags.program], stdin=pipe, stdout=pipe, text=True, env=environment) as kiln:
        for race in chosen:
            run(race, kiln, flags.device, not flags.eager)


if __name__ == "__main__":
    main()
