"""Ops as torch's and JAX's own operations: the way that they run on a GPU."""

import pickle
import re
from pathlib import Path

import jax
import numpy as np
import pytest
import scipy.special
import torch
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

import opgen
import opgen_ops
from frameworks.torch_kit import check_derivatives, compiled, draw, own_rms_norm
from loops.frameworks import InJax, InTorch
from opgen_build import op

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*torch.jit.script")]
both = pytest.mark.parametrize("using", [InTorch, InJax])
RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def ops(builder):
    return builder((Path(__file__).parent / "specs" / "devices.yaml").read_text(), native=False)


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


def in_torch(function):
    return opgen.to_torch(function, native=False)


in_torch_norm = in_torch(opgen_ops.rms_norm)


def gradients(using, function, *floats):
    """Of the sum of the one result."""
    converted = using.op(function)
    ones = np.ones_like(np.asarray(converted(*floats)))
    return [*map(np.asarray, using.vjp(lambda *a: [converted(*a)], *floats)[1]([ones]))]


class Operations(TorchDispatchMode):
    """Notes the names and the number of torch's operations, and the largest tensor of any."""

    def __init__(self):
        super().__init__()
        self.names, self.largest, self.count = set(), 0, 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.names.add(function.name())
        self.count += 1
        result = function(*args, **kwargs or {})
        if isinstance(result, torch.Tensor) and not function.is_view:
            self.largest = max(self.largest, result.numel())
        return result


@both
def test_stable_spellings_hold(ops, using):
    x = np.array([-800.0, -40.0, 0.0, 800.0])
    np.testing.assert_allclose(using.op(ops.softplus_by_hand)(x), np.logaddexp(x, 0), 1e-14)
    [found] = gradients(using, ops.softplus_by_hand, x)
    np.testing.assert_allclose(found, scipy.special.expit(x), 1e-14)


@both
def test_an_untaken_branch_gives_no_nan(ops, using):
    assert gradients(using, ops.guarded_log, np.array([-1.0, 0.0, 4.0]))[0].tolist() == [0, 0, 0.25]
    [found] = gradients(using, ops.guarded_roots, np.array([-1.0, 0.0, 4.0, 2.6]))
    assert found.tolist() == [0, 0, 0.75, 2]


@both
def test_a_written_grad_is_followed(ops, using):
    assert gradients(using, ops.straight_through, np.array([0.2, 1.7]))[0].tolist() == [1, 1]


@both
def test_ties_share_the_gradient(ops, using):
    assert gradients(using, ops.peak, np.array([3.0, 1.0, 3.0]))[0].tolist() == [0.5, 0, 0.5]
    w = RNG.normal(size=37).astype(np.float32)
    found = gradients(using, ops.best_window, np.tile(w, 2), w)
    np.testing.assert_array_equal(found[0], np.tile(w, 2) / 2)


def test_xla_finds_the_largest_of_computed_values_again(ops):
    x, w = np.float32(RNG.normal(size=(64, 33))), np.float32(RNG.normal(size=33))
    is_largest = np.eye(33)[np.argmax(x * w + w * w, -1)]
    found = gradients(InJax, ops.fitted_peak, x, w)
    np.testing.assert_allclose(found[1], np.sum(is_largest * (x + 2 * w), 0), 1e-5)


def test_inductor_compiles_the_gradient_of_max(ops):
    x = torch.randn(4, 33, requires_grad=True)
    torch.compile(in_torch(ops.peak), fullgraph=True)(x).sum().backward()
    assert torch.equal(x.grad, torch.eye(33)[x.argmax(-1)])


def test_xla_rounds_as_the_formula_is_written(ops):
    count, whole = InJax.op(ops.rounded)(np.float32([41, 82, 127]), 41.0)
    assert (count.tolist(), whole.tolist()) == ([1, 2, 3], [4, 8, 13])


@pytest.mark.parametrize(("platform", "bits"), [("cuda", "64"), ("tpu", "32")])
def test_a_gpu_divides_in_float64(ops, platform, bits):
    function = jax.jit(lambda x: opgen.to_jax(ops.rounded)(x, 41.0))
    text = jax.export.export(function, platforms=[platform])(np.ones(3, np.float32)).mlir_module()
    assert set(re.findall(r"stablehlo.divide .*f(\d+)>", text)) == {bits}


@both
def test_the_lowest_integer_has_factors(ops, using):
    a, b = np.int8([-128, -128, -128, 0, 6, 0]), np.int8([33, 12, 0, -128, -4, 0])
    found = using.op(ops.factors)(a, b)
    np.testing.assert_equal([*map(np.asarray, found)], [np.gcd(a, b), np.lcm(a, b)])


@both
def test_a_loop_that_breaks_has_a_gradient(ops, using):
    x = np.array([[1.0, 1.0, 1.0, 1.0, 1.0], [1.0, 3.0, 1.0, 1.0, 1.0]])
    found = gradients(using, ops.until_full, x, np.array(2.0))[0]
    assert found.tolist() == [[1.5, 1.5, 1, 0, 0], [1, 1, 0, 0, 0]]


@both
def test_lengths_may_come_from_the_data(ops, using):
    x, lengths = RNG.normal(size=(4, 6)), np.array([0, 2, -1, 99])
    expected = [row[:length].sum() for row, length in zip(x, lengths, strict=True)]
    np.testing.assert_allclose(using.op(ops.prefix_sum)(x, lengths), expected)


@both
def test_a_while_loop_runs_until_its_last_slice_ends(ops, using):
    found = using.op(ops.halvings)(np.array([0.5, 3.0, 2.0**100]))
    assert np.asarray(found).tolist() == [0, 2, 100]


@both
def test_a_product_ignores_what_its_range_leaves_out(ops, using):
    a, v = RNG.normal(size=(2, 5, 5))
    a[0, 3], v[3, 1] = np.nan, np.nan
    expected = [a[i, : i + 1] @ v[: i + 1] for i in range(5)]
    np.testing.assert_allclose(using.op(ops.causal_product)(a, v), expected)


@both
def test_an_index_out_of_range_reads_the_nearest_element_and_writes_none(ops, using):
    y, counts = using.op(ops.pick)(np.array([1.0, 2.0, 3.0]), np.array([-1, 7, -9, 2]))
    assert (np.asarray(y).tolist(), np.asarray(counts).tolist()) == ([3, 3, 1, 3], [0, 0, 2])


@both
def test_an_error_that_the_sizes_decide_is_raised(ops, using):
    with pytest.raises(IndexError, match=r"third: index 2 is out of range for size 2, in `x\[2\]`"):
        using.op(ops.third)(np.ones(2))


@both
def test_a_numpy_body_is_traced(ops, using):
    x, ids = RNG.normal(size=(3, 5)), np.array([2, -3, 2])
    converted = using.op(ops.traceable)
    np.testing.assert_allclose(converted(x, ids), expected := ops.traceable(x, ids))
    [found] = using.vjp(lambda x: [converted(x, ids)], x)[1]([expected])
    np.testing.assert_allclose(found, opgen.vjp(lambda x: ops.traceable(x, ids), x)[1](expected)[0])


@both
@pytest.mark.parametrize(
    ("name", "args", "reason"),
    [
        ("compiled", [np.ones(2)], "compiled has neither a formula nor a numpy body"),
        ("branching", [np.ones(2)], "the body of branching cannot be traced .*`if`"),
    ],
)
def test_a_refusal_names_the_op_the_device_and_the_reason(ops, using, name, args, reason):
    with pytest.raises(TypeError, match=f"^{name}: cannot run on .* with .*, since {reason}"):
        using.op(getattr(ops, name))(*args)


def test_only_eager_torch_can_ask_the_data_for_a_size(ops):
    x, sizes = np.array([[2.0, 5.0], [3.0, 7.0]]), np.array([3, 5])
    assert InTorch.op(ops.ragged)(x, sizes).tolist() == [6, 15]
    with pytest.raises(TypeError, match=r"^ragged: cannot run .* arrays depends on the data"):
        InJax.op(ops.ragged)(x, sizes)
    x = torch.tensor([1.0, 2.0, 1e6], dtype=torch.float64, requires_grad=True)
    in_torch(ops.root)(x).sum().backward()
    torch.testing.assert_close(x.grad[1:], 0.5 / x[1:].sqrt())


SPECIAL = {
    "erf": 0.3, "erfc": 3.0, "erfcx": 9.0, "erfinv": 0.4, "ndtr": -2.0, "log_ndtr": -30.0,
    "ndtri": 0.1, "logit": 0.2, "gamma": -2.5, "gammaln": 7.5, "digamma": 0.7, "i0e": 2.0,
    "i1e": 2.0, "cbrt": -8.0, "sinc": 0.05,
}  # fmt: skip


@both
def test_special_functions(builder, using):
    calls = [f"{name}(x[{at}])" for at, name in enumerate(SPECIAL)]
    calls += ["polygamma(2, x[0])", "polygamma(1, 9 * x[8] + 0.2)", "polygamma(2, x[8] - 0.2)"]
    calls += [
        "betaln(x[0], x[1])",
        "betaln(x[0], 10 * x[2])",
        "betaln(1e5 * x[1], x[0])",
        "xlogy(x[0], x[1])",
    ]
    spec = f"""
        f:
          args: {{x: "tensor[..., {len(SPECIAL)}]"}}
          returns: {{y: "tensor[..., {len(calls)}]"}}
          dtype_formats: float64
          formula: y = array([{", ".join(calls)}])
        """
    function, x = builder(spec, native=False, shared_as="special_on_devices").f, [*SPECIAL.values()]
    expected = [eval(call, vars(scipy.special), {"x": x}) for call in calls]
    np.testing.assert_allclose(
        using.op(function)(np.array(x)), expected, 1e-9 if using is InTorch else 1e-6
    )
    wanted = opgen.grad(lambda x: function(x).sum())(np.array(x))
    np.testing.assert_allclose(gradients(using, function, np.array(x))[0], wanted, 1e-7)


@pytest.mark.parametrize("name", ["decay", "causal_product", "turn"])
def test_torch_has_every_mode_and_the_second_order(ops, name):
    inputs = {
        "decay": (draw(2, 3, grad=True), draw(grad=True)),
        "causal_product": (draw(2, 2, grad=True), draw(2, 2, 2, grad=True)),
        "turn": (torch.randn(2, dtype=torch.complex128, requires_grad=True), draw(2, grad=True)),
    }
    check_derivatives(in_torch(getattr(ops, name)), *inputs[name])


def test_transforms_nest_in_both_frameworks(ops):
    def plain(x, rate, xp):
        levels = [xp.tanh(x[0])]
        for value in x[1:]:
            levels.append(xp.tanh(rate * levels[-1] + value))
        return xp.stack(levels)

    def hessians(func, function, x, rate):
        return func.vmap(func.hessian(lambda x, r: function(x, r).sum()), (0, None))(x, rate)

    x, rate = draw(2, 3), draw()
    expected = hessians(torch.func, lambda *args: plain(*args, torch), x, rate)
    torch.testing.assert_close(hessians(torch.func, in_torch(ops.decay), x, rate), expected)
    with jax.enable_x64():
        found = hessians(jax, opgen.to_jax(ops.decay, native=False), x.numpy(), rate.numpy())
    np.testing.assert_allclose(found, expected)


def test_results_are_new_tensors(ops):
    x = draw(3, grad=True)
    y, z = in_torch(ops.same)(x)
    assert len({each.data_ptr() for each in (x, y, z)}) == 3
    (y.mul_(2) + z).sum().backward()
    assert x.grad.tolist() == [3, 3, 3]


def test_an_op_works_in_place(ops):
    total, x = torch.tensor([1.0, 2.0]), torch.tensor([10.0, 20.0])
    updated, before = in_torch(ops.accumulate)(total, x)
    assert (updated is total, total.tolist(), before.tolist()) == (True, [21, 12], [1, 2])
    with pytest.raises(TypeError, match="in place cannot be differentiated"):
        in_torch(ops.accumulate)(total, x.requires_grad_())


def test_an_optimiser_step_is_that_of_its_kernel():
    states = [torch.rand(5) for _ in range(3)]
    copies, rest = [each.clone() for each in states], (0.1, 0.9, 0.99, 1e-8, 0.01, torch.rand(5))
    in_torch(opgen_ops.AdamWeightDecay())(*states, *rest)
    opgen.to_torch(opgen_ops.AdamWeightDecay())(*copies, *rest)
    torch.testing.assert_close(states, copies)


def test_temporaries_are_no_larger_than_they_must_be(ops):
    x, a, v = (torch.empty(shape, device="meta") for shape in (1000, (100, 100), (100, 50)))
    with Operations() as seen:
        opgen.to_torch(ops.blur)(x, 2)
    assert seen.largest == 1000 * 5
    with Operations() as seen:
        opgen.to_torch(ops.causal_product)(a, v)
    assert seen.largest == 100 * 100


def test_a_running_count_costs_the_same_at_every_step(ops):
    counts = []
    for length in 50, 200:
        with Operations() as seen:
            in_torch(ops.packed)(torch.ones(length, device="meta"))
        counts.append(seen.count)
    assert counts[1] < 4.5 * counts[0]


def test_a_subclass_of_tensor_may_run_a_long_loop(ops):
    class Tagged(torch.Tensor):
        pass

    x = draw(300)
    found = in_torch(ops.decay)(x.as_subclass(Tagged), 0.5)
    np.testing.assert_allclose(found, ops.decay(x.numpy(), 0.5))


def test_autocast_changes_nothing(ops):
    a, v = torch.randn(2, 8, 8)
    with torch.autocast("cpu"):
        found = in_torch(ops.causal_product)(a, v)
    torch.testing.assert_close(found, a.tril() @ v)


def test_bfloat16_is_computed_in_float32(ops):
    x = torch.randn(4, 64).bfloat16()
    expected = torch.stack(
        [(x[:, max(i - 9, 0) : i + 10].double() ** 2).mean(1) for i in range(64)]
    )
    torch.testing.assert_close(in_torch(ops.blur)(x, 9), expected.T.bfloat16(), rtol=2**-8, atol=0)


class Block(torch.nn.Module):
    def __init__(self, ops, native=True):
        super().__init__()
        self.linear, self.rate = torch.nn.Linear(4, 4), torch.nn.Parameter(torch.ones(()))
        self.weight = torch.nn.Parameter(torch.ones(4))
        functions = opgen_ops.rms_norm, ops.decay, ops.blur, opgen_ops.Softmax(axis=0)
        self.norm, self.decay, self.blur, self.softmax = (
            opgen.to_torch(each, native) for each in functions
        )

    def forward(self, x):
        return self.softmax(
            self.blur(self.decay(self.norm(self.linear(x), self.weight), self.rate), 1)
        )


def test_a_module_runs_on_meta_tensors_by_torchs_operations(ops):
    module = Block(ops).to("meta")
    with Operations() as seen:
        module(torch.empty(3, 4, device="meta")).sum().backward()
    assert "aten::tanh" in seen.names
    assert not [name for name in seen.names if not name.startswith("aten::")]
    assert all((p.grad.shape, p.grad.is_meta) == (p.shape, True) for p in module.parameters())


def test_meta_tensors_still_give_the_shapes_of_any_op(ops):
    x = torch.empty(3, dtype=torch.float64, device="meta")
    assert opgen.to_torch(ops.halvings)(x).shape == (3,)
    with pytest.raises(TypeError, match=r"halvings: cannot run on meta .* give the loop a limit"):
        in_torch(ops.halvings)(x)


def test_tensors_of_a_gpu_stay_there(ops):
    with FakeTensorMode():
        x, rate = torch.empty(3, 5, device="cuda"), torch.ones(())
        assert opgen.to_torch(opgen_ops.rms_norm)(x, x).device == x.device
        assert opgen.to_torch(opgen_ops.add)(x, rate).device == x.device
        with pytest.raises(ValueError, match=r"^compiled: cannot run on cuda:0 .*, since"):
            opgen.to_torch(ops.compiled)(x)
        with pytest.raises(ValueError, match="add: its tensors are on both cuda:0 and cpu"):
            opgen.to_torch(opgen_ops.add)(x, torch.ones(5))


def test_the_compiler_sees_only_torchs_operations(ops):
    modules, x = [Block(ops, native) for native in (True, False)], torch.randn(3, 4)
    modules[1].load_state_dict(modules[0].state_dict())
    found = [each(x) for each in (modules[0], compiled(modules[1]))]
    torch.testing.assert_close(*found)
    for each in found:
        each[0].sum().backward()
    torch.testing.assert_close(*([p.grad for p in each.parameters()] for each in modules))
    assert "opgen" not in torch.export.export(modules[1], (x,)).graph_module.code


@pytest.mark.parametrize("name", ["root", "decay"])
def test_a_loop_that_cannot_be_written_out_stays_eager_in_a_compiled_graph(ops, name):
    args = (draw(2, 300).abs().requires_grad_(), 0.5)[: 1 + (name == "decay")]
    found = [
        f(*args)
        for f in (compiled(in_torch(getattr(ops, name))), opgen.to_torch(getattr(ops, name)))
    ]
    torch.testing.assert_close(*found)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), args[0]) for y in found))


def test_compiled_calls_follow_new_sizes_and_attributes():
    function = compiled(lambda x, eps: in_torch_norm(x, x[0], eps))
    for rows, eps in (2, 0.5), (3, 0.25), (5, 2.0):
        x = draw(rows, rows + 1)
        torch.testing.assert_close(function(x, eps), own_rms_norm(x, x[0], eps))


def test_transforms_of_torch_compile_too():
    def slopes(norm, x):
        return torch.func.vmap(torch.func.grad(lambda row: norm(row, x[0]).sin().sum()))(x)

    x = draw(3, 4)
    found = compiled(lambda x: slopes(in_torch_norm, x))(x)
    torch.testing.assert_close(found, slopes(own_rms_norm, x))


@pytest.mark.parametrize("platforms", [["cuda"], ["tpu"], ["cpu", "cuda", "tpu"]])
def test_an_exported_program_needs_nothing_of_ours(ops, platforms):
    def loss(x, weight):
        x = opgen.to_jax(ops.decay)(opgen.to_jax(opgen_ops.rms_norm)(x, weight), 0.5)
        return opgen.to_jax(ops.causal_product)(x, opgen.to_jax(opgen_ops.gelu)(x)).sum()

    x = np.ones((4, 4), np.float32)
    exported = jax.export.export(jax.jit(jax.value_and_grad(loss)), platforms=platforms)(x, x[0])
    assert not re.search("custom_call|callback", text := exported.mlir_module())
    assert "stablehlo.while" in text
    if "cpu" in platforms:
        np.testing.assert_allclose(exported.call(x, x[0])[0], loss(x, x[0]), 1e-6)
    with pytest.raises(TypeError, match=f"^branching: cannot run on {platforms[0]} .*, since"):
        jax.export.export(jax.jit(opgen.to_jax(ops.branching)), platforms=platforms)(x)


@jax.enable_x64(False)
def test_jax_needs_no_64_bit_mode(ops):
    x, ids = np.float32([[1, 2, 4], [3, 1, 0]]), np.int32([2, 0])
    for function in lambda f: f, jax.jit:
        y = function(lambda x: opgen.to_jax(ops.blur, native=False)(x, 1))(x)
        np.testing.assert_allclose(
            y, np.float32([[2.5, 7, 10], [5, 10 / 3, 0.5]]), 1e-6, strict=True
        )
        y, counts = function(opgen.to_jax(ops.pick, native=False))(x[0], ids)
        assert (y.tolist(), counts.dtype) == ([4, 1], np.int32)


def test_an_op_with_no_tensor_draws_anew_in_every_run():
    normal = opgen.to_jax(opgen_ops.standard_normal, native=False)
    run = jax.jit(lambda: normal((8,)))
    assert (run() != run()).all()


def test_jax_names_the_device_for_a_size_that_depends_on_the_data():
    with pytest.raises(TypeError, match=r"^unique: cannot run on [cg]pu .*, since the shape of"):
        opgen.to_jax(opgen_ops.unique, native=False)(np.ones(3, np.float32))


@pytest.mark.parametrize("bridge", [opgen.to_torch, opgen.to_jax])
def test_a_pickle_keeps_the_choice(ops, bridge):
    x = torch.ones(2).double() if bridge is opgen.to_torch else np.ones(2)
    with pytest.raises(TypeError, match=r"cannot run on [cg]pu"):
        pickle.loads(pickle.dumps(bridge(ops.branching, native=False)))(x)


@op("(n)->(n)")
def running_mean(x):
    y = np.zeros_like(x)
    for i in range(len(x)):
        y[i] = x[: i + 1].mean()
    return y


def test_the_op_of_a_function_runs_too():
    x = draw(2, 5, grad=True)
    with Operations() as seen:
        found = in_torch(running_mean)(x)
    torch.testing.assert_close(found, expected := x.cumsum(-1) / torch.arange(1, 6))
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (found, expected)))
    assert "aten::arange.start_step" in seen.names
