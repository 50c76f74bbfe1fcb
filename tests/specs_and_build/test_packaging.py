"""From the source archive to a wheel, and from the wheel to a package of the user's own."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

from support import DESIGN_SPECS, ROOT

USE = """
import sys
import numpy as np
import scipy.special
import myops, opgen, opgen_build, opgen_ops

for module in opgen, opgen_build, opgen_ops:
    assert module.__file__.startswith(sys.prefix), module
x = np.linspace(-3, 3, 12).reshape(3, 4)
gelu = 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
rms = np.sqrt(np.mean(x * x, -1, keepdims=True) + 1e-6)
np.testing.assert_allclose(myops.gelu(x), gelu)
np.testing.assert_allclose(myops.rms_norm(x, x[0]), x / rms * x[0])
np.testing.assert_allclose(myops.moving_sum(x, 2, axis=0), x[1:] + x[:-1], atol=1e-14)
np.testing.assert_allclose(myops.bessel_j0(x), scipy.special.j0(x))
np.testing.assert_allclose(opgen_ops.softmax(x), scipy.special.softmax(x, -1))
print(*sorted(name for name in sys.modules if name.endswith("._native")))
"""


def call(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_wheel_builds_the_example_specs(tmp_path):
    hatchling = [sys.executable, "-m", "hatchling", "build", "-d", tmp_path, "-t"]
    call(*hatchling, "sdist", cwd=ROOT)
    shutil.unpack_archive(*tmp_path.glob("*.tar.gz"), tmp_path / "source", filter="data")
    (source,) = (tmp_path / "source").iterdir()
    assert not list(source.rglob("*.so"))
    call(*hatchling, "wheel", cwd=source)
    shutil.rmtree(source)
    (wheel,) = tmp_path.glob("*.whl")
    assert not wheel.name.endswith("-any.whl")

    prefix = tmp_path / "environment"
    venv.create(prefix)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": prefix}))
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    # Lends the dependencies. The .pth files there, which lead to this checkout, are not read.
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    python = prefix / "bin" / "python"
    call(python, "-m", "opgen_build", "build", DESIGN_SPECS, "-o", ".", cwd=tmp_path)
    assert call(python, "-c", USE, cwd=tmp_path) == "myops._native opgen_ops._native\n"
