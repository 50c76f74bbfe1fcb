"""The generator behind the `opgen` command. Its modules are private."""

__version__ = "0.1.0"
