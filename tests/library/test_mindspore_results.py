"""The standard library against calls recorded from MindSpore; see tests/data/README.md."""

import json
import warnings
from collections import defaultdict

import numpy as np
import pytest

import opgen
import opgen_ops
from support import ROOT

TOLERANCES = {"float16": 1e-2, "float32": 1e-5, "float64": 1e-9}
CALLS = defaultdict(list)
for path in sorted((ROOT / "tests" / "data").glob("mindspore_*.jsonl")):
    for call in map(json.loads, path.read_text().splitlines()):
        CALLS[call["op"]].append(call)
CLASSES = sorted(CALLS)


def decoded(value):
    if isinstance(value, list):
        return tuple(map(decoded, value))
    if not isinstance(value, dict):
        return value
    if "tensor" not in value:
        return np.dtype(value["dtype"])
    flat = [float(item) if isinstance(item, str) else item for item in value["tensor"]]
    return np.array(flat, value["dtype"]).reshape(value["shape"])


def instance_and_args(call):
    options = {name: decoded(value) for name, value in call["init"].items()}
    return getattr(opgen_ops, call["op"])(**options), decoded(call["args"])


def compared(actual, expected):
    """Pairs of a result and its recording."""
    if isinstance(expected, tuple):
        assert isinstance(actual, tuple)
        for pair in zip(actual, expected, strict=True):
            yield from compared(*pair)
    elif not isinstance(expected, str):
        yield actual, expected


def assert_agrees(actual, expected):
    for result, recorded in compared(actual, expected):
        if not isinstance(recorded, np.ndarray):
            assert result == recorded
            continue
        assert (result.shape, result.dtype) == (recorded.shape, recorded.dtype)
        if tolerance := TOLERANCES.get(recorded.dtype.name):
            np.testing.assert_allclose(result, recorded, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(result, recorded)


@pytest.mark.parametrize("name", CLASSES)
def test_recorded_calls(name):
    for call in CALLS[name]:
        print(json.dumps(call)[:600])
        if call.get("error"):
            with pytest.raises((ValueError, TypeError, IndexError), match=r"^\w+: "):
                op, args = instance_and_args(call)
                op(*args)
            continue
        op, args = instance_and_args(call)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            assert_agrees(op(*args), decoded(call["result"]))
        for position, value in call.get("after", {}).items():
            assert_agrees(args[int(position)], decoded(value))


@pytest.mark.parametrize("name", CLASSES)
def test_inference_gives_the_recorded_shapes_and_dtypes(name):
    for call in (call for call in CALLS[name] if not call.get("error")):
        print(json.dumps(call)[:600])
        op, args = instance_and_args(call)
        for spec, recorded in compared(opgen.infer(op, *args), decoded(call["result"])):
            if isinstance(recorded, np.ndarray):
                assert spec == opgen.TensorSpec(recorded.shape, recorded.dtype)
