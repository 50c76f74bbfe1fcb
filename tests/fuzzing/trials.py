"""Tries mutated formulas and functions. Each must give an op, or an error with a location.

    PYTHONPATH=tests python -m fuzzing.trials COUNT [--seed FIRST] [--call]

Each mutant gets a process with caps on memory and time. With --call, an accepted one is also
compiled, and called on awkward arguments. Findings are printed, and make the exit status 1.
"""

import argparse
import collections
import contextlib
import ctypes
import gc
import os
import re
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import numpy as np
import scipy.special

import opgen
from functions.plain import defined
from fuzzing.originals import Function, functions, mutant
from opgen_build import load, op
from opgen_build.analysis.package import analyse
from opgen_build.diagnostics import Report
from opgen_build.render.native_files import render_formulas
from opgen_build.render.python_files import render_package
from opgen_build.render.views import PackageView
from opgen_build.scipy_names import OF_SCIPY
from opgen_build.spec.library import read_library

MEMORY = 2**31  # bytes
LONGEST_COMPILED = 2000  # characters of a spec; the C compiler may take minutes for a long one
CALL_SECONDS = 0.2  # a mutant may loop for ever, and a signal must then end its call
# What became of a mutant, by the exit status of its process. Any other status is a finding.
OUTCOMES = {10: "not Python", 11: "refused", 12: "accepted", 13: "compiled", 14: "differentiated"}
_STATUS = {outcome: status for status, outcome in OUTCOMES.items()}
_LOCATED = re.compile(r".+:\d+:\d+: error: .+\n(  .*\n)*  hint: .")
_GLOBALS = {name: getattr(scipy.special, name) for name in OF_SCIPY}
_GLOBALS |= {name: getattr(np, name) for name in {*np.__all__} - {"round", "bool"}}
_GLOBALS |= {"norm": np.linalg.norm, "sigmoid": scipy.special.expit}
_ATTRIBUTES = {
    "int": [0, 1, 2, 3, -1, 40, 2**63 - 1, -(2**63)],
    "float": [0.0, 0.5, -3.0, np.inf, np.nan],
    "number": [0, 2, -0.5],
    "bool": [False, True],
    "str": ["a", "sum", "mean"],
}


class TooLongError(Exception):
    pass


def generated(text, path):
    """The spec of the op, or None if it is refused. Does all of a build but compiling."""
    path.write_text(text, encoding="utf-8")
    library = read_library([path], report := Report())
    package = analyse(library, "mutants", True, report)
    for found in report.diagnostics():
        assert 1 <= found.location.line <= len(found.location.source.lines) and found.hint, found
    if report.failures:
        assert any(found.severity == "error" for found in report.diagnostics())
        return None
    for name, source in render_package(view := PackageView(package)).items():
        compile(source, name, "exec")
    for source in render_formulas(view).values():
        source.encode()
    return library.ops[0]


def arguments(spec, rng):
    """Small, empty and odd shapes, and now and then values that no index may have."""
    attributes = {}
    for arg in spec.attributes:
        choices = _ATTRIBUTES.get(arg.type.base, [None])
        drawn = [choices[at] for at in rng.integers(len(choices), size=2)]
        if arg.default is None or (rng.random() < 0.3 and drawn[0] is not None):
            attributes[arg.name] = tuple(drawn) if arg.type.container else drawn[0]
    sizes = {name: int(rng.choice([0, 1, 2, 3, 4, 7, 17, 33, 70])) for name in spec.dimensions}
    loop, tensors = [(), (), (0,), (1,), (19,), (2, 3)][rng.integers(6)], {}
    for arg, dtype in zip(spec.tensors, spec.formats[-1].inputs, strict=True):
        core = [eval(dim.value, sizes | attributes) for dim in arg.type.core]
        values = 2 * rng.normal(size=[*loop * arg.type.loops, *(min(max(n, 0), 99) for n in core)])
        if rng.random() < 0.3:
            odd = rng.choice([-71, 70, 2.0**31, 2.0**62, -(2.0**63), np.inf, np.nan], values.shape)
            values = np.where(rng.random(values.shape) < 0.2, odd, values)
        tensors[arg.name] = np.array(values, order=rng.choice(["C", "C", "F"])).astype(dtype)
    return tensors, attributes


def differentiate(function, tensors, attributes):
    floats = {name: each for name, each in tensors.items() if each.dtype.kind == "f"}

    def call(*values):
        return function(**tensors | dict(zip(floats, values, strict=True)), **attributes)

    results, pullback = opgen.vjp(call, *floats.values())
    pullback(results)
    opgen.jvp(call, [*floats.values()], [*floats.values()])


def called(text, spec, seed):
    def interrupt(_, frame):
        """A first call also builds and imports, which may take their time."""
        files = (each.f_code.co_filename for each, _ in traceback.walk_stack(frame))
        if not any("opgen_build" in file or "importlib" in file for file in files):
            raise TooLongError

    if seed % 2:  # threads then share small arrays too
        os.environ["CFLAGS"] = f"{os.environ.get('CFLAGS', '')} -DOG_CHUNK_WORK=16.0"
    opgen.set_num_threads(3)
    function, rng, outcome = getattr(load(text), spec.name), np.random.default_rng(seed), "accepted"
    signal.signal(signal.SIGVTALRM, interrupt)
    expected = ValueError, IndexError, TypeError, MemoryError, OverflowError, TooLongError
    for _ in range(40):
        with contextlib.suppress(*expected), np.errstate(all="ignore"):
            try:
                signal.setitimer(signal.ITIMER_VIRTUAL, CALL_SECONDS, CALL_SECONDS)
                tensors, attributes = arguments(spec, rng)
                function(**tensors, **attributes)
                outcome = "compiled" if outcome == "accepted" else outcome
                if seed % 4 == 1:
                    differentiate(function, tensors, attributes)
                    outcome = "differentiated"
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return outcome


def outcome_of(given, folder, seed=None):
    """Raises for a finding. With a `seed` for its arguments, the op is called."""
    if isinstance(given, Function):
        try:
            with warnings.catch_warnings(action="ignore"):
                plain = defined(str(given), **_GLOBALS)
        except (SyntaxError, ValueError, RecursionError, MemoryError, NameError):
            return "not Python"
        try:
            given = op(plain).spec(*given.arguments.values())
        except TypeError as error:
            if not _LOCATED.match(str(error)):
                raise
            return "refused"
    if not (spec := generated(given, Path(folder, "op.yaml"))):
        return "refused"
    is_called = seed is not None and len(given) <= LONGEST_COMPILED
    return called(given, spec, seed) if is_called else "accepted"


def in_a_child(given, folder, seed, seconds):
    """The outcome, or None for a finding, which the child has then described."""
    sys.stdout.flush()
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status < 0:
            print(signal.strsignal(-status))
        return OUTCOMES.get(status)
    try:
        if not hasattr(ctypes.CDLL(None), "__sanitizer_set_report_path"):  # those reserve terabytes
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))
        signal.signal(signal.SIGXCPU, lambda *_: sys.exit(f"It took over {seconds} seconds"))
        os._exit(_STATUS[outcome_of(given, folder, seed)])
    except BaseException:  # noqa: BLE001
        print(traceback.format_exc(-6)[-3000:], flush=True)
    finally:
        os._exit(1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--seed", type=int, default=0, help="that of the first mutant")
    parser.add_argument("--seconds", type=int, default=30, help="of CPU time, for one mutant")
    parser.add_argument("--call", action="store_true")
    options, counts = parser.parse_args(), collections.Counter()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        outcome_of(functions()[0], folder)  # imports the compiler, once for all children
        gc.freeze()
        for seed in range(options.seed, options.seed + options.count):
            given = mutant(seed)
            outcome = in_a_child(given, folder, seed if options.call else None, options.seconds)
            counts[outcome or "findings"] += 1
            if not outcome:
                print(
                    f"That was seed {seed}:\n{str(given)[:2000]}\n".encode(
                        errors="replace"
                    ).decode()
                )
    print(", ".join(f"{name}: {counts[name]}" for name in (*OUTCOMES.values(), "findings")))
    return bool(counts["findings"])


if __name__ == "__main__":
    sys.exit(main())
