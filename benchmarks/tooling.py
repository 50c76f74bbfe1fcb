"""The time to import, generate and rebuild, against peers within one run.

python benchmarks/tooling.py [MINDSPORE_OP_YAML]

The folder is mindspore/ops/op_def/yaml of MindSpore r2.7.rc1. Every figure is a whole process,
with byte code cached as in an installed package. Nothing is written to the checkout.
"""

import argparse
import importlib.util
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
BUILD = ("-m", "opgen_build", "build")
IMPORT_ROUNDS, BUILD_ROUNDS, COPIES = 21, 3, 10
GELU_SPEC, GELU_CONSTANT = "op_specs/nn/activations.yaml", "0.044715"
FAULTY_SPEC = "trans_data_op.yaml"  # it gives a key twice
# The name of an op, or the one that it gives its function or its class.
SPEC_NAME = re.compile(r"""^([\w\\]+(?= *:)| +name *: +['"]?\w+)""", re.MULTILINE)


class Run(NamedTuple):
    seconds: float
    peak_bytes: float
    output: str

    @property
    def ops(self) -> int:
        return int(re.findall(r": (\d+) ops, ", self.output)[0])


class Row(NamedTuple):
    what: str
    measured: str
    against: str
    ratio: float
    target: str


class Workspace:
    """Runs Python in a scratch folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.environment = os.environ | {"PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)

    def python(self, *arguments: str | Path) -> Run:
        with tempfile.TemporaryFile("w+") as log:
            start = time.perf_counter()
            child = subprocess.Popen(
                [sys.executable, *arguments],
                cwd=self.folder, env=self.environment, stdout=log, stderr=log,
            )  # fmt: skip
            _, child.returncode, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - start
            log.seek(0)
            output = log.read()
        if child.returncode:
            sys.exit(f"python {' '.join(map(str, arguments))} failed:\n{output}")
        return Run(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), output)

    def generate(self, specs: Path) -> Run:
        with tempfile.TemporaryDirectory(dir=self.folder) as empty:
            return self.python(*BUILD, specs, "--no-native", "-o", empty, "--package", "ms")


def median(runs: Sequence[Run]) -> Run:
    seconds, peaks, outputs = zip(*runs, strict=True)
    return Run(statistics.median(seconds), statistics.median(peaks), outputs[0])


def import_rows(space: Workspace) -> Iterator[Row]:
    statements = "from opgen_ops import GeLU", "import numpy"
    rounds = [[space.python("-c", code) for code in statements] for _ in range(IMPORT_ROUNDS + 1)]
    ours, numpy = (median(runs[1:]).seconds for runs in zip(*rounds, strict=True))
    against = f"`import numpy`, {numpy * 1e3:.0f} ms"
    yield Row(f"`{statements[0]}`", f"{ours * 1e3:.0f} ms", against, ours / numpy, "at most 1.5")


def renamed_copies(source: Path, target: Path, count: int) -> Path:
    for path in source.rglob("*.yaml"):
        for number in range(count if path.name != FAULTY_SPEC else 0):
            copy = target / str(number) / path.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            text = path.read_text("utf-8")
            copy.write_text(SPEC_NAME.sub(rf"\1_copy{number}", text) if number else text, "utf-8")
    return target


def torchgen_seconds_per_op(space: Workspace, torchgen: Path) -> tuple[float, int]:
    source = torchgen / "packaged" / "ATen"
    ops = (source / "native" / "native_functions.yaml").read_text("utf-8").count("\n- func:")
    space.python("-m", "torchgen.gen", "--help")  # caches its byte code
    folders = "-s", source, "-d", "aten", "--aoti-install-dir", "aoti"
    return space.python("-m", "torchgen.gen", *folders).seconds / ops, ops


def generation_rows(space: Workspace, mindspore: Path) -> Iterator[Row]:
    specs = renamed_copies(mindspore, space.folder / "once", 1)
    once = median([space.generate(specs) for _ in range(BUILD_ROUNDS + 1)][1:])
    per_op = once.seconds / once.ops
    if (torchgen := importlib.util.find_spec("torchgen")) and torchgen.origin:
        theirs, ops = torchgen_seconds_per_op(space, Path(torchgen.origin).parent)
        what = f"generating {once.ops} MindSpore specs, per op"
        against = f"`torchgen.gen` on {ops} ops, {theirs * 1e3:.2f} ms"
        yield Row(what, f"{per_op * 1e3:.2f} ms", against, per_op / theirs, "at most 0.5")
    else:
        print("Skipping the comparison with torchgen: torch is not installed.", file=sys.stderr)
    many = space.generate(renamed_copies(mindspore, space.folder / "many", COPIES))
    for what, field, unit, name in ("time", 0, 1, "s"), ("peak memory", 1, 2**20, "MiB"):
        large, small = (float(run[field]) / unit for run in (many, once))
        against = f"{once.ops} specs, {small:.1f} {name}"
        what = f"generating {many.ops} specs, {what}"
        yield Row(what, f"{large:.1f} {name}", against, large / small, f"about {COPIES} or less")


def rebuild_rows(space: Workspace) -> Iterator[Row]:
    for name in "op_specs", "generated":  # the checkout's objects spare a first, full build
        shutil.copytree(ROOT / name, space.folder / name)
    shutil.copy(ROOT / "pyproject.toml", space.folder)
    space.python(*BUILD)
    unchanged = [space.python(*BUILD) for _ in range(3 * BUILD_ROUNDS)]
    assert all("up to date" in run.output for run in unchanged)
    spec, edited = space.folder / GELU_SPEC, []
    for _ in range(BUILD_ROUNDS):
        spec.write_text(spec.read_text("utf-8").replace(GELU_CONSTANT, f"{GELU_CONSTANT}1", 1))
        edited.append(space.python(*BUILD))
    assert all(re.search(r" [1-9]\d* compiled", run.output) for run in edited)
    for case, runs, budget in ("no change", unchanged, 0.5), ("GELU's formula edited", edited, 5):
        run = median(runs)
        what = f"rebuilding the standard library ({run.ops} ops), {case}"
        measured, against = f"{run.seconds:.2f} s", f"a budget of {budget} s"
        yield Row(what, measured, against, run.seconds / budget, "about 1 or less")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("mindspore", nargs="?", type=Path, help="MindSpore's operator YAML")
    mindspore = parser.parse_args().mindspore
    if mindspore and not any(mindspore.rglob("*.yaml")):
        parser.error(f"there is no .yaml file in {mindspore}")
    with tempfile.TemporaryDirectory() as folder:
        space = Workspace(Path(folder))
        rows = list(import_rows(space))
        if mindspore:
            rows += generation_rows(space, mindspore)
        else:
            print("Skipping generation: give the folder of MindSpore's specs.", file=sys.stderr)
        rows += rebuild_rows(space)
    print("| What | opgen | Against | Ratio | Target |\n|---|---|---|---|---|")
    for row in rows:
        print(f"| {row.what} | {row.measured} | {row.against} | {row.ratio:.2f} | {row.target} |")


if __name__ == "__main__":
    main()
