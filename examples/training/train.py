"""The loop over the steps, and what it reports."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits  # it comes with scikit-learn

import opgen
from opgen_ops import ImageSummary, ScalarSummary, TensorSummary

from .cluster import ClusterError, started
from .data import BATCH_SIZE, SIDE, Batch, feeding, load_data
from .loss_scale import LossScale
from .model import network
from .options import parse_options
from .pipeline import pipelined
from .reduction import DataParallel
from .step import Settings, Trainer


@contextmanager
def trainer_for(options: argparse.Namespace) -> Iterator[Trainer]:
    dtype = "float16" if options.float16 else "float32"
    settings = Settings(network(options.sparse), dtype, options.micro_batches)
    if options.stages:
        cluster = started(options.stages, options.scheduler, may_share=False)
        with cluster as workers, pipelined(settings, workers) as pipeline:
            yield pipeline
    elif options.workers:
        with started(options.workers, options.scheduler, may_share=True) as workers:
            yield DataParallel(settings, workers)
    else:
        yield DataParallel(settings)


def train(
    trainer: Trainer,
    data: Batch,
    options: argparse.Namespace,
    record: Callable[[int], None] = lambda step: None,
) -> list[float]:
    """The loss of each step. `record` writes the summaries of one."""
    losses, scaling = list[float](), LossScale() if options.float16 else None
    # For matrices this small, the threads of a BLAS cost more than they save.
    with feeding(data, options.epochs) as get_next, threadpool_limits(1, "blas"):
        for epoch in range(1, options.epochs + 1):
            for index in range(steps := len(data[0]) // BATCH_SIZE):
                batch = get_next()
                loss, was_finite = trainer.step(batch, scaling.value if scaling else 1.0)
                losses.append(loss)
                ScalarSummary()("loss", loss)
                if scaling:
                    scaling.adjust(was_finite)
                    ScalarSummary()("loss scale", scaling.value)
                if not was_finite:
                    now = f"; the scale is now {scaling.value:g}" if scaling else ""
                    print(f"step {len(losses)} overflowed and is skipped{now}")
                if index == 0:
                    ImageSummary()("digits", batch[0][:16].reshape(-1, 1, SIDE, SIDE))
                record(len(losses))
            print(
                f"epoch {epoch}/{options.epochs}: loss {np.mean(losses[-steps:]):.4f}", flush=True
            )
    return losses


def evaluate(trainer: Trainer, data: Batch) -> None:
    images, tokens, labels = data
    confusion = np.zeros((10, 10), int)
    np.add.at(confusion, (labels, trainer.logits(images, tokens).argmax(-1)), 1)
    TensorSummary()("confusion", confusion)
    print(f"accuracy on {len(labels)} held-out digits: {confusion.trace() / len(labels):.1%}")


def save_plot(losses: list[float], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    axes = figure.add_subplot(xlabel="step", ylabel="loss", yscale="log", title="Digits")
    axes.plot(range(1, len(losses) + 1), losses)
    figure.savefig(path)


@contextmanager
def recording(log_dir: Path | None) -> Iterator[Callable[[int], None]]:
    with ExitStack() as stack:
        try:
            record = log_dir and stack.enter_context(opgen.SummaryRecord(log_dir))
        except (ImportError, OSError) as error:
            raise SystemExit(f"--log-dir: {error}") from None
        yield record.record if record else lambda step: None


def main(arguments: list[str] | None = None) -> None:
    options = parse_options(arguments)
    training, held_out = load_data()
    try:
        with recording(options.log_dir) as record, trainer_for(options) as trainer:
            losses = train(trainer, training, options, record)
            evaluate(trainer, held_out)
            record(len(losses))
    except ClusterError as error:
        raise SystemExit(f"training: {error}") from None
    if options.plot:
        save_plot(losses, options.plot)
