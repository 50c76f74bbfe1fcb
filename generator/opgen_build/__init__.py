"""The generator behind the `opgen` command. `load` and `op` are public; its modules are private."""

from __future__ import annotations

from collections.abc import Callable
from os import PathLike
from types import ModuleType
from typing import TYPE_CHECKING, Any, overload

if TYPE_CHECKING:
    from .functions.function_op import FunctionOp

__all__ = ["load", "op"]
__version__ = "0.2.0"


def load(path_or_yaml_text: str | PathLike[str]) -> ModuleType:
    """Builds a spec file, a folder of specs or YAML text in the user's cache, and imports it.

    An edited spec gives a new module, and the earlier one keeps working. Faults in the specs
    raise one ValueError that shows them all.
    """
    # Imported here, since unpickling a loaded op must not import the build tools.
    from .loading import load

    return load(path_or_yaml_text)


@overload
def op(function_or_signature: str, /) -> Callable[[Callable[..., Any]], FunctionOp]: ...
@overload
def op(function_or_signature: Callable[..., Any], /) -> FunctionOp: ...
def op(function_or_signature: Callable[..., Any] | str, /) -> Any:
    """Makes an op of a Python function, as `@op` or with core dimensions as `@op("(n),(n)->()")`.

    It is compiled for the dtypes and ranks of each call, and gives what the function gives.
    """
    from .functions.function_op import decorated

    return decorated(function_or_signature)
