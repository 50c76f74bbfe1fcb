"""Apart from the other pickles, since these need PyTorch and JAX."""

import pickle

import jax.numpy as jnp
import numpy as np
import pytest
import torch

from compatibility import frozen

X = np.float32([[0.5, -1.0], [2.0, 0.25]])


@pytest.mark.parametrize("release", frozen.releases(), ids=str)
@pytest.mark.parametrize(("bridge", "array"), [("to_torch", torch.tensor), ("to_jax", jnp.array)])
def test_a_bridged_op_opens_and_names_only_public_modules(release, bridge, array):
    softmax = pickle.loads(release.pickles[bridge])
    np.testing.assert_allclose(softmax(array(X)), np.exp(X) / np.exp(X).sum(0), rtol=1e-6)
    again = frozen.Unpickler(pickle.dumps(softmax))
    again.load()
    assert again.modules == {"opgen", "opgen_ops.primitives"}
