"""The kernel benchmark still runs, and its formulas agree with their NumPy forms."""

import json
import os
import subprocess
import sys

import pytest

from support import ROOT

pytestmark = pytest.mark.slow


def benchmark(*args):
    command = [sys.executable, ROOT / "benchmarks" / "kernels.py", *args]
    unoptimised = os.environ | {"CFLAGS": "-O0"}  # which compiles much sooner
    done = subprocess.run(command, capture_output=True, text=True, env=unoptimised)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_workloads_agree_with_hand_derived_numpy():
    assert "Results agree" in benchmark("--check", "--only", "/64K/", "--peers", "numpy")


def test_a_timed_case_is_reported(tmp_path):
    case, file = "rows/huber/float32/64K/gradient", tmp_path / "times.json"
    assert "| huber | float32 |" in benchmark("--only", case, "--peers", "numpy", "--json", file)
    assert set(json.loads(file.read_text())["seconds"][case]) == {"opgen", "numpy"}
