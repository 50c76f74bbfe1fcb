"""Compares two surfaces.

A mapping or a list may gain entries, a number may rise, and a signature may take more calls.
Any other text must stay as it is. The names that specs cannot use may only become fewer.
"""

import ast

MAY_ONLY_SHRINK = "reserved names"


class _Signature:
    def __init__(self, text):
        parsed = ast.parse(f"def _{text}: ...").body[0].args
        self.by_position = [arg.arg for arg in parsed.posonlyargs + parsed.args]
        self.by_name = {arg.arg for arg in parsed.args + parsed.kwonlyargs}
        self.more_positions, self.more_names = bool(parsed.vararg), bool(parsed.kwarg)
        defaults = [None] * (len(self.by_position) - len(parsed.defaults)) + parsed.defaults
        names = self.by_position + [arg.arg for arg in parsed.kwonlyargs]
        pairs = zip(names, defaults + parsed.kw_defaults, strict=True)
        self.defaults = {name: value and ast.unparse(value) for name, value in pairs}


def takes_the_same_calls(old_text, new_text):
    old, new = _Signature(old_text), _Signature(new_text)
    # A parameter that has only a position may change its name.
    now = dict(zip(old.by_position, new.by_position, strict=False)) | {n: n for n in old.by_name}
    added = new.defaults.keys() - now.values()
    return (
        [now.get(name) for name in old.by_position] == new.by_position[: len(old.by_position)]
        and old.by_name <= new.by_name
        and all(new.defaults[now[name]] == text for name, text in old.defaults.items() if text)
        and all(new.defaults[name] for name in added)
        # A new parameter would take what went to *args or **kwargs.
        and not (old.more_positions and (not new.more_positions or added & {*new.by_position}))
        and not (old.more_names and (not new.more_names or new.by_name - old.by_name))
    )


def _is_signature(value):
    return isinstance(value, str) and value.startswith("(")


def breaks(old, new, where=()):
    """A line for each thing in `old` that `new` does not keep."""
    place = ": ".join(where)
    if where == (MAY_ONLY_SHRINK,):
        for table, names in new.items():
            yield from (f"{place}: {n} is new" for n in names if n not in old.get(table, ()))
    elif isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key in new:
                yield from breaks(value, new[key], (*where, key))
            else:
                yield f"{': '.join([*where, key])} is gone"
    elif isinstance(old, list) and isinstance(new, list):
        if gone := [item for item in old if item not in new]:
            yield from (f"{place}: {item} is gone" for item in gone)
        elif [item for item in new if item in old] != old:
            yield f"{place} is in another order"
    elif not (
        old == new
        or (type(old) is type(new) is int and old < new)
        or (_is_signature(old) and _is_signature(new) and takes_the_same_calls(old, new))
    ):
        yield f"{place} was {old}, and is {new}"


def additions(old, new):
    """The part of `new` that `old` lacks."""
    found = {}
    for key, value in new.items():
        before = old.get(key)
        if isinstance(before, dict) and isinstance(value, dict):
            if more := additions(before, value):
                found[key] = more
        elif isinstance(before, list) and isinstance(value, list):
            if more := [item for item in value if item not in before]:
                found[key] = more
        elif before != value:
            found[key] = value
    return found
