"""The stacks of this process, by their index. All threads share them."""

import threading
from typing import Any

_stacks: dict[int, list[Any]] = {}
_lock = threading.Lock()  # the tensor that a thread checks must be the one that it takes


def create(index: int) -> None:
    _stacks[index] = []


def get(index: int) -> list[Any]:
    if (stack := _stacks.get(index)) is None:
        raise ValueError(f"there is no stack {index}; make it with StackInit")
    return stack


def push(index: int, tensor: Any) -> None:
    with _lock:
        get(index).append(tensor)


def pop(index: int, shape: tuple[int, ...], dtype: Any) -> Any:
    with _lock:
        if not (stack := get(index)):
            raise IndexError(f"the stack {index} is empty")
        top = stack[-1]
        if top.shape != shape or top.dtype != dtype:
            kind = ValueError if top.shape != shape else TypeError
            raise kind(f"the top of the stack has the shape {top.shape} and the dtype {top.dtype}")
        return stack.pop()


def destroy(index: int) -> None:
    get(index)
    del _stacks[index]
