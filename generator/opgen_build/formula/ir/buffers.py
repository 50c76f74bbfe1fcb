"""Buffers: the arrays and scalar variables that a formula's statements read and write."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto


class Role(Enum):
    TEMPORARY = auto()
    INPUT = auto()
    OUTPUT = auto()
    UPDATED = auto()  # an argument that is written in place


@dataclass(eq=False, repr=False)
class Buffer:
    """Memory for one slice, in C order. One of rank 0 is a variable.

    Its shape is given by each access, since a loop may change it.
    """

    number: int
    name: str
    type: str
    rank: int
    role: Role = Role.TEMPORARY
    loops: bool = False  # whether it is an argument or return that each slice has its own of
    is_fixed: bool = False  # whether it is a variable that is assigned only once
    is_swapped: bool = False  # whether a Swap exchanges its memory for another's
    is_usually_summed: bool = False  # whether it is the gradient of what all slices share
    fits_lanes: bool = False  # whether each lane of a vector may have its own, whatever its size
    is_paired: bool = False  # whether it is a port of complex numbers, with their parts as an axis

    @property
    def stored_type(self) -> str:
        """The dtype of the caller's array."""
        return (
            {"float32": "complex64", "float64": "complex128"}[self.type]
            if self.is_paired
            else self.type
        )

    def __hash__(self) -> int:
        """Not its address, so that a set of buffers has the same order in every build."""
        return self.number

    def __repr__(self) -> str:
        return f"buffer {self.number}"


# A buffer's contents between two writes. The version tells equal reads from unequal ones.
Contents = tuple[Buffer, int]
