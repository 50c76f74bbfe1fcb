import re
import subprocess
import sys

import pytest

from support import ROOT


@pytest.mark.slow
def test_the_descent_recovers_the_speed(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    command = [sys.executable, ROOT / "examples" / "wave_speed.py", tmp_path / "plot.png"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    before, after = map(float, re.findall(r"0\.\d+", shown)[:2])
    assert after < before / 20
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
