import numpy as np
import scipy.special

import opgen_ops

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
