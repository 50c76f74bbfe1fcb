"""Seeded random formulas with loops, branches, slices, gathers and scatters.

All values are small whole numbers, so every order of adding gives the same bits, and a result must
equal Python's exactly.
"""

import random
from contextlib import contextmanager

import numpy as np

import opgen
from loops.as_python import run
from loops.differences import assert_near, in_floats, in_one, noise
from loops.duals import derivatives
from loops.signatures import spec

VECTORS = {"n": ["a", "b", "y"], "m": ["c"]}  # those that a program may change
GIVEN = {"n": "x", "m": "v"}
START = """\
a, b, c, h, w = x.copy(), zeros(n, x.dtype), v * 2, g + 1, x[1:] * 2
p, q, k = 0, sum(v), t
def bend(u, by=2):
    if sum(u) > by:
        return u - by
    return u[::-1] * by
"""
END = """\
y, z = y + a - 2 * b, z + h + c[:, None]
s = p + 3 * q + 5 * k + sum(w * (arange(len(w)) % 5 + 1))
"""
# n, m and the loop dimensions: empty, odd, and longer than a vector.
SIZES = [(0, 3, ()), (1, 1, (5,)), (3, 0, (2,)), (5, 4, (19,)), (19, 3, ()), (2, 17, (2,))]
# Past the sizes of a tile. Only for programs that nest so little that Python is quick.
LARGE_SIZES = [(70, 13, ()), (21, 37, ())]
# The one refusal that a random program may meet, since it also writes through views.
ALIASING = ("in Python this would also change", "this would write to the argument")


class Program:
    def __init__(self, seed, derivatives=None):
        """With `derivatives`, the value of that key, it is in float64 and has more products."""
        self.random = random.Random(seed)
        self.dtype = self.pick("float64", "float64", "float32", "int64")
        self.is_derived = derivatives is not None
        self.dtype = "float64" if self.is_derived else self.dtype
        self.counters = []  # the open loops' variables, each with the dimension that it stays in
        self.numbers, self.depth, self.in_loop = iter(range(10**6)), 0, False
        self.deepest = 0  # the most counters that were open at once
        self.has_views = self.random.random() < 0.2
        self.updates = self.random.random() < 0.25 and not self.is_derived  # x is written in place
        pairs = self.block(self.random.randint(1, 4))
        self.formula, self.python = (
            START
            + "".join(f"{pair[side]}\n" for pair in pairs)
            + "x = x - 1\n" * self.updates
            + END
            for side in (0, 1)
        )
        self.sizes = SIZES + LARGE_SIZES * (self.deepest < 3 and not self.is_derived)
        own = f":{self.dtype}"
        self.signature = (
            f"x[n]{own} v[m]{own} g[{self.pick('', '', '!')}m,n]{own} ids[n]:int64 t=int"
            f" -> y[n]{own} z[m,n]{own} s{own}{f' x[n]{own}' * self.updates}"
        )
        keys = {"args_signature": {"rw_write": "x"}} if self.updates else {}
        keys |= {"derivatives": derivatives} if self.is_derived else {"non-differentiable": True}
        self.spec = spec(self.signature, self.formula, **keys)

    def pick(self, *options):
        return self.random.choice(options)

    def one_of(self, *makers):
        return self.pick(*makers)()

    @contextmanager
    def counting(self, *counters):
        self.counters += counters
        self.deepest = max(self.deepest, len(self.counters))
        yield
        del self.counters[-len(counters) :]

    def name(self):
        return f"i{next(self.numbers)}"

    def whole(self, depth=1):
        """A small integer of any sign."""
        leaves = ["k", "t", "n", "m", "1", "2", "-1", *(name for name, _ in self.counters * 2)]
        if depth <= 0:
            return self.pick(*leaves)
        return self.one_of(
            lambda: self.whole(0),
            lambda: f"({self.whole(depth - 1)} {self.pick('+', '-')} {self.whole(0)})",
            lambda: f"({self.whole(depth - 1)} {self.pick('//', '%', '*')} {self.pick(2, 3)})",
            lambda: f"{self.pick('min', 'max')}({self.whole(0)}, {self.whole(depth - 1)})",
            lambda: f"int({self.scalar(depth - 1)} % 5)",
        )

    def index(self, size, depth=1):
        """An index that is in range, unless the axis is empty."""
        own = [name for name, within in self.counters if within == size]
        if own and self.random.random() < 0.85:
            i = self.pick(*own)
            gathers = [f"ids[{i}]"] * (size == "n")
            return self.pick(i, i, i, f"{i} - 1", f"-1 - {i}", f"({i} + 1) % {size}", *gathers)
        return self.pick("0", "-1", f"{size} // 2", f"{self.whole(depth)} % max({size}, 1)")

    def array(self, size):
        return self.pick(GIVEN[size], *VECTORS[size])

    def span(self):
        """Any slice."""
        start, stop = (self.pick("", self.whole(0), self.whole()) for _ in range(2))
        return f"{start}:{stop}{self.pick('', '', ':2', ':-1', ':-3', ':1 + abs(k)')}"

    def condition(self, depth=1):
        def compared(make):
            return f"{make(depth - 1)} {self.pick('<', '>=', '==', '!=', '>')} {make(depth - 1)}"

        if depth <= 0:
            return compared(self.pick(self.whole, self.scalar))
        return self.one_of(
            lambda: compared(self.scalar),
            lambda: compared(self.whole),
            lambda: f"({self.condition(0)} {self.pick('and', 'or')} not {self.condition(0)})",
            lambda: f"{self.pick('any', 'all')}({self.vector(self.pick('n', 'm'), 0)} > 1)",
        )

    def scalar(self, depth=2):
        size = self.pick("n", "n", "m")
        if depth <= 0:
            grid = self.pick("g", "h", "z")
            return self.one_of(
                lambda: self.pick("p", "q", "3", "-2", self.whole(0)),
                lambda: f"{self.array(size)}[{self.index(size, 0)}]",
                lambda: f"{self.array(size)}[{self.index(size, 0)}]",
                lambda: f"{grid}[{self.index('m', 0)}, {self.index('n', 0)}]",
            )
        depth -= 1
        return self.one_of(
            lambda: self.scalar(0),
            lambda: f"({self.scalar(depth)} {self.pick('+', '-')} {self.scalar(depth)})",
            lambda: f"{self.pick('max', 'min')}({self.scalar(depth)}, {self.scalar(depth)})",
            lambda: f"({self.scalar(depth)} if {self.condition(depth)} else {self.scalar(depth)})",
            lambda: f"(sum({self.ragged(depth)}) % 23)",
            lambda: f"{self.pick('max', 'min', 'argmax')}({self.vector(size, depth)})",
            lambda: f"({self.vector(size, depth)} @ {self.array(size)} % 23)",
            lambda: self.generator(size, depth),
            lambda: self.guarded(size),
            *[lambda: f"({self.scalar(depth)} * {self.scalar(0)} % 23)"] * 2 * self.is_derived,
        )

    def guarded(self, size):
        at = self.whole(0)
        return f"({self.array(size)}[{at} + 1] if -{size} <= {at} + 1 < {size} else 7)"

    def generator(self, size, depth):
        name = self.name()
        bounds = self.bounds(size)
        with self.counting((name, size)):
            test = self.pick("", "", f" if {self.condition(0)}")
            return f"(sum({self.scalar(depth)} for {name} in {bounds}{test}) % 23)"

    def bounds(self, size):
        """A range of indices into an axis."""
        inner = [name for name, within in self.counters if within == size]
        return self.pick(
            *[f"range({size})"] * 3,
            f"range(1, {size})",
            f"reversed(range({size}))",
            f"range({size} - 1, -1, -2)",
            f"range(min({self.whole(0)}, {size}))",
            *(self.pick(f"range({i} + 1)", f"range({i}, {size})") for i in inner),
        )

    def ragged(self, depth):
        """A vector of any length."""
        size = self.pick("n", "m")
        vector = self.vector(size, depth)
        return self.one_of(
            lambda: f"{vector}[{self.span()}]",
            lambda: f"{vector}[{self.vector(size, 0)} > {self.scalar(0)}]",
            lambda: f"concatenate([w[:3], {vector}[{self.span()}]])",
            lambda: f"{self.matrix(depth)}[{self.span()}, {self.span()}].reshape(-1)",
            lambda: f"w[{self.span()}]",
        )

    def vector(self, size, depth=2):
        if depth <= 0:
            return self.array(size)
        depth -= 1
        other, axis = ("m", 0) if size == "n" else ("n", 1)

        def same():
            return self.vector(size, depth)

        def listed():
            with self.counting((name := self.name(), size)):
                return f"array([{self.scalar(depth)} for {name} in range({size})], x.dtype)"

        return self.one_of(
            lambda: f"({same()} {self.pick('+', '-')} {same()})",
            lambda: f"({same()} {self.pick('+', '-')} {self.scalar(depth)})",
            lambda: f"where({same()} > {self.scalar(0)}, {same()}, {self.scalar(0)})",
            lambda: f"({same()} if {self.condition(0)} else {same()})",
            lambda: f"{same()}[::-1]",
            lambda: f"roll({same()}, {self.whole(0)})",
            lambda: f"({self.pick('cumsum', 'sort', 'bend', 'argsort')}({same()}) % 23)",
            lambda: f"pad({same()}, (2, 1))[{self.pick('3:', '1:-2', ':-3')}]",
            lambda: f"{same()}[ids]" if size == "n" else f"maximum({same()}, 1)",
            lambda: f"{self.matrix(depth)}[{':, ' * axis}{self.index(other)}]",
            lambda: f"(sum({self.matrix(depth)}, axis={axis}) % 23)",
            lambda: f"({self.matrix(depth)}{'.T' * (1 - axis)} @ {self.array(other)} % 23)",
            listed,
            *[lambda: f"({same()} * {self.array(size)} % 23)"] * 2 * self.is_derived,
        )

    def matrix(self, depth=1):
        if depth <= 0:
            return self.pick("g", "h", "z")
        depth -= 1
        return self.one_of(
            lambda: f"({self.matrix(depth)} - {self.vector('n', depth)})",
            lambda: f"({self.vector('m', depth)}[:, None] + {self.matrix(depth)})",
            lambda: f"{self.matrix(depth)}[::-1, ids]",
            lambda: f"{self.matrix(depth)}.T.reshape(m, n)",
            lambda: f"(cumsum({self.matrix(depth)}, axis={self.pick(0, 1)}) % 23)",
            lambda: f"tril({self.matrix(depth)}, {self.whole(0)})",
            lambda: f"({self.matrix(depth)} @ (g.T @ {self.matrix(0)} % 5) % 23)",
            lambda: f"(({self.matrix(0)} @ g.T % 5) @ {self.matrix(depth)} % 23)",
        )

    def block(self, count):
        """Pairs of a line of the formula and the same in Python."""
        lines = (line for _ in range(count) for line in self.statement())
        return [(line, line) if isinstance(line, str) else line for line in lines]

    def under(self, head, is_loop=False, first=()):
        outer = self.depth, self.in_loop
        self.depth, self.in_loop = self.depth + 1, self.in_loop or is_loop
        body = [*((line, line) for line in first), *self.block(self.random.randint(1, 3))]
        self.depth, self.in_loop = outer
        return [head, *((f"    {ours}", f"    {theirs}") for ours, theirs in body)]

    def statement(self):
        if not self.counters and self.random.random() < 0.15:
            return self.nest()
        if self.depth < 3 and self.random.random() < 0.55 - 0.13 * self.depth:
            return self.one_of(self.loop, self.loop, self.loop, self.branch, self.other_loop)
        if self.in_loop and self.random.random() < 0.1:
            return [f"if {self.condition()}:", f"    {self.pick('break', 'continue')}"]
        return [self.assignment()]

    def branch(self):
        lines = self.under(f"if {self.condition()}:")
        lines += self.under(f"elif {self.condition(0)}:") if self.random.random() < 0.2 else []
        return lines + (self.under("else:") if self.random.random() < 0.5 else [])

    def loop(self):
        size, name = self.pick("n", "n", "m"), self.name()
        head = f"for {name} in {self.bounds(size)}:"
        with self.counting((name, size)):
            return self.under(head, is_loop=True)

    def nest(self):
        """Two loops whose steps are independent or only add, as tiles and panels need."""
        i, j, inner = self.name(), self.name(), self.name()

        def term():
            along, down = (
                self.pick(size, size, f"{own} + 1", f"{own}, {size}")
                for own, size in ((j, "n"), (i, "m"))
            )
            return self.pick(
                f"g[{i}, {j}]",
                f"v[{i}] * x[{j}]",
                f"g[{i}, {self.pick(f'ids[{j}]', f'{j} - 1', '0')}] * x[{j}]",
                f"g[{j} % m, 0] - v[{i}]",
                f"sum(g[{i}, {inner}] * x[{inner} - {j}] for {inner} in range({along})) % 23",
                f"sum(g[{inner}, {j}] * v[{i} - {inner}] for {inner} in range({down})) % 23",
            )

        def store():
            shared = self.pick(f"y[{j}]", f"y[{j}]", f"y[{j} - 1]", f"c[{i}]", "p")
            own = f"{self.pick('h', 'z')}[{i}, {j}] {self.pick('=', '+=')}"
            return f"{self.pick(own, shared + ' +=', shared + ' -=')} {term()}"

        def choice():
            test = self.pick("t > 1", f"v[{i}] > 1", f"{j} <= {i}", f"x[{j}] > 0")
            return [f"if {test}:", f"    {store()}", "else:", f"    {store()}"]

        steps = (self.pick([store()], [store()], choice()) for _ in range(self.pick(1, 2, 3)))
        heads = [f"for {i} in range(m):", f"for {j} in range(n):"]
        self.random.shuffle(heads)
        return [heads[0], f"    {heads[1]}", *(f"        {line}" for s in steps for line in s)]

    def other_loop(self):
        name = self.name()
        if self.random.random() < 0.5:
            head = f"while {name} < 3 and {self.condition()}:"
            return [f"{name} = 0", *self.under(head, is_loop=True, first=[f"{name} += 1"])]
        head = f"for {name}, item in enumerate({self.vector('m', 1)} + 1):"
        with self.counting((name, "m")):
            return self.under(head, is_loop=True, first=["q = (q + item) % 19"])

    def assignment(self):
        size = self.pick("n", "n", "m")
        target, grid, depth = self.pick(*VECTORS[size]), self.pick("h", "z"), self.pick(1, 1, 2)
        target = self.pick(target, "x") if self.updates and size == "n" else target
        element = f"{target}[{self.index(size)}]"
        cell = f"{grid}[{self.index('m')}, {self.index('n')}]"
        left, right = self.pick(("1:", ":-1"), (":-1", "1:"), ("::-1", ":"), ("::2", "::-2"))
        kind = self.pick("=", "=", "+=", "-=")
        return self.one_of(
            lambda: f"{self.pick('p', 'q')} {kind} {self.scalar(depth)} % 19",
            lambda: f"k = {self.whole(2)} % 5 - 1",
            *[lambda: f"{self.pick(element, element, cell)} {kind} {self.scalar(depth)} % 19"] * 4,
            lambda: f"{target} = ({self.vector(size, depth)} % 19).astype(x.dtype)",
            lambda: f"{target}[{left}] {kind} {self.vector(size, depth)}[{right}] % 19",
            lambda: f"{target}[{self.span()}] {kind} {self.scalar(1)} % 19",
            lambda: f"{target}[{self.vector(size, 1)} > 2] {kind} {self.scalar(0)} % 19",
            lambda: f"{grid}[{self.index('m')}] {kind} {self.vector('n', depth)} % 19",
            lambda: f"{grid}[:, {left}] = {self.matrix(depth)}[:, {right}] % 19",
            lambda: f"{grid} = ({self.matrix(depth)} % 19).astype(x.dtype)",
            lambda: f"{self.pick('a', 'b')}[ids] = {self.vector('n', 1)} % 19",
            lambda: f"w = ({self.ragged(1)}[:6] % 19).astype(x.dtype)",
            lambda: self.pick("a, b = b, a", "p, q = q, p", "a, b, y = b, y, a - 1", "h, z = z, h"),
            lambda: f"{element}, {cell} = {cell}, {element}",
            lambda: self.pick("b = a", "a = y[::-1]", "w = b[1:]") if self.has_views else "pass",
            lambda: self.index_notation(size, target),
        )

    def index_notation(self, size, target):
        with self.counting((name := self.name(), size)):
            place = self.pick(name, f"ids[{name}]") if size == "n" else name
            line = f"{target}[{place}] {self.pick('=', '+=')} {self.scalar(1)} % 19"
        return line, f"for {name} in range({size}): {line}"

    def calls(self):
        """Arguments, each with Python's results, or with None where Python raises."""
        rng = np.random.default_rng(self.random.getrandbits(32))
        for n, m, loop in self.sizes:
            shapes = (*loop, n), (*loop, m), (*(() if "!" in self.signature else loop), m, n)
            args = [rng.integers(-4, 9, shape).astype(self.dtype) for shape in shapes]
            args += [rng.integers(-n, max(n, 1), (*loop, n)), int(rng.integers(-2, 5))]
            try:
                yield args, run(self.signature, self.python, *args)
            except (IndexError, ValueError):
                yield args, None


def compared(program, function):
    """Checks an op against Python, and gives the number of calls whose values were compared.

    Where Python raises, the op need not: it does not compute what no result uses.
    """
    count = 0
    for args, expected in program.calls():
        try:
            actual = function(args[0].copy(), *args[1:])
        except (IndexError, ValueError):
            if expected is not None:
                raise
            continue
        for got, wanted in zip(actual, expected or (), strict=False):
            np.testing.assert_array_equal(np.asarray(got), wanted, strict=True)
        count += expected is not None
    return count


def derivatives_compared(program, function, second_orders=SIZES, using=opgen):
    """Checks an op's derivatives against dual numbers, and gives the number of calls compared.

    The second order, in all four ways, is checked for the sizes in `second_orders`.
    """
    count = 0
    for sizes, (args, results) in zip(program.sizes, program.calls(), strict=True):
        if results is not None:
            cotangents = noise(results, 2)
            _compare_call(program, function, args, cotangents, sizes in second_orders, using)
            count += 1
    return count


def _compare_call(program, function, args, cotangents, at_second_order, using):
    f, floats = in_floats(function, args)
    along = noise(floats, 1)
    expected = derivatives(program.signature, program.python, args, along, cotangents)

    def forward(*values):
        return using.jvp(f, [*values], along)[1]

    def backward(*values):
        return [*using.vjp(f, *values)[1](cotangents)]

    checks = {
        "tangent": (lambda: forward(*floats), 0),
        "gradient": (lambda: backward(*floats), 2),
        "forward twice": (lambda: using.jvp(forward, floats, along)[1], 1),
        "forward over reverse": (lambda: using.jvp(backward, floats, along)[1], 3),
        "reverse over forward": (lambda: using.vjp(forward, *floats)[1](cotangents), 3),
        "reverse twice": (lambda: using.vjp(backward, *floats)[1](along), 3),
    }
    for at, value in enumerate(floats):  # a kernel skips the gradients that are not wanted
        found = using.vjp(in_one(f, floats, at), value)[1](cotangents)
        assert_near(found, [expected[2][at]], f"gradient {at} alone", 1e-9)
    for name, (find, place) in [*checks.items()][: 6 if at_second_order else 2]:
        assert_near(find(), expected[place], f"{name}, for {np.shape(args[2])}", 1e-9)
