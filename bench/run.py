#!/usr/bin/env python3
"""Runs the races that have been built, prints each ratio, and writes all figures as JSON. scripts/bench calls it."""

import argparse
import importlib.util
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Figure = dict[str, Any]
HERE = Path(__file__).parent
CORES = len(os.sched_getaffinity(0))
MPIRUN = ["mpirun", "--bind-to", "none", "--oversubscribe", "-n"]


@dataclass
class Machine:
    """The GPU or the CPU, and what runs the races on it."""

    kind: str
    name: str
    flags: argparse.Namespace
    scratch: Path

    @property
    def device(self) -> str:
        return "cuda" if self.kind == "gpu" else "host"

    def program(self, name: str) -> Path:
        return Path(self.flags.build, "bench", name)

    def lines_of(self, *command: str | Path) -> Iterator[Figure]:
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | {"KILN_DEVICE": self.device}) as process:
            for line in process.stdout or ():
                figure = json.loads(line)
                print(f"{figure['work']}: {1e3 * figure['kiln_seconds']:.4g} ms, ratio {figure['ratio']:.2f}", flush=True)
                yield figure | {"group": f"{self.kind}/{figure['group']}"}
        if process.returncode != 0:
            raise subprocess.CalledProcessError(process.returncode, command)

    def script(self, name: str, program: str, *flags: str) -> Iterator[Figure]:
        return self.lines_of(sys.executable, HERE / name, self.program(program), f"--seed={self.flags.seed}", f"--only={self.flags.only}", *flags)

    def primitives(self, kinds: str) -> Iterator[Figure]:
        results, draw = self.scratch / "results.json", random.Random(self.flags.seed)
        sizes = " ".join(str(round(2 ** draw.uniform(power, power + 2))) for power in (12, 15, 18, 22, 26))
        timing = ["--benchmark_repetitions=3", "--benchmark_min_time=0.005"] if self.kind == "gpu" else []
        command = [self.program("kiln_bench"), results, kinds, f"--benchmark_filter={self.flags.only or '.'}", *timing, *self.flags.others]
        subprocess.run(command, check=True, env={"KILN_BENCH_SIZES": sizes} | os.environ)
        yield from json.loads(results.read_text())

    def products(self) -> Iterator[Figure]:
        return self.script("products/sweep.py", "kiln_against_cublas" if self.kind == "gpu" else "kiln_against_openblas")

    def signals(self) -> Iterator[Figure]:
        return self.script("signals/race.py", "kiln_against_cufft" if self.kind == "gpu" else "kiln_against_fftw")

    def arrays(self) -> Iterator[Figure]:
        return self.script("arrays/against_torch.py", "kiln_array_times", f"--device={'cuda' if self.kind == 'gpu' else 'cpu'}")

    def gpt2(self) -> Iterator[Figure]:
        model, example = self.scratch / "model", Path(self.flags.build, "examples/gpt2")
        subprocess.run([sys.executable, HERE.parent / "examples/gpt2/generate.py", model], check=True)
        return self.lines_of(sys.executable, HERE / "gpt2/against_peers.py", example, model, f"--device={self.device}")

    def ranks(self) -> Iterator[Figure]:
        for count in {1} if self.kind == "gpu" else sorted({1, max(CORES // 4, 1), CORES}):
            yield from self.lines_of(*MPIRUN, str(count), self.program("kiln_bench_mpi"))

    def parts(self) -> dict[str, tuple[Callable[[], Iterator[Figure]], str]]:
        """Each with the Python module that its peer needs."""
        return {
            "products": (self.products, ""),
            "signals": (self.signals, ""),
            "arrays": (self.arrays, "torch"),
            "gpt2": (self.gpt2, "torch" if self.kind == "gpu" else "numpy"),
            "gradients": (lambda: self.lines_of(self.program("kiln_gradient_times")), ""),
            "reproducible": (lambda: self.lines_of(self.program("kiln_reproducible_times")), ""),
            "ranks": (self.ranks, ""),
        }

    def chosen_parts(self) -> Iterator[tuple[str, Callable[[], Iterator[Figure]]]]:
        own = "gpu/" if self.kind == "gpu" else "(cpu|spirv|nvcc)/"
        groups = subprocess.check_output([self.program("kiln_bench")], text=True).split()
        if chosen := [each for each in groups if re.match(own, each) and re.search(self.flags.groups, each)]:
            yield f"{self.kind}/primitives", lambda: self.primitives(f"^({'|'.join(chosen)})$")
        for name, (run, module) in self.parts().items():
            if not re.search(self.flags.groups, f"{self.kind}/{name}"):
                continue
            if module and not importlib.util.find_spec(module):
                print(f"{self.kind}/{name} is left out, since {sys.executable} has no module {module}.")
            else:
                yield f"{self.kind}/{name}", run


def machines() -> Iterator[tuple[str, str]]:
    status, gpu = subprocess.getstatusoutput("nvidia-smi --id=0 --query-gpu=name --format=csv,noheader")
    if status == 0:
        yield "gpu", re.sub(r"^NVIDIA | \d+GB.*", "", gpu)
    yield "cpu", f"{CORES} cores"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Any other flags go to Google Benchmark.")
    parser.add_argument("build", help="the folder that the benchmarks were built in")
    parser.add_argument("results", type=Path, help="the JSON file to write")
    parser.add_argument("groups", help="a regular expression, such as ^gpu or cpu/products")
    parser.add_argument("--only", default="", help="a regular expression for single races")
    parser.add_argument("--seed", type=int, default=1, help="of the shapes and sizes that are drawn")
    flags, others = parser.parse_known_args()
    flags.others = others
    figures, failed = [], []
    with tempfile.TemporaryDirectory() as scratch:
        for kind, name in machines():
            for part, run in Machine(kind, name, flags, Path(scratch)).chosen_parts():
                print(f"\n== {part}", flush=True)
                try:
                    figures += [figure | {"machine": name} for figure in run()]
                except (subprocess.CalledProcessError, FileNotFoundError) as error:
                    print(error, file=sys.stderr)
                    failed.append(part)
                flags.results.write_text(json.dumps(figures, indent=1))
    if failed:
        sys.exit(f"These failed, and have no figures: {' '.join(failed)}")
    if not figures:
        sys.exit("No race that can run here matches. docs/performance.md lists the groups.")


if __name__ == "__main__":
    main()
