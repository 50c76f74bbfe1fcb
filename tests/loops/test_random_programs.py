"""Random programs against Python. OPGEN_PROGRAMS=100:200 runs those seeds instead."""

import functools
import os
import re

import numpy as np
import pytest
import yaml

from loops.as_python import run
from loops.frameworks import InJax, InTorch
from loops.random_programs import ALIASING, SIZES, Program, compared, derivatives_compared
from loops.signatures import spec
from opgen import _engine
from opgen_build.analysis.package import analyse
from opgen_build.diagnostics import Report
from opgen_build.spec.library import read_library

pytestmark = pytest.mark.slow

SEEDS = range(*map(int, os.environ.get("OPGEN_PROGRAMS", "28").split(":")))
DERIVED_SEEDS = range(*map(int, os.environ.get("OPGEN_PROGRAMS", "6:12").split(":")))
BATCH = 14


def is_refused(program, path):
    """Whether a write through a view makes the program an error."""
    path.write_text(yaml.safe_dump({"f": program.spec}, sort_keys=False))
    analyse(read_library([path], report := Report()), "ops", False, report)
    assert all(found.message.startswith(ALIASING) for found in report.diagnostics()[:1])
    return report.failures


def built(builder, tmp_path, programs, native):
    """The programs that are not refused, each with its op."""
    kept = {
        f"f{seed}": program
        for seed, program in programs.items()
        if not (program.has_views and is_refused(program, tmp_path / "f.yaml"))
    }
    specs = {name: program.spec for name, program in kept.items()}
    ops = builder(yaml.safe_dump(specs, sort_keys=False, width=10**6), native=native)
    return [(program, getattr(ops, name)) for name, program in kept.items()]


def count_of(check, pairs, native):
    calls = 0
    for isa in _engine.ISAS if native else _engine.ISAS[-1:]:  # the last is the default
        _engine.set_isa(isa)
        for program, function in pairs:
            try:
                calls += check(program, function)
            except Exception as error:
                error.add_note(
                    f"{function.__name__}, {isa}: {program.signature}\n{program.formula}"
                )
                raise
    return calls


def compared_on_devices(program, function):
    """As torch's operations, and some as JAX's, for small sizes. A size may depend on the data."""
    using = InJax if function.__name__.endswith("0") and not program.updates else InTorch
    program.sizes = SIZES[3:4] if using is InJax else SIZES[:4]
    try:
        return compared(program, using.op(function))
    except TypeError as error:
        assert re.search("depends on the data|changes the size", str(error))
        return 0


def share_small_arrays(monkeypatch):
    monkeypatch.setenv("CFLAGS", f"{os.environ.get('CFLAGS', '')} -DOG_CHUNK_WORK=16.0")


@pytest.mark.parametrize("native", [False, True], ids=["numpy", "native"])
@pytest.mark.parametrize("first", SEEDS[::BATCH])
def test_random_programs_agree_with_python(builder, monkeypatch, tmp_path, first, native):
    if first // BATCH % 2:
        share_small_arrays(monkeypatch)
    programs = {seed: Program(seed) for seed in range(first, min(first + BATCH, SEEDS.stop))}
    pairs = built(builder, tmp_path, programs, native)
    assert count_of(compared, pairs, native) >= 2 * len(programs)
    if not native:
        assert count_of(compared_on_devices, pairs, native) >= len(programs)


@pytest.mark.parametrize("seed", DERIVED_SEEDS)
def test_derivatives_agree_with_dual_numbers(builder, monkeypatch, tmp_path, seed):
    """Both modes, and the second order in four ways. The seed says how many orders are compiled."""
    orders = (0, 1, 0, 2, 0, 1)[seed % 6]
    share_small_arrays(monkeypatch)
    pairs = built(builder, tmp_path, {seed: Program(seed, orders)}, orders > 0)
    check = functools.partial(
        derivatives_compared, second_orders=SIZES if orders > 1 else SIZES[:3]
    )
    if not count_of(check, pairs, orders > 0):
        pytest.skip("it is refused, or Python raises at every size")


def test_a_shared_loop_inside_another_joins_only_its_own_sums(builder, monkeypatch):
    """Otherwise two threads lose each other's additions, in some of the calls."""
    formula = """
        c = v * 2
        for i in range(m):
            for j in range(n):
                c[i] -= sum(g[i, k] * x[k - j] for k in range(n)) % 23
                if x[j] > 0:
                    y[j] -= sum(g[i, k] * x[k - j] for k in range(j, n)) % 23
                else:
                    y[j] -= g[j % m, 0]
        z = c + 1
        """
    share_small_arrays(monkeypatch)
    signature, rng = "x[n] v[m] g[m,n] -> z[m] y[n]", np.random.default_rng(0)
    function = builder(
        yaml.safe_dump({"f": spec(signature, formula, derivatives=0)}, sort_keys=False)
    ).f
    args = [rng.integers(-4, 9, shape).astype(float) for shape in (21, 37, (37, 21))]
    expected = run(signature, formula, *args)
    for _ in range(300):
        np.testing.assert_equal(function(*args), tuple(expected))
