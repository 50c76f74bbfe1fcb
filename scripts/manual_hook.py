"""The MkDocs hook that adds to the site what is not in docs/.

Pages are written to be read in the repository, so they link to files outside docs/. Each such file
becomes a page of the site, and README.md its home. The gallery page gets its specs and speeds here,
so that neither is stored twice.
"""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

import yaml
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files

LINK_TARGET = re.compile(r"(?<=\]\()[^\s()#:]+(?=[#)])")  # the path in [text](path#anchor)
GALLERY_CELL = re.compile(r"\**([\d.]+)\** (\w+), ([\d.,]+)( \?)?")  # ratio, peer, µs, busy machine
PEERS = {"numba": "Numba", "jax": "JAX", "numpy": "NumPy", "compile": "torch.compile"}
SPEED_HEAD = "| Timed | dtype | opgen | Fastest peer | Ratio |\n|---|---|--:|---|--:|"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    root = Path(config.config_file_path).parent
    waiting = {"README.md", *(f"docs/{file.src_uri}" for file in files.documentation_pages())}
    done: set[str] = set()
    while waiting:
        done.add(path := waiting.pop())
        text, linked = with_site_links(root, path, page_text(root, path))
        waiting |= {other for other in linked - done if not other.startswith("docs/")}
        if page := files.get_file_from_path(site_path(path)):
            page.content_string = text
        else:
            files.append(File.generated(config, site_path(path), content=text))
    return files


def site_path(path: str) -> str:
    """Where the site has the repository's file `path`."""
    if path == "README.md":
        return "index.md"
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    return f"repository/{path.removesuffix('.md')}.md"


def page_text(root: Path, path: str) -> str:
    text = (root / path).read_text(encoding="utf-8")
    if path == "docs/gallery.md":
        return "\n\n".join([text, *gallery(root)])
    if path.endswith(".md"):
        text = text.replace("```python\n>>>", "```pycon\n>>>")  # so output is not coloured as code
        # In a table's code, GitHub needs \| for a bar, and MkDocs would show the backslash.
        return re.sub(r"`[^`\n]+`", lambda code: code[0].replace(r"\|", "|"), text)
    return f"# `{path}`\n\n````{Path(path).suffix.removeprefix('.')}\n{text}\n````\n"


def with_site_links(root: Path, path: str, text: str) -> tuple[str, set[str]]:
    """The text of the page `path` with links that work in the site, and the files it links to."""
    linked = set()

    def relink(link: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), link[0]))
        if (root / target).is_dir():
            target = f"{target}/README.md"
        if target.startswith(("/", "../")) or not (root / target).is_file():
            return link[0]  # code, or a broken link, which MkDocs reports
        linked.add(target)
        return posixpath.relpath(site_path(target), posixpath.dirname(site_path(path)) or ".")

    return LINK_TARGET.sub(relink, text), linked


def gallery(root: Path) -> Iterator[str]:
    """Paragraphs with a section for each spec file, and in it each op's spec and speed."""
    measured = speeds((root / "docs" / "performance.md").read_text(encoding="utf-8"))
    for file in sorted((root / "examples" / "gallery" / "op_specs").glob("*.yaml")):
        yield f"## {file.stem.replace('_', ' ').capitalize()}"
        text = file.read_text(encoding="utf-8")
        ops = yaml.compose(text)
        for name, keys in ops.value if ops else ():
            if name.value not in measured:
                raise PluginError(f"docs/performance.md has no speed for the op '{name.value}'")
            yield f"### {name.value}"
            yield f"```yaml\n{text[name.start_mark.index : keys.end_mark.index].rstrip()}\n```"
            yield "\n".join([SPEED_HEAD, *measured[name.value]])


def speeds(performance: str) -> dict[str, list[str]]:
    """For each op of the gallery, the rows of its table, from the text of docs/performance.md."""
    rows: dict[str, list[str]] = {}

    def add(op: str, *cells: str) -> None:
        rows.setdefault(op.strip("`"), []).append(f"| {' | '.join(cells)} |")

    for op, dtype, *cells in table(performance, "The gallery"):
        for timed, cell in zip(("Value", "Value and gradient"), cells, strict=True):
            if found := GALLERY_CELL.fullmatch(cell):
                ratio, peer, time, busy = found.groups("")
                add(op, timed, dtype, f"{time} µs", PEERS.get(peer, peer), f"{ratio}×{busy}")  # noqa: RUF001
            elif cell:
                raise PluginError(f"docs/performance.md: cannot read '{cell}', a speed of '{op}'")
    for op, dtype, time, _, ratio in table(performance, "Special functions and complex numbers"):
        add(op, "Value and gradient", dtype, f"{time} ms", "JAX", ratio)
    return rows


def table(performance: str, heading: str) -> list[list[str]]:
    """The cells of the first table under a heading, without its head."""
    found = re.search(rf"^#+ {heading}\n(?:(?![|#]).*\n)*((?:\|.*\n)+)", performance, re.MULTILINE)
    if not found:
        raise PluginError(f"docs/performance.md has no table under '{heading}'")
    rows = found[1].splitlines()[2:]
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in rows]
