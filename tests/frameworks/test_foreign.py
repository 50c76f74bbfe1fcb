"""Array types that opgen does not know, and tensors that may carry a gradient."""

import re

import dask.array as da
import jax
import numpy as np
import pandas as pd
import pint
import pytest
import torch
import xarray as xr
from torch.autograd import forward_ad

import opgen
import opgen_ops
from frameworks.wrapped_ops import build


@pytest.fixture
def ops(builder):
    return build(builder)


V = np.array([1.0, 2.0], "f4")


class Metres(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, value):
        self.value = value

    def __array__(self, dtype=None, copy=None):
        return self.value

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        if not all(isinstance(each, Metres) for each in inputs):
            return NotImplemented
        return type(self)(getattr(ufunc, method)(*(each.value for each in inputs), **options))


class Depth(Metres):
    pass


class Tagged(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        result = super().__array_ufunc__(ufunc, method, *map(np.asarray, inputs), **options)
        return result.view(Tagged)


class Aloof:
    __array_ufunc__ = None


def test_an_override_has_its_say(ops):
    y = ops.axpy(Metres(V), Depth(V), alpha=2)
    assert (type(y), y.value.tolist()) == (type(np.add(Metres(V), Depth(V))), [3, 6])
    ops.add(V, V)  # a plan for plain arrays must not serve a subclass
    y = ops.add(V, V.view(Tagged))
    assert (type(y), y.tolist()) == (Tagged, [3, 6])
    assert isinstance(ops.axpy(Metres(da.ones(2))).value, da.Array)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda ops: ops.add(Metres(V), V), "add: the call was declined.*'x' .Metres."),
        (lambda ops: ops.add(V.view(Tagged), Aloof()), "declined"),
        (lambda ops: ops.centre(Metres(V)), "centre: 'x' is a Metres.*not elementwise"),
        (lambda ops: ops.axpy([[Metres(V)]]), "an item of 'x' is a Metres"),
        (lambda ops: ops.Axpy(np.ones(()).view(Tagged)), "'alpha' is a Tagged"),
        (lambda ops: ops.bump(V.copy().view(Tagged), 1), "'x' must be a NumPy array"),
    ],
)
def test_an_override_is_never_stripped(ops, call, words):
    with pytest.raises(TypeError, match=words):
        call(ops)


@pytest.mark.parametrize("magnitude", [1.0, V, da.from_array(V)], ids=["float", "NumPy", "Dask"])
def test_a_type_that_lends_a_dask_graph_is_not_dasks(ops, magnitude):
    length = pint.Quantity(magnitude, "m")
    for other in V, da.from_array(V), pd.Series(V):
        with pytest.raises(TypeError, match=r"add: the call was declined.*'y' .Quantity"):
            ops.add(other, length)
    with pytest.raises(TypeError, match="centre: 'x' is a Quantity, which overrides"):
        ops.centre(length)


def test_such_a_type_is_asked(ops):
    class Lazy(Metres):
        def __dask_graph__(self):
            return None

    assert ops.axpy(Lazy(V), alpha=2).value.tolist() == [2, 4]


@pytest.mark.parametrize("look", [lambda ufunc: ufunc.types, lambda ufunc: {np.add: 1}[ufunc]])
def test_an_override_that_needs_a_real_ufunc_declines(ops, look):
    class Strict:
        def __array_ufunc__(self, ufunc, method, *inputs):
            return look(ufunc)

    with pytest.raises(TypeError, match="axpy: the call was declined") as caught:
        ops.axpy(Strict())
    assert isinstance(caught.value.__cause__, AttributeError | KeyError)


def test_an_error_of_the_body_is_not_taken_for_declining(ops):
    with pytest.raises(KeyError, match="y"):
        ops.looked_up(Metres(V), {})


@pytest.mark.parametrize("dtype", ["M8[s]", "m8[ns]", "U1", "S1", "T", "O", [("a", "f4")]], ids=str)
def test_a_dtype_that_holds_no_numbers_is_named(ops, dtype):
    x = np.zeros(2, dtype)
    for call in (
        lambda: ops.axpy(x),
        lambda: ops.axpy([x, x]),
        lambda: ops.total([V, x]),
        lambda: ops.bump(x, 1),
        lambda: ops.axpy(xr.DataArray(x)),
        lambda: ops.axpy(da.from_array(x, -1)),
        lambda: opgen.infer(ops.axpy, da.from_array(x, -1)),
        lambda: opgen.to_jax(ops.axpy)(x),
    ):
        with pytest.raises(TypeError, match=re.escape(f"its dtype {x.dtype} is not supported")):
            call()


@pytest.mark.parametrize("time", [np.timedelta64(2, "ns"), np.datetime64(2, "ns")], ids=repr)
def test_a_time_is_not_read_as_a_number(ops, time):
    with pytest.raises(TypeError, match="axpy: 'alpha' must be a float"):
        ops.axpy(V, alpha=time)
    with pytest.raises(TypeError, match="reshape: 'shape' must be"):
        opgen_ops.reshape(V, np.array([time]))


TRANSFORMS = {
    "grad": lambda ops, x: opgen.grad(lambda v: ops.axpy(v).sum())(x),
    "cotangent": lambda ops, x: opgen.vjp(ops.axpy, V)[1](x)[0],
    "primal": lambda ops, x: opgen.jvp(ops.axpy, [x], [V])[0],
    "tangent": lambda ops, x: opgen.jvp(ops.axpy, [V], [x])[1],
    "vmap": lambda ops, x: opgen.vmap(ops.axpy)(x),
    "unmapped": lambda ops, x: opgen.vmap(ops.axpy, (0, None))(V, x),
    "operator": lambda ops, x: opgen.grad(lambda v, w: (v * w).sum())(V, x),
    "NumPy function": lambda ops, x: opgen.grad(lambda v: np.dot(v, x))(V),
    "closed over": lambda ops, x: opgen.grad(lambda v: ops.axpy(v, x).sum())(V),
}
USES = TRANSFORMS | {
    "tensor": lambda ops, x: ops.axpy(x),
    "in a list": lambda ops, x: ops.axpy([[x[0], 1.0]]),
    "among several": lambda ops, x: ops.total([V, x]),
    "beside a wrapper": lambda ops, x: ops.add(pd.Series(V), x),
    "attribute": lambda ops, x: ops.axpy(V, alpha=x[0]),
    "held attribute": lambda ops, x: ops.Axpy(x[0])(V),
    "stop_gradient": lambda ops, x: ops.axpy(V) * len(opgen.stop_gradient([x])),
    "infer": lambda ops, x: opgen.infer(ops.axpy, x).value,
}


def as_dual(f, x):
    with forward_ad.dual_level():
        f(forward_ad.make_dual(x, x))


TRACKERS = {
    "torch requires_grad": lambda f: f(torch.ones(2, requires_grad=True)),
    "torch dual": lambda f: as_dual(f, torch.ones(2)),
    "torch vmap": lambda f: torch.vmap(f)(torch.ones(3, 2)),
    "torch func.grad": lambda f: torch.func.grad(f)(torch.ones(2)),
    "torch func.jvp": lambda f: torch.func.jvp(f, (torch.ones(2),), (torch.ones(2),)),
    "jax grad": lambda f: jax.grad(f)(V),
    "jax jit": lambda f: jax.jit(f)(V),
    "jax vmap": lambda f: jax.vmap(f)(V[None]),
}


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")  # torch's own, on loading forward mode
@pytest.mark.parametrize("tracker", TRACKERS)
def test_no_gradient_is_dropped(ops, tracker):
    for use in USES.values():
        with pytest.raises(TypeError, match=f"opgen.to_{tracker.split()[0]}"):
            TRACKERS[tracker](lambda x, use=use: use(ops, x))


@pytest.mark.filterwarnings("ignore:Dynamo", "ignore:The .grad attribute")  # on graph breaks
@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.slow
def test_under_torch_compile(ops, requires_grad):
    compiled = torch.compile(lambda x: ops.axpy(x * 2), backend="eager")
    with pytest.raises(TypeError, match=r"axpy: 'x' is a torch tensor.*opgen.to_torch"):
        compiled(torch.ones(2, requires_grad=requires_grad))
    assert ops.axpy(torch.ones(2)).tolist() == [1, 1]


@pytest.mark.parametrize("convert", [torch.tensor, jax.numpy.asarray])
@pytest.mark.parametrize("use", USES)
def test_untracked_tensors_are_arrays(ops, use, convert):
    found, expected = USES[use](ops, convert(V)), USES[use](ops, V)
    assert type(found) is type(expected)
    np.testing.assert_array_equal(found, expected, strict=True)


def test_awkward_torch_tensors(ops):
    y = ops.axpy(torch.tensor([1.5, 2], dtype=torch.bfloat16), alpha=2)
    assert (y.dtype.name, y.tolist()) == ("bfloat16", [3, 4])
    with pytest.raises(TypeError, match="axpy: 'x' cannot be read as an array"):
        ops.axpy(torch.ones(2, device="meta"))
    with pytest.raises(TypeError, match="bump: 'x' must be a NumPy array"):
        ops.bump(torch.ones(2), 1)


def test_vmap_does_not_stack_a_wrapper():
    with pytest.raises(TypeError, match="vmap: a result is a Dask Array"):
        opgen.vmap(lambda _: da.ones(2))(V)


@pytest.mark.parametrize("wrap", [pd.Series, xr.DataArray, da.from_array, Metres])
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_transforms_refuse_wrappers(ops, transform, wrap):
    with pytest.raises(TypeError, match=r"is an? (pandas|xarray|Dask|Metres)"):
        TRANSFORMS[transform](ops, wrap(V))


MASKED = np.ma.array([1.0, 2.0], mask=[False, True])


@pytest.mark.parametrize(
    "call",
    [
        lambda ops: ops.axpy([MASKED, MASKED]),
        lambda ops: ops.axpy([list(MASKED)]),
        lambda ops: ops.total([V, (MASKED,)]),
        lambda ops: ops.add(da.ones(2), [MASKED]),
        lambda ops: opgen.grad(lambda v: np.dot([MASKED], v).sum())(V),
        lambda ops: ops.axpy(V, alpha=MASKED[1]),
        lambda ops: opgen_ops.reshape(V, [2, np.ma.array(1, mask=True)]),
    ],
)
def test_no_mask_is_dropped(ops, call):
    with pytest.raises(TypeError, match="masked"):
        call(ops)


def test_masked_arrays_among_several_tensors_keep_their_masks(ops):
    assert ops.total([V, MASKED]).tolist() == [1, None]
