"""Which versions of torch the bridge works with, and its one way to their private names.

Each name is looked up when it is needed, so a torch that lacks one loses only what needs it.
An eager call and its backward pass need none, and are only slower without them.
"""

from __future__ import annotations

import functools
import pkgutil
import re
from typing import Any

import torch

OLDEST, NEWEST_TESTED = "2.10", "2.14"


def _release(version: str) -> list[int]:
    """The major and minor version, so that a nightly build such as 2.10.0a0 counts as 2.10."""
    return [int(number) for number in re.findall(r"\d+", version)[:2]]


def require_supported() -> None:
    if _release(torch.__version__) < _release(OLDEST):
        raise ImportError(
            f"opgen.to_torch needs torch {OLDEST} or later, and found {torch.__version__}",
            name="torch",
        )


@functools.cache
def private(name: str) -> Any:
    """Looks up a private name of torch, given as `module:attribute`.

    Use it only where torch has no public way.
    """
    try:
        return pkgutil.resolve_name(name)
    except (AttributeError, ImportError) as error:
        raise ImportError(
            f"opgen needs {name.replace(':', '.')} for this call, and torch {torch.__version__} "
            f"lacks it. opgen works with torch {OLDEST} to {NEWEST_TESTED}; install one of "
            "those, or a later opgen",
            name="torch",
        ) from error
