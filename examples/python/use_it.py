"""Calls the module kiln_example on NumPy's arrays, and with --torch on PyTorch's CUDA tensors too."""

import argparse
import importlib
import sys

import kiln_example
import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.float32]


def smoothed_by_numpy(image: Image) -> Image:
    padded = np.pad(image, 1, mode="edge")
    total: Image = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
    return total / np.float32(4)


def on_numpy(image: Image) -> None:
    np.testing.assert_array_equal(np.from_dlpack(kiln_example.smoothed(image)), smoothed_by_numpy(image))

    # A view with gaps and a reversed axis is smoothed where it lies.
    changed, expected = image.copy(), image.copy()
    part = changed.T[::-2, 3:]
    references = sys.getrefcount(part)
    kiln_example.smooth(part, part)
    expected.T[::-2, 3:] = smoothed_by_numpy(image.T[::-2, 3:])
    np.testing.assert_array_equal(changed, expected)

    with np.testing.assert_raises_regex(RuntimeError, "float64, and float32 is asked for"):
        kiln_example.smooth(image.astype(np.float64), part)
    np.testing.assert_equal(sys.getrefcount(part), references)
    print("NumPy: right")


def on_torch(image: Image) -> None:
    torch = importlib.import_module("torch")
    expected = smoothed_by_numpy(2 * smoothed_by_numpy(image + 1).T)
    source = torch.from_numpy(image).cuda()
    for stream in (torch.cuda.default_stream(), torch.cuda.Stream(), torch.cuda.Stream()):
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            # This keeps the stream busy, so a kernel that was out of order would come too early.
            torch.cuda._sleep(200_000_000)
            first = source + 1
            second = torch.empty_like(first)
            kiln_example.smooth(first, second)
            result = kiln_example.smoothed(second.mul_(2).T)
        has_waited = stream.query()
        np.testing.assert_array_equal(torch.from_dlpack(result).cpu().numpy(), expected)
        del result
    np.testing.assert_(not has_waited, "a warm call has waited for the GPU")
    print("PyTorch: right, and in stream order")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", action="store_true")
    whole_numbers = np.random.default_rng(1).integers(0, 256, (301, 517)).astype(np.float32)
    uses_torch = parser.parse_args().torch
    on_numpy(whole_numbers)
    if uses_torch:
        on_torch(whole_numbers)
