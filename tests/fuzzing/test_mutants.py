"""A short run of trials.py. OPGEN_MUTANTS=1000:1500 runs those seeds instead, in both tests."""

import os
import re
import subprocess
import sys

import pytest

from support import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="its caps need Linux")


def counts_of(default, *flags):
    seeds = range(*map(int, os.environ.get("OPGEN_MUTANTS", default).split(":")))
    command = [sys.executable, "-m", "fuzzing.trials", f"{len(seeds)}", f"--seed={seeds.start}"]
    variables = os.environ | {"CFLAGS": f"{os.environ.get('CFLAGS', '')} -O0"}
    for name in "ASAN_OPTIONS", "TSAN_OPTIONS":  # a sanitizer's own cap on memory
        variables[name] = f"{os.environ.get(name, '')}:max_allocation_size_mb=512"
    done = subprocess.run(
        [*command, *flags], cwd=ROOT / "tests", env=variables, capture_output=True, text=True
    )
    print(done.stdout, done.stderr)
    assert done.returncode == 0
    return {name: int(count) for name, count in re.findall(r"(\w+): (\d+)", done.stdout)}


def test_a_mutant_gives_an_op_or_a_located_error():
    counts = counts_of("30")
    assert counts["accepted"] and counts["refused"]


@pytest.mark.slow
def test_a_compiled_mutant_gives_a_result_or_an_exception():
    counts = counts_of("12", "--call")
    assert counts["compiled"] + counts["differentiated"]
