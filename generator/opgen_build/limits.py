"""Sizes past which a spec is refused. docs/specs.md lists them."""

FILE_BYTES = 8 * 2**20
NESTING = 32
EXPANDED_NODES = 200_000  # YAML values that the aliases in one file stand for
CODE_CHARACTERS = 200_000
FORMULA_NODES = 20_000  # after other formula ops are inlined
DTYPE_ROWS = 4096
CORE_DIMENSIONS = 8
CONSTANT_BITS = 4096
