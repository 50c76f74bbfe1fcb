import functools

import pytest
import yaml

from opgen import _engine
from opgen_build.analysis.package import analyse
from opgen_build.diagnostics import Report
from opgen_build.spec.library import read_library
from support import LIGHTLY, is_for_best_isa


@pytest.fixture(scope="session")
def package_of(builder):
    """Builds a test module's SPECS once for each kind of kernel."""

    @functools.cache
    def build(module, native):
        specs = yaml.safe_dump(module.SPECS, sort_keys=False, width=10**6)
        level = getattr(module, "OPTIMISATION", LIGHTLY)
        return builder(specs, native=native, best_isa_only=is_for_best_isa(module), level=level)

    return build


@pytest.fixture(params=["numpy", *_engine.ISAS])
def ops(request, package_of):
    """The module's ops with NumPy kernels, and with native ones on each instruction set."""
    native = request.param != "numpy"
    if native:
        _engine.set_isa(request.param)
    yield package_of(request.module, native)
    _engine.set_isa(_engine.ISAS[-1])


@pytest.fixture
def analysed(tmp_path):
    def run(specs):
        (tmp_path / "ops.yaml").write_text(yaml.safe_dump(specs, sort_keys=False))
        report = Report()
        package = analyse(read_library([tmp_path / "ops.yaml"], report), "ops", True, report)
        assert not report.failures
        return package

    return run
