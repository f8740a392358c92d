"""NumPy writes files, kiln loads and saves them, and NumPy compares: files.py COPY_NPY"""

import os
import resource
import signal
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Callable
from pathlib import Path

import numpy as np

COPY_NPY = sys.argv.pop()
TYPES = ["b1", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]


def extremes(code: str) -> np.ndarray:
    if code == "b1":
        return np.array([[True, False, True], [False, False, True]])
    if code[0] == "c":
        parts = extremes(f"f{int(code[1:]) // 2}")
        return np.stack([parts, parts[::-1]], -1).view(code)[..., 0]
    limits = np.finfo(code) if code[0] == "f" else np.iinfo(code)
    odd = [np.nan, limits.smallest_subnormal] if code[0] == "f" else [2, limits.max - 1]
    return np.array([[limits.min, limits.max, 1], [0, *odd]], code)


class Files(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.source, self.copy = self.folder / "source.npy", self.folder / "copy.npy"

    def error_of_copy(self, code: str, limit: Callable[[], None] | None = None) -> str:
        command = [COPY_NPY, code, self.source, self.copy]
        environment = os.environ | {"KILN_DEVICE": "host"}
        done = subprocess.run(command, capture_output=True, text=True, env=environment, preexec_fn=limit)
        self.assertEqual(done.returncode, 1 if done.stderr else 0)
        return done.stderr

    def check_copy(self, array: np.ndarray, code: str, version: tuple[int, int] = (1, 0)) -> None:
        with self.source.open("wb") as file:
            np.lib.format.write_array(file, array, version)
        self.assertEqual(self.error_of_copy(code), "")
        np.testing.assert_array_equal(np.load(self.copy), array.astype("f4" if code == "bf" else code), strict=True)

    def test_each_type_in_each_order_and_version(self) -> None:
        for k, code in enumerate(TYPES):
            self.check_copy(extremes(code), code, (1 + k % 3, 0))
            self.check_copy(np.asfortranarray(extremes(code).astype(">" + code)), code, (3 - k % 3, 0))

    def test_shapes(self) -> None:
        for shape in [(), (0,), (3, 0, 2), (1,), (2, 1, 3, 1, 2, 5), (1100, 1001)]:
            for order in "CF":
                self.check_copy(np.arange(np.prod(shape), dtype="f4").reshape(shape, order=order), "f4")

    def test_only_what_loses_nothing_converts(self) -> None:
        self.check_copy(extremes("u1"), "bf")
        for found in TYPES:
            for wanted in TYPES:
                # NumPy calls it safe to round 64-bit integers.
                if np.can_cast(found, wanted) and (found not in ("i8", "u8") or wanted == found):
                    self.check_copy(extremes(found), wanted)
                else:
                    np.save(self.source, extremes(found))
                    self.assertIn(f"its elements are {np.dtype(found).name}, and", self.error_of_copy(wanted))

    def test_refusals_name_their_cause(self) -> None:
        self.assertIn("No such file", self.error_of_copy("f4"))
        others = {
            "objects": np.array([{}]),
            "records": np.zeros(2, [("a", "f4")]),
            '"<U1"': np.array(["a"]),
            '"<M8[s]"': np.zeros(2, "M8[s]"),
            "7 axes": np.zeros((1,) * 7, "f4"),
        }
        for cause, array in others.items():
            np.save(self.source, array)
            self.assertIn(cause, self.error_of_copy("f4"))
        with self.source.open("wb") as file:
            np.savez(file, a=np.zeros(2))
        self.assertIn("archive", self.error_of_copy("f4"))

        np.save(self.source, np.zeros(5, "f4"))
        whole = self.source.read_bytes()
        damaged = {
            "does not start": b"",
            "ends within its header": whole[:40],
            "version 9": whole[:6] + b"\x09" + whole[7:],
            "header is damaged": whole.replace(b"(5,)", b"(-5)"),
            "has 5 elements, and it holds 4": whole[:-1],
            "has 999999999999999 elements": whole.replace(b"(5,), }" + b" " * 14, b"(999999999999999,), }"),
        }
        for cause, content in damaged.items():
            self.source.write_bytes(content)
            self.assertIn(cause, self.error_of_copy("f4"))

    def test_a_failed_save_leaves_the_old_file(self) -> None:
        def limit_files() -> None:
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

        np.save(self.source, np.ones(1 << 20, "f4"))
        self.copy.write_bytes(b"old")
        self.assertIn("File too large", self.error_of_copy("f4", limit_files))
        self.assertEqual(self.copy.read_bytes(), b"old")
        self.assertEqual(len(list(self.folder.iterdir())), 2)


unittest.main()
