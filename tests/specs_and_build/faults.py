"""Faulty specs: the text, with » where the error points; its message; and part of its hint."""

from specs_and_build.project import op

ROW = "x: tensor[..., n]"
INT = "x: tensor; k: int"
SAME = {"formula": "y = x"}
WRITES = "{rw_write: x}"
CALLEE = op("g", formula="y = x")
ROW_CALLEE = op("g", ROW, formula="y = sum(x)")
UNCLOSED = "invalid YAML: did not find expected ',' or '}'"
USED = "the generated code uses that name"


def marked_places(text):
    places = []
    for number, line in enumerate(text.split("\n"), 1):
        places += [(number, line.index("»") + 1)] if "»" in line else []
    return places


def argument(text):
    return op(args=f"x: tensor; {text}")


def formula(text, args="x: tensor", **keys):
    return op(args=args, formula=text, **keys)


def requires(text):
    return op(args=f"{ROW}; k: int", requires=text)


# fmt: off
YAML = [
    ("f:\n»\targs: {}\n", "a tab is used to indent", "only spaces"),
    ("f:\n  doc:»\xa0a\n  args: {}\n", "a no-break space is used as a space", "plain space"),
    ("»```yaml\n", "invalid YAML: found character that cannot start any token", "Markdown"),
    ("f:\n  doc: a»: b\n", "invalid YAML: mapping values are not allowed in this context",
     "needs quotes"),
    ("f:\n  args: {x: tensor»[..., n]}\n", UNCLOSED, "needs quotes"),
    ("f:\n    doc: a\n  »args: b\n", "invalid YAML: did not find expected key", "indentation"),
    ("f:\n  doc: é»\x07\n", "the file holds the control character U+0007", "remove it"),
    (op(doc="»!!python/name:os.getcwd"), "specs have no YAML tags", "quote"),
    (op(doc="&text a", numpy="»*txet"), "no complete value is anchored as 'txet'", "'text'?"),
    ("f: &f\n  labels: »*f\n", "no complete value is anchored as 'f'", "define &f"),
    (op(doc="a") + "  »doc: b\n", "duplicate key 'doc', first given on line 6", "ops.yaml:6:3"),
    ("f:\n  <<: {}\n  »<<: {}\n  numpy: pass", "duplicate key '<<', first given on line 2",
     "[*a, *b]"),
    (op(formula=">\ny = x  »# start\ny = 2 * y"),
     "after `>`, YAML joins the next line to this comment", "write `|`"),
    ("f:\n  numpy: |\n    a = 1\n»\tb = 2\n", "a tab is used to indent", "only spaces"),
    ("»[a]: b\n", "a key must be a name, not a list", "quotes"),
    ("f:\n  <<: »base\n", "a merged value must be a mapping, not 'base'", "key: value"),
    ("»- f\n", "a spec file must be a mapping, not a list", "key: value"),
    ("f: »y = x\n", "the op 'f' must be a mapping, not 'y = x'", "key: value"),
    (op(formula="»[y = x]"), "formula must be text, not a list", "needs quotes"),
    (op(formula="»~"), "formula must be text, not nothing", "give it a value"),
    (op(view="»yes"), "view must be true or false, not 'yes'", "write true"),
    (op() + "  »fromula: y = x\n", "unknown key 'fromula'", "did you mean 'formula'?"),
    (argument("k: {dtype: int, »default:1}"), "unknown key 'default:1'", "put a space"),
]

NAMES = [
    (op("»my-op"), "'my-op' cannot name an op", "'my_op'"),
    (op("»2d"), "'2d' cannot name an op", "'x2d'"),
    (formula("|\n\u03c6 = 1\n»\u03d5 = 2\ny = x * \u03c6"), "Python reads '\u03d5' as '\u03c6'",
     "rename it to '\u03c6_'"),
    (op(numpy="y = x * »\u2113"), "Python reads '\u2113' as 'l'", "write 'l'"),
    (op(cython="»\u00b5 = y = x"), "Python reads '\u00b5' as '\u03bc'", "write"),
    (op(cython="»_ogre = y = x"), f"'_ogre' cannot name a value in a cython body: {USED}",
     "'ogre'"),
    (op("a_b") + op("»aB"), "the name 'AB' is defined twice; the other is at op_specs/ops.yaml:1:1",
     "'AB_', with `name` under `class`"),
    (op("»ﬁt"), "Python reads 'ﬁt' as 'fit'", "write 'fit'"),
    (op("»__f"), "the name of an op cannot start with two underscores", "'f'"),
    (op("»kernels"), f"'kernels' cannot name an op: {USED}", "'kernels_'"),
    (op("»none"), "the class of 'none' cannot be called 'None'", "class: {name: NoneOp}"),
    (op("»Relu"), "the class of 'Relu' cannot be called 'Relu'", "class: {name: ReluOp}"),
    (op(function="{name: »in}"), "'in' is a Python keyword", "'in_'"),
    (argument("»lambda: float"), "'lambda' is a Python keyword", "'lambda_'"),
    (argument("»self: float"), f"'self' cannot name an argument: {USED}", "'self_'"),
    (argument("»name: {dtype: str, prim_init: true}"), f"'name' cannot name an argument: {USED}",
     "'name_'"),
    (op(args="»np: tensor", numpy="y = 1"), f"'np' cannot name a value in Python code: {USED}",
     "'np_'"),
    (op(args="»T: tensor", cython="y = 1"), f"'T' cannot name a value in a cython body: {USED}",
     "'T_'"),
    (op() + "---\n" + op("»f"),
     "the op 'f' is defined twice; the other is at op_specs/ops.yaml:1:1", "rename"),
    (op() + op("g", class_="{name: »F}"),
     "the name 'F' is defined twice; the other is at op_specs/ops.yaml:1:1", "rename"),
    ("f: {description: a}\n---\n»f: {description: b}\n---\n" + op(),
     "the description of 'f' is defined twice; the other is at op_specs/ops.yaml:1:1", "remove"),
]

SIGNATURES = [
    (op("»f", returns=""), "'f' has no returns", "y: tensor"),
    (argument("»k: {default: 1}"), "'k' has no dtype", "dtype: tensor"),
    (argument("k: »int or float"), "'int or float' is not a type", "tuple[int]"),
    (argument("k: »tenser"), "unknown type 'tenser'", "'tensor'?"),
    (argument("k: »float32"), "unknown type 'float32'", "dtype_formats"),
    (argument("k: tuple[»int, int]"), "a tuple holds one plain type", "tuple[int]"),
    (argument("k: »int[2]"), "int has no dimensions", "tuple[int]"),
    (op(args="x: tensor[m,», n]"), "a dimension is missing", "extra comma"),
    (op(args="x: tensor[n, »...]"), "'...' can only come first", "along"),
    (op(args="x: tensor[2 * »n]"), "unknown name 'n'", "a dimension of an argument"),
    (op(args="x: tensor[»03]"), "a dimension is a name, a whole number or arithmetic", "zero"),
    (op(args="x: tensor[»k]; k: float"), "'k' is an argument that is not a plain int", "int"),
    (op(args="x: tensor[»y]"), "'y' already names a return", "'y_'"),
    (op(args="x: »tuple[tensor]", **SAME),
     "a formula or cython body cannot take or return a tuple[tensor]", "numpy body"),
    (op(returns="»y: int", **SAME), "a formula or cython body returns tensors, not int", "0-d"),
    (argument("w: {dtype: tensor, »prim_init: true}"), "the tensor 'w' cannot be prim_init",
     "only attributes"),
    (argument("k: {dtype: int, arg_handler: »to_pare}"), "unknown arg_handler 'to_pare'",
     "'to_pair'?"),
    (argument("w: {dtype: tensor, arg_handler: »to_pair}"), "a tensor has no arg_handler", "key"),
    (argument("k:;   dtype: int;   default:»"), "the default is empty", "None"),
    (argument("k: {dtype: int, default: »1.5}"),
     "the default of 'k' must be a whole number, not '1.5'", "the type 'int'"),
    (argument("k: {dtype: bool, default: »on}"),
     "the default of 'k' must be true or false, not 'on'", "the type 'bool'"),
    (argument(f"k: {{dtype: int, default: »{2**63}}}"),
     "the default of 'k' does not fit in 64 bits", "float"),
    (argument("k: {dtype: int, default: »[1]}"), "the default of 'k' must be one int", "tuple["),
    (argument("k: {dtype: TypeId, default: »flaot32}"), "unknown dtype 'flaot32'", "'float32'?"),
    (op(returns="y: {dtype: 'tensor[3]', shape: »x.shape}"),
     "the shape of 'y' already follows from its type", "remove `shape`"),
    (op(returns="y: {dtype: int, shape: »x.shape}"), "'y' is not a tensor", "remove"),
    (op(args=ROW, returns="»y: tensor[n]", **SAME),
     "'y' lacks the loop dimensions that the arguments have", "'...'"),
    (op(returns="»x: tensor", cython="pass"), "'x' also names an argument", "rw_write"),
    (op(returns="y: {dtype: tensor, result_type: »x.dtype}", dtype_formats="real"),
     "dtype_formats already gives the dtype of 'y'", "remove"),
    (op(args=ROW, returns="»y: {dtype: 'tensor[3]', inplace: x}"),
     "'y' is 'x' in place, so their shapes cannot differ", "plain `tensor`"),
    (op(returns="y: {dtype: tensor, inplace: »xx}"), "there is no argument 'xx'", "'x'?"),
    (op(returns="x: tensor; »y: {dtype: tensor, inplace: x}", args_signature=WRITES),
     "two returns are 'x' in place", "remove"),
    (op(args="»x: tensor", args_signature=WRITES, **SAME),
     "the written argument 'x' must be required, and a return too", "under returns"),
    (op(args=INT, args_signature="{rw_write: »k}"), "'k' is not a tensor", "in place"),
    (op(args_signature="{dtype_group: '(x), »x'}"), "a dtype_group is names in parentheses",
     "(a, b)"),
]

DTYPES = [
    (op(dtype_formats="»[]"), "dtype_formats is empty", "floating"),
    (op(dtype_formats="real -> »flaot32"), "unknown dtype 'flaot32'", "'float32'?"),
    (op(dtype_formats="»real, real -> real"),
     "the format has 2 -> 1 dtypes, for an op with 1 tensor argument and 1 tensor return",
     "floating -> floating"),
    (op(dtype_formats="»real, real, real"),
     "the format has 3 dtypes, for an op with 1 tensor argument and 1 tensor return",
     "one for each"),
    (op(dtype_formats="real -> »index"),
     "no argument in this format decides which 'index' dtype is returned", "TypeId"),
    (op(returns="x: tensor", args_signature=WRITES, dtype_formats="int8 -> »bool"),
     "'x' is 'x' in place, so their dtypes cannot differ", "write int8"),
    (op("»f", "k: int", formula="y = k"), "no tensor argument decides the dtype of the result",
     "dtype_formats"),
]

STRUCTURE = [
    (op(**SAME, numpy="»y = x"), "an op with a formula has no other body", "remove one"),
    (op(scratch="{»t: 'tensor[3]'}"), "`scratch` is only for a cython body", "remove"),
    (op(boundscheck="»false"), "`boundscheck` is only for a cython body", "remove"),
    (op(extern="{»a.h: int g()}"), "`extern` is only for a cython body", "remove"),
    (op(extern="{»<a.h>: int g()}"), "'<a.h>' is not the name of a header", "as the key"),
    (op(scratch="{t: »tensor}"), "a scratch array has only core dimensions", "int64[n]"),
    (op(scratch="{t: '»int63[3]'}"), "unknown dtype 'int63'", "did you mean"),
    (op(scratch="{»x: 'tensor[3]'}", cython="pass"),
     "the scratch array 'x' has a name that is in use", "'x_'"),
    (op(returns="x: tensor", args_signature=WRITES, grad="»x.grad = 1"),
     "the op works in place, so it has no `grad`", "remove"),
    (op(grad="»x.grad = 1") + "  non-differentiable: true\n",
     "the op is marked non-differentiable, so it has no `grad`", "remove"),
    (op(args=ROW, along="»axis"), "there is no argument 'axis'", "x"),
    (op(args=f"{ROW}; k: float", along="»k"),
     "'k' must be an int or a tuple[int], and not optional, to be an axis", "dtype: int"),
    (op(args=INT, along="»k"), "`along` needs exactly one core dimension to place", "[..., n]"),
    (op(imports="[»scipy as sp]"), "'scipy as sp' is not a module name", "dotted"),
    (op(imports="[»np]"), "'np' is not a module to import", "always has"),
    (op(vmap="»auto"), "unknown vmap rule 'auto'", "module.function"),
    (op(examples="»tensor[2]"), "an example names each of its arguments", "keyword"),
    (op(examples="»x=tensor[2"),
     "syntax error: closing parenthesis ')' does not match opening parenthesis '[' on line 1",
     "keyword"),
    (op(examples="»x=tensor[2].between(0, 1)"),
     "a tensor in an example has no 'between'", "in_range(0, 1)"),
    (op(examples="»x=tensor[2].in_range(1)"),
     "in_range takes low, high and perhaps a dtype", "in_range(0, 1)"),
    (op(examples="»x=tensor[2].in_range(1, -1)"),
     "the range is empty, since it stops before `high`", "in_range(0, 1)"),
    (op(examples="»x=1, z=2"), "there is no argument 'z'", "x"),
    (op(args=INT, examples="»x=1"), "the example lacks 'k'", "k=..."),
]

CONDITIONS = [
    (requires("»n = 1"), "this must be one expression", "=="),
    (requires("n > »kk"), "unknown name 'kk'", "'k'?"),
    (requires("»x > 0"), "`requires` cannot read the values of 'x'", "x.shape"),
    (requires("1 < »x.ndims"), "`requires` cannot read 'x.ndims'", "'ndim'?"),
    (requires("»open(k)"), "`requires` cannot call 'open'", ""),
    (requires("»n & 1"), "this operator is not allowed in `requires`", "and, or"),
    (requires("n > len(»{1})"), "this syntax is not allowed in `requires`", "arithmetic"),
    (requires("»n > 0, k > 0"), "`requires` would always be true like this", "use `and`"),
    (requires("\"»'n > 0'\""), "`requires` would always be true like this", "no extra quotes"),
    (requires("all»(rt < inf for rt in x.shape)"), f"'rt' cannot name a variable: {USED}", "'rt_'"),
    (op(args=ROW, returns="y: tensor[..., »n / 2]"), "a dimension must be an integer", "//"),
    (op(args=ROW, returns="y: tensor[..., »x.size]"), "a dimension cannot read 'x.size'", "name"),
    (op(args="k: float", returns="y: tensor[1 + »k]"),
     "a dimension must be an integer, and 'k' is a float", "an int"),
    (op(args=ROW, scratch="{t: 'int64[n + »j]'}", cython="pass"), "unknown name 'j'", "attribute"),
]

PYTHON = [
    (op(numpy="|\nt = 1\ny = x + »* 2"), "syntax error: invalid syntax", "Python's"),
    (op(numpy="t = 1\n»y = t\n"), "syntax error: invalid syntax", "put `|` after the key"),
    (op(numpy='"»y = 1\\r+ 2"'), "the code holds the control character U+000D", "remove"),
    (op(numpy="|\ny = x\n»return y"), "syntax error: 'return' outside function", "assigns"),
    (op(numpy="|\ny = x\n»break"), "syntax error: 'break' outside loop", "function"),
    (op(numpy="|\ny = x\n»global x"),
     "syntax error: name 'x' is used prior to global declaration", "function"),
    (op(numpy="|\ny = x\nfrom os import »*"), "syntax error: import * only allowed at module level",
     "function"),
    (op(numpy="y = 'é' and »scipy.pi"), "unknown name 'scipy'", "`imports`"),
    (op(numpy="&a y = »a"), "unknown name 'a'", "`imports`"),
    (op(numpy="y = »rt = x"), f"'rt' cannot name a variable: {USED}", "'rt_'"),
    (op(numpy="y = »ops.ff(x)"), "there is no op 'ff'", "'f'?"),
    (op(numpy="»yy = x"), "the body never assigns the return 'y'", "is that 'yy'?"),
    (op(returns="y: {dtype: tensor, shape: »z.shape}"), "unknown name 'z'", "`imports`"),
    (op(grad="»t = 1"), "`grad` assigns no gradient", "x.grad = "),
    (op(args=INT, grad="»k.grad = 1"), "the attribute 'k' has no gradient", "as a tensor"),
    (op(args="x: tensor; w: tensor", grad="x.grad = »w.grad"), "'w.grad' is never assigned",
     "y.grad"),
    (op(grad="|\nx.grad = (»y.\n  grad)"), "'y.grad' is split over lines", "join"),
]

FORMULAS = [
    (formula("y = 2 * »xx"), "unknown name 'xx'", "'x'?"),
    (formula("y = »tanhh(x)"), "unknown function 'tanhh'", "'tanh'?"),
    (formula("y = »g(x)") + CALLEE, "unknown function 'g'", "ops.g("),
    (formula("y = »np.relu(x)"), "a formula has no np.relu()", "write relu"),
    (formula("y = »max(x, 0)", ROW), "max(a, b) is for scalars", "maximum(a, b)"),
    (formula("y = »sum(x, 0)", ROW), "sum() takes its axis by name", "axis="),
    (formula("y = »exp(x, out=x)"), "exp() takes no keywords in a formula", "exp(a)"),
    (formula("y = »sum(x)"), "sum() has nothing to reduce here", "core dimension"),
    (formula("y = »x[0]"), "a scalar cannot be indexed", "tensor[..., n]"),
    (formula("y = »x @ x"), "@ needs arrays, and gets a scalar", "write *"),
    (formula("y = x * »b'1'"), "a formula cannot hold this constant", "numbers"),
    (formula("y = »{x}"), "a formula cannot hold this syntax", "cython body"),
    (formula("»import os"), "a formula cannot hold `import`", "remove it"),
    (formula("»y = x, x"), "2 values cannot go to 1 name", "name each"),
    (formula("»x.grad = x"), "cannot assign to 'x.grad'", "only `grad`"),
    (formula("»yy = x"), "the formula never assigns the return 'y'", "is that 'yy'?"),
    (formula("»y = x", ROW), "'y' has no core dimension, but its value varies along one", "sum()"),
    (formula("y = »x is 1"), "`is` only tests for None", "=="),
    (formula("y = »x + 1 is None"), "only an argument can be None", "name"),
    (formula("y = »x in x"), "`in` needs a list of values", "mode in"),
    (formula("y = x + »b", "x: tensor; b: {dtype: tensor, default: None}"), "'b' may be None here",
     "is not None"),
    (formula("y = »x & 1"), "bitwise_and needs integers or bools, and gets floats", ""),
    (formula("y = »x * s", "x: tensor; s: str"), "only numbers can meet a tensor", "compare"),
    (formula("y = x * (»s + 1)", "x: tensor; s: str"), "add needs numbers", "compared"),
    (formula("y = »x ** -1", dtype_formats="int32"), "an integer has a negative integer power",
     "-1.0"),
    (formula("y = »x + 300", dtype_formats="int8"), "300 does not fit in int8", "as a float"),
    (formula("y = »x + 10 ** 400"), "the number is too large for a float", "inf"),
    (formula("y = x + »1 / 0"), "the constant cannot be computed: division by zero", "inf or nan"),
    (formula("y = x + »(-1) ** 0.5"), "the constant is a complex number", "0j"),
    (formula("|\ny = x\nt = »y", "x: tensor; to: TypeId", dtype_formats="real -> to"),
     "'y' takes its dtype from an attribute, so it cannot be read back", "temporary"),
    (formula("y = x", grad="»t = 1"), "`grad` assigns no gradient", "x.grad = "),
    (formula("y = x", grad="x.grad = »z.grad"), "unknown name 'z.grad'", "did you mean"),
]

CALLS = [
    (formula("y = »ops.gg(x)") + CALLEE, "there is no op 'gg'", "'g'?"),
    (formula("y = »ops.f(x)"), "formulas call each other without end: f -> f", "cycle"),
    (formula("y = »ops.g(x)") + op("g"), "a formula cannot call 'g', which has no formula",
     "numpy"),
    (formula("y = »ops.g(x)")
     + op("g", returns="x: tensor", args_signature=WRITES, formula="x = 1"),
     "a formula cannot call 'g', which works in place", "numpy"),
    (formula("y = »ops.g(x, x)") + CALLEE, "ops.g gets too many arguments", "ops.g(x)"),
    (formula("y = »ops.g(x, x=x)") + CALLEE, "ops.g gets 'x' twice", "ops.g(x)"),
    (formula("y = »ops.g(z=x)") + CALLEE, "ops.g gets 'z' but has no such argument", "ops.g(x)"),
    (formula("y = »ops.g()") + CALLEE, "ops.g lacks its argument 'x'", "ops.g(x)"),
    (formula("y = »1 + ops.g(x)") + op("g", returns="a: tensor; b: tensor", formula="a = b = x"),
     "ops.g has 2 returns", "unpack"),
    (formula("y = »ops.g(x)") + op("g", dtype_formats="int8", **SAME),
     "ops.g has no dtype format for (float32)", "dtype_formats"),
    (formula("y = »ops.g(x, x)") + op("g", INT, **SAME), "the attribute 'k' of ops.g gets a tensor",
     "a number"),
    (formula("y = »ops.g(x)") + ROW_CALLEE,
     "'x' of ops.g needs a core dimension, but the value has none", "to match"),
    (formula("y = »ops.g(x, 1)", ROW) + op("g", f"{ROW}; k: int", along="k", formula="y = sum(x)"),
     "there is no axis 1 in an array of rank 1", "core dimensions"),
    (formula("y = »ops.g(x)") + op("g", requires="x.ndim > 1", **SAME),
     "ops.g requires `x.ndim > 1`, which a formula cannot check", "numpy body"),
    (formula("y = »ops.g(x, 1)")
     + op("g", "x: tensor; t: TypeId", dtype_formats="real -> t", **SAME),
     "'t' must be a real dtype's name here", "'int32'"),
]

CYTHON = [
    (op(args="x: tensor; s: str", cython="y = »s"),
     "a cython body cannot read the str attribute 's'", 's == "text"'),
    (op(args="x: tensor; s: str", cython="y = s == »'a"),
     "syntax error: unterminated string literal (detected at line 1)", "Python's"),
    (op(cython="»return x"), "a cython body returns no value", "bare `return`"),
    (op(cython="»fail(x)"), "fail() takes a string literal", 'fail("why")'),
]
# fmt: on

FAULTS = [
    *YAML, *NAMES, *SIGNATURES, *DTYPES, *STRUCTURE, *CONDITIONS, *PYTHON, *FORMULAS, *CALLS,
    *CYTHON,
]  # fmt: skip
