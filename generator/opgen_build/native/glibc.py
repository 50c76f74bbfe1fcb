"""Which glibc a binary needs, and which older functions lower that.

The linker ties each call to the newest version of its function, such as `exp@GLIBC_2.29`, and a
system that lacks that version refuses the whole binary. A release 2.N is known here by N.
"""

from __future__ import annotations

import os
import re

from ..diagnostics import BuildError

OLDEST = 17  # the first with `clock_gettime` in libc
USUAL = 28  # that of the common manylinux images
# The parts of glibc that a manylinux wheel may use without bundling them, and GCC's own library.
SYSTEM_LIBRARY = re.compile(r"(lib(c|m|mvec|pthread|dl|rt|util|gcc_s)|ld(-linux.*|64))\.so\.\d+")

# Matches a line of `readelf --dyn-syms`: the address, the name, `@@` if it is the newest version,
# and the version.
_SYMBOL = re.compile(r"^ *\d+: (\w+) .* (\w+)(@@?)(GLIBC_2\.(\d+)\S*)", re.MULTILINE)
# Math functions whose older versions give the same results, and differ only in reporting errors.
_MATH = re.compile(
    r"(exp(2|10)?|log(2|10)?|pow|sqrt|hypot|fmod|remainder|[lt]gamma|a?(sin|cos)h?|atan[2h]"
    r"|[jy][01n])[fl]?"
)
# Versions that stand for a feature of the loader, and the release that brought each.
_FEATURES = {"GLIBC_ABI_DT_RELR": 36}


def installed() -> int | None:
    """The release of the installed glibc; None with another C library."""
    try:
        found = re.match(r"glibc 2\.(\d+)", os.confstr("CS_GNU_LIBC_VERSION") or "")
    except (OSError, ValueError):
        return None
    return int(found[1]) if found else None


def wanted() -> int | None:
    """The oldest glibc on which a binary is to run, if the user has named one."""
    if not (text := os.environ.get("OPGEN_GLIBC", "")):
        return None
    found = re.fullmatch(r"2\.([0-9]{1,3})", text)
    if not found or int(found[1]) < OLDEST:
        raise BuildError(
            f"OPGEN_GLIBC must be a version of glibc from 2.{OLDEST} on, such as 2.28, not {text!r}"
        )
    return None if installed() is None else int(found[1])


def needs(listing: str) -> dict[str, int]:
    """From what `readelf` says of a binary: the release that each function or feature needs."""
    functions = {name: int(release) for _, name, _, _, release in _SYMBOL.findall(listing)}
    return functions | {name: release for name, release in _FEATURES.items() if name in listing}


def older_versions(listing: str, floor: int) -> dict[str, str]:
    """From `readelf` on glibc: the functions that have a usable version no newer than `floor`.

    Any other function may have changed its parameters.
    """
    symbols = sorted(_SYMBOL.findall(listing), key=lambda symbol: int(symbol[-1]))
    newest = {name: address for address, name, mark, _, _ in symbols if mark == "@@"}
    return {
        name: f"{name}@{version}"
        for address, name, _, version, release in symbols
        # An old version at the same address has only moved, as libpthread's did in 2.34.
        if int(release) <= floor and (address == newest.get(name) or _MATH.fullmatch(name))
    }
