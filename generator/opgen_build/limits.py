"""Sizes past which a spec is refused. docs/specs.md lists them."""

# Limits of a file. Aliases, dtype groups and calls all multiply the work that a line asks for.
FILE_BYTES = 8 * 2**20
NESTING = 32
FILE_VALUES = 500_000
ALIASED_VALUES = 200_000
FILE_DTYPES = 200_000  # the cells of its ops' tables
COMPILED_CHARACTERS = 1_000_000  # with calls written out, and once for each dtype format

# Limits of an op.
ENTRIES = 256  # of arguments, of returns, and of scratch arrays
DTYPE_ROWS = 4096  # the dtype formats of one op
CORE_DIMENSIONS = 8
NAME_CHARACTERS = 100
TYPE_CHARACTERS = 1000
LIST_CHARACTERS = 4000

# Limits of code.
CODE_CHARACTERS = 200_000
FORMULA_NODES = 20_000  # after other formula ops are inlined
CALL_DEPTH = 50
CONSTANT_BITS = 4096
EXPRESSION_DEPTH = 100  # expressions are written out again, by recursion
BODY_DEPTH = 300  # Python's and Cython's own limits depend on their versions and on the stack
BLOCK_DEPTH = 40  # loops, branches, generators and calls inside one another
LOOP_DEPTH = 16  # loops inside one another, with those over the axes of arrays
FORMULA_STATEMENTS = 20_000  # each time that one is read: after inlining, and again for its types
LOOP_STATEMENTS = 20_000  # of the loop IR, where each operation is one
DERIVATIVE_GROWTH = 3  # the factor on the limits of loops and branches, for a derivative

# New objects between two searches for garbage. The compiler makes millions, and most of them last.
OBJECTS_PER_COLLECTION = 100_000

# A limit of a call: the largest core dimension of a formula with indices. With it, sums and
# products of a few sizes are known not to wrap.
LOOP_DIMENSION = 2**40
