"""Every traced NumPy function against plain NumPy, over its parameters, ranks and dtypes.

In a call below, `{a | b}` stands for each of a and b. x and y have one shape, and v is a vector.
"""

import itertools
import re
import warnings

import numpy as np
import pytest

from opgen import TensorSpec, infer, jvp, vjp, vmap
from opgen._numpy.registry import all_functions

pytestmark = pytest.mark.slow

SHAPES = [(), (3,), (1,), (0,), (3, 3), (2, 3), (1, 3), (3, 0), (2, 3, 4), (3, 3, 3), (2, 1, 3)]
DTYPES = ["float64", "float32", "int8", "uint8", "bool", "complex128"]
SAMPLES = 30  # of each call
# What docs/transforms.md says cannot be traced.
REFUSED = "norm with ord=2 over 2 axes"

AXIS = "{0 | 1 | -1 | -2 | 2 | np.int64(0) | None}"
AXES = "{None | 0 | -1 | 1 | () | (0,) | (0, 1) | (1, 0) | (-1, 0) | (2, 0, 1) | (1, 2) | (0, 0)}"
KEEP = "keepdims={False | True}"
DTYPE = "{None | None | 'float32' | 'float64' | 'int32'}"
HOLED = "np.where(y > 2.6, np.array(np.nan).astype(x.dtype), x)"
ORDER = "{None | 1 | 2 | 3 | 0 | -1 | 0.5 | np.inf | -np.inf | 'fro' | 'f'}"
CALLS = f"""
np.sum(x, {AXES}, {DTYPE}, None, {{False | True}})
np.prod(x, {AXES}, {DTYPE}, {KEEP})
np.angle(x.astype(float) + 1j * y, {{False | True}})
np.fft.{{fft | ifft | rfft | irfft}}(x, {{None | 2 | 5}}, {{0 | -1}}, {{None | 'ortho' | 'forward'}})
np.mean(x, {AXES}, {DTYPE}, {KEEP})
np.{{sum | prod | max | min | amax | amin}}(x, {AXES}, {KEEP}, initial={{2 | 0 | 1.5}})
np.{{max | min | ptp | any | all | count_nonzero}}(x, {AXES}, {KEEP})
x.{{max | min | any | all}}({AXES}, None, True)
np.{{var | std}}(x, {AXES}, {{None | 'float64' | 'float32'}}, None, {{0 | 1 | 0.5}}, {{False | True}})
np.{{var | std}}(x, {AXES}, correction=1)
np.{{var | std}}(x, {AXES}, mean=np.mean(y, keepdims=True))
np.average(x, {AXES}, {{None | y | v | y.T | y[0] | y[0].T | y[..., 0].T | y[:1]}}, {{False | True}}, {KEEP})
np.average(x, a := {AXES}, np.sum(y, tuple({{*range(y.ndim)}} - {{*a}})).transpose(np.argsort(np.argsort(a))))
np.average(np.ones(x.shape), {AXES}, x, returned=True)
np.linalg.norm(x, {ORDER}, {AXES}, {{False | True}})
np.linalg.vector_norm(x, ord={ORDER}, axis={AXES}, {KEEP})
np.{{argmax | argmin}}(x, {AXIS}, {KEEP})
np.{{cumsum | cumprod}}(x, {AXIS}, {DTYPE})
np.{{nansum | nanprod | nanmean}}({HOLED}, {AXES}, {DTYPE}, None, {{False | True}})
np.{{nansum | nanprod | nanmax | nanmin}}({HOLED}, {AXES}, {KEEP} {{ | , initial=2 | , initial=1.5}})
np.{{nanvar | nanstd}}({HOLED}, {AXES}, {{None | 'float32'}}, {KEEP}, {{ | ddof=1 | correction=0.5 | mean=np.mean(y, keepdims=True)}})
np.{{nanargmax | nanargmin}}({HOLED}, {AXIS}, {KEEP})
np.{{nancumsum | nancumprod}}({HOLED}, {AXIS}, {DTYPE})
np.linalg.{{inv | det | slogdet}}(x + 9 * np.eye(x.shape[-1], dtype=x.dtype))
np.linalg.solve(x + 9 * np.eye(x.shape[-1], dtype=x.dtype), {{y | v | y[0] | y[..., :1] | [1, 2, 3]}})
np.linalg.cholesky(x + x.mT + 20 * np.eye(x.shape[-1], dtype=x.dtype), upper={{False | True}})
np.{{cross | linalg.cross}}({{x | x[..., :2]}}, {{y | v | v[:2] | [1, 2, 3]}} {{ | , axis=0 | , 0, -1, 0 | , axisc=-2}})
np.interp({{x | 2}}, {{np.sort(v) | [1, 2, 3]}}, {{v | v * v}}, {{None | -1 | v[0]}}, {{None | 0.5}}, {{None | None | 1.7 | -v[1]}})
np.convolve({{x | x.ravel() | [1, 2]}}, {{y | v | v[:2] | y.ravel()[:4]}} {{ | , 'full' | , 'same' | , mode='valid'}})
np.searchsorted({{np.sort(v) | np.sort(y.ravel()) | [1, 2, 2]}}, x {{ | , 'left' | , side='right'}})
v.searchsorted({{x | 2 | [1.5, 300]}}, {{'left' | 'right'}}, np.argsort(v))
np.sort(x, {AXIS}, {{None | 'stable'}}, None)
np.argsort(x, {AXIS}, stable=True)
np.diff(x, {{0 | 1 | 2 | 5 | -1}}, {AXIS} {{ | , 1 | , y | , append=y | , prepend=0.5, append=2}})
np.trace(x, {{0 | 1 | -1 | 5}}, {AXIS}, {AXIS}, {DTYPE})
np.diagonal(x, {{0 | 1 | -2 | 5}}, {AXIS}, {AXIS})
np.{{diag | tril | triu}}(x, {{0 | 1 | -2 | 5}})
np.{{add | multiply | maximum | minimum | logical_and | logical_or}}.reduce(x, {{ | {AXES[1:-1]}}})
np.{{add | multiply | maximum | logical_or}}.reduce(x, axis={AXES}, dtype=None, {KEEP})
np.{{add | multiply}}.accumulate(x, {{ | 0 | -1 | 1 | dtype='float32'}})
np.{{add | subtract | maximum | less}}.outer(x, {{y | v | 2}})
np.{{add | divide | power | hypot | less | divmod}}(x, {{y | v | 2 | 0.5 | True | [1, 2, 3]}}, dtype={DTYPE})
np.where({{x | x > 1 | True}}, {{y | 2 | v}}, {{x | 0.5 | [1, 2, 3]}})
np.{{where | nonzero | flatnonzero}}(x > 1)
np.clip(x, {{None | 1 | 1.5 | y | -300}}, {{None | 2 | 0.5 | v | 300}}, None)
np.clip(x, {{min=1 | max=y | min=None}})
x.clip({{ | 1 | None, 2 | 1, 2, None | max=y}})
np.{{round | around}}(x * {{1 | 25}}, {{0 | 1 | -1}})
np.nan_to_num(x + np.where(y > 2, {{np.nan | np.inf | -np.inf}}, 0), True, {{0.0 | 2}}, {{None | 7}}, neginf={{None | -7}})
np.{{isclose | allclose}}(x, {{y | x | 2 | v}}, {{1e-5 | 0.5}}, {{0 | 1}}, {{False | True}})
np.{{sinc | real | imag | copy | ravel | shape | ndim | size | iscomplexobj | isrealobj}}(x)
np.size(x, {AXIS})
np.result_type(x, {{y | 1 | 1.0 | 'float32'}})
np.copy(x, {{'C' | 'F'}}, {{False | True}})
np.astype(x, {{'float64' | 'float32' | 'int32' | bool}}, copy={{False | True}})
x.astype({{'float64' | 'int32'}}, {{'K' | 'C'}}, {{'unsafe' | 'safe'}}, copy={{False | True}})
np.{{zeros_like | ones_like}}(x, {DTYPE}, 'K', {{True | False}}, {{None | 2 | () | (2, 3)}})
np.full_like(x, {{2 | 1.5 | y | v | [1, 2, 3]}}, {DTYPE}, shape={{None | (2, 3)}})
np.empty_like(x, shape={{None | 2}}).shape
np.reshape(x, {{-1 | () | (3, -1) | (-1, 1) | [1, -1, 3] | (0, 3) | (-1, -1) | (-1, 0)}}, {{'C' | 'F'}})
np.reshape(x, -1, copy={{None | True}})
x.reshape({{-1 | 3, -1 | (3, -1) | np.array([-1, 1]) | -1, copy=True}})
x.{{ravel | flatten | copy}}({{ | 'C' | 'F'}})
np.transpose(x, {AXES})
x.transpose({{ | None | 0 | 1, 0 | np.int64(0) | [1, 0] | -1, 0, 1}})
np.{{matrix_transpose | fliplr | flipud | atleast_1d | atleast_2d}}(x)
np.{{atleast_1d | atleast_2d | broadcast_arrays}}(x, {{v | y | 2}})
np.{{moveaxis | swapaxes}}(x, {AXIS}, {AXIS})
np.moveaxis(x, {AXES}, {{() | (1, 0) | [0, -1] | (0, 1, 2)}})
np.{{expand_dims | squeeze | flip}}(x, {AXES})
np.roll(x, {{0 | 1 | -4 | (1, 2) | [7]}}, {AXES})
np.broadcast_to(x, {{() | 3 | (3, 3) | (2, 3, 3) | (0, 3) | (-1, 3)}}, {{False | True}})
np.tile(x, {{0 | 1 | 2 | () | (1, 1) | (2, 1, 1, 2)}})
np.repeat({{x | x | 2.0}}, {{0 | 1 | 2 | [2] | [1, 0, 2] | np.array(2)}}, {AXIS})
np.meshgrid(x, {{ | v, | v, y[:1],}} indexing={{'xy' | 'ij'}}, sparse={{False | True}}, copy={{True | False}})
np.{{concatenate | stack}}({{[x] | (x, y) | [x, v] | x | [x, np.ones(x.shape)]}}, {AXIS}, dtype={DTYPE})
np.{{concatenate | stack}}([x, y], dtype='int32', casting={{'unsafe' | 'safe'}})
np.{{hstack | vstack}}({{[x] | (x, y) | [x, v] | [x, 2] | x}}, dtype={DTYPE})
np.{{dstack | column_stack}}({{[x] | (x, y) | [x, v] | [x, 2]}})
np.append(x, {{y | v | 2 | [1, 2]}}, {AXIS})
np.{{split | array_split}}(x, {{1 | 2 | 3 | 0 | [] | [1] | [2, 1] | (-1, 9) | np.array([1, 2])}}, {AXIS})
np.{{hsplit | vsplit}}(x, {{1 | 3 | [1]}})
np.unstack(x, axis={AXIS})
np.pad(x, {{0 | 1 | (2, 0) | ((1, 2),) | ((0, 1), (4, 0)) | [[1], [2]] | dict([(-1, (1, 2))])}}, {{'constant' | 'edge' | 'reflect' | 'symmetric' | 'wrap'}})
np.pad(x, {{1 | (2, 1)}}, constant_values={{2 | (1, 2) | ((1, 2), (3, 4)) | 1.5}})
np.pad(x, 2, {{'reflect' | 'symmetric'}}, reflect_type='even')
np.take(x, {{0 | -1 | 5 | [0, 0] | (1, 0) | [[0], [-4]] | [] | [True, False] | True}}, {AXIS}, None, {{'raise' | 'wrap' | 'clip'}})
np.take_along_axis(x, {{np.zeros(x.shape, int) | np.zeros((1,) * x.ndim, 'uint8') | np.array([-1, 0]) | np.ones(x.shape, bool)}}, {AXIS})
x[{{0 | ... | None | ::-1 | [0, 0] | [[0], [-1]] | [True, False, True] | np.array(0) | () | []}}, {{ | 0 | ... | None | 1: | [0, -1] | None, [0] | ..., [0] | :, 0 | (0, 0)}}]
np.{{matmul | linalg.matmul | dot | inner | outer | vdot | vecdot | matvec}}({{x | x | v | 2}}, {{y | y.T | v | 2 | [1, 2, 3]}})
np.vecdot(x, {{y | v | y[:1]}}, axis={AXIS})
np.tensordot(x, {{y | y.T | v}}, {{0 | 1 | 2 | (0, 0) | (-1, 0) | ([1, 0], [1, 0]) | ((0, 1), (1, 0)) | ([], []) | [[-1], [0]]}})
np.einsum({{'' | 'i' | 'i->' | 'ji' | 'ii' | 'ii->i' | '...i->i...' | 'iij->ji' | 'i...->i' | '...' | 'aB' | 'iji' | '...->'}}, x)
np.einsum({{',' | 'i,i' | 'ij,jk' | 'ij,ij->j' | '...,...' | '...i,...i' | 'i...,i' | 'ijk,k->ji' | 'ii,i->i' | 'i,j->ji'}}, x, {{y | v | y.T}}, optimize={{False | True}})
np.einsum(x, {{[0] | [1, 0] | [..., 0] | [0, 0]}}, {{ | [] | [0] | v, [0] | v, [30], [30, 0]}})
""".strip().splitlines()  # noqa: E501
CHOICE = re.compile(r"\{([^{}]* \| [^{}]*)\}")


def cases(call):
    """A seeded sample of the calls that NumPy takes, each with its arguments and its result."""
    parts = CHOICE.split(call)
    choices = [part.split(" | ") if index % 2 else [part] for index, part in enumerate(parts)]
    everything = list(itertools.product(map("".join, itertools.product(*choices)), SHAPES))
    rng, count = np.random.default_rng(0), 0
    for index in np.tile(rng.permutation(len(everything)), len(DTYPES)):
        text, shape = everything[index]
        dtype = rng.choice(DTYPES[:1] * 3 + DTYPES)
        args = [rng.uniform(0.6, 3.4, size).astype(dtype) for size in (shape, shape, 3)]
        f = eval(f"lambda x, y, v: {text}")
        try:
            expected = f(*args)
        except (TypeError, ValueError, IndexError, ZeroDivisionError, AttributeError):
            continue
        yield f"{text} on {dtype}{list(shape)}", f, args, expected
        if (count := count + 1) == SAMPLES:
            return
    assert count


def leaves(result):
    return list(result) if isinstance(result, tuple | list) else [result]


def assert_same(found, expected):
    for a, b in zip(leaves(found), leaves(expected), strict=True):
        if isinstance(b, np.ndarray | np.generic):
            assert (a.shape, a.dtype) == (b.shape, b.dtype)
            np.testing.assert_allclose(a, b, 1e-2 if b.dtype == "float16" else 1e-4, 1e-5)
        else:
            assert a == b


def arrays_of(f, expected):
    kept = [isinstance(each, np.ndarray | np.generic) for each in leaves(expected)]
    return lambda *args: list(itertools.compress(leaves(f(*args)), kept))


def check_values(f, args, expected):
    inferred = [getattr(spec, "value", spec) for spec in leaves(infer(f, *args))]
    assert_same(inferred, expected)
    f = arrays_of(f, expected)
    try:
        mapped = vmap(f)(*(np.stack([np.flip(arg), arg]) for arg in args))
    except TypeError as error:
        if "sizes that depend on the item" not in str(error):
            raise
    else:
        assert_same([each[1] for each in mapped], f(*args))
        specs = infer(f, *(TensorSpec(arg.shape, arg.dtype) for arg in args))
        assert specs == [TensorSpec(each.shape, each.dtype) for each in f(*args)]


def check_slopes(f, args, expected):
    f = arrays_of(f, expected)
    if args[0].dtype != float or not all(
        r.dtype == float and np.isfinite(r).all() for r in f(*args)
    ):
        return
    steps = [np.sin(7 * arg) for arg in args]
    pairs = list(zip(args, steps, strict=True))
    ahead, behind = (f(*(np.array(a + h * s) for a, s in pairs)) for h in (1e-7, -1e-7))
    slopes = [(a - b) / 2e-7 for a, b in zip(ahead, behind, strict=True)]
    for found, slope in zip(jvp(f, args, steps)[1], slopes, strict=True):
        np.testing.assert_allclose(found, slope, 1e-4, 1e-4 * abs(slope).max(initial=1))
    gradients = vjp(f, *args)[1](slopes)
    total = sum(np.vdot(*pair) for pair in zip(gradients, steps, strict=True))
    np.testing.assert_allclose(total, sum(np.vdot(slope, slope) for slope in slopes), 1e-4, 1e-4)


def check_sharing(f, args, expected):
    """A write to x reaches the results that are its views, and a scalar is never written to."""
    if args[0].ndim == 0 or args[0].size == 0 or args[0].dtype != float:
        return
    for index, result in enumerate(leaves(expected)):

        def after_a_write(x, y, v, index=index, result=result):
            kept = leaves(f(x, y, v))[index]
            x += 1
            if isinstance(result, np.generic):
                other = kept
                other += np.ones(2, result.dtype)
            return kept

        if isinstance(result, np.ndarray) and np.shares_memory(result, args[0]):
            with pytest.raises(TypeError, match="another name or view"):
                infer(after_a_write, *args)
        elif np.size(result) and not {"reshape", "ravel"} & {
            *f.__code__.co_names
        }:  # these may copy
            infer(after_a_write, *args)


@pytest.mark.parametrize("call", CALLS)
def test_a_call_gives_what_numpy_gives(call):
    with warnings.catch_warnings(action="ignore"):
        for label, *case in cases(call):
            try:
                check_values(*case), check_slopes(*case), check_sharing(*case)
            except BaseException as error:
                if not re.search(REFUSED, str(error)):
                    error.add_note(label)
                    raise


def test_an_average_of_unknown_sizes():
    x, weights = TensorSpec(("a", "b", 3), "float32"), TensorSpec((3, "a"), "float32")
    for given in weights, None:
        found = infer(lambda x, w: np.average(x, (2, 0), w, returned=True), x, given)
        assert found == (TensorSpec(("b",), "float32"),) * 2


def test_weights_that_sum_to_zero_are_refused_as_by_numpy():
    with pytest.raises(ZeroDivisionError):
        vmap(np.average, (0, None, 0))(np.ones((2, 2)), 0, np.array([[1, 2], [1, -1]]))


def test_every_function_has_a_call():
    named = set(re.findall(r"\w+", " ".join(CALLS)))
    assert {function.__name__ for function in all_functions()} <= named
