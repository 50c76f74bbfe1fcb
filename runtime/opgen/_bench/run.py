"""Compares an op with its NumPy form, and prints a line for each dtype and size."""

from __future__ import annotations

import importlib
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from .._calls.op import Op
from .._core.dtypes import DType, is_float
from .._core.info import is_tensor
from .._core.labels import draws_random
from .._core.op_parts import Computes
from .._engine import get_threads
from .._kernels.native import CythonBody, Formula
from .._kernels.python import Kernel
from .._verify.cases import Case, argument_dtypes
from .._verify.compare import agree
from .._verify.failures import source_of
from .._verify.report import CheckFailedError
from .._verify.runner import Subject, subjects_of
from .inputs import Inputs, NoInputError, arrays_in, elements
from .timing import median_seconds

_SIZES = (2**10, 2**15, 2**20)
_GROWTH = _SIZES[1] // _SIZES[0]
_LONGEST_CALL = 3.0  # seconds
_LARGEST_RESULT = 2**26  # elements

Dtypes = tuple[DType | None, ...]


def _numpy_kernel(kernel: Computes[Any]) -> Kernel | str:
    """What a --no-native build would run, or why there is no such other form."""
    if isinstance(kernel, CythonBody):
        return kernel.reference or "it has no numpy body beside its cython one"
    if isinstance(kernel, Formula) and kernel.variants[0].native:
        return type(kernel)(*(variant._replace(native=None) for variant in kernel.variants))
    return "it has only a NumPy kernel in this build"


def _timed_formats(op: Op) -> list[Dtypes]:
    """The dtype formats to time: one for each set of floats, or the widest if there are none."""
    formats = argument_dtypes(op.info)
    by_floats = {
        frozenset(d for d in each if d is not None and is_float(d)): each for each in formats
    }
    floating = [each for floats, each in by_floats.items() if floats]
    return floating or [
        max(formats, key=lambda each: sum(d.itemsize for d in each if d is not None))
    ]


def _duration(seconds: float) -> str:
    scale, unit = (1e6, "us") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{seconds * scale:.1f} {unit}"


def _print_line(dtypes: str, figures: list[str], call: str) -> None:
    print(f"{dtypes}{''.join(f'{figure:>10}' for figure in figures)}  {call}", flush=True)


def _call_text(case: Case) -> str:
    def shown(value: object) -> str:
        return " ".join(str(list(array.shape)) for array in arrays_in(value)) or "None"

    return ", ".join(
        f"{arg.name}={shown(value) if is_tensor(arg) else source_of(value)}"
        for arg, value in zip(case.info.args, case.args, strict=True)
    )


def _label(dtypes: Dtypes) -> str:
    return ", ".join(dict.fromkeys(dtype.name for dtype in dtypes if dtype is not None)) or "-"


def _time_format(subject: Subject, forms: list[Op], dtype_format: Dtypes, width: int) -> None:
    inputs, dtypes, previous = Inputs(subject, dtype_format), _label(dtype_format), None
    for size in _SIZES:
        case = inputs.of_size(size)
        if (call := _call_text(case)) == previous:
            print("  No larger input was found that the op takes.")
            return
        results, previous = forms[0].bind(*case.copied()), call
        if forms[1:]:
            repeats = not draws_random(case.info)
            ours = f"on {dtypes} with {call}, the native kernel"
            agree(results, forms[1].bind(*case.copied()), ours, "the NumPy form", repeats)
        seconds = median_seconds(forms, case)
        ratio = [f"{other / seconds[0]:.2f}x" for other in seconds[1:]]
        _print_line(dtypes.ljust(width), [*map(_duration, seconds), *ratio], call)
        # A result that outgrows its input, as an outer product does, may go on doing so.
        next_result = elements(results) * _GROWTH * max(1, elements(results) / size)
        is_too_much = max(seconds) * _GROWTH > _LONGEST_CALL or next_result > _LARGEST_RESULT
        if is_too_much and size != _SIZES[-1]:
            print("  A larger input would take too much time or memory.")
            return


def _bench(subject: Subject) -> None:
    op, name, threads = subject.op, subject.op.info.name, get_threads()
    if not op.kernel.can_run:
        raise NoInputError("it has no kernel in this build")
    kernel, forms = _numpy_kernel(op.kernel), [op]
    print(f"{name}: the median time of a call, on up to {threads} thread{'s' * (threads > 1)}")
    if isinstance(kernel, str):
        print(f"There is no other form to compare with: {kernel}.")
    else:
        print("NumPy is what --no-native runs. On small arrays, much of that is Python's overhead.")
        forms.append(Op(op.info, op.infer, kernel, op.vmap, op.grad))
    print()
    formats = _timed_formats(op)
    columns = ["opgen", "NumPy", "speed-up"] if forms[1:] else ["opgen"]
    width = max(len(label) for label in ("dtype", *map(_label, formats)))
    _print_line("dtype".ljust(width), columns, "arguments")
    for dtype_format in formats:
        _time_format(subject, forms, dtype_format, width)


def main() -> None:
    """Benchmarks one op. `sys.argv` has the package's folder and the name of the op's function."""
    folder, name = Path(sys.argv[1]).absolute(), sys.argv[2]
    sys.path.insert(0, str(folder.parent))
    try:
        function = getattr(importlib.import_module(f"{folder.name}.functions"), name)
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            _bench(subjects_of(function)[0])
    except CheckFailedError as failure:
        sys.exit(f"opgen: error: the two forms of '{name}' disagree: {failure}")
    except NoInputError as error:
        sys.exit(f"opgen: error: cannot time '{name}': {error}")
    except Exception as error:  # noqa: BLE001  (the author's code)
        sys.exit(f"opgen: error: cannot time '{name}': {type(error).__name__}: {error}")
