"""scripts/manual_hook.py completes the site. CI builds the real one, in strict mode."""

import re
import runpy

import pytest
import yaml
from mkdocs.commands.build import build
from mkdocs.config import load_config
from mkdocs.exceptions import Abort, PluginError

from support import ROOT

HOOK = ROOT / "scripts" / "manual_hook.py"
SPECS = "examples/gallery/op_specs"
PERFORMANCE = """\
### The gallery

| Workload | dtype | Value | Value and gradient |
|---|---|---|---|
| first | float32 | 2.10 jax, 565 | **0.68** compile, 3,067 ? |
| second | float32 | 1.44 numba, 2.5 |  |

## Special functions and complex numbers

Some words.

| Op | dtype | opgen, ms | JAX, ms | Ratio |
|---|---|---|---|---|
| `third` | float64 | 12.1 | 52.3 | 4.34x |
"""


def save(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text, encoding="utf-8")


def gallery(root):
    return runpy.run_path(HOOK)["page_text"](root, "docs/gallery.md")


def build_site(root, files):
    """Gives the site's folder, for a repository with our settings and these files."""
    settings = yaml.safe_load((ROOT / "mkdocs.yml").read_text(encoding="utf-8"))
    settings |= {"hooks": [str(HOOK)], "nav": ["index.md", "guide/a.md"], "watch": []}
    save(root, files | {"mkdocs.yml": yaml.safe_dump(settings)})
    build(load_config(str(root / "mkdocs.yml"), strict=True, use_directory_urls=False))
    return root / "site"


def test_the_gallery_has_every_spec_once():
    blocks = re.findall(r"^```yaml\n(.*?)^```$", gallery(ROOT), re.DOTALL | re.MULTILINE)
    texts = [file.read_text(encoding="utf-8") for file in sorted((ROOT / SPECS).glob("*.yaml"))]
    specs = [{name: keys} for text in texts for name, keys in yaml.safe_load(text).items()]
    assert [yaml.safe_load(block + "\n") for block in blocks] == specs != []


def test_the_gallery_takes_its_speeds_from_the_performance_page(tmp_path):
    specs = "".join(f"{name}:\n  formula: y = x\n" for name in ("first", "second", "third"))
    save(tmp_path, {"docs/gallery.md": "", "docs/performance.md": PERFORMANCE})
    save(tmp_path, {f"{SPECS}/some.yaml": specs})
    text = gallery(tmp_path).replace("\N{MULTIPLICATION SIGN}", "x")
    assert re.findall(r"^(?:###|\| Value).*", text, re.MULTILINE) == [
        "### first",
        "| Value | float32 | 565 µs | JAX | 2.10x |",
        "| Value and gradient | float32 | 3,067 µs | torch.compile | 0.68x ? |",
        "### second",
        "| Value | float32 | 2.5 µs | Numba | 1.44x |",
        "### third",
        "| Value and gradient | float64 | 12.1 ms | JAX | 4.34x |",
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("| first", "| other", "no speed for the op 'first'"),
        ("2.10 jax, 565", "fast", "cannot read 'fast'"),
        ("The gallery", "Examples", "no table under 'The gallery'"),
    ],
)
def test_a_missing_speed_stops_the_build(tmp_path, old, new, message):
    save(tmp_path, {"docs/gallery.md": "", "docs/performance.md": PERFORMANCE.replace(old, new)})
    save(tmp_path, {f"{SPECS}/some.yaml": "first:\n  formula: y = x\n"})
    with pytest.raises(PluginError, match=message):
        gallery(tmp_path)


def test_links_out_of_the_docs_work_in_the_site(tmp_path):
    files = {
        "README.md": "# Home\n[in](docs/guide/a.md#job)",
        "docs/guide/a.md": "# Job\n[home](../../README.md) [folder](../../demo/) `f[0](x)`",
        "demo/README.md": "# Demo\n[back](../docs/guide/a.md) [code](run.py)",
        "demo/run.py": "marker_in_code",
    }
    site = build_site(tmp_path, files)
    for page, parts in {
        "index.html": ['"guide/a.html#job">in<'],
        "guide/a.html": [
            '"../index.html">home<',
            '"../repository/demo/index.html">folder<',
            "](x)",
        ],
        "repository/demo/index.html": ['"../../guide/a.html">back<', '"run.py.html">code<'],
        "repository/demo/run.py.html": ["marker_in_code"],
    }.items():
        html = (site / page).read_text(encoding="utf-8")
        assert [part for part in parts if part not in html] == []
        assert not re.search(r'<(script|link|img)\b[^>]*"(https?:)?//', html)


def test_a_bar_in_a_table_shows_as_on_github(tmp_path):
    site = build_site(tmp_path, {"README.md": "| A |\n|---|\n| `a \\| b` |", "docs/guide/a.md": ""})
    assert "<td><code>a | b</code></td>" in (site / "index.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("target", ["../../lost.py", "../../README.md#lost", "lost.md"])
def test_a_broken_link_stops_the_build(tmp_path, target):
    with pytest.raises(Abort, match="1 warnings"):
        build_site(tmp_path, {"README.md": "# Home", "docs/guide/a.md": f"[link]({target})"})
