"""Turns arrays into TensorBoard's messages, and writes those."""

from __future__ import annotations

import io
import math
import time
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from PIL import Image
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.compat.tensorflow_stub.dtypes import as_dtype
from tensorboard.compat.tensorflow_stub.tensor_shape import TensorShape
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from ..._core.dtypes import is_inexact

_BUCKETS = 30
_IMAGES_IN_A_ROW = 8

# The fields of a `Summary.Value`, for each value that an array gives. An array may have more axes
# in front than its op takes, which are those of vmaps.
_Fields = Iterator[dict[str, Any]]


def _scalar(value: Any) -> _Fields:
    return ({"simple_value": number} for number in value.astype(np.float32).ravel().tolist())


def _histogram(value: Any) -> _Fields:
    finite = value[np.isfinite(value)].astype(float)
    if not finite.size:
        return
    low, high, shares = finite.min(), finite.max(), np.linspace(0, 1, _BUCKETS + 1)
    # `high - low` may overflow, and a narrow range may have fewer floats than buckets.
    inner = np.unique((low * (1 - shares) + high * shares)[1:-1])
    limits = [*inner[(low < inner) & (inner < high)], high]
    counts, _ = np.histogram(finite, [low, *limits])
    totals = {"num": finite.size, "sum": finite.sum(), "sum_squares": finite @ finite}
    yield {"histo": {"min": low, "max": high, "bucket_limit": limits, "bucket": counts, **totals}}


def _image(value: Any) -> _Fields:
    if not value.size:
        return
    channels, height, width = value.shape[-3:]
    images = value.reshape(-1, channels, height, width).astype(np.float32)
    images *= 255 if is_inexact(value.dtype) or value.dtype == bool else 1
    pixels = np.rint(np.nan_to_num(images).clip(0, 255)).astype(np.uint8)
    columns = min(len(pixels), _IMAGES_IN_A_ROW)
    rows = math.ceil(len(pixels) / columns)
    pixels = np.pad(pixels, [(0, rows * columns - len(pixels)), *[(0, 0)] * 3])
    grid = pixels.reshape(rows, columns, channels, height, width).transpose(0, 3, 1, 4, 2)
    picture, png = grid.reshape(rows * height, columns * width, channels), io.BytesIO()
    Image.fromarray(picture[..., 0] if channels == 1 else picture).save(png, "PNG")
    sizes = dict(zip(("height", "width", "colorspace"), picture.shape, strict=True))
    yield {"image": {"encoded_image_string": png.getvalue(), **sizes}}


def _tensor(value: Any) -> _Fields:
    # TensorBoard's bfloat16 is not NumPy's.
    value = value.astype(np.float32) if value.dtype.name == "bfloat16" else value
    # As bytes, since TensorBoard cannot read back all that `make_tensor_proto` lists by element.
    dtype, shape = as_dtype(value.dtype).as_datatype_enum, TensorShape(value.shape).as_proto()
    yield {"tensor": {"dtype": dtype, "tensor_shape": shape, "tensor_content": value.tobytes()}}


_KINDS = {"scalar": _scalar, "histogram": _histogram, "image": _image, "tensor": _tensor}


class EventFile:
    def __init__(self, folder: str) -> None:
        self.writer = EventFileWriter(folder)

    @staticmethod
    @np.errstate(all="ignore")
    def summaries(kind: str, name: str, value: Any) -> list[Any]:
        """The messages for what an op has seen. They hold no reference to the array."""
        return [Summary(value=[{"tag": name, **fields}]) for fields in _KINDS[kind](value)]

    def write(self, step: int, summaries: Iterable[Any]) -> None:
        for summary in summaries:
            self.writer.add_event(Event(wall_time=time.time(), step=step, summary=summary))
        self.writer.flush()

    def close(self) -> None:
        self.writer.close()
