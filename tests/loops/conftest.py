from formulas.conftest import ops, package_of

__all__ = ["ops", "package_of"]
