"""Random changes to Python code. Most keep it Python, so that they get past the parser."""

import ast
import keyword
import random
import re
import textwrap

from opgen_build.formula.front_end.vocabulary import BUILT_INS, FUNCTIONS_OF, METHODS
from opgen_build.python_text import parsed


def _listed(text):
    return [item.replace("\\N", "\n") for item in re.split(r" {2,}|\n *", text.strip())]


FUNCTIONS = sorted({*BUILT_INS, *(f"{m}.{f}" for m, names in FUNCTIONS_OF.items() for f in names)})
FUNCTIONS += ["zip", "enumerate", "reversed", "divmod", "np.add.outer", "np.finfo", "np.copyto"]
MEMBERS = [*METHODS, "shape", "size", "ndim", "dtype", "T", "real", "imag", "grad", "item", "fill"]
KEYWORDS = _listed("axis  keepdims  ddof  dtype  ord  mode  k  n  out  side  shape  bins  start")
OPERATORS = _listed("+  -  *  /  //  %  **  @  &  |  ^  <<  >>")
RELATIONS = _listed("<  <=  ==  !=  >  >=  is  is not  in  not in  and  or")
TOKENS = [*OPERATORS, *RELATIONS, *keyword.kwlist, *"()[]{},:;.=~#'\"\\\n\t\f\r\0", ":=", "+="]
TOKENS += [*"\u03d5\ufb01\xa0\u200b\u202e\u2028\x85\ufeff\U0001d465\xe9\u0301\u0663\xb2\x1b"]
PLAIN_CONSTANTS = _listed("0  1  -1  2  3  -2  5  17  0.5  0.0  True  False  None")
ODD_CONSTANTS = _listed(r"""
    255  -129  2147483648  9223372036854775807  -9223372036854775808  9223372036854775808  2**40
    18446744073709551616  2**62  10**400  -10**30  9**9**9  1 << 10**10  1000000  1e308  1e999
    5e-324  -0.0  1e39  np.nan  -np.inf  1j  1e999j  1 / 0  0 ** -1  (-8) ** 0.5  ...  ()  []  [[]]
    (0, 1)  (1, 0)  (0, 0)  (-1, 2)  [1, [2]]  ''  'wrap'  'ij,j->i'  'ii->'  '*/ ??/ %s {0} \\ "'
    '\ud800'  '\0\n'  b'a'  'a' * 10**10  [0] * 10**10  float  int  bool  np.int8  np.uint64
    np.float16  np.complex64  np  np.linalg  range(10**18)  range(0)  np.zeros(0)  np.eye(2)
""")
ODD_CONSTANTS.append(f"0x{'f' * 4000}")
# In a template, $X is the code that it replaces, and the other letters are drawn by `filled`.
INDICES = _listed("""
    $E  $C  $V  $V + $C  $C - $V  $V * $V  :  $C:  :$E  $E:$E  ::$C  $C:$C:$C  ::-1  ::$V  None  ...
    $X, $C  $X, None  ..., $X  :, $X  None, $X  $X, $X  [$C, $C]  $V > 0  int($E)  *$V  ()
""")
EXPRESSIONS = _listed("""
    $X $O $E  $E $O $X  $X $O $C  $C $O $X  $X $R $E  $X $R $C  -$X  ~$X  not $X  +$X  $F($X)
    $F($X)  $F($X, $E)  $F($X, $C)  $F($C, $X)  $F($X, $E, $C)  $F($X, $K=$C)  $F()  $F($C)  $X.$M
    $X.$M()  $X.$M($C)  $X.$M($K=$C)  $X[$I]  $X[$I]  $X if $E $R $C else $E  $E if $C else $X
    np.where($E > 0, $X, $C)  $X.astype($D)  $X.astype($D)  $D($X)  [$X, $E]  ($X, $E)  [$X][$C]
    [$X for $V in $E]  [$X for u in range($C)]  $F($X for u in range($E))  $F($X for $V in $V if $E)
    (lambda u: $X)($E)  (lambda u=$X: u)()  (lambda *u, **w: $X)($E)  lambda: $X  $F(*$X)  $F(**$X)
    [*$X, $E]  {$X}  {$X: $E}  {u: $X for u in $E}  {$X for u in $E}  f'{$V!r:{$V}}'  (u := $X)
    await $X  (yield $X)  (yield from $X)  $X($E)  $C < $X <= $E  ops.f($X)  ops.$M($X)  $F
    [$X async for u in $E]  ($X for u in $E)  np.zeros($X)  np.full(($C, $E), $X)
    $X.reshape($C, $E)
""")
STATEMENTS = _listed(r"""
    $V = $E  $V $O= $E  $V[$I] = $E  $V[$I] $O= $E  $V, $V = $E, $E  $V, *$V = $E  $V = $V = $E
    [$V, ($V, $V)] = $E  () = $E  $V.$M = $E  $V: int = $E  $V: int  $E  del $V  del $V[$I]  pass
    break  continue  return  return $E  return $E, $V  assert $E, $C  raise $E  raise  fail($C)
    global $V  nonlocal $V  import math  from math import pi  $X\N$X  $S  $S\N$X  $X\N$S
    if $E $R $C:\N$B  if $E $R $C:\N$B\Nelse:\N $V = $E  if $C:\N$B  if $E > 0:\N break\N$X
    if $E > 0:\N continue\N$X  if $E > 0:\N return $E\N$X  if $E > 0:\N fail('no')\N$X
    for u in range($C):\N$B  for $V in range($E, $E, $C):\N$B  for $V in $E:\N$B\Nelse:\N $V = $E
    for u, $V in enumerate($V):\N$B  for $V[$I] in $V:\N$B  for u in zip($V, $E):\N$B
    while $E $R $C:\N$B  while True:\N$B\N break  def g($V):\N$B\N return $E\N$V = g($E)
    def g(u=$E, /, *, w=$C):\N$B\Ng()  def g():\N return g()\N$V = g()  @$F\Ndef g():\N$B
    def $V():\N$B  class G:\N$B  async def g():\N$B  async for u in $E:\N$B  with $E as u:\N$B
    with np.errstate():\N$B  try:\N$B\Nexcept $E:\N pass  try:\N$B\Nfinally:\N pass
    try:\N$B\Nexcept* $E:\N pass  match $E:\N case [u, *_] | {1: u}: pass  $V.$M($E)
    $F($V, $E, out=$V)  u = $V\Nu[$I] = $E\N$X  u = $V[$I]\N$X\Nu[$I] += $E
""")
# These are mostly accepted, and so reach the later stages of the compiler.
EXPRESSIONS += 9 * _listed("""
    $X + $E  $E * $X  $X - $C  $X // $C  $X % $E  $X ** $C  np.maximum($X, $E)  $X > $E  $F($X)
    $X if np.sum($E) > 0 else $X * $C  np.where($X > $C, $X, $C)  $X + np.max($E)  $D($X)
""")
STATEMENTS += 7 * _listed(r"""
    if np.sum($E) > 0:\N$B  for _ in range(int(np.sum($E))):\N$B  for _ in range($C):\N$B
    while np.max($E) > 1:\N$B  $V = $E  $V += $E  $X\N$X  $V[$I] = $C  $V = $V[$I]
""")
# Each is applied to its own result, many times.
NESTINGS = _listed("""
    ($X)  -$X  $X+$V  $V**$X  $X*$V  $X/$V  np.exp($X)  abs($X)  [$X]  $X[...]  $X[None]  $X.T
    $X[::-1]  $X.copy()  $V[$X]  $V if $V else $X  $X and $V  $X<$V  (lambda: $X)()  np.sum($X)
    sum($X for u in range(3))  np.cumsum($X)  np.roll($X, 1)  np.sort($X)  $V@$X  $X,$V  not $X
""")
BLOCKS = _listed(r"""
    if $E > 0:\N$B  for u in range(2):\N$B  for u in $V:\N$B  while $E > 0:\N$B  def g():\N$B\Ng()
""")
REPEATS = _listed(r"""
    $X  $V = $V * $V  $V = $V + $V[::-1]  $V = ($V, $V)  $V = [$V, $V]
    $V = np.exp($V) / np.sum($V)  $V = $V[1:] + $V[:-1]  if $V > 0:\N $V = $V * 2  $V = $V[$V]
    if $V > 0:\N return $V  $V = np.concatenate([$V, $V])  $V = lambda u=$V, w=$V: u
""")
DTYPES = _listed("bool  int  float  np.int8  np.uint32  np.uint64  np.float16  np.complex64")
_TOKEN = re.compile(r"\w+|\*\*|//|[<>=!]=|\s+|.")


class Mutator(random.Random):
    """`donors` are other texts, whose statements it may take."""

    def __init__(self, seed, donors):
        super().__init__(seed)
        self.donors = donors

    def mutated(self, text):
        for _ in range(self.choice([1, 1, 1, 1, 1, 1, 2, 3])):
            try:
                self.tree = parsed(text)
                self.names = [node.id for node in self.nodes(ast.Name)] or ["x"]
                [change] = self.choices(
                    [self.token, self.swap, self.expression, self.statement, self.enlarge],
                    [2, 9, 7, 6, 1],
                )
                text = change(text) or ast.unparse(self.tree)
            except (SyntaxError, ValueError, IndexError, RecursionError, MemoryError):
                continue  # it is no longer Python, or has nothing of the kind to change
        return text + "\n"

    def nodes(self, kinds):
        """All but the names of called functions, which would mostly be unknown as variables."""
        called = {node.func for node in ast.walk(self.tree) if isinstance(node, ast.Call)}
        owners = [node.value for node in called if isinstance(node, ast.Attribute)]
        called |= {node for node in owners if getattr(node, "id", "") in ("np", "math", "ops")}
        return [n for n in ast.walk(self.tree) if isinstance(n, kinds) and n not in called]

    def values(self):
        found = (node for node in self.nodes(ast.expr) if not isinstance(node, ast.Slice))
        return [node for node in found if not isinstance(getattr(node, "ctx", None), ast.Store)]

    def filled(self, template, old, **fixed):
        draw = {
            "X": lambda: old,
            "B": lambda: textwrap.indent(old, " "),
            "E": lambda: f"({ast.unparse(self.choice(self.values()))})",
            "C": lambda: (
                f"({self.choice(self.choice([PLAIN_CONSTANTS, PLAIN_CONSTANTS, ODD_CONSTANTS]))})"
            ),
            "I": lambda: self.filled(self.choice(INDICES), "0"),
            "S": lambda: ast.unparse(self.choice(parsed(self.choice(self.donors)).body)),
        }
        lists = {"V": self.names, "F": FUNCTIONS, "M": MEMBERS, "K": KEYWORDS, "D": DTYPES}
        lists |= {"O": OPERATORS, "R": RELATIONS} | {key: [one] for key, one in fixed.items()}
        return re.sub(
            r"\$(\w)",
            lambda hole: self.choice(lists[hole[1]]) if hole[1] in lists else draw[hole[1]](),
            template,
        )

    def replace(self, old, text):
        """`ast.unparse` writes a name as it is, so one can hold any text."""
        new = parsed(text).body if isinstance(old, ast.stmt) else [ast.Name(text)]
        for parent in ast.walk(self.tree):
            for field, child in ast.iter_fields(parent):
                if child is old:
                    setattr(parent, field, new[0])
                elif isinstance(child, list) and old in child:
                    child[child.index(old) : child.index(old) + 1] = new

    def token(self, text):
        tokens = _TOKEN.findall(text)
        new = self.choice(self.choice([TOKENS, tokens, ODD_CONSTANTS, [""]]))
        at = self.randrange(len(tokens))
        tokens[at : at + self.randrange(2)] = [new]
        return "".join(tokens)

    def swap(self, _):
        """Changes one part for another of its kind."""
        kinds = ast.BinOp, ast.AugAssign, ast.Compare, ast.Call, ast.Subscript, ast.Constant
        match node := self.choice(self.nodes((*kinds, ast.Name, ast.Attribute, ast.keyword))):
            case ast.BinOp() | ast.AugAssign():
                node.op = self.choice(ast.operator.__subclasses__())()
            case ast.Compare():
                node.ops[0] = self.choice(ast.cmpop.__subclasses__())()
            case ast.Call() if self.random() < 0.6:
                node.func = ast.Name(self.choice(FUNCTIONS))
            case ast.Call():
                new = ast.Name(self.filled(self.choice(["$C", "$E", "$K=$C", "axis=$C"]), ""))
                at = self.randint(0, len(node.args))
                node.args[at : at + 1] = [new][: self.randrange(4)]
            case ast.Subscript():
                node.slice = ast.Name(self.filled(self.choice(INDICES), ast.unparse(node.slice)))
            case ast.Constant():
                self.replace(node, self.filled("$C", ""))
            case ast.Name():
                node.id = self.choice(self.names)
            case ast.Attribute():
                node.attr = self.choice(MEMBERS)
            case ast.keyword():
                node.value = ast.Name(self.filled("$C", ""))

    def expression(self, _):
        old = self.choice(self.values())
        self.replace(old, f"({self.filled(self.choice(EXPRESSIONS), f'({ast.unparse(old)})')})")

    def statement(self, _):
        old, template = self.choice(self.nodes(ast.stmt)), self.choice(STATEMENTS)
        if not re.search(r"\$[XB]", template):
            template = self.choice([template, f"$X\n{template}", f"{template}\n$X"])
        self.replace(old, self.filled(template, ast.unparse(old)))

    def enlarge(self, _):
        """Deep nesting and long chains, on both sides of the limits."""
        templates, name = (
            self.choice([NESTINGS, NESTINGS, BLOCKS, REPEATS]),
            self.choice(self.names),
        )
        old = self.choice(self.values() if templates is NESTINGS else self.nodes(ast.stmt))
        template, text = self.choice(templates), ast.unparse(old)
        if templates is REPEATS:
            count = self.choice([12, 40, 70])
            return self.replace(old, f"{self.filled(template, text, V=name)}\n" * count + text)
        for _ in range(self.choice([7, 15, 35, 90] + [190, 290, 3000] * (templates is NESTINGS))):
            text = self.filled(template, text, V=name)
        return self.replace(old, f"({text})" if templates is NESTINGS else text)
