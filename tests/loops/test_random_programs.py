"""Random programs against Python. OPGEN_PROGRAMS=100:200 runs those seeds instead."""

import os

import pytest
import yaml

from loops.random_programs import ALIASING, Program, compared
from opgen import _engine
from opgen_build.analysis.package import analyse
from opgen_build.diagnostics import Report
from opgen_build.spec.library import read_library

pytestmark = pytest.mark.slow

SEEDS = range(*map(int, os.environ.get("OPGEN_PROGRAMS", "60").split(":")))
BATCH = 20


def is_refused(program, path):
    """Whether a write through a view makes the program an error."""
    path.write_text(yaml.safe_dump({"f": program.spec}, sort_keys=False))
    analyse(read_library([path], report := Report()), "ops", False, report)
    assert all(found.message.startswith(ALIASING) for found in report.diagnostics()[:1])
    return report.failures


@pytest.mark.parametrize("native", [False, True], ids=["numpy", "native"])
@pytest.mark.parametrize("first", SEEDS[::BATCH])
def test_random_programs_agree_with_python(builder, monkeypatch, tmp_path, first, native):
    if first // BATCH % 2:  # even these small arrays are then shared among threads
        monkeypatch.setenv("CFLAGS", f"{os.environ.get('CFLAGS', '')} -DOG_CHUNK_WORK=16.0")
    programs = {f"f{seed}": Program(seed) for seed in range(first, min(first + BATCH, SEEDS.stop))}
    kept = {
        n: p
        for n, p in programs.items()
        if not (p.has_views and is_refused(p, tmp_path / "f.yaml"))
    }
    specs = {name: program.spec for name, program in kept.items()}
    ops, calls = builder(yaml.safe_dump(specs, sort_keys=False, width=10**6), native=native), 0
    for isa in _engine.ISAS if native else _engine.ISAS[-1:]:  # the last is the default
        _engine.set_isa(isa)
        for name, program in kept.items():
            try:
                calls += compared(program, getattr(ops, name))
            except Exception as error:
                error.add_note(f"{name} on {isa}: {program.signature}\n{program.formula}")
                raise
    assert calls >= 2 * len(programs)
