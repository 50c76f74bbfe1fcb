"""`opgen init`: names, folders, and how a project names opgen."""

import json
import tomllib

import pytest
from packaging.requirements import Requirement

from opgen_build.project import origin
from specs_and_build.project import contents, run
from support import ROOT

COMMIT = {"vcs": "git", "commit_id": "0123abc", "requested_revision": "main"}


def opgen_url(folder):
    settings = tomllib.loads((folder / "pyproject.toml").read_text())
    (dependency,) = settings["project"]["dependencies"]
    _, to_build = settings["build-system"]["requires"]
    assert dependency == to_build.replace(f"@{COMMIT['commit_id']}", "")
    assert Requirement(to_build).name == "opgen"
    return Requirement(to_build).url


@pytest.fixture
def install(project, monkeypatch):
    """Makes opgen seem to be installed, with the given text as its direct_url.json."""

    def with_record(text):
        monkeypatch.setattr(origin, "_GENERATOR", project.root / "site" / "opgen_build")
        project.write("site/opgen-0.1.0.dist-info/METADATA", "Name: opgen\nVersion: 0.1.0\n")
        if text is not None:
            project.write("site/opgen-0.1.0.dist-info/direct_url.json", text)

    return with_record


@pytest.mark.parametrize(("name", "package"), [("x", "x"), ("My-Ops.v2", "my_ops_v2")])
def test_a_new_project_builds(project, monkeypatch, name, package):
    (project.root / "x").mkdir()
    assert run("init", name).exit_code == 0
    assert opgen_url(project.root / name) == ROOT.resolve().as_uri()
    monkeypatch.chdir(name)
    assert f"Built generated/{package}: 1 op" in project.build("--no-native")


def test_the_example_names_the_schema(project):
    run("init", "mine")
    example = project.root / "mine/op_specs/swish.yaml"
    path = example.read_text().partition("\n")[0].removeprefix("# yaml-language-server: $schema=")
    assert (example.parent / path).read_text() == run("schema").stdout


@pytest.mark.parametrize(
    "name", ["", ".", "..", "a/b", "2fast", "my ops", "ops-", "_ops", "öps", 'a"b', "a\n", "Class"]
)
def test_bad_names(project, name):
    result = run("init", name)
    assert result.exit_code == 1
    assert "cannot name a project" in result.stderr
    assert not list(project.root.iterdir())


@pytest.mark.parametrize("name", ["opgen", "opgen-ops", "NumPy", "json", "yaml", "PyYAML", "torch"])
def test_taken_names(project, name):
    result = run("init", name)
    assert result.exit_code == 1
    assert f"the name '{name}' is taken" in result.stderr
    assert not list(project.root.iterdir())


@pytest.mark.parametrize("path", ["mine", "mine/pyproject.toml", "mine/.hidden"])
def test_nothing_is_overwritten(project, path):
    project.write(path, "precious")
    result = run("init", "mine")
    assert result.exit_code == 1
    assert "'mine' exists and is not an empty folder" in result.stderr
    assert contents(project.root) == {path: b"precious"}


@pytest.mark.parametrize(
    ("url", "details", "expected", "warning"),
    [
        ("https://h.test/o.git", {"vcs_info": COMMIT}, "git+https://h.test/o.git@0123abc", ""),
        ("ssh://git@h.test/o", {"vcs_info": COMMIT}, "git+ssh://git@h.test/o@0123abc", ""),
        ("ssh://me:secret@h.test/o", {"vcs_info": COMMIT}, "git+ssh://me@h.test/o@0123abc", "left"),
        (
            "https://secret@h.test:8/o",
            {"vcs_info": COMMIT, "subdirectory": "a b"},
            "git+https://h.test:8/o@0123abc#subdirectory=a%20b",
            "left out",
        ),
        ("file:///", {"vcs_info": COMMIT}, "git+file://localhost/@0123abc", ""),
        (
            "https://me:secret@h.test/o.whl?token=secret",
            {"archive_info": {"hashes": {"sha256": "ab"}}},
            "https://h.test/o.whl#sha256=ab",
            "left out",
        ),
        ("https://h.test/o", {"archive_info": {"hash": "md5=c"}}, "https://h.test/o#md5=c", ""),
        ("file:///", {"dir_info": {"editable": True}}, "file:///", ""),
        ('file:///a%20b c/{d}";', {"dir_info": {}}, "file:///a%20b%20c/%7Bd%7D%22%3B", "is gone"),
    ],
)  # fmt: skip
def test_opgen_is_named_by_its_origin(project, install, url, details, expected, warning):
    install(json.dumps({"url": url, **details}))
    result = run("init", "mine")
    assert opgen_url(project.root / "mine") == expected
    assert warning in result.stderr if warning else not result.stderr
    assert "secret" not in result.output + str(contents(project.root / "mine"))


@pytest.mark.parametrize("record", [None, "", "[]", "{}", '{"url": 3}', '{"url": "opgen"}'])
def test_with_no_known_origin_nothing_is_written(project, install, record):
    install(record)
    result = run("init", "mine")
    assert result.exit_code == 1
    assert "pip install --force-reinstall PATH_OR_URL" in result.stderr
    assert not (project.root / "mine").exists()
