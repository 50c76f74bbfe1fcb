import doctest
import itertools
import operator
from pathlib import Path

import frontend_ops as ops
import numpy as np
import pytest
from ml_dtypes import bfloat16

import opgen
import opgen.testing

BATCH = opgen.TensorSpec(("batch", 6), "float32")
UNRANKED = opgen.TensorSpec(None, "float32")


def assert_gives(op, args, expected):
    """In a call, and as a constant under infer."""
    for result in op(*args), opgen.infer(op, *args):
        assert (type(result), result) == (type(expected), expected)


@pytest.mark.parametrize(
    ("op", "args", "expected"),
    [
        (ops.ReducedShape(), ((2, 3, 4), 1), (2, 1, 4)),
        (ops.ReducedShape(), ((2, 3, 4), ()), (1, 1, 1)),
        (ops.ReducedShape(), ((None, 3), [-1]), (None, 1)),
        (ops.ReducedShape(), ((),), ()),
        (ops.TupleDiv(), ((6, 0, -(2**70)), (3, 5, 2)), (2, 0, -(2**69))),
        (ops.TupleReversed(), ((1, "a", None),), (None, "a", 1)),
        (ops.MakeSlice(), (np.int32(1), None, -1), slice(1, None, -1)),
        (ops.SliceGetItem(), (slice(1, 5), "start"), 1),
        (ops.SliceGetItem(), (slice(1, 5), "step"), None),
        (ops.DtypeToEnum(), (bfloat16,), 10),
        (ops.TypeOf(), (np.ones(2, "int8"),), np.dtype("int8")),
        (ops.TypeOf(), (True,), bool),
        (ops.TypeOf(), (np.float32,), type),
        (ops.HasType(), (np.ones(2, "int8"), "int8"), True),
        (ops.HasType(), (np.ones(2, "int8"), np.floating), False),
        (ops.HasType(), (np.ones(2, bfloat16), np.floating), True),
        (ops.HasType(), (np.ones(2, bfloat16), np.float16), False),
        (ops.HasType(), (2, float), False),
        (ops.IsInstance(), (np.ones(2), np.ndarray), True),
        (ops.IsInstance(), ([1], (tuple, list)), True),
        (ops.IsInstance(), ("1", int), False),
        (ops.IsDimUnknown(), ((-2,),), True),
        (ops.IsDimUnknown(), ((-1, 3),), False),
        (ops.IsShapeUnknown(), ((-1, 3),), True),
        (ops.IsShapeUnknown(), ((0, 3),), False),
        (ops.IsShapeUnknown(), (np.ones(()),), False),
        (ops.DictLen(), ({"a": np.ones(3), "b": None},), 2),
        (ops.ListReduce(), (operator.sub, [1, 2, 3], 10), 4),
        (ops.ListReduce(), (operator.sub, [1, 2, 3]), -4),
        (ops.ListReduce(), (operator.sub, [], 0), 0),
        (ops.StringMul(), ("ab", -1), ""),
        (ops.StringGetItem(), ("naïve", -3), "ï"),
        (ops.StringNot(), ("0",), False),
        (ops.StringUpper(), ("straße",), "STRASSE"),
        (ops.StringLower(), ("ÉA",), "éa"),
    ],
)
def test_results(op, args, expected):
    assert_gives(op, args, expected)


@pytest.mark.parametrize(
    ("op", "reference"),
    [
        (ops.string_eq, operator.eq),
        (ops.string_lt, operator.lt),
        (ops.string_gt, operator.gt),
        (ops.string_le, operator.le),
        (ops.string_ge, operator.ge),
        (ops.string_concat, operator.add),
        (ops.string_in, lambda x, y: x in y),
    ],
)
def test_pairs_of_strings_behave_as_in_python(op, reference):
    for pair in itertools.product(["", "a", "ab", "B", "é"], repeat=2):
        assert_gives(op, pair, reference(*pair))


@pytest.mark.parametrize(
    ("f", "x", "expected"),
    [
        (lambda x: ops.reduced_shape(x.shape, 1), BATCH, ("batch", 1)),
        (lambda x: ops.tuple_div(x.shape, (1, 2)), BATCH, ("batch", 3)),
        (lambda x: ops.tuple_reversed(x.shape), BATCH, (6, "batch")),
        (lambda x: x[:, ops.make_slice(1, None, 2)].shape, BATCH, ("batch", 3)),
        (lambda x: ops.list_reduce(operator.mul, x.shape) // 6, BATCH, "batch"),
        (lambda x: ops.list_reduce(operator.add, [x, x]), BATCH, BATCH),
        (lambda x: ops.is_instance(x.shape[0], int), BATCH, True),
        (lambda x: ops.is_shape_unknown(x.shape), BATCH, True),
        (lambda x: ops.is_shape_unknown(x.shape[1:]), BATCH, False),
        (ops.is_dim_unknown, BATCH, False),
        (ops.is_dim_unknown, UNRANKED, True),
        (ops.is_shape_unknown, UNRANKED, True),
        (ops.type_of, UNRANKED, np.float32),
        (lambda x: x if ops.has_type(x, np.floating) else None, BATCH, BATCH),
    ],
)
def test_folding_beside_unknown_sizes(f, x, expected):
    assert opgen.infer(f, x) == expected


def test_a_fold_over_tensors_can_be_mapped_and_differentiated():
    slope = opgen.grad(lambda x: ops.list_reduce(operator.mul, [x, x, x]))
    assert opgen.vmap(slope)(np.array([1.0, 2.0])).tolist() == [3, 12]


@pytest.mark.parametrize(
    ("op", "args", "error"),
    [
        (ops.reduced_shape, ((2, 3), 2), ValueError),
        (ops.tuple_div, ((7,), (2,)), ValueError),
        (ops.tuple_div, ((7,), (0,)), ValueError),
        (ops.tuple_div, ((4, 2), (2,)), ValueError),
        (ops.make_slice, (0.5,), TypeError),
        (ops.slice_get_item, (slice(1), "indices"), ValueError),
        (ops.slice_get_item, (range(1), "start"), TypeError),
        (ops.dict_len, ([1],), TypeError),
        (ops.list_reduce, (max, []), TypeError),
        (ops.is_dim_unknown, (3,), TypeError),
        (ops.string_eq, ("1", 1), TypeError),
        (ops.string_get_item, ("a", 1), IndexError),
    ],
)
def test_errors_name_the_op(op, args, error):
    for call in op, lambda *given: opgen.infer(op, *given):
        with pytest.raises(error, match=f"^{op.__name__}: "):
            call(*args)


def test_opgen_checks_every_op():
    unchecked = {gap.partition(":")[0] for gap in opgen.testing.verify(ops)}
    assert unchecked <= {"stack_push", "stack_pop", "stack_destroy"}  # they need an earlier call


def test_the_examples_in_the_docs_run():
    readme = Path(__file__).parent.parent / "README.md"
    for results in (
        doctest.testmod(ops.functions, extraglobs={"np": np}),
        doctest.testfile(str(readme), module_relative=False),
    ):
        assert results.attempted and not results.failed
