"""Differentiates a formula's text by running it in Python on dual numbers.

It knows only what the random programs use, and nothing of opgen.
"""

import numpy as np

from loops.as_python import NAMES, shape_of
from loops.signatures import parsed


class Dual:
    """A number with its gradient, its slope along one direction, and the gradient of that."""

    def __init__(self, value, gradient=0.0, slope=0.0, bend=0.0):
        self.value, self.gradient, self.slope, self.bend = value, gradient, slope, bend

    @property
    def parts(self):
        return self.value, self.gradient, self.slope, self.bend

    def __add__(self, other):
        if isinstance(other, np.ndarray):
            return NotImplemented
        return Dual(*(a + b for a, b in zip(self.parts, dual(other).parts, strict=True)))

    def __mul__(self, other):
        if isinstance(other, np.ndarray):
            return NotImplemented
        (a, da, sa, ba), (b, db, sb, bb) = self.parts, dual(other).parts
        return Dual(a * b, da * b + a * db, sa * b + a * sb, ba * b + da * sb + sa * db + a * bb)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self):
        return self * -1

    def __sub__(self, other):
        return self + -other

    def __rsub__(self, other):
        return -self + other

    def __mod__(self, whole):
        return Dual(self.value % whole, *self.parts[1:])

    def __int__(self):
        return int(self.value)


def _comparison(name):
    def compare(self, other):
        is_array = isinstance(other, np.ndarray)
        return NotImplemented if is_array else getattr(self.value, name)(dual(other).value)

    return compare


for _name in "lt", "le", "gt", "ge", "eq", "ne":
    setattr(Dual, f"__{_name}__", _comparison(f"__{_name}__"))


def dual(number):
    return number if isinstance(number, Dual) else Dual(float(number))


def _extreme(pick):
    """Ties share the derivative evenly."""

    def extreme(*given):
        items = [*given] if given[1:] else [*given[0]]
        best = pick(items)
        if not any(isinstance(item, Dual) for item in items):
            return best
        ties = [dual(item) for item in items if item == best]
        return Dual(dual(best).value, *(sum(ties) * (1 / len(ties))).parts[1:])

    return extreme


_ON_DUALS = NAMES | {
    "max": _extreme(max),
    "min": _extreme(min),
    "maximum": np.frompyfunc(_extreme(max), 2, 1),
    "sort": lambda a: np.sort(a, kind="stable"),
}


def _slice_results(signature, code, attributes, values, directions):
    """Each result as an array of duals. Their gradients run over all float arguments' elements."""
    args, _, returns = parsed(signature)
    names, units = _ON_DUALS | attributes, iter(np.eye(sum(each.size for each in directions)))
    sizes, directions = dict(attributes), iter(directions)
    for arg, value in zip(args, values, strict=True):
        sizes |= zip(arg.core, value.shape, strict=True)
        if value.dtype.kind == "f":
            pairs = zip(value.flat, next(directions).flat, strict=True)
            items = [Dual(float(x), next(units), float(d)) for x, d in pairs]
            value = np.array(items, object).reshape(value.shape)
        names[arg.name] = value.copy()
    names |= sizes | {each.name: np.zeros(shape_of(each, sizes), object)[()] for each in returns}
    exec(code, names)
    return [np.asarray(names[each.name], object) for each in returns]


def derivatives(signature, text, values, directions, cotangents):
    """The tangents, the second tangents, the gradients, and the gradients' tangents."""
    args, attributes, _ = parsed(signature)
    code, tensors = compile(text, "<formula>", "exec"), values[: len(args)]
    attributes = dict(zip(attributes, values[len(args) :], strict=True))
    floats = [a for a, value in zip(args, tensors, strict=True) if value.dtype.kind == "f"]
    loop = tensors[0].shape[: -len(args[0].core)]
    tangents, seconds = ([np.zeros(each.shape) for each in cotangents] for _ in range(2))
    gradients, bends = ([np.zeros(each.shape) for each in directions] for _ in range(2))
    for at in np.ndindex(loop):

        def sliced(declared, arrays, at=at):
            return [a[at] if arg.loops else a for arg, a in zip(declared, arrays, strict=True)]

        own = sliced(floats, directions)
        results = _slice_results(signature, code, attributes, sliced(args, tensors), own)
        along = np.concatenate([each.ravel() for each in own])
        total = Dual(0.0, 0 * along, 0.0, 0 * along)
        for index, result in enumerate(results):
            for place in np.ndindex(result.shape):
                item = dual(result[place])
                tangents[index][at + place] = item.slope
                seconds[index][at + place] = np.sum(item.bend * along)
                total += item * cotangents[index][at + place]
        cuts = np.cumsum([each.size for each in own])[:-1]
        for sums, flat in (gradients, total.gradient), (bends, total.bend):
            for target, part in zip(sliced(floats, sums), np.split(flat, cuts), strict=True):
                target += part.reshape(target.shape)
    return tangents, seconds, gradients, bends
