"""opgen.to_jax, against the same functions written in jax.numpy."""

import inspect
import itertools
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.special import erf

import opgen
import opgen_ops

SPECS = (Path(__file__).parent / "specs" / "jax.yaml").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def ops(builder):
    return builder(SPECS)


@pytest.fixture(scope="module")
def uncompiled(builder):
    return builder(SPECS, native=False)


@pytest.fixture(autouse=True)
def x64():
    with jax.enable_x64(True):
        yield


def draw(*shape, dtype=float):
    return jnp.asarray(np.random.default_rng(sum(shape)).uniform(-2, 2, shape).astype(dtype))


def assert_same(found, expected, tolerance=1e-10):
    assert jax.tree.structure(found) == jax.tree.structure(expected)
    for a, b in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        a, b = np.asarray(a).astype(float), np.asarray(b).astype(float)
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance)


def norm(x, weight, bias=0, eps=0.25, axis=-1):
    x = jnp.moveaxis(x, axis, -1)
    scale = jax.lax.rsqrt(jnp.mean(x * x, -1) + eps)
    return jnp.moveaxis(x * scale[..., None] * weight + bias, -1, axis), scale


def blend(a, b):
    return a * erf(b) + a * a


def running(x, steps=(1,)):
    return jnp.cumsum(x * x * steps[0], -1), jnp.sum(x > 0, -1)


def total(f):
    return lambda *args: sum(jnp.sum(jnp.sin(y)) for y in jax.tree.leaves(f(*args)))


def stacked(x):
    return jnp.stack([x, x / 2])


def along_itself(f):
    return lambda *args: jax.jvp(f, args, args)


def scanned(f):
    def step(carry, x, *rest):
        return carry + total(f)(x * jnp.cos(carry), *rest), None

    return lambda x, *rest: jax.lax.scan(lambda c, x: step(c, x, *rest), 0.5, stacked(x))[0]


def mapped(f):
    return lambda x, *rest: jax.vmap(f, (0, *[None] * len(rest)))(stacked(x), *rest)


def grad(f):
    return lambda *args: jax.grad(total(f), range(len(args)))(*args)


def transposed_map(f):
    def run(x, *rest):
        value, linear = jax.linearize(lambda x: total(f)(x, *rest), x)
        return jax.linear_transpose(jax.vmap(linear), stacked(x))(stacked(value))

    return run


TRANSFORMS = {
    "call": lambda f: f,
    "vmap": mapped,
    "grad": grad,
    "jvp": lambda f: along_itself(total(f)),
    "hessian": lambda f: jax.hessian(total(f)),
    "grad of vmap": lambda f: grad(mapped(f)),
    "vmap of grad": lambda f: mapped(grad(f)),
    "grad of jvp": lambda f: grad(along_itself(total(f))),
    "grad of scan": lambda f: grad(scanned(f)),
    "grad of checkpoint": lambda f: grad(jax.checkpoint(f)),
    "transposed vmap": transposed_map,
}
CASES = {
    "norm": (norm, [(2, 3), (3,)]),
    "running": (running, [(2, 3)]),
    "blend_numpy": (blend, [(3,), (2, 1)]),
}


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_transforms(ops, name, transform):
    reference, shapes = CASES[name]
    args, change = [draw(*shape) for shape in shapes], TRANSFORMS[transform]
    expected, ours = jax.jit(change(reference))(*args), change(opgen.to_jax(getattr(ops, name)))
    lowered = jax.jit(ours).lower(*args)
    assert ("callback" in lowered.as_text()) == (name == "blend_numpy")
    assert_same(lowered.compile()(*args), expected)
    if transform in ("call", "vmap", "grad", "jvp", "hessian"):
        assert_same(ours(*args), expected)


def test_a_rule_that_splits_and_stacks_needs_no_python(ops):
    def crossed(x):
        return x * jnp.stack([x[..., 1], x[..., 1], jnp.ones_like(x[..., 2])], -1)

    x, hessian = draw(2, 3), TRANSFORMS["hessian"]
    lowered = jax.jit(hessian(opgen.to_jax(ops.crossed))).lower(x)
    assert "callback" not in lowered.as_text()
    assert_same(lowered.compile()(x), jax.jit(hessian(crossed))(x))


def test_third_derivatives(ops):
    def third(f):
        return jax.jit(jax.grad(jax.jacfwd(jax.grad(lambda x: f(x, 2 * x)))))

    with jax.checking_leaks(), jax.numpy_rank_promotion("raise"):
        found = third(opgen.to_jax(ops.blend))(0.3)
    assert_same(found, third(blend)(np.float64(0.3)))


@pytest.mark.parametrize("x64_is_on", [False, True])
def test_python_scalars_reach_the_rules_outside_jit(x64_is_on):
    with jax.enable_x64(x64_is_on):
        found = jax.hessian(opgen.to_jax(opgen_ops.gelu))(0.5)
        assert_same(found, jax.jit(jax.hessian(jax.nn.gelu))(0.5), 1e-5)


@pytest.mark.slow
def test_a_package_without_native_kernels(uncompiled):
    ours, args = opgen.to_jax(uncompiled.norm), (draw(2, 3), draw(3))
    assert "callback" in jax.jit(ours).lower(*args).as_text()
    assert_same(jax.jit(mapped(grad(ours)))(*args), jax.jit(mapped(grad(norm)))(*args))


def test_every_axis_of_operands_with_different_ranks(ops):
    ours, a, b = opgen.to_jax(ops.blend), draw(3, 3, 3), draw(3, 3)

    def every(f):
        pairs = itertools.product((None, 0, 1, -1), (None, 0, 1))
        once = [jax.vmap(f, axes)(a, b) for axes in pairs if axes != (None, None)]
        return once, jax.vmap(jax.vmap(f, (None, 0), 1), (2, None))(a, b)

    expected = jax.jit(lambda: every(blend))()
    assert_same(jax.jit(lambda: every(ours))(), expected)
    assert_same(every(ours), expected)


def test_along_and_an_optional_tensor(ops):
    args = draw(3, 4, 2), draw(4), draw(4) + 1
    ours = opgen.to_jax(ops.Norm(eps=0.5, axis=1))
    for change in (mapped, grad):
        assert_same(
            jax.jit(change(ours))(*args), jax.jit(change(lambda *a: norm(*a, 0.5, 1)))(*args)
        )


def test_calls_that_differ_only_in_an_attribute_have_their_own_plans(ops):
    def variants(norm, running):
        x = draw(3, 3)
        norms = [norm(x, x[0], eps=eps, axis=axis) for eps in (1.0, 2.0) for axis in (0, 1)]
        return norms, running(x, (2,)), running(x, (3,))

    found = jax.jit(lambda: variants(opgen.to_jax(ops.norm), opgen.to_jax(ops.running)))()
    assert_same(found, jax.jit(lambda: variants(norm, running))())


def test_attributes_that_compare_or_print_alike_have_their_own_plans(ops):
    signs, signed = (0.0, -0.0, np.nan, -np.nan), opgen.to_jax(ops.signed)
    assert jax.jit(lambda x: [signed(x, sign) for sign in signs])(2.0) == [2, -2, 2, -2]


@pytest.mark.parametrize("shape", [(0, 3), (300, 1000)])
def test_empty_and_threaded_sizes(ops, shape):
    args = draw(*shape), draw(shape[1])
    assert_same(jax.jit(grad(opgen.to_jax(ops.norm)))(*args), jax.jit(grad(norm))(*args), 1e-9)


def test_an_elementwise_gradient_needs_no_memory_beside_its_result():
    x, ours = draw(300_000), opgen.to_jax(opgen_ops.gelu)
    program = jax.jit(lambda x: jax.vjp(ours, x)[1](x)).lower(x).compile()
    assert program.memory_analysis().temp_size_in_bytes < x.nbytes
    assert_same(program(x), jax.jit(lambda x: jax.vjp(jax.nn.gelu, x)[1](x))(x))


def test_a_gradient_that_cannot_be_traced(ops):
    ours, x = opgen.to_jax(ops.opaque), draw(4, 2)
    for change in (lambda f: grad(jax.vmap(f)), lambda f: jax.vmap(grad(f))):
        assert_same(jax.jit(change(ours))(x), jax.jit(change(jnp.sin))(x))
    with pytest.raises(TypeError, match="opaque: cannot run in forward mode"):
        jax.jvp(ours, (x,), (x,))


def test_attributes_of_every_type_and_sequences_of_tensors(ops):
    def ours(*parts):
        options = opgen.to_jax(ops.options)
        items, count = options([*parts], "sin", True, jnp_two, jnp.float32, {"add": 1})
        assert count == 2
        return items

    def reference(*parts):
        return tuple((1 - 2 * jnp.sin(part)).astype("float32") for part in parts)

    args, jnp_two = (draw(2), draw(3, 2)), jnp.array(2)
    for change in (mapped, grad):
        assert_same(jax.jit(change(ours))(*args), jax.jit(change(reference))(*args), 1e-6)


@pytest.mark.parametrize("name", ["blend", "blend_numpy"])
@pytest.mark.parametrize("x64_is_on", [False, True])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), (jnp.bfloat16, 0.05)])
def test_weak_scalars_take_the_dtype_of_the_array(ops, name, x64_is_on, dtype, tolerance):
    with jax.enable_x64(x64_is_on):
        ours, x = opgen.to_jax(getattr(ops, name)), draw(5, dtype=dtype)
        expected = blend(x, 0.5)
        for found in (ours(x, 0.5), jax.jit(ours)(x, 0.5), ours(x, jnp.full(5, 0.5))):
            assert_same(found, expected, tolerance)
        assert_same(jax.jit(grad(ours))(x, 0.5), jax.jit(grad(blend))(x, 0.5), tolerance)


def test_without_x64_wide_results_are_narrowed(ops):
    with jax.enable_x64(False):
        ours, x = opgen.to_jax(ops.running), draw(2, 3, dtype="float32")
        for change in (mapped, grad):
            expected = jax.jit(change(running))(x)
            assert_same(jax.jit(change(ours))(x), expected, 1e-4)
            assert_same(change(ours)(x), expected, 1e-4)


@pytest.mark.parametrize("dtype", ["int64", "uint64", "complex64", "complex128", "bool"])
def test_wide_values_come_back_from_a_callback(dtype):
    x = np.array([[2**53 + 1, 0], [3, 4]]).astype(dtype)
    x = x * (1 + 2j) if x.dtype.kind == "c" else x
    found = jax.jit(lambda x: opgen.to_jax(opgen_ops.concat)((x, x)))(x)
    np.testing.assert_array_equal(found, np.concatenate([x, x]), strict=True)


def test_kernels_keep_subnormals_on_the_threads_of_xla(ops):
    tiny = np.full(100_000, 1e-310)
    assert np.all(np.asarray(jax.jit(opgen.to_jax(ops.no_rule))(tiny)) == tiny * 0.5)
    assert np.all(np.asarray(jax.jit(opgen.to_jax(ops.blend_numpy))(tiny, 10.0)) == tiny)


def test_signature_and_doc(ops):
    for source in (ops.norm, ops.Norm()):
        ours = opgen.to_jax(source)
        assert inspect.signature(ours) == inspect.signature(source)
        assert ours.__doc__ == source.__doc__
        assert_same(ours(weight=[1.0, 2.0], x=np.ones(2)), norm(jnp.ones(2), jnp.array([1, 2])))


@pytest.mark.parametrize("size", [3, 100_000])
@pytest.mark.parametrize(
    ("name", "value", "text"),
    [("running", 101, "too large ✗"), ("running", -101, "too small"), ("opaque", 101, "too large")],
)
def test_errors_in_kernels_keep_their_text(ops, name, value, text, size):
    ours, x = opgen.to_jax(getattr(ops, name)), np.full((size, 2), float(value))
    with pytest.raises(jax.errors.JaxRuntimeError, match=f"{name}: .*{text}"):
        jax.block_until_ready(jax.jit(ours)(x))
    with pytest.raises((ValueError, KeyError, RuntimeError), match=name):
        ours(x)


def test_mistakes_are_explained(ops):
    x, ours = draw(3), opgen.to_jax(ops.norm)
    no_rule, wrong_shape = opgen.to_jax(ops.no_rule), opgen.to_jax(ops.wrong_shape)
    for mistake, text in [
        (lambda: jax.jit(ours)(x, x, eps=0.5), "norm: 'eps' is an attribute"),
        (lambda: jax.jit(ours)(x, x[1:]), "norm: 'weight' must have the shape"),
        (lambda: ours(x, "text"), "norm: 'weight' must be an array"),
        (lambda: ours(x, jax.random.key(0)), "norm: 'weight' must have a dtype that JAX and opgen"),
        (lambda: ours(x, x.astype(jnp.float8_e5m2)), "norm: 'weight' must have a dtype"),
        (lambda: ours(x), "norm: missing .* 'weight'"),
        (lambda: ours(x, x, out=(x, x)), "norm: 'out' must be None"),
        (lambda: jax.jit(grad(no_rule))(x), "no_rule: cannot be differentiated.*Add `grad`"),
        (lambda: jax.jit(jax.vmap(no_rule))(x), "no_rule: vmap is not supported"),
        (lambda: jax.vmap(wrong_shape)(stacked(x)), "wrong_shape: its body gave the shapes"),
        (lambda: opgen.to_jax(opgen_ops.adam_weight_decay), "cannot be updated in place"),
        (lambda: opgen.to_jax(ops.Norm), "a generated function or a primitive instance"),
        (lambda: opgen.to_jax(opgen.grad(ops.blend)), "a generated function"),
    ]:
        with pytest.raises((TypeError, ValueError), match=text):
            mistake()


def test_a_shape_that_depends_on_values_works_only_outside_transforms(ops):
    positives, x = opgen.to_jax(ops.positives), jnp.array([1.0, -2.0, 3.0])
    assert_same(positives(x), jnp.array([1.0, 3.0]))
    with pytest.raises(TypeError, match="positives: "):
        jax.jit(positives)(x)


def test_a_result_never_shares_memory_with_a_numpy_argument(ops):
    x = np.ones(())
    y = opgen.to_jax(ops.record)(x, lambda value: None)
    x[()] = 2
    assert y == 1


def test_side_effects_all_happen_in_order(ops):
    record, log = opgen.to_jax(ops.record), []

    @jax.jit
    def run(x):
        record(x, log.append), record(x, log.append)
        jax.vmap(lambda v: record(v, log.append))(x + jnp.arange(1, 3))
        jax.lax.scan(lambda *_: (None, record(0.0, log.append)), None, length=2)

    run(1.0), run(5.0)
    jax.effects_barrier()
    assert log == [1, 1, 2, 3, 0, 0, 5, 5, 6, 7, 0, 0]

    def step(carry, x):
        record(x, log.append), record(9.0, log.append)
        return carry * x, None

    log.clear()
    assert jax.grad(lambda c: jax.lax.scan(step, c, jnp.array([2.0, 3.0]))[0])(1.0) == 6
    jax.effects_barrier()
    assert log == [2, 9, 3, 9]
    with pytest.raises(TypeError, match="record: JAX cannot differentiate an op with side effects"):
        jax.grad(lambda x: record(x, log.append))(1.0)


def test_random_draws_are_never_merged():
    normal = opgen.to_jax(opgen_ops.standard_normal)

    def noise(x, draw=lambda: normal((2,))):
        return jax.lax.scan(lambda *_: (None, x * draw()), None, length=3)[1]

    twice = jax.jit(lambda: (normal((2,)), normal((2,))))
    draws = [*twice(), *twice(), *jax.jit(noise)(1.0), *jax.jit(jax.jacrev(noise))(1.0)]
    draws += [*jax.jacrev(noise)(1.0, jax.jit(lambda: normal((2,))))]
    assert len({np.asarray(each, "float32").tobytes() for each in draws}) == 13


@pytest.mark.slow
def test_shardings_are_those_of_jax_numpy():
    program = Path(__file__).with_name("jax_on_meshes.py")
    done = subprocess.run([sys.executable, program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
