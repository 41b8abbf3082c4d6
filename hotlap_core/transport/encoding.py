"""A message as ZeroMQ frames: a msgpack header, then one frame for each array, never copied."""

from collections.abc import Sequence
from typing import Any

import msgpack
import numpy as np

from hotlap_core.transport.messages import Message

_ARRAY_CODE = 1
# Decoding a header takes time and memory that grow with it, while arrays cost neither.
_MOST_HEADER_BYTES = 4 * 2**20
_DTYPES = {name: np.dtype(name) for name in ("|u1", "<i2", "<i8", "<f4")}


class MalformedMessage(Exception):
    pass


def encode(message: Message) -> list[Any]:
    buffers: list[Any] = []

    def plain(value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return vars(value)
        buffers.append(np.ascontiguousarray(value).reshape(-1).data)
        layout = (len(buffers), value.dtype.str, value.shape)
        return msgpack.ExtType(_ARRAY_CODE, msgpack.packb(layout))

    return [msgpack.packb((type(message).__name__, message), default=plain), *buffers]


def decode(frames: Sequence[Any], accepted: dict[str, type[Message]]) -> Message:
    def array(_code: int, layout: bytes) -> Any:
        index, dtype, shape = msgpack.unpackb(layout)
        values = np.frombuffer(frames[index], _DTYPES[dtype]).reshape(shape)
        return values if values.flags.aligned else values.copy()

    try:
        if len(frames[0]) > _MOST_HEADER_BYTES:
            raise ValueError("the header is too long")
        kind, fields = msgpack.unpackb(frames[0], ext_hook=array)
        return accepted[kind].model_validate(fields)
    except (ValueError, TypeError, LookupError, OverflowError, msgpack.UnpackException) as error:
        raise MalformedMessage(str(error)) from error
