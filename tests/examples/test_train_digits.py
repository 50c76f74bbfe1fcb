import re
import runpy
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from dask.distributed import LocalCluster
from torch.nn import functional

from support import ROOT

pytestmark = pytest.mark.slow

SCRIPT = ROOT / "examples" / "train_digits.py"
example = SimpleNamespace(**runpy.run_path(str(SCRIPT)))
TRAINING, _ = example.load_data()
EPOCHS = 3


def losses(*arguments):
    options = example.parse_options(["--epochs", str(EPOCHS), *arguments])
    return example.train(TRAINING, options)[1]


@pytest.fixture(scope="module")
def torch_losses():
    """torch's AdamW corrects the bias of its moments, unless it is far into a run."""
    w = {k: torch.tensor(v, requires_grad=True) for k, v in example.initial_weights().items()}
    optimizer = torch.optim.AdamW(
        w.values(),
        example.LEARNING_RATE,
        (example.BETA1, example.BETA2),
        example.EPSILON,
        example.DECAY,
    )
    for weight in w.values():
        zeros = {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")}
        optimizer.state[weight] = {"step": torch.tensor(1e6), **zeros}
    found = []
    for images, labels in example.batches(TRAINING, EPOCHS):
        hidden = functional.gelu(torch.tensor(images) @ w["w1"] + w["b1"], approximate="tanh")
        loss = functional.cross_entropy(hidden @ w["w2"] + w["b2"], torch.tensor(labels))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        found.append(loss.item())
    return found


@pytest.mark.parametrize(
    "arguments", [(), ("--micro-batches", "7"), ("--workers", "2", "--micro-batches", "3")]
)
def test_the_losses_follow_torch(torch_losses, arguments):
    np.testing.assert_allclose(losses(*arguments), torch_losses, rtol=1e-3)


def test_a_given_scheduler_gets_the_work(torch_losses):
    here = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with LocalCluster(n_workers=2, processes=False, **here) as cluster:
        found = losses("--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks >= 2 * len(found)
    np.testing.assert_allclose(found, torch_losses, rtol=1e-3)


@pytest.mark.parametrize("arguments", [(), ("--float16", "--micro-batches", "2")])
def test_it_reaches_95_percent(tmp_path, arguments):
    command = [sys.executable, "-W", "error", SCRIPT, *arguments, "--plot", tmp_path / "loss.png"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert float(re.search(r"held-out digits: (.*)%", printed)[1]) >= 95
    assert ("overflowed and is skipped" in printed) == bool(arguments)
    assert (tmp_path / "loss.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("path", ["loss.xyz", ".", "missing/loss.png"])
def test_a_plot_that_cannot_be_saved_is_refused_at_once(capsys, path):
    with pytest.raises(SystemExit):
        example.parse_options(["--plot", path])
    assert "argument --plot" in capsys.readouterr().err


def test_the_scale_halves_on_overflow_and_doubles_after_good_steps():
    scaling, seen = example.LossScale(8.0, patience=2), []
    for value in 1, np.inf, 1, np.nan, 1, 1, 1, 1:
        accepted = scaling.accepts({"a": np.ones(2), "b": np.array([0, value])})
        seen.append(scaling.value if accepted else -scaling.value)
    assert seen == [8, -4, 4, -2, 2, 4, 4, 8]


def test_a_step_that_overflows_changes_no_weight(monkeypatch):
    hopeless = example.LossScale(2.0**80)
    monkeypatch.setitem(example.train.__globals__, "LossScale", lambda: hopeless)
    weights, _ = example.train(TRAINING, example.parse_options(["--float16", "--epochs", "1"]))
    np.testing.assert_equal(weights, example.initial_weights())
    assert hopeless.value == 2.0 ** (80 - 14)
