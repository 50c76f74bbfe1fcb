"""The public names, signatures and flags of every release are still there."""

import re

import pytest
import yaml
from click.testing import CliRunner

import opgen
import opgen_build
from compatibility import changes, frozen, record, surface
from opgen import _abi1
from opgen._kernels import native as _native_kernels
from opgen_build.render.python_files import RUNTIME_REVISION
from support import ROOT

RELEASES = frozen.releases()


@pytest.fixture(scope="module")
def current():
    return surface.current()


@pytest.mark.parametrize("release", RELEASES, ids=str)
def test_nothing_is_removed_or_changed(release, current):
    if found := list(changes.breaks(release.surface, current)):
        advice = "Keep the old form beside the new one; see docs/compatibility.md."
        pytest.fail("\n".join([f"This breaks what {release} promised:", *found, advice]), False)


def test_additions_are_recorded(current):
    assert changes.additions(RELEASES[-1].surface, current) == frozen.read(frozen.UNRELEASED), (
        "A public name is kept for good. If you mean to add these, run "
        "`scripts/record-compatibility additions`, and commit unreleased.yaml."
    )


@pytest.mark.parametrize(
    ("part", "number"), [("opgen._abi1", "REVISION"), ("kernel table", "OG_TABLE_VERSION")]
)
def test_an_addition_for_generated_code_raises_its_number(current, part, number):
    added = changes.additions(RELEASES[-1].surface[part], current[part])
    assert not added or number in added, f"Raise {number}, so that an older opgen can refuse."


def test_the_generator_and_the_runtime_have_the_same_numbers(current):
    assert opgen.__version__ == opgen_build.__version__
    assert RUNTIME_REVISION == _abi1.REVISION
    assert current["kernel table"]["OG_TABLE_VERSION"] == _native_kernels.TABLE_VERSION


def test_opgen_shows_only_what_it_exports():
    assert {name for name in dir(opgen) if name[0] != "_"} - {"testing"} == set(opgen.__all__)


def test_the_manual_has_each_signature(current):
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"^\| \[`([^`]+)`\]", page, re.MULTILINE))
    expected = {"opgen_ops", "Primitive"}
    for module, prefix in [
        ("opgen", ""),
        *((m, f"{m}.") for m in ("opgen.testing", "opgen_build")),
    ]:
        for name, entry in current[module].items():
            if name not in ("Primitive", "__version__"):
                call = entry["__init__"] if isinstance(entry, dict) else entry
                expected.add(prefix + name + call)
    assert listed == expected
    for name in current["opgen"]["Primitive"] | current["op_info"]:
        assert name == "__init__" or re.search(rf"[`.]{name}[`(]", page), name


def test_the_sample_uses_every_key(current):
    """So that the next release freezes a use of each."""
    texts = (path.read_text(encoding="utf-8") for path in frozen.SAMPLE.glob("op_specs/*.yaml"))
    ops = [op for text in texts for part in yaml.safe_load_all(text) for op in part.values()]

    def keys(tables):
        return sorted({key for table in tables if isinstance(table, dict) for key in table})

    expected = current["spec keys"]
    assert keys(ops) == expected["op"]
    for key in "args", "returns":
        assert keys(entry for op in ops for entry in op.get(key, {}).values()) == expected[key]
    assert keys(op.get("args_signature") for op in ops) == expected["args_signature"]
    assert keys(op.get(key) for op in ops for key in ("function", "class")) == expected["class"]
    assert {op.get("vmap") for op in ops} >= set(expected["vmap"])


def test_a_release_is_not_recorded_twice(monkeypatch):
    monkeypatch.setattr(opgen, "__version__", RELEASES[0].version)
    result = CliRunner().invoke(record.main, ["release"])
    assert result.exit_code == 1
    assert "is kept for good" in result.stderr


@pytest.mark.parametrize(
    ("old", "new", "is_kept"),
    [
        ("(a, b=1)", "(a, b=1, c=2, *, d=3)", True),
        ("(a, *, out=None)", "(a=0, b=1, out=None)", True),
        ("(f, /, *args)", "(g, *args, k=1)", True),
        ("(a, b=1)", "(a, b=2)", False),
        ("(a, b=1)", "(a, b)", False),
        ("(a, b=1)", "(a)", False),
        ("(a, b=1)", "(a, c=1)", False),
        ("(a, b=1)", "(a, c=0, b=1)", False),
        ("(a, b=1)", "(a, *, b=1)", False),
        ("(a, b, /)", "(a, /)", False),
        ("(a)", "(a, /)", False),
        ("(a)", "(a, *, b)", False),
        ("(a, *rest)", "(a, b=1, *rest)", False),
        ("(a, **rest)", "(a, *, b=1, **rest)", False),
        (["x", "y"], ["x", "z", "y"], True),
        (["x", "y"], ["y", "x"], False),
        (["x", "y"], ["x"], False),
        ({"x": 1}, {"x": 2, "y": 0}, True),
        ({"x": 2}, {"x": 1}, False),
        ({"x": "switch"}, {"x": "value"}, False),
        ({"x": "switch"}, {}, False),
        ({"reserved names": {"x": ["a", "b"]}}, {"reserved names": {"x": ["a"]}}, True),
        ({"reserved names": {"x": ["a"]}}, {"reserved names": {"x": ["a", "b"]}}, False),
    ],
)
def test_what_counts_as_a_break(old, new, is_kept):
    assert (not list(changes.breaks(old, new))) == is_kept
