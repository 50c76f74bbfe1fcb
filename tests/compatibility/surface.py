"""Reads what programs, specs and built packages can depend on, as plain data."""

import inspect
import json
import re
import tempfile
import tomllib
from pathlib import Path

import click
import numpy as np
from click.testing import CliRunner

import opgen
import opgen.testing
import opgen_build
import opgen_ops
from compatibility import kernel_table
from opgen import _abi1
from opgen._verify.cases import RandomTensor
from opgen_build import config, limits
from opgen_build.analysis import conditions
from opgen_build.cli import main
from opgen_build.formula.front_end.vocabulary import BUILT_INS, FUNCTIONS_OF, METHODS
from opgen_build.formula.ir.expressions import CONSTANTS
from opgen_build.spec import dtypes, names, types
from support import ROOT

PRESENT = "present"


class _Text(str):
    __repr__ = str.__str__


def _default(value):
    if value is _abi1.REQUIRED:
        return _Text("REQUIRED")
    if isinstance(value, type) and value is not inspect.Parameter.empty:
        return _Text(("np." if issubclass(value, np.generic) else "") + value.__name__)
    return value


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty, default=_default(p.default)) for p in parameters]
    return str(inspect.Signature(bare)).replace("(self, /", "(self")


def members(kind):
    """Of a class, with those that only its annotations name."""
    found = {*dir(kind), *inspect.get_annotations(kind)}
    public = sorted(name for name in found if not name.startswith("_") or name == "__call__")
    values = {name: getattr(kind, name, None) for name in public}
    return {n: signature(v) if inspect.isfunction(v) else PRESENT for n, v in values.items()}


def module_surface(module):
    return {
        name: {"__init__": signature(value), **members(value)}
        if isinstance(value := getattr(module, name), type)
        else signature(value)
        for name in module.__all__
    }


def abi():
    """Generated code makes these objects and hands them on. It calls only a few methods."""
    values = {name: getattr(_abi1, name) for name in _abi1.__all__}
    ours = {
        name: signature(value)
        for name, value in values.items()
        if (inspect.isfunction(value) or isinstance(value, type))
        and value.__module__.partition(".")[0] == "opgen"
    }
    return {
        "REVISION": _abi1.REVISION,
        **dict.fromkeys(values, PRESENT),
        **ours,
        "NativeKernels.__getitem__": signature(_abi1.NativeKernels.__getitem__),
        "Primitive.__init_subclass__": signature(_abi1.Primitive.__init_subclass__),
        "Primitive._configure": signature(_abi1.Primitive._configure),
    }


def dtype_formats(info):
    """Without the attributes' columns, so that an op may gain one."""
    entries, rows = (*info.args, *info.returns), []
    for each in info.dtype_formats:
        columns = [dtype for dtype, e in zip(each, entries, strict=True) if "tensor" in e.type]
        rows.append(columns[0] if len(set(columns)) == 1 else " ".join(columns))
    return rows


def library():
    found = {}
    for name in sorted(opgen_ops.__all__, key=str.lower):
        if isinstance(value := getattr(opgen_ops, name), type):
            found[name] = {"__init__": signature(value), "__call__": signature(value.__call__)}
        else:
            info = value._find_op().info
            returns = ", ".join(entry.type for entry in info.returns)
            found[name] = {
                "call": signature(value),
                "returns": returns,
                "rows": dtype_formats(info),
            }
    return found


def command_surface(command):
    arguments = [
        f"*{p.name}" if p.nargs < 0 else p.name + "=None" * (not p.required)
        for p in command.params
        if isinstance(p, click.Argument)
    ]
    options = [p for p in command.params if isinstance(p, click.Option)]
    needed = [p.name for p in options if p.required]
    return {
        "needs": f"({', '.join(arguments + needed)})".replace("-", "_"),
        **{flag: "switch" if p.is_flag else "value" for p in options for flag in p.opts},
    }


def settings():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "op_specs").mkdir()
        default = config.load_config(Path(folder))
    return {
        "keys": sorted(config.SETTINGS),
        "keys of c": sorted(config.CSettings.__dataclass_fields__),
        "default specs": default.specs[0].name,
        "default output": default.output.name,
        "default package": default.package,
    }


def environment_variables():
    sources = [*ROOT.glob("runtime/**/*.py"), *ROOT.glob("generator/**/*.py")]
    text = "".join(path.read_text(encoding="utf-8") for path in sources)
    return sorted(set(re.findall(r'(?:environ\.get\(|environ\[|_words\()"([A-Z_]+)"', text)))


def distribution():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return {
        "commands": sorted(project["scripts"]),
        "extras": sorted(project["optional-dependencies"]),
        "hatch hooks": sorted(project["entry-points"]["hatch"]),
    }


def spec_keys():
    op = json.loads(CliRunner().invoke(main, ["schema"]).stdout)["additionalProperties"]
    keys = op["properties"]
    tables = {
        "op": op,
        **{key: keys[key]["additionalProperties"]["then"] for key in ("args", "returns")},
        **{key: keys[key] for key in ("args_signature", "function", "class")},
    }
    return {name: sorted(table["properties"]) for name, table in tables.items()} | {
        "arg_handler": sorted(tables["args"]["properties"]["arg_handler"]["enum"]),
        "vmap": sorted(keys["vmap"]["anyOf"][0]["enum"]),
    }


def spec_language():
    return {
        "types": sorted(types.BASES + types.CONTAINERS),
        "dtype groups": {name: " ".join(group) for name, group in dtypes.GROUPS.items()},
        "formula functions": sorted(BUILT_INS),
        "formula methods": sorted(METHODS),
        "formula functions of modules": {name: sorted(each) for name, each in FUNCTIONS_OF.items()},
        "formula constants": sorted(CONSTANTS),
        "functions in requires": sorted(conditions._FUNCTIONS),
        "tensors in examples": {"in_range": signature(RandomTensor.in_range)},
        "limits": {name: value for name, value in vars(limits).items() if type(value) is int},
    }


def reserved_names():
    tables = vars(names).items()
    return {name: sorted(table) for name, table in tables if isinstance(table, frozenset)}


def current():
    commands = {f"opgen {name}": command for name, command in sorted(main.commands.items())}
    return {
        "opgen": module_surface(opgen) | {"__version__": PRESENT},
        "opgen.testing": module_surface(opgen.testing),
        "opgen_build": module_surface(opgen_build),
        "op_info": members(type(opgen_ops.Softmax.op_info)),
        "commands": {n: command_surface(c) for n, c in ({"opgen": main} | commands).items()},
        "tool.opgen": settings(),
        "environment variables": environment_variables(),
        "distribution": distribution(),
        "spec keys": spec_keys(),
        "spec language": spec_language(),
        "reserved names": reserved_names(),
        "opgen._abi1": abi(),
        "kernel table": kernel_table.layout(),
        "opgen_ops": library(),
    }
