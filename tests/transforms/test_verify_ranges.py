"""A range in `examples` holds for every input that `opgen verify` makes."""

import tempfile

import pytest

from opgen.testing import verify

RANGES = {
    "unit": "0, 1",
    "far": "1000, 1024",
    "tiny": "0, 1e-3",
    "negative": "-np.inf, -5",
    "wide": "1, 6e4",
}
SPECS = """
eccentric: &eccentric
  args: {e: tensor}
  returns: {y: {dtype: tensor, shape: e.shape}}
  dtype_formats: [float32, float64]
  numpy: y = np.sqrt(abs(1 - e * e))
  grad: e.grad = -y.grad * e / y
eccentric_in_range:
  <<: *eccentric
  examples: ["e=tensor[2, 5].in_range(0, 1)"]
wrong_in_range:
  <<: *eccentric
  grad: e.grad = -y.grad * e / y * 1.001
  examples: ["e=tensor[2, 5].in_range(0, 1)"]
whole:
  args: {k: tensor}
  returns: {y: {dtype: tensor, shape: k.shape}}
  dtype_formats: [int8, uint8, int64, uint64]
  imports: [seen]
  vmap: elementwise
  numpy: y = seen.noted(k)
  examples: ["k=tensor[400].in_range(-2, 3)", "k=tensor[400].in_range(126, 130)"]
picked:
  args: {table: tensor, indices: "tuple[tensor]"}
  returns: {y: tensor}
  numpy: y = table[indices]
  examples:
    - table=tensor[7, 2], indices=(tensor[9].in_range(0, 7, int), tensor.in_range(0, 2, int))
nowhere:
  <<: *eccentric
  dtype_formats: [float16, float64]
  examples: ["e=tensor[2].in_range(0, 1e-9)"]
backward:
  <<: *eccentric
  examples: ["e=tensor[2].in_range(np.pi, 0)"]
""" + "".join(
    f"""
{name}:
  args: {{x: tensor}}
  returns: {{y: {{dtype: tensor, shape: x.shape}}}}
  dtype_formats: floating
  imports: [seen]
  vmap: elementwise
  numpy: y = np.log(abs(seen.inside(x, {bounds})))
  grad: x.grad = y.grad / x
  examples: ["x=tensor[30, 20].in_range({bounds})", "x=tensor.in_range({bounds})"]
"""
    for name, bounds in RANGES.items()
)
SEEN = """
values = {}

def noted(k):
    values.setdefault(k.dtype.name, set()).update(k.ravel().tolist())
    return k.copy()

def inside(x, low, high):
    assert ((low < x.astype(float)) & (x.astype(float) < high)).all()
    return x
"""


@pytest.fixture(scope="module")
def ops(builder):
    return builder(SPECS, native=False, files={"op_specs/seen.py": SEEN})


def test_a_range_ends_false_failures_and_keeps_true_ones(ops, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(AssertionError, match=r"(?s)gradient failed.*give their range"):
        verify(ops.eccentric)
    assert verify(ops.eccentric_in_range) == []
    with pytest.raises(AssertionError, match="gradient failed"):
        verify(ops.wrong_in_range)


@pytest.mark.parametrize("name", RANGES)
def test_no_check_leaves_a_range_of_floats(ops, name):
    assert verify(getattr(ops, name)) == []


def test_integers_fill_the_part_of_a_range_that_their_dtype_has(ops):
    assert verify(ops.whole) == []
    low, high = {-2, -1, 0, 1, 2}, {126, 127, 128, 129}
    assert ops._helpers.seen.values == {
        "int8": low | {126, 127},
        "uint8": {0, 1, 2} | high,
        "int64": low | high,
        "uint64": {0, 1, 2} | high,
    }


def test_a_range_may_name_its_dtype(ops):
    assert verify(ops.picked) == []


def test_a_range_without_values(ops):
    assert "float16 has no value in the range" in verify(ops.nowhere)[0]
    with pytest.raises(AssertionError, match="in_range needs low < high"):
        verify(ops.backward)
