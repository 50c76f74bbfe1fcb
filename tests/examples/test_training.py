import os
import re
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from dask.distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import opgen
from support import ROOT

sys.path.append(str(ROOT / "examples"))  # for good, since workers inherit it
import training
from training import cluster, data, loss_scale, model, pipeline, reduction, step, train

pytestmark = pytest.mark.slow

TRAINING, HELD_OUT = data.load_data()
BATCH = next(data.batches(TRAINING, 1))
EPOCHS = 2


@pytest.fixture(scope="module", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def threads():
    """Four workers in this process, so that a test can look into them."""
    here = {"processes": False, "protocol": "tcp://", "threads_per_worker": 1, **cluster.LOOPBACK}
    with LocalCluster(n_workers=4, **here) as local, Client(local, set_as_default=False) as client:
        yield client


def workers_of(client, count):
    return cluster.Workers(client, sorted(client.nthreads())[:count])


def options_of(*arguments):
    return train.parse_options(["--epochs", str(EPOCHS), *arguments])


def losses(*arguments):
    with train.trainer_for(options := options_of(*arguments)) as trainer:
        return train.train(trainer, TRAINING, options)


@pytest.fixture(scope="module")
def plain_losses():
    return losses()


def test_the_plain_run_follows_torch(plain_losses):
    """torch's AdamW corrects the bias of its moments, unless it is far into a run."""
    torch = pytest.importorskip("torch")
    start, functional = model.initial_weights(model.network(False)), torch.nn.functional
    w = {name: torch.tensor(weight, requires_grad=True) for name, weight in start.items()}
    table = w.pop("table")
    betas = step.BETA1, step.BETA2
    adam = torch.optim.AdamW(w.values(), step.LEARNING_RATE, betas, step.EPSILON, step.DECAY)
    for weight in w.values():
        zeros = {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")}
        adam.state[weight] = {"step": torch.tensor(1e6), **zeros}
    optimizers, expected = (adam, torch.optim.SGD([table], step.TABLE_RATE)), []
    for batch in data.batches(TRAINING, EPOCHS):
        images, tokens, labels = map(torch.tensor, batch)
        x = torch.cat([images, functional.embedding(tokens, table).flatten(1)], 1)
        for layer in "12":
            x = functional.gelu(x @ w[f"w{layer}"] + w[f"b{layer}"], approximate="tanh")
        loss = functional.cross_entropy(x @ w["w3"] + w["b3"], labels)
        loss.backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        expected.append(loss.item())
    assert_allclose(plain_losses, expected, rtol=1e-4)


@pytest.mark.parametrize("arguments", ["--micro-batches 7", "--sparse"])
def test_a_run_here_follows_the_plain_one(plain_losses, arguments):
    assert_allclose(losses(*arguments.split()), plain_losses, rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    "arguments", ["--sparse --workers 5 --micro-batches 3", "--sparse --stages 4 --micro-batches 3"]
)
def test_a_run_on_a_given_scheduler_follows_it(plain_losses, threads, monkeypatch, arguments):
    # These workers load the uploaded folder into this process.
    monkeypatch.setattr(sys, "path", sys.path.copy())
    for name in "__path__", "__spec__":
        monkeypatch.setattr(training, name, getattr(training, name))
    before = (scheduler := threads.cluster.scheduler).n_tasks
    found = losses(*arguments.split(), "--epochs", "1", "--scheduler", scheduler.address)
    assert scheduler.n_tasks - before >= 5 * len(found)
    assert_allclose(found, plain_losses[:14], rtol=0, atol=1e-4)
    assert not pipeline.STAGES


def test_a_pipeline_of_processes_follows_it_until_a_worker_dies(plain_losses):
    errors = []

    def take_a_step(trainer):
        try:
            trainer.step(BATCH, 1.0)
        except cluster.ClusterError as error:
            errors.append(str(error))

    with train.trainer_for(options := options_of("--stages", "2")) as trainer:
        assert_allclose(train.train(trainer, TRAINING, options), plain_losses, rtol=0, atol=1e-4)
        workers = trainer.workers
        (pid,) = workers.results([workers.submit(1, os.getpid)])
        assert pid != os.getpid() and not pipeline.STAGES
        os.kill(pid, signal.SIGKILL)
        (thread := threading.Thread(target=take_a_step, args=[trainer], daemon=True)).start()
        thread.join(60)
        assert errors == [
            f"worker 2 of 2, at {workers.addresses[1]}, has died, so training has stopped"
        ]


def settings(is_sparse=True, dtype="float32", micro_batches=2):
    return step.Settings(model.network(is_sparse), dtype, micro_batches)


def test_the_stages_overlap(threads):
    """Each pair below passes its barrier only if both are running at once."""
    forward, backward = (threading.Barrier(2, timeout=30) for _ in range(2))
    meetings = {
        ("forward", 1): forward,
        ("turn", 0): forward,
        ("backward", 0): backward,
        ("turn", 1): backward,
    }
    met = []

    class Meeting(pipeline.Stage):
        def meet(self, *place):
            if place in meetings:
                met.append(meetings[place].wait())

        def _linearized(self, number, f, *args):
            self.meet("forward" if f is model.forward else "turn", number)
            return super()._linearized(number, f, *args)

    class Pullbacks(dict):
        def pop(self, number):
            first.meet("backward", number)
            return super().pop(number)

    with pipeline.pipelined(settings(), workers_of(threads, 2)) as trainer:
        first, last = (pipeline.STAGES[name] for name in trainer.names)
        first.__class__ = last.__class__ = Meeting
        first.pullbacks = Pullbacks()
        assert trainer.step(BATCH, 1.0)[1]
    assert len(met) == 4


def test_only_activations_leave_a_stage(threads, monkeypatch):
    """Tasks run in this process, so what each takes and gives can be seen."""
    passed, submit = [], cluster.Workers.submit

    def watched(self, index, task, *args, **options):
        passed.extend([*args, future := submit(self, index, task, *args, **options)])
        return future

    monkeypatch.setattr(cluster.Workers, "submit", watched)
    with pipeline.pipelined(settings(), workers_of(threads, 3)) as trainer:
        trainer.step(BATCH, 1.0)
        stages = [pipeline.STAGES[name] for name in trainer.names]
        names = [[*stage.weights] for stage in stages]
        assert names == [["table", "w1", "b1"], ["w2", "b2"], ["w3", "b3"]]
        assert not any(stage.pullbacks for stage in stages)
        values = threads.gather(passed)
    parts = [part for each in values for part in (each if type(each) is tuple else [each])]
    assert not any(isinstance(part, dict | pipeline.Stage | opgen.RowTensor) for part in parts)
    assert {len(part) for part in parts if isinstance(part, np.ndarray)} == {data.BATCH_SIZE // 2}


def test_a_pipeline_predicts_as_the_whole_network_does(threads):
    with pipeline.pipelined(settings(), workers_of(threads, 3)) as trainer:
        found = trainer.logits(*HELD_OUT[:2])
    assert_allclose(found, reduction.DataParallel(settings()).logits(*HELD_OUT[:2]), atol=1e-5)


def test_an_error_in_a_stage_reaches_the_caller(threads):
    with pipeline.pipelined(settings(), workers_of(threads, 2)) as trainer:
        with pytest.raises(IndexError):
            trainer.step((BATCH[0], BATCH[1] + data.VOCABULARY, BATCH[2]), 1.0)
        assert trainer.step(BATCH, 1.0)[1]


def test_sparse_gradients_are_unscaled_and_reduced_as_rows(threads):
    scaled = reduction.DataParallel(settings(dtype="float16"), workers_of(threads, 3))
    found = scaled.reduced(BATCH, 1024.0)[1]["table"]
    expected = reduction.DataParallel(settings(is_sparse=False)).reduced(BATCH, 1.0)[1]["table"]
    assert type(found) is opgen.RowTensor and type(expected) is np.ndarray
    assert found.indices.tolist() == BATCH[1].ravel().tolist()
    assert_allclose(np.asarray(found), expected, atol=0.01 * abs(expected).max(), strict=True)


def test_a_step_that_overflows_changes_no_weight(threads):
    start, half = model.initial_weights(model.network(True)), settings(dtype="float16")
    here = reduction.DataParallel(half)
    assert not here.step(BATCH, 2.0**80)[1]
    np.testing.assert_equal(here.weights, start)
    with pipeline.pipelined(settings(), workers_of(threads, 2)) as trainer:
        first, last = (pipeline.STAGES[name] for name in trainer.names)
        first.pullbacks = Spoiled()
        assert not trainer.step(BATCH, 1.0)[1]
        assert loss_scale.are_finite(last.gradients)
        np.testing.assert_equal(first.weights | last.weights, start)


class Spoiled(dict):
    """Pullbacks that overflow."""

    def pop(self, number):
        pullback = super().pop(number)
        return lambda cotangent: pullback(np.full_like(cotangent, np.inf))


def test_the_scale_halves_on_overflow_and_doubles_after_good_steps():
    scaling, seen = loss_scale.LossScale(8.0, patience=2), []
    for value in 1, np.inf, 1, np.nan, 1, 1, 1, 1:
        rows = opgen.RowTensor([1], [float(value)], (2,))
        scaling.adjust(is_finite := loss_scale.are_finite({"a": np.ones(2), "b": rows}))
        seen.append(scaling.value if is_finite else -scaling.value)
    assert seen == [8, -4, 4, -2, 2, 4, 4, 8]


def accuracy(printed):
    return float(re.search(r"held-out digits: (.*)%", printed)[1])


def test_the_command_reaches_95_percent(tmp_path):
    command = [sys.executable, "-W", "error", ROOT / "examples" / "training"]
    arguments = ["--float16", "--sparse", "--epochs", "4", "--plot", tmp_path / "loss.png"]
    printed = subprocess.check_output([*command, *arguments], text=True)
    assert accuracy(printed) >= 95 and "overflowed and is skipped" in printed
    assert (tmp_path / "loss.png").read_bytes().startswith(b"\x89PNG")


def test_the_summaries_tell_of_the_run(tmp_path, capsys, plain_losses):
    pytest.importorskip("tensorboard")
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from tensorboard.util.tensor_util import make_ndarray

    train.main(["--log-dir", str(tmp_path)])
    printed = capsys.readouterr().out
    assert accuracy(printed) >= 95 and "overflowed" not in printed
    events = EventAccumulator(str(tmp_path), {"histograms": 0, "images": 0}).Reload()
    steps, values = zip(*((each.step, each.value) for each in events.Scalars("loss")), strict=True)
    assert steps == tuple(range(1, 211))
    assert_allclose(values[: len(plain_losses)], plain_losses, rtol=1e-6)
    assert (len(events.Histograms("logits")), len(events.Images("digits"))) == (210, 15)
    confusion = make_ndarray(events.Tensors("confusion")[0].tensor_proto)
    assert confusion.sum(1).tolist() == np.bincount(HELD_OUT[2]).tolist()


@pytest.mark.parametrize(
    "arguments",
    [
        *(f"--plot {path}" for path in ("loss.xyz", ".", "missing/loss.png")),
        "--stages 0",
        "--stages 5",
        "--stages 2 --workers 2",
    ],
)
def test_bad_options_are_refused_at_once(capsys, arguments):
    with pytest.raises(SystemExit):
        train.parse_options(arguments.split())
    assert f"argument {arguments.split()[-2]}" in capsys.readouterr().err


@pytest.fixture
def get_next():
    queues = []

    def make(source):
        queues.append(data.PrefetchQueue(source, 2))
        return data.load_ops().GetNext(("float32", "int64"), ((None, 2), ()), queues[-1])

    yield make
    for queue in queues:
        queue.close()


GOOD = np.ones((3, 2), "float32"), np.int64(1)


def test_get_next_prefetches_in_order_and_infer_takes_nothing(get_next):
    is_ahead = threading.Event()

    def source():
        for number in range(3):
            yield GOOD[0][:number], np.int64(number)
            is_ahead.set()
        raise KeyError("in the source")

    op = get_next(source())
    assert is_ahead.wait(30)
    assert opgen.infer(op) == (opgen.TensorSpec((None, 2), "f4"), opgen.TensorSpec((), "i8"))
    assert [(len(x), n) for x, n in (op() for _ in range(3))] == [(0, 0), (1, 1), (2, 2)]
    with pytest.raises(KeyError, match="in the source"):
        op()
    with pytest.raises(EOFError):
        op()


@pytest.mark.parametrize(
    ("batch", "error", "message"),
    [
        (GOOD[:1], ValueError, "must have 2 arrays, not 1"),
        ((GOOD[0], 1.0), TypeError, "array 1 of the batch must be int64, not float64"),
        ((GOOD[0].T, GOOD[1]), ValueError, r"the shape \(None, 2\), not \(2, 3\)"),
        ((GOOD[0][0], GOOD[1]), ValueError, r"the shape \(None, 2\), not \(2,\)"),
    ],
)
def test_get_next_checks_each_batch(get_next, batch, error, message):
    op = get_next([GOOD, batch])
    op()
    with pytest.raises(error, match=message):
        op()
