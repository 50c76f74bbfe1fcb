"""Every op of the library repeats the calls in its docstring, on arrays that are not plain."""

import copy
import doctest
import functools
import inspect
import pickle

import ml_dtypes
import numpy as np
import pytest

import opgen_ops
from calls.arrays import LAYOUTS, assert_same, read_only
from opgen._engine import leaves, tree_map

FUNCTIONS = [name for name in opgen_ops.__all__ if name.islower()]
# Their examples write files, fail on purpose, or call them only under grad.
LEFT_OUT = {"tensor_dump", "dump_gradient", "assert_", "insert_gradient_of", "stop_gradient"}


@functools.cache
def documented_calls(name):
    """The arguments by name, with arrays for tensors and a fixed seed."""
    function, calls = getattr(opgen_ops, name), []

    def record(*args, **keywords):
        given = inspect.signature(function).bind(*args, **keywords).arguments
        calls.append(copy.deepcopy(given))
        return function(*args, **keywords)

    names = {"np": np, **{each: getattr(opgen_ops, each) for each in opgen_ops.__all__}}
    examples = doctest.DocTestParser().get_doctest(
        inspect.getdoc(function), names | {name: record}, name, None, 0
    )
    doctest.DocTestRunner().run(examples, out=len)
    info = function._find_op().info
    for call in calls:
        call |= {arg.name: 1 for arg in info.args if arg.name == "seed"}
    return calls


def with_arrays(change, call):
    return {
        name: tree_map(lambda leaf: change(leaf) if isinstance(leaf, np.ndarray) else leaf, value)
        for name, value in call.items()
    }


@pytest.fixture(params=sorted(set(FUNCTIONS) - LEFT_OUT))
def examples(request):
    """The function, the arguments and the results, for each documented call."""
    function, calls = getattr(opgen_ops, request.param), documented_calls(request.param)
    assert calls
    return [(function, call, leaves(function(**with_arrays(np.copy, call)))) for call in calls]


def assert_results(found, expected):
    for actual, wanted in zip(leaves(found), expected, strict=True):
        assert_same(actual, wanted)


def test_layouts(examples):
    for function, call, expected in examples:
        for layout in LAYOUTS:
            arguments = with_arrays(layout, call)
            if layout is read_only and function._find_op().info._written:
                with pytest.raises(ValueError, match="read-only"):
                    function(**arguments)
                assert_results(arguments, leaves(call))
            else:
                assert_results(function(**arguments), expected)


def test_a_mask_is_kept_or_refused(examples):
    for function, call, expected in examples:
        for name in (name for name, value in call.items() if isinstance(value, np.ndarray)):
            mask = (np.arange(call[name].size) == 0).reshape(call[name].shape)
            arguments = with_arrays(np.copy, call)
            arguments[name] = np.ma.array(arguments[name], mask=mask)
            try:
                results = leaves(function(**arguments))
            except TypeError as error:
                assert "masked" in str(error)
                continue
            for result, wanted in zip(results, expected, strict=True):
                assert_same(result.mask, np.broadcast_to(mask, wanted.shape))
                assert_same(result.data, wanted)


@pytest.mark.parametrize("step", [1, -1])
def test_out_overlaps_an_input(examples, step):
    for function, call, expected in examples:
        if "out" not in inspect.signature(function).parameters:
            continue
        first = np.asarray(expected[0])
        for name in (name for name, value in call.items() if isinstance(value, np.ndarray)):
            memory = bytearray(max(call[name].nbytes, first.nbytes))
            x = np.ndarray(call[name].shape, call[name].dtype, memory)
            x[...] = call[name]
            out = np.ndarray(first.size, first.dtype, memory)[::step].reshape(first.shape)
            outs = (out, *[None] * (len(expected) - 1))
            assert_results(function(**call | {name: x}, out=outs), expected)
            assert_same(out, first)


def test_every_function_and_class_pickles():
    for name in opgen_ops.__all__:
        assert pickle.loads(pickle.dumps(getattr(opgen_ops, name))) is getattr(opgen_ops, name)


@pytest.mark.parametrize("name", ["less_equal", "not_equal"])
@pytest.mark.parametrize(
    ("dtype", "number"), [("u8", -1), ("u8", 2**64 - 1), ("i8", 2**63), ("u1", -1), ("i1", 300)]
)
def test_an_array_compares_with_an_int_outside_its_dtype(name, dtype, number):
    x = np.array([np.iinfo(dtype).min, 1, np.iinfo(dtype).max], dtype)
    for value in 1, number, 1:  # the choice for one value is not kept for another
        assert_same(getattr(opgen_ops, name)(x, value), getattr(np, name)(x, value))
        assert_same(getattr(opgen_ops, name)(value, x), getattr(np, name)(value, x))


def test_an_int_never_widens_a_result():
    with pytest.raises(ValueError, match="add: 'other' must fit in uint64, not -1"):
        opgen_ops.add(np.uint64([1]), -1)


@pytest.mark.parametrize(("dtype", "count"), [("f2", 2100), (ml_dtypes.bfloat16, 300)])
def test_a_sum_of_many_16_bit_tensors_does_not_stall(dtype, count):
    assert_same(opgen_ops.addn([np.ones(2, dtype)] * count), np.full(2, count, dtype))
