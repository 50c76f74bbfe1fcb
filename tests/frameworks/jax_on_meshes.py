"""Ops on arrays that are split over a mesh: values, types and placement are jax.numpy's.

It is a program, since the number of devices is fixed when JAX starts.
"""

import jax
import jax.numpy as jnp
import numpy as np

import opgen
import opgen_ops

jax.config.update("jax_num_cpu_devices", 4)
silu, rms_norm, mul, softmax, transpose, matmul = (
    opgen.to_jax(getattr(opgen_ops, name))
    for name in ("silu", "rms_norm", "mul", "softmax", "transpose", "matmul")
)

ROW_OPS = {
    "elementwise": (lambda x, w: silu(x), lambda x, w: jax.nn.silu(x)),
    "rows": (rms_norm, lambda x, w: x * w * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6)),
}
OTHER_OPS = {
    "broadcast": (lambda x, w: mul(w, x[:, :1]), lambda x, w: w * x[:, :1]),
    "along": (lambda x, w: softmax(x, 0), lambda x, w: jax.nn.softmax(x, 0)),
    "moved axes": (lambda x, w: transpose(x, (1, 0)), lambda x, w: x.T),
    "product": (lambda x, w: matmul(x, np.eye(4, 3, dtype="f4")), lambda x, w: x @ jnp.eye(4, 3)),
}


def grad(f):
    return jax.grad(lambda x, w: jnp.sin(f(x, w)).sum(), (0, 1))


def scanned(f):
    return lambda x, w: jax.lax.scan(lambda c, _: (f(c, w), None), x, length=2)[0]


def by_shards(f):
    rows = jax.P("a")
    return jax.shard_map(f, in_specs=(rows, jax.P()), out_specs=rows, axis_names={"a"})


def check(name, pair, transform, *args):
    found, expected = (jax.tree.leaves(transform(f)(*args)) for f in pair)
    for ours, own in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, own, 1e-4, 1e-5, err_msg=name)
        assert jax.typeof(ours) == jax.typeof(own), (name, jax.typeof(ours), jax.typeof(own))
        assert ours.sharding.is_equivalent_to(own.sharding, ours.ndim), name


def placed(mesh, rows, columns):
    x, w = np.arange(16, dtype="f4").reshape(4, 4) / 9, np.arange(1, 5, dtype="f4") / 3
    specs = jax.P(rows, columns), jax.P(columns)
    return jax.device_put((x, w), tuple(jax.NamedSharding(mesh, spec) for spec in specs))


args = placed(jax.make_mesh((2,), ("a",)), "a", None)
for name, pair in (ROW_OPS | OTHER_OPS).items():
    check(name, pair, lambda f: f, *args)
    check(f"jit of grad of {name}", pair, lambda f: jax.jit(grad(f)), *args)
for name, pair in ROW_OPS.items():
    check(f"scan of {name}", pair, scanned, *args)

with jax.set_mesh(mesh := jax.make_mesh((2, 2), ("a", "b"))):
    args = placed(mesh, "a", "b")
    check("grad", ROW_OPS["rows"], grad, *args)
    for name, transform in {
        "jvp": lambda f: lambda *args: jax.jvp(f, args, args),
        "vmap of grad": lambda f: jax.vmap(grad(f), (0, None)),
        "grad of vmap": lambda f: grad(jax.vmap(f, (0, None))),
        "grad of shard_map": lambda f: grad(by_shards(f)),
    }.items():
        for pair in ROW_OPS.values():
            check(name, pair, lambda f, transform=transform: jax.jit(transform(f)), *args)
