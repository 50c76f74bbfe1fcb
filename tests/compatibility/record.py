"""Writes the records that the compatibility tests read. scripts/record-compatibility runs it."""

import os
import pickle
import shutil
import tempfile
from pathlib import Path

import click
import yaml

import opgen
import opgen_build
import opgen_ops
from compatibility import changes, frozen, surface
from opgen_build.analysis.package import analyse
from opgen_build.diagnostics import Report
from opgen_build.native.toolchain import INCLUDE
from opgen_build.render import native_files
from opgen_build.render.views import PackageView
from opgen_build.spec.library import read_library
from support import opgen as run_opgen

_UNRELEASED = "What was added since the last release, by scripts/record-compatibility additions."
_BUILT = shutil.ignore_patterns("__pycache__", "*.so", ".opgen-cache")


class _Dumper(yaml.SafeDumper):
    """A mapping has a line for each key, and a list of words or a long one fills its lines."""

    def represent_list(self, items):
        fills = len(items) > 16 or not any(" " in item for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=fills)


_Dumper.add_representer(list, _Dumper.represent_list)


def write(path, comment, data):
    text = yaml.dump(data, Dumper=_Dumper, sort_keys=False, width=100, allow_unicode=True)
    path.write_text(f"# {comment}\n{text}", encoding="utf-8")


def checked_surface():
    current = surface.current()
    for release in frozen.releases():
        if found := list(changes.breaks(release.surface, current)):
            raise click.ClickException("\n".join([f"this breaks release {release}:", *found]))
    return current


def write_native_sources(release):
    report = Report()
    library = read_library([release.project / "op_specs"], report)
    package = PackageView(analyse(library, frozen.PACKAGE, True, report))
    shutil.copytree(INCLUDE, release.native)
    files = native_files.render_formulas(package) | {
        "_native.pyx": native_files.render_cython(package.ops).text,
        "module.c": native_files.render_cython_stages(package.ops, "_native.c"),
        "table.c": native_files.render_table(package, ["baseline"]),
    }
    for name, text in files.items():
        (release.native / name).write_text(text, encoding="utf-8")


def pickles(release, cache):
    ops = frozen.import_file(frozen.PACKAGE, release.package / "__init__.py")
    os.environ["XDG_CACHE_HOME"] = str(cache)
    loaded = opgen_build.load(release.project / "op_specs")
    softmax = opgen_ops.Softmax(axis=0)
    return {
        "program": pickle.dumps(release.program.stored(ops)),
        "to_torch": pickle.dumps(opgen.to_torch(softmax)),
        "to_jax": pickle.dumps(opgen.to_jax(softmax)),
        "loaded": pickle.dumps(loaded.Gate(2)),
        "loaded from": Path(loaded.__file__).parent.relative_to(cache).as_posix(),
    }


@click.group()
def main():
    """Records what later releases must keep. See docs/compatibility.md."""


@main.command()
def additions():
    """List what was added since the last release."""
    added = changes.additions(frozen.releases()[-1].surface, checked_surface())
    write(frozen.UNRELEASED, _UNRELEASED, added)


@main.command()
def release():
    """Freeze this version's surface and sample, for good."""
    target = frozen.HERE / "releases" / opgen.__version__
    if target.exists():
        raise click.ClickException(f"{target} exists, and is kept for good; raise the version")
    current, comment = checked_surface(), f"Recorded from opgen {opgen.__version__}. Do not edit."
    with tempfile.TemporaryDirectory() as scratch:
        draft = frozen.Release(Path(scratch, opgen.__version__))
        shutil.copytree(frozen.SAMPLE, draft.project, ignore=shutil.ignore_patterns("generated"))
        if (done := run_opgen("build", cwd=draft.project)).returncode:
            raise click.ClickException(done.stderr)
        write_native_sources(draft)
        write(draft.folder / "surface.yaml", comment, current)
        write(draft.folder / "pickles.yaml", comment, pickles(draft, Path(scratch, "cache")))
        shutil.copytree(draft.folder, target, ignore=_BUILT)
    write(frozen.UNRELEASED, _UNRELEASED, {})
    click.echo(f"Recorded {target}")


if __name__ == "__main__":
    main(prog_name="scripts/record-compatibility")
