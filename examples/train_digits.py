"""Trains a small network on scikit-learn's digits, and evaluates it on held-out ones.

pip install scikit-learn "dask[distributed]" matplotlib    # the last two for their options
python examples/train_digits.py --float16 --micro-batches 4 --workers 2 --plot loss.png
"""

import argparse
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import opgen
from opgen_ops import AdamWeightDecay, FloatStatus, gelu, log_softmax

Array = NDArray[Any]
Weights = dict[str, Array]
Batch = tuple[Array, Array]  # images and labels
Share = tuple[float, Weights]  # what some examples add to the mean loss and to its gradient

HIDDEN, BATCH_SIZE = 128, 100
LEARNING_RATE, BETA1, BETA2, EPSILON, DECAY = 3e-3, 0.9, 0.999, 1e-6, 0.01


def load_data() -> tuple[Batch, Batch]:
    from sklearn.datasets import load_digits  # here, so that workers need not have it

    images, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(labels))
    images, labels = (images[order] / 16).astype("float32"), labels[order]
    return (images[:1400], labels[:1400]), (images[1400:], labels[1400:])


def batches(data: Batch, epochs: int) -> Iterator[Batch]:
    random = np.random.default_rng(1)
    for _ in range(epochs):
        for chosen in random.permutation(len(data[1])).reshape(-1, BATCH_SIZE):
            yield data[0][chosen], data[1][chosen]


def initial_weights() -> Weights:
    random, weights = np.random.default_rng(2), {}
    for layer, (inputs, outputs) in enumerate([(64, HIDDEN), (HIDDEN, 10)], 1):
        weights[f"w{layer}"] = random.standard_normal((inputs, outputs), "float32") / inputs**0.5
        weights[f"b{layer}"] = np.zeros(outputs, "float32")
    return weights


def logits(weights: Weights, images: Array) -> Array:
    return gelu(images @ weights["w1"] + weights["b1"]) @ weights["w2"] + weights["b2"]


def scaled_loss(weights: Weights, images: Array, labels: Array, scale: float) -> Array:
    """It divides by the size of the whole batch, so that the parts of one add up to its mean."""
    log_chances = log_softmax(logits(weights, images).astype("float32"))
    return -log_chances[np.arange(len(labels)), labels].sum() * (scale / BATCH_SIZE)


def split(batch: Batch, count: int) -> list[Batch]:
    return list(zip(*(np.array_split(part, count) for part in batch), strict=True))


def added(shares: list[Share]) -> Share:
    losses, gradients = zip(*shares, strict=True)
    with np.errstate(invalid="ignore"):  # a step that has overflowed is caught later
        return sum(losses), {name: sum(each[name] for each in gradients) for name in gradients[0]}


def share_of(batch: Batch, weights: Weights, scale: float, dtype: str, micro_batches: int) -> Share:
    """Computes in `dtype`, and accumulates over the micro-batches in float32."""
    working = {name: weight.astype(dtype) for name, weight in weights.items()}
    total: list[Share] = []
    for images, labels in split(batch, micro_batches):
        loss, found = opgen.value_and_grad(scaled_loss)(
            working, images.astype(dtype), labels, scale
        )
        unscaled = {name: gradient.astype("float32") / scale for name, gradient in found.items()}
        total = [added([*total, (float(loss) / scale, unscaled)])]
    return total[0]


@dataclass
class LossScale:
    """Keeps small gradients from vanishing in float16, and large ones from overflowing."""

    value: float = 2.0**20
    patience: int = 50
    good_steps: int = 0

    def accepts(self, gradients: Weights) -> bool:
        overflowed = any(FloatStatus()(gradient)[0] for gradient in gradients.values())
        self.good_steps = 0 if overflowed else self.good_steps + 1
        if overflowed:
            self.value /= 2
        elif self.good_steps % self.patience == 0:
            self.value *= 2
        return not overflowed


@contextmanager
def mapping(workers: int, scheduler: str | None) -> Iterator[Callable[..., Any]]:
    """A `map` that runs here, or on a Dask cluster."""
    if not workers:
        yield map
        return
    from dask.distributed import Client

    if scheduler:
        try:
            client = Client(scheduler)
        except (OSError, ValueError) as error:
            raise SystemExit(f"--scheduler: {error}") from None
    else:
        loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        client = Client(n_workers=workers, threads_per_worker=1, **loopback)
    with client:
        yield lambda function, parts: client.gather(client.map(function, parts, pure=False))


def train(data: Batch, options: argparse.Namespace) -> tuple[Weights, list[float]]:
    weights, losses, update = initial_weights(), [], AdamWeightDecay()
    moments = {name: (np.zeros_like(w), np.zeros_like(w)) for name, w in weights.items()}
    dtype, scaling = ("float16", LossScale()) if options.float16 else ("float32", None)
    steps_per_epoch = len(data[1]) // BATCH_SIZE
    with mapping(options.workers, options.scheduler) as run:
        for step, batch in enumerate(batches(data, options.epochs), 1):
            scale = scaling.value if scaling else 1.0
            work = partial(
                share_of,
                weights=weights,
                scale=scale,
                dtype=dtype,
                micro_batches=options.micro_batches,
            )
            loss, gradients = added(list(run(work, split(batch, options.workers or 1))))
            losses.append(loss)
            if scaling and not scaling.accepts(gradients):
                print(f"step {step} overflowed and is skipped; the scale is now {scaling.value:g}")
            else:
                for name, weight in weights.items():  # in place
                    settings = LEARNING_RATE, BETA1, BETA2, EPSILON, DECAY
                    update(weight, *moments[name], *settings, gradients[name])
            if step % steps_per_epoch == 0:
                mean = np.mean(losses[-steps_per_epoch:])
                print(
                    f"epoch {step // steps_per_epoch}/{options.epochs}: loss {mean:.4f}", flush=True
                )
    return weights, losses


def save_plot(losses: list[float], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    axes = figure.add_subplot(xlabel="step", ylabel="loss", yscale="log", title="Digits")
    axes.plot(range(1, len(losses) + 1), losses)
    figure.savefig(path)


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def plot_file(text: str) -> Path:
    """Checked before the training, not after it."""
    from matplotlib.backend_bases import FigureCanvasBase

    path = Path(text)
    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise argparse.ArgumentTypeError("must end in an image format, such as .png or .svg")
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {path.parent}")
    return path


def parse_options(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add = parser.add_argument
    add("--epochs", type=count, default=15, help="passes over the training data (default: 15)")
    add("--micro-batches", type=count, default=1, help="accumulate a gradient over this many parts")
    add("--float16", action="store_true", help="compute in float16, with dynamic loss scaling")
    add("--workers", type=count, help="share each batch among this many Dask workers")
    add("--scheduler", metavar="ADDRESS", help="use this Dask cluster, and not a local one")
    add("--plot", type=plot_file, metavar="FILE", help="save a plot of the loss")
    options = parser.parse_args(arguments)
    options.workers = options.workers or (2 if options.scheduler else 0)
    return options


def main() -> None:
    options = parse_options()
    training, (images, labels) = load_data()
    weights, losses = train(training, options)
    accuracy = np.mean(logits(weights, images).argmax(-1) == labels)
    print(f"accuracy on {len(labels)} held-out digits: {accuracy:.1%}")
    if options.plot:
        save_plot(losses, options.plot)


if __name__ == "__main__":
    main()
