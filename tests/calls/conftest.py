from pathlib import Path
from types import SimpleNamespace

import pytest

import opgen
from calls.random_cases import Cases
from opgen import _engine
from support import DESIGN_SPECS

SPECS = Path(__file__).parent / "specs"


def _build(builder, *names, native):
    files = {f"op_specs/{name}.yaml": (SPECS / f"{name}.yaml").read_text() for name in names}
    name = "calls_native" if native else "calls_plain"
    return builder(DESIGN_SPECS.read_text(), native=native, files=files, shared_as=name)


@pytest.fixture(scope="session")
def native(builder):
    return _build(builder, "alike", "engine", native=True)


@pytest.fixture(scope="session")
def plain(builder):
    return _build(builder, "alike", "engine", "signatures", native=False)


@pytest.fixture(params=["native", "plain"])
def package(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["native formula", "native cython", "plain formula", "plain numpy"])
def ops(request):
    """The ops of alike.yaml with one kind of body, by their short names."""
    build, body = request.param.split()
    members = vars(request.getfixturevalue(build)).items()
    suffix = f"_{body}"
    return SimpleNamespace(**{n.removesuffix(suffix): f for n, f in members if n.endswith(suffix)})


@pytest.fixture(params=range(6))
def cases(request):
    _engine.set_isa(_engine.ISAS[request.param % len(_engine.ISAS)])
    return Cases(request.param)


@pytest.fixture(autouse=True)
def _restore_engine():
    threads = _engine.get_threads()
    yield
    opgen.set_num_threads(threads)
    _engine.set_isa(_engine.ISAS[-1])
