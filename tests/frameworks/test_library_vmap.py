"""Every op of the standard library under nested maps of opgen, torch and JAX, against loops.

`opgen verify` tries each subset of arguments under one map. Here two maps each pick their own.
"""

import itertools

import jax
import numpy as np
import pytest
import torch

import opgen
import opgen_ops
from opgen._core.labels import has_effects
from opgen._verify.cases import argument_dtypes, example_templates
from opgen._verify.report import Report
from opgen._verify.runner import _Run, subjects_of

ROUNDS = 2
tree_map = jax.tree.map
# Their sizes depend on values.
LEFT_OUT = {"non_zero", "unique", "unique_consecutive"}
SUBJECTS = {
    subject.op.info.name: subject
    for subject in subjects_of(opgen_ops)
    if (info := subject.op.info).name not in LEFT_OUT
    and not (info.name.startswith("_") or has_effects(info) or info._written)
    and info._tensors
    and len(info._tensor_returns) == len(info.returns)
}


def looped(f, in_axes):
    def run(*args):
        pairs = [*zip(args, in_axes, strict=True)]
        size = next(jax.tree.leaves(v)[0].shape[axis] for v, axis in pairs if axis is not None)

        def item(i, value, axis):
            return value if axis is None else tree_map(lambda x: x.take(i, axis), value)

        items = [f(*(item(i, *pair) for pair in pairs)) for i in range(size)]
        return tree_map(lambda *column: np.stack(column), *items)

    return run


def batch(args, axes, roll):
    """Three items. Integers may be indices, so they differ only in their order, if at all."""

    def stacked(x, axis):
        if x.dtype.kind == "f":
            return np.stack([x * (1 - i / 16) for i in range(3)], axis)
        return np.stack([np.roll(x, i * roll) for i in range(3)], axis)

    pairs = zip(args, axes, strict=True)
    return [
        v if axis is None else tree_map(lambda x, a=axis: stacked(x, a), v) for v, axis in pairs
    ]


def problems(name):
    """The op's call as a function of its tensors, with two maps' axes and their arguments."""
    run = _Run(SUBJECTS[name], Report(name))
    info, rng = run.info, run.rng
    row = max(
        argument_dtypes(info), key=lambda r: sum(d.itemsize for d in r if d and d.kind == "f")
    )
    cases = [run.example(each, row) for each in example_templates(info)]
    cases = cases or [run.guess(row, style, style) for style in (0, 1)]
    for case, _ in itertools.islice(itertools.cycle(cases), ROUNDS):
        values = dict(zip(info._positions, case.args, strict=True))
        names = [info.args[i].name for i in info._tensors if jax.tree.leaves(case.args[i])]

        def call(op, values=values, names=names):
            return lambda *tensors: op(**values | dict(zip(names, tensors, strict=True)))

        options = [*itertools.product((None, 0, -1), repeat=len(names))][1:]
        inner, outer = (options[rng.integers(len(options))] for _ in range(2))
        args = [values[each] for each in names]
        roll = name != "ctc_loss_v2"  # its lengths belong to its targets
        yield call, inner, outer, batch(batch(args, inner, roll), outer, roll)


def assert_same(found, expected):
    for a, b in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(np.asarray(a), b, 1e-9, 1e-12, strict=True)


LIBRARIES = {
    "opgen": (lambda op: op, opgen.vmap, np.asarray),
    "torch": (opgen.to_torch, torch.vmap, torch.tensor),
    "jax": (opgen.to_jax, jax.vmap, jax.device_put),
}


@pytest.mark.slow
@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("name", SUBJECTS)
def test_nested_maps(name, library):
    op, (bridge, vmap, tensor) = getattr(opgen_ops, name), LIBRARIES[library]
    for call, inner, outer, args in problems(name):
        expected = looped(looped(call(op), inner), outer)(*args)
        pairs = zip(args, outer, strict=True)
        none = [v if a is None else tree_map(lambda x, a=a: x.take([], a), v) for v, a in pairs]
        with jax.enable_x64(True):
            nested = vmap(vmap(call(bridge(op)), inner), outer)
            assert_same(nested(*tree_map(tensor, args)), expected)
            assert_same(nested(*tree_map(tensor, none)), tree_map(lambda y: y[:0], expected))


@pytest.mark.parametrize("name", [n for n in SUBJECTS if not SUBJECTS[n].op.grad.is_constant])
def test_a_gradient_between_two_maps(name):
    call, inner, outer, args = next(problems(name))
    floats = [i for i, arg in enumerate(args) if jax.tree.leaves(arg)[0].dtype.kind == "f"]

    def loss(*tensors):
        results = jax.tree.leaves(call(getattr(opgen_ops, name))(*tensors))
        return sum(np.sin(np.where(np.isfinite(y), y, 0)).sum().real for y in results)

    def between(vmap):
        return vmap(opgen.grad(lambda *a: vmap(loss, inner)(*a).sum(), floats), outer)(*args)

    assert_same(between(opgen.vmap), between(looped))
