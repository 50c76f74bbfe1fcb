"""The code in README.md and docs/ runs, or at least is sound."""

import ast
import doctest
import os
import re
import shlex
import subprocess
import sys
import textwrap
import tomllib
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from opgen_build.cli import main
from support import ROOT

GUIDE = ROOT / "docs" / "guide"
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
AT_A_TERMINAL = [GUIDE / "shipping.md", GUIDE / "speed.md"]
FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.DOTALL | re.MULTILINE)
# It needs an index and minutes. tests/specs_and_build/test_packaging.py builds such a wheel.
SLOW_STEP = "pip wheel -w dist .\n"


@pytest.fixture(autouse=True)
def unoptimised(monkeypatch):
    """Kernels compile much sooner so, and no page prints a time."""
    monkeypatch.setenv("CFLAGS", "-O0")


def blocks(page):
    found = FENCED.findall(page.read_text(encoding="utf-8"))
    return [(language, textwrap.dedent(text)) for _, language, text in found]


def each_page(marker, but=()):
    """The guide's pages are slow, since each compiles ops."""
    pages = [
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] if page.parent == GUIDE else [])
        for page in PAGES
        if marker in page.read_text(encoding="utf-8") and page not in but
    ]
    return pytest.mark.parametrize("page", pages)


@each_page(">>>", but=AT_A_TERMINAL)
def test_sessions_in_the_docs_run(page, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    text = page.read_text(encoding="utf-8").replace("\n```", "\n\n```")  # a fence is not output
    example = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    # torch.compile leaves names among the globals, and fails later if they are gone.
    assert runner.run(example, clear_globs=False).failed == 0


@pytest.mark.slow
def test_the_numba_kernel_of_the_guide_gives_what_its_op_does():
    pytest.importorskip("numba")
    (_, kernel), (_, session) = blocks(GUIDE / "numba.md")
    # In a process of its own, since Numba's threads would outlive the test.
    call = "print(round(energy(np.array([[0.0, 0], [3, 0], [0, 4]])), 4))"
    printed = subprocess.check_output([sys.executable, "-c", kernel + call], text=True)
    assert printed == f"{1 / 3 + 1 / 4 + 1 / 5:.4f}\n"
    assert printed in session


@each_page("```")
def test_python_and_toml_parse(page):
    for language, text in blocks(page):
        if language == "toml":
            tomllib.loads(text)
        elif language == "python" and ">>>" not in text:
            ast.parse(text)


def test_the_architecture_names_files_that_exist():
    text = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    named = set(re.findall(r"`([\w/]+(?:\.py|\.c|\.pxi|/))`", text))
    folders = "generator", "runtime", "generated", "op_specs", "templates", "tests", "scripts"
    paths = [path for folder in folders for path in (ROOT / folder, *(ROOT / folder).rglob("*"))]
    assert len(named) > 50
    assert {name for name in named if not any(path.match(name) for path in paths)} == set()


def ops_defined(text):
    """Empty for a fragment, such as a single key of an op."""
    document = yaml.load(text, yaml.BaseLoader)
    entries = document.items() if isinstance(document, dict) else ()
    return {name for name, keys in entries if isinstance(keys, dict) and "returns" in keys}


@each_page("```yaml", but=AT_A_TERMINAL)
@pytest.mark.slow
def test_whole_specs_have_no_faults(page, tmp_path, monkeypatch):
    """A spec may call the ops above it on its page, or define one of them anew."""
    monkeypatch.chdir(tmp_path)
    in_scope = {}
    for number, (language, text) in enumerate(blocks(page)):
        if language == "yaml" and (names := ops_defined(text)):
            Path(path := f"block{number}.yaml").write_text(text, encoding="utf-8")
            in_scope = {file: ops for file, ops in in_scope.items() if not ops & names}
            in_scope[path] = names
            result = CliRunner().invoke(main, ["check", *in_scope], catch_exceptions=False)
            assert result.exit_code == 0, result.output


class Reader:
    """Does what a page of the guide says, with a terminal and a Python prompt."""

    def __init__(self, folder):
        self.folder, self.session = folder, []
        # The commands of this Python, whether or not opgen is installed in it.
        python = shlex.quote(sys.executable)
        self.commands = (
            f'opgen() {{ {python} -m opgen_build "$@"; }}; pytest() {{ {python} -m pytest "$@"; }}'
        )

    def save(self, text):
        path = re.match(r"# (\S+)\n", text)[1]
        (self.folder / path).write_text(text, encoding="utf-8")

    def type(self, command, expected):
        if command.startswith("cd "):
            self.folder /= command.removeprefix("cd ")
            return
        shell = ["sh", "-c", f"{self.commands}; {command} 2>&1"]
        done = subprocess.run(shell, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout
        assert doctest.OutputChecker().check_output(expected, done.stdout, doctest.ELLIPSIS), (
            done.stdout
        )

    def finish_session(self):
        if not self.session:
            return
        (script := self.folder.parent / "session.txt").write_text("\n".join(self.session))
        self.session.clear()
        path = os.pathsep.join(["generated", *filter(None, [os.environ.get("PYTHONPATH")])])
        command = [sys.executable, "-W", "error", "-m", "doctest", "-o", "ELLIPSIS", script]
        environment = os.environ | {"PYTHONPATH": path}
        done = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("page", AT_A_TERMINAL, ids=lambda page: page.name)
def test_the_guide_works_in_order(page, tmp_path, monkeypatch):
    reader = Reader(tmp_path)
    for language, text in blocks(page):
        if language == "python":
            assert text.startswith(">>>")
            reader.session.append(text)
            continue
        reader.finish_session()
        if language == "yaml":
            reader.save(text)
        elif language == "console":
            for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                reader.type(*step.split("\n", 1))
        else:
            assert text == SLOW_STEP
    reader.finish_session()
    assert list(reader.folder.glob("generated/myops/_native.*.so"))
