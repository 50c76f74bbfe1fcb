import subprocess
import sys

import numpy as np
import pytest
import scipy.special

import opgen_ops
from opgen import _engine

pytestmark = pytest.mark.slow

LARGE = 2**19


def test_live_results_never_share_recycled_memory():
    rng, alive = np.random.default_rng(0), []
    for step in range(60):
        x = np.full(LARGE + int(rng.integers(3)), step / 20, "float32")
        alive.append((step / 20, opgen_ops.silu(x)))
        if step % 20 == 19:
            del alive[2:-2]
    for value, result in alive:
        np.testing.assert_allclose(result, value * scipy.special.expit(value), rtol=1e-6)


def test_a_large_result_is_an_ordinary_array():
    result = opgen_ops.silu(np.full(LARGE, 40.0))
    assert (result.base, result.flags.owndata) == (None, True)
    result.resize(2 * LARGE, refcheck=False)
    np.testing.assert_array_equal(result, np.repeat([40, 0], LARGE))
    assert np._core.multiarray.get_handler_name(np.ones(LARGE)) == "default_allocator"


PEAK_GROWTH = """
import resource, numpy as np, opgen, opgen_ops
opgen.set_num_threads(2)
x = np.ones({shape}, "{dtype}")
opgen_ops.softmax(x[:2, :2])
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
y = opgen_ops.softmax(x, {axis})
print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 - y.nbytes)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss has other units elsewhere")
@pytest.mark.parametrize(
    ("shape", "dtype", "axis"),
    [
        ((8192, 4096), "f2", 1),
        ((1024, 2**15), "f4", 0),
        ((1, 2**25), "f4", 1),
        ((2**23, 3), "f4", 1),
    ],
)
def test_a_call_takes_little_memory_beyond_its_result(shape, dtype, axis):
    program = PEAK_GROWTH.format(shape=shape, dtype=dtype, axis=axis)
    assert int(subprocess.check_output([sys.executable, "-c", program])) < 6 * 2**20


@pytest.mark.parametrize("isa", _engine.ISAS)
@pytest.mark.parametrize("length", [16, 1000, 1024, 2**22 + 5])
def test_results_too_large_for_the_caches(isa, length):
    """They are streamed to memory where their rows are aligned, and stored as usual elsewhere."""
    x = np.random.default_rng(0).standard_normal((2**22 // length + 1, length), "float32")
    ragged = opgen_ops.silu(np.zeros((len(x), length + 16), "float32"))[:, :length]
    _engine.set_isa(isa)
    try:
        for op, expected in (
            (opgen_ops.silu, x * scipy.special.expit(x)),
            (opgen_ops.softmax, scipy.special.softmax(x.astype("float64"), -1)),
        ):
            for result in op(x), op(x, out=ragged):
                assert (np.abs(result - expected) <= 2e-6 * np.abs(expected)).all()
    finally:
        _engine.set_isa(_engine.ISAS[-1])
