"""Imports go one way, as docs/architecture.md says."""

import ast
import graphlib
import importlib.util
import re
from collections import Counter, defaultdict

import pytest

from support import ROOT

# For each folder, its parts from the bottom up. A part imports only its own layer and those below.
LAYERS = {
    "opgen_build": [
        {"", "limits", "diagnostics", "files", "python_text", "scipy_names"},
        {"spec"},
        {"formula", "cython_body"},
        {"analysis"},
        {"render"},
        {"native"},
        {"config", "fingerprint", "manifest", "output", "last_build", "build"},
        {"on_demand"},
        {"_loaded", "functions", "loading_whole"},
        {"console", "loading", "project", "tools", "cli", "__main__"},
    ],
    "opgen_build.formula": [
        {"ir"},
        {"stability"},
        {"derivatives"},
        {"scheduling"},
        {"back_ends"},
        {"arrays"},
        {"front_end"},
    ],
    "opgen": [
        {"_engine", "_pinning"},
        {"_core"},
        {"_calls"},
        {"_kernels"},
        {"_numpy"},
        {"_transforms"},
        {"_control"},
        {"_bridges"},
        {"_verify"},
        {"_bench"},
        {"", "_abi1", "testing"},
    ],
}
HOMES = {"opgen_build": "generator", "opgen": "runtime"}
ON_FIRST_CALL = {"opgen_build.loading", "opgen_build.functions.function_op"}  # of `load` and `op`
MOST_MODULES = 18
ENGINE = "opgen._engine"
BUILD_TOOLS = {"yaml", "jinja2", "click", "Cython"}
FRAMEWORKS = {"torch", "jax", "jaxlib", "pandas", "polars", "xarray", "dask"}


def imports(folder, package):
    """For each module, the modules that it imports, also in functions and for types."""
    root = ROOT / folder
    paths = {
        ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (root / package).rglob("*.py")
    }
    assert paths
    found = {}
    for module, path in paths.items():
        parent, found[module] = ".".join(path.parent.relative_to(root).parts), set()
        for node in ast.walk(ast.parse(path.read_bytes())):
            if not isinstance(node, ast.Import | ast.ImportFrom):
                continue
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


@pytest.mark.parametrize("folder", LAYERS)
def test_a_layer_imports_only_those_below(folder):
    level = {name: index for index, layer in enumerate(LAYERS[folder]) for name in layer}
    package, depth = part(folder, 0), folder.count(".") + 1
    pairs = uses(imports(HOMES[package], package), {package})
    inside = {pair for pair in pairs if all(f"{end}.".startswith(f"{folder}.") for end in pair)}
    assert {part(end, depth) for pair in inside for end in pair} >= level.keys() - {"", "__main__"}
    upward = {(a, b) for a, b in inside if level[part(b, depth)] > level[part(a, depth)]}
    assert upward <= {("opgen_build", each) for each in ON_FIRST_CALL}


@pytest.mark.parametrize("package", HOMES)
def test_no_modules_import_each_other(package):
    graph = imports(HOMES[package], package)
    graph[package] -= ON_FIRST_CALL
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= set(graph)


def test_no_files_of_the_engine_include_each_other():
    graph = defaultdict(set)
    for path in ROOT.glob("runtime/engine/*.[ch]"):
        graph[path.stem] |= set(re.findall(r'#include "(\w+)\.h"', path.read_text())) - {path.stem}
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert order.index("transfer") < order.index("engine") < order.index("summing")


def test_no_folder_has_too_many_modules():
    sources = (path for home in HOMES.values() for path in (ROOT / home).rglob("*.py"))
    sizes = Counter(path.parent for path in sources)
    assert max(sizes.values()) <= MOST_MODULES, sizes.most_common(3)


def test_only_the_front_end_of_the_compiler_knows_specs():
    pairs = uses(imports("generator", "opgen_build"), {"opgen_build"})
    knowing = {a for a, b in pairs if part(a, 1) == "formula" and part(b, 1) == "spec"}
    assert {part(module, 2) for module in knowing} == {"front_end"}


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
    assert naming == {"numpy_ops.py"}
    assert not uses(imports("runtime", "opgen"), {"opgen_ops"})


def test_only_bridges_import_frameworks():
    assert {part(a, 1) for a, _ in uses(imports("runtime", "opgen"), FRAMEWORKS)} == {"_bridges"}


def test_generated_code_reaches_the_runtime_through_one_module():
    pairs = uses(imports("generated", "opgen_ops"), {"opgen", "opgen_build", *BUILD_TOOLS})
    generated = {pair for pair in pairs if part(pair[0], 1) != "_helpers"}
    assert {a for a, _ in generated} == {"opgen_ops._runtime"}
    assert all(not part(b, 1).startswith("_") for _, b in pairs - generated)
