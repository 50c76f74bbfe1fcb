"""A short way to write specs.

A signature reads `x[n] ids[n]:int64 z[!m,d] k=int -> y[k]`. A tensor is float64 unless it names a
dtype, and has loop dimensions unless its shape starts with `!`. One that ends in `?` is optional.
"""

import functools
import re
import textwrap
from typing import NamedTuple


class Tensor(NamedTuple):
    name: str
    core: tuple
    dtype: str
    loops: bool
    optional: bool


@functools.cache
def parsed(signature):
    """The tensor arguments, the attributes' types by name, and the returns."""

    def tensor(word):
        name, bang, core, dtype = re.match(r"(\w+)(?:\[(!?)(.*)\])?(?::(\w+))?", word).groups()
        core = tuple(re.findall(r"(?:[^,(]|\(.*?\))+", core or ""))
        return Tensor(name, core, dtype or "float64", not bang, word.endswith("?"))

    args, returns = (side.split() for side in signature.split("->"))
    attributes = dict(word.split("=") for word in args if "=" in word)
    return [tensor(w) for w in args if "=" not in w], attributes, [*map(tensor, returns)]


def spec(signature, formula, **keys):
    def declared(tensor):
        text = f"tensor[{', '.join(['...'] * tensor.loops + [*tensor.core])}]"
        return {"dtype": text, "default": None} if tensor.optional else text

    args, attributes, returns = parsed(signature)
    return {
        "args": {each.name: declared(each) for each in args} | attributes,
        "returns": {each.name: declared(each) for each in returns},
        "dtype_formats": [[each.dtype for each in (*args, *returns)]],
        "formula": textwrap.dedent(formula).strip() + "\n",
        **keys,
    }
