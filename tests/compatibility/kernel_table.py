"""The layout of opgen_kernel.h, as the C compiler sees it. It is the same on 64-bit systems."""

import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

from opgen_build.native.toolchain import INCLUDE

COMPILER = shlex.split(os.environ.get("CC") or "cc")
MAY_GROW = "og_tile"  # the engine makes it, and a kernel only reads the fields that it knows


def _facts(header):
    """For each: a type's name, a text, and a C expression for the number that ends the text."""
    for name, body in re.findall(r"enum (\w+) \{(.*?)\}", header, re.DOTALL):
        for member in re.findall(r"OG_\w+", body):
            yield name, f"{member} =", member
    for body, name in re.findall(r"typedef \w+ \{(.*?)\} (\w+);", header, re.DOTALL):
        for declaration in body.split(";")[:-1]:
            text = " ".join(declaration.split())
            fields = re.findall(r"\(\*(\w+)\)", text) or re.findall(
                r"(\w+)(?:\[\w+\])?(?:,|$)", text
            )
            for field in fields:
                label = text if len(fields) == 1 else f"{text.split()[0]} {field}"
                yield name, f"{label} at", f"offsetof({name}, {field})"
        if name != MAY_GROW:
            yield name, "size", f"sizeof({name})"
    yield "outcomes", "OG_DONE =", "OG_DONE"


def layout():
    header = (INCLUDE / "opgen_kernel.h").read_text(encoding="utf-8")
    facts = list(_facts(re.sub(r"/\*.*?\*/", "", header, flags=re.DOTALL)))
    expressions = ["OG_TABLE_VERSION", *(expression for _, _, expression in facts)]
    prints = "".join(f'printf("%ld ", (long){expression});' for expression in expressions)
    source = f'#include <stdio.h>\n#include "opgen_kernel.h"\nint main(void) {{ {prints} }}'
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "layout")
        command = [*COMPILER, f"-I{INCLUDE}", "-x", "c", "-", "-o", program]
        subprocess.run(command, input=source, text=True, check=True)
        version, *numbers = subprocess.check_output([program], text=True).split()
    found = {"OG_TABLE_VERSION": int(version)}
    for (name, text, _), number in zip(facts, numbers, strict=True):
        found.setdefault(name, []).append(f"{text} {number}")
    return found
