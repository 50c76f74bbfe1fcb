"""The command line."""

import argparse
from pathlib import Path

from . import __doc__ as description
from .model import network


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
    parser = argparse.ArgumentParser("training", description=description)
    add, add_one = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("--epochs", type=count, default=15, help="passes over the training data (default: 15)")
    add(
        "--micro-batches",
        type=count,
        help="accumulate a gradient over this many parts (default: 1, or 2 for each stage)",
    )
    add("--float16", action="store_true", help="compute in float16, with dynamic loss scaling")
    add("--sparse", action="store_true", help="give the embedding a sparse gradient")
    add_one("--workers", type=count, help="share each batch among this many Dask workers")
    add_one(
        "--stages",
        type=int,
        choices=range(1, len(network(False)) + 1),
        help="put the layers on this many Dask workers, as a pipeline",
    )
    add("--scheduler", metavar="ADDRESS", help="use this Dask cluster, and not a local one")
    add("--log-dir", type=Path, metavar="FOLDER", help="write summaries for TensorBoard")
    add("--plot", type=plot_file, metavar="FILE", help="save a plot of the loss")
    options = parser.parse_args(arguments)
    if options.scheduler and not options.stages:
        options.workers = options.workers or 2
    options.micro_batches = options.micro_batches or 2 * (options.stages or 0) or 1
    return options
