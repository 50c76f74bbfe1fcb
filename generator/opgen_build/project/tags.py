"""The tag of a wheel with binaries, from which pip decides where to install it."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from packaging.tags import platform_tags

from ..diagnostics import BuildError
from ..native import glibc
from ..native.toolchain import described

_NEEDED_LIBRARY = re.compile(r"\(NEEDED\).*\[(.*)\]")


def wheel_tag(
    for_this_machine: Callable[[], str], binaries: Sequence[Path], warn: Callable[[str], object]
) -> str:
    """The wheel's tag. `for_this_machine` gives Hatchling's own, which may claim too much."""
    # Hide ARCHFLAGS: Hatchling would name its architectures, but the compiler built for its own.
    architectures = os.environ.pop("ARCHFLAGS", None)
    try:
        tag = for_this_machine()
    finally:
        if architectures is not None:
            os.environ.update(ARCHFLAGS=architectures)
    if architectures and sys.platform == "darwin":
        warn(f"ARCHFLAGS is ignored, and the wheel is for {tag}")
    python, _, platform = tag.rpartition("-")
    if not platform.startswith("linux_") or (installed := glibc.installed()) is None:
        return tag
    try:
        listings = [described(binary) for binary in binaries]
    except BuildError as error:
        warn(f"the wheel's tag does not say which glibc it needs, since {error}")
        return tag
    # Claim the usual oldest glibc even if the binaries need less, so an edit does not change the
    # tag.
    usual = min(installed, glibc.wanted() or glibc.USUAL)
    floor = max([usual, *(release for text in listings for release in glibc.needs(text).values())])
    libraries = {name for text in listings for name in _NEEDED_LIBRARY.findall(text)}
    if others := sorted(name for name in libraries if not glibc.SYSTEM_LIBRARY.fullmatch(name)):
        warn(f"the wheel needs glibc 2.{floor} and {', '.join(others)}, which its tag cannot say")
        return tag
    versioned = f"manylinux_2_{floor}{platform.removeprefix('linux')}"
    return f"{python}-{versioned}" if versioned in platform_tags() else tag
