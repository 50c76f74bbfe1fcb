"""The reference: each op's plainest form in torch, in float64, with torch's gradients.

It is kept on disk, so that later runs neither compute it nor import torch.
"""

import functools
import os
import zlib
from pathlib import Path

import numpy as np

from ..case import Case, Inputs, as_tuple, is_float
from ..settings import CACHE
from . import forms

SOURCES = "reference.py", "forms.py", "constants.py", "torch_namespace.py"


def reference(case: Case, inputs: Inputs) -> tuple[np.ndarray, ...]:
    path, key = CACHE / "references" / f"{case.name.replace('/', '-')}.npz", _key(inputs)
    if path.exists():
        with np.load(path) as stored:
            if stored["key"] == key:
                return tuple(stored[name] for name in stored.files if name != "key")
    # Rounding at the end halves the files, and is far within the tolerance.
    results = [a.astype(case.dtype) if is_float(a) else a for a in _computed(case, inputs)]
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(f".{os.getpid()}.npz")
    np.savez(unfinished, *results, key=key)
    unfinished.replace(path)
    return tuple(results)


def _key(inputs: Inputs) -> int:
    key = zlib.crc32(b"".join(Path(__file__).with_name(name).read_bytes() for name in SOURCES))
    for value in *inputs.arguments, *inputs.cotangents:
        key = zlib.crc32(np.ascontiguousarray(value), key)
    return key


def _computed(case: Case, inputs: Inputs) -> list[np.ndarray]:
    from ..libraries.with_torch import run, tensors
    from .torch_namespace import EAGER

    wide, form = inputs.widened(), functools.partial(forms.of(case.workload)[0], EAGER)
    results = run(form, tensors(wide.arguments), tensors(wide.cotangents))()
    return [result.detach().contiguous().numpy() for result in as_tuple(results)]
