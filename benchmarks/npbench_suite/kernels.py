"""The kernels of a checkout, their inputs, and the suite's rule for agreement."""

import importlib.util
import json
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np


class Kernel:
    def __init__(self, checkout: Path, file: Path, preset: str) -> None:
        self.name, self.info = file.stem, json.loads(file.read_bytes())["benchmark"]
        self.folder = checkout / "npbench" / "benchmarks" / self.info["relative_path"]
        self.sizes = self.info["parameters"][preset]

    def function(self, suffix: str, name: str = "") -> Callable[..., Any]:
        """From the file whose name ends in `suffix`, such as "_numpy"."""
        path = self.folder / f"{self.info['module_name']}{suffix}.py"
        spec = importlib.util.spec_from_file_location(path.stem, path)
        assert spec and spec.loader
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        found: Callable[..., Any] = getattr(module, name or self.info["func_name"])
        return found

    def ports(self, library: str) -> list[str]:
        """The suffixes of the suite's own versions for a compiler."""
        stem = self.info["module_name"]
        found = sorted(self.folder.glob(f"{stem}_{library}*.py"))
        return [path.stem.removeprefix(stem) for path in found]

    @cached_property
    def _inputs(self) -> list[Any]:
        values, init = dict(self.sizes), self.info.get("init")
        if init:
            made = self.function("", init["func_name"])(*map(values.get, init["input_args"]))
            names = init["output_args"]
            values |= zip(names, made if names[1:] else [made], strict=True)
        return [values[name] for name in self.info["input_args"]]

    def inputs(self) -> list[Any]:
        return [each.copy() if isinstance(each, np.ndarray) else each for each in self._inputs]

    def outcome(self, function: Callable[..., Any]) -> list[Any]:
        """What a call returns, and then every array that it was given."""
        result = function(*(inputs := self.inputs()))
        return [*as_list(result), *(each for each in inputs if isinstance(each, np.ndarray))]

    @cached_property
    def expected(self) -> list[Any]:
        return self.outcome(self.function("_numpy"))


def kernels_in(checkout: Path, preset: str, only: Sequence[str]) -> Iterator[Kernel]:
    for file in sorted((checkout / "bench_info").glob("*.json")):
        if not only or file.stem in only:
            yield Kernel(checkout, file, preset)


def as_list(result: Any) -> list[Any]:
    return [] if result is None else [*result] if isinstance(result, tuple) else [result]


def is_close(actual: Any, expected: Any) -> bool:
    actual, expected = np.asarray(actual), np.asarray(expected)
    if actual.shape != expected.shape:
        return False
    if np.allclose(expected, actual, rtol=1e-5, atol=1e-8, equal_nan=True):
        return True
    return bool(np.linalg.norm(expected - actual) < 1e-5 * np.linalg.norm(expected))


def agrees(actual: Sequence[Any], expected: Sequence[Any]) -> bool:
    """In their dtypes too, which the suite does not ask for."""
    pairs = zip(map(np.asarray, actual), map(np.asarray, expected), strict=False)
    are_close = all(a.dtype == b.dtype and is_close(a, b) for a, b in pairs)
    return len(actual) == len(expected) and are_close
