"""What happens with a torch that is too old, or that has lost a private name."""

import functools
import pkgutil
import re
import tomllib

import pytest
import torch
from packaging.requirements import Requirement
from torch.testing import assert_close

import opgen
import opgen_ops
from frameworks.torch_kit import compiled, draw, own_rms_norm
from opgen._bridges.torch import arguments, dispatch
from opgen._bridges.torch import versions as torch_versions
from support import ROOT

EFFECTFUL = """
noted:
  args: {x: "tensor[...]"}
  returns: {y: "tensor[...]"}
  labels: {side_effect_io: true}
  numpy: y = x + 1
"""
SOURCES = {path.name: path.read_text() for path in (ROOT / "runtime/opgen").rglob("*.py")}
PRIVATE_NAMES = {
    name for text in SOURCES.values() for name in re.findall(r'private\(\s*"(.*?)"', text)
}


@pytest.fixture
def no_private_names(monkeypatch):
    """For opgen alone, since torch uses them itself."""

    def resolve(name, real=pkgutil.resolve_name):
        return real(f"{name}_gone" if name in PRIVATE_NAMES else name)

    monkeypatch.setattr(pkgutil, "resolve_name", resolve)
    for cache in (caches := (torch_versions.private, dispatch.key_finder, arguments._unpacking)):
        cache.cache_clear()
    yield
    for cache in caches:
        cache.cache_clear()
    torch.compiler.reset()


def test_the_extra_keeps_any_torch_that_works():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    (wanted,) = map(Requirement, settings["project"]["optional-dependencies"]["torch"])
    assert str(wanted.specifier) == f">={torch_versions.OLDEST}"


@pytest.mark.parametrize("version", ["1.13.1", "2.9.1+cpu"])
def test_an_older_torch_is_refused(monkeypatch, version):
    monkeypatch.setattr(torch, "__version__", version)
    with pytest.raises(ImportError, match=re.escape(f"torch 2.10 or later, and found {version}")):
        opgen.to_torch(opgen_ops.gelu)
    assert opgen_ops.add(torch.ones(1), 1) == 2


@pytest.mark.parametrize("version", ["2.10.0a0+git1234", "2.100.0", "3.0.0"])
def test_a_later_torch_is_taken(monkeypatch, version):
    monkeypatch.setattr(torch, "__version__", version)
    assert opgen.to_torch(opgen_ops.add)(torch.ones(1), 1) == 2


def test_every_private_name_is_looked_up_in_one_place_and_is_there():
    direct = re.compile(r"""(?<!["\w.])torch(?:\.\w+)*\._[A-Za-z]|from torch\S* import _""")
    assert [name for name, text in SOURCES.items() if direct.search(text)] == ["gradients.py"]
    assert PRIVATE_NAMES
    assert all(torch_versions.private(name) is not None for name in PRIVATE_NAMES)


def test_a_plain_op_needs_no_private_name(monkeypatch):
    x = torch.ones(2)
    monkeypatch.delattr(torch._C._dynamo.eval_frame, "get_eval_frame_callback")
    monkeypatch.delattr(torch._C._functorch, "is_functorch_wrapped_tensor")
    monkeypatch.delattr(torch._subclasses.fake_tensor, "is_fake")
    assert opgen_ops.add(x, 1).tolist() == [2, 2]
    for transform in torch.vmap, torch.func.functionalize:
        with pytest.raises(TypeError, match=r"is a torch tensor under torch\.vmap or torch\.func"):
            transform(functools.partial(opgen_ops.add, 1))(x)


def test_a_plain_op_refuses_a_fake_tensor():
    with torch._subclasses.FakeTensorMode(), pytest.raises(TypeError, match="is being traced"):
        opgen_ops.add(torch.ones(2), 1)


def test_eager_calls_and_gradients_need_no_private_name(no_private_names):
    x, w = draw(2, 3, grad=True), draw(3)
    ours, own = opgen.to_torch(opgen_ops.rms_norm)(x, w), own_rms_norm(x, w)
    assert_close(ours, own)
    assert_close(torch.autograd.grad(ours.sum(), x), torch.autograd.grad(own.sum(), x))
    opgen.to_torch(opgen_ops.assign)(target := torch.zeros_like(w), w)
    assert_close(target, w)


def test_what_needs_a_missing_name_says_which_versions_work(no_private_names, builder):
    gelu, x = opgen.to_torch(opgen_ops.gelu), draw()
    noted = opgen.to_torch(builder(EFFECTFUL, native=False).noted)
    assert noted(x) == x + 1
    for call in torch.func.grad(gelu), compiled(noted):
        with pytest.raises(Exception, match=r"lacks it. opgen works with torch 2\.10 to 2\.\d+"):
            call(x)
