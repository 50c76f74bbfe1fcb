"""Imports go one way, as docs/architecture.md says."""

import ast
import graphlib
import importlib.util

import pytest

from support import ROOT

GENERATOR_LAYERS = [
    {"", "_loaded", "limits", "diagnostics", "files", "python_text"},
    {"spec"},
    {"formula", "cython_body"},
    {"analysis"},
    {"render"},
    {"native"},
    {"config", "fingerprint", "manifest", "output", "receipt", "build"},
    {"console", "loading", "project", "tools", "cli", "__main__"},
]
ENGINE = "opgen._engine"
BUILD_TOOLS = {"yaml", "jinja2", "click", "Cython"}
FRAMEWORKS = {"torch", "jax", "jaxlib", "pandas", "polars", "xarray", "dask"}


def statements(node, deferred):
    """The imports below `node`. Deferred ones are in a function, or only for type checkers."""
    for child in ast.iter_child_nodes(node):
        is_typing = isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING"
        if isinstance(child, ast.Import | ast.ImportFrom):
            yield child
        elif deferred or not (is_typing or isinstance(child, ast.FunctionDef)):
            yield from statements(child, deferred)


def imports(folder, package, deferred=True):
    """For each module, the modules that it imports."""
    root = ROOT / folder
    paths = {
        ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (root / package).rglob("*.py")
    }
    assert paths
    found = {}
    for module, path in paths.items():
        parent, found[module] = ".".join(path.parent.relative_to(root).parts), set()
        for node in statements(ast.parse(path.read_bytes()), deferred):
            names = [alias.name for alias in node.names]
            if isinstance(node, ast.ImportFrom):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), parent)
                whole = (f"{base}.{name}" for name in names)
                names = [name if name in {*paths, ENGINE} else base for name in whole]
            found[module].update(names)
    return found


def part(module, index):
    return [*module.split("."), ""][index]


def uses(graph, packages):
    return {(a, b) for a, targets in graph.items() for b in targets if part(b, 0) in packages}


def test_the_generator_imports_only_earlier_layers():
    level = {name: index for index, layer in enumerate(GENERATOR_LAYERS) for name in layer}
    pairs = uses(imports("generator", "opgen_build"), {"opgen_build"})
    upward = {(a, b) for a, b in pairs if level[part(b, 1)] > level[part(a, 1)]}
    assert upward == {("opgen_build", "opgen_build.loading")}  # `load`, when it is called


@pytest.mark.parametrize(
    ("folder", "package"), [("generator", "opgen_build"), ("runtime", "opgen")]
)
def test_no_modules_import_each_other(folder, package):
    graph = imports(folder, package, deferred=False)
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= set(graph)


def test_the_generator_imports_nothing_that_it_builds():
    assert not uses(imports("generator", "opgen_build"), {"opgen", "opgen_ops"})


def test_the_runtime_imports_no_build_tool():
    assert not uses(imports("runtime", "opgen"), {"opgen_build", *BUILD_TOOLS})


def test_one_table_of_the_runtime_names_the_library():
    naming = {
        path.name
        for path in (ROOT / "runtime" / "opgen").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Constant) and str(node.value).startswith("opgen_ops")
    }
    assert naming == {"_numpy_ops.py"}
    assert not uses(imports("runtime", "opgen"), {"opgen_ops"})


def test_only_bridges_import_frameworks():
    assert {part(a, 1) for a, _ in uses(imports("runtime", "opgen"), FRAMEWORKS)} == {"_bridges"}


def test_generated_code_reaches_the_runtime_through_one_module():
    pairs = uses(imports("generated", "opgen_ops"), {"opgen", "opgen_build", *BUILD_TOOLS})
    generated = {pair for pair in pairs if part(pair[0], 1) != "_helpers"}
    assert {a for a, _ in generated} == {"opgen_ops._runtime"}
    assert all(not part(b, 1).startswith("_") for _, b in pairs - generated)
