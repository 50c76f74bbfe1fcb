"""Rewords a formula's hints for a Python function, which has no spec and no bare `zeros`."""

from __future__ import annotations

import builtins
import re

from ..vocabulary import FUNCTIONS_OF

# Advice that only a spec can follow, and what a function can do instead.
_INSTEAD = {
    r"docs/formulas\.md lists them; a numpy body can call others": (
        "docs/loops.md lists what there is; write it with loops, or call it outside the op"
    ),
    r"a numpy or cython body can do more": "do the rest outside the op",
    r"in a numpy or cython body": "outside the op",
    r"from a numpy body": "from a plain function",
    r"add in index notation, as in ": "add in a loop over i, as in ",
    r", or list '\w+' under rw_write": "",
    r", or add it to args": ", or make it a parameter",
    r"; to let the caller choose an axis, give the op `along`": ", or pass it as a Python value",
    r"declare the tensor with a core dimension.*": "pass an array, whose axes any signature names",
    r", such as `x: tensor\[\.\.\., n\]`": ', such as the argument of @op("(n)")',
    r"the axes under `\.\.\.`;(.*)tensor\[\.\.\., n\]": r'the axes that a signature omits;\1"(n)"',
    r"list only integer dtypes in dtype_formats": "convert the floats with .astype(int)",
    r"leave \w+ out of dtype_formats": "pass a wider dtype",
    r", as in dtype_formats": "",
}
_OF_NUMPY = FUNCTIONS_OF["np"].keys() - vars(builtins).keys()
_BARE_CALL = re.compile(r"(?<![\w.])(\w+)\(")


def for_a_function(hint: str) -> str:
    for pattern, advice in _INSTEAD.items():
        hint = re.sub(pattern, advice, hint)
    return _BARE_CALL.sub(lambda call: "np." * (call[1] in _OF_NUMPY) + call[0], hint)
