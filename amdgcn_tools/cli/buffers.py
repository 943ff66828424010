"""The values of `amdgcn run --arg`, and the files of `--save`."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

from amdgcn_tools.cli.output import write_file
from amdgcn_tools.errors import InputError, UsageError

_TYPES: dict[str, Any] = {
    **{f"{kind}{8 * size}": f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)},
    "f16": "f2", "f32": "f4", "f64": "f8", "bf16": ml_dtypes.bfloat16,
    "fp8": ml_dtypes.float8_e4m3fn, "bf8": ml_dtypes.float8_e5m2,
    "fp8fnuz": ml_dtypes.float8_e4m3fnuz, "bf8fnuz": ml_dtypes.float8_e5m2fnuz,
}  # fmt: skip
_ALIGNMENT_BYTES = 256  # of what `hipMalloc` gives


def _number(text: str) -> int | float:
    try:
        return int(text, 0)
    except ValueError:
        return float(text)


def _type(name: str) -> Any:
    if name not in _TYPES:
        raise UsageError(f"'{name}' is not a type; choose from {', '.join(_TYPES)}")
    return np.dtype(_TYPES[name])


def _zeros(shape: tuple[int, ...], kind: Any) -> Any:
    size_bytes = int(np.prod(shape, dtype=object)) * kind.itemsize
    room = np.zeros(size_bytes + _ALIGNMENT_BYTES, np.uint8)
    return room[-room.ctypes.data % _ALIGNMENT_BYTES :][:size_bytes].view(kind).reshape(shape)


def _loaded(path: str, kind: Any) -> Any:
    try:
        with open(path, "rb") as file:
            values = np.lib.format.read_array(file)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", path) from None
    except (ValueError, EOFError):
        raise InputError("it is not a whole array of numbers; write it with numpy.save", path) from None
    if kind is not None and values.dtype.kind == "V":  # which is how NumPy saves bf16 and fp8
        values = values.view(kind)
    buffer = _zeros(values.shape, values.dtype.newbyteorder("=") if kind is None else kind)
    buffer[...] = values
    return buffer


def _made(kind: Any, shape: tuple[int, ...], content: str | None, seed: int) -> Any:
    buffer, draw = _zeros(shape, kind), np.random.default_rng(seed)
    if content == "random":
        buffer[...] = draw.integers(100, size=shape) if kind.kind in "iu" else draw.standard_normal(shape)
    elif content is not None:
        buffer[...] = _number(content)
    return buffer


def argument_value(text: str, seed: int) -> Any:
    """A number, the bytes of a typed number, or an array in C order."""
    try:
        if made := re.fullmatch(r"(\w+)\[([\d, ]+)\](?:=(.+))?", text):
            return _made(_type(made[1]), tuple(map(int, made[2].split(","))), made[3], seed)
        prefix, _, rest = text.partition(":")
        kind, text = (_type(prefix), rest) if prefix in _TYPES else (None, text)
        if text.endswith(".npy"):
            return _loaded(text, kind)
        return _number(text) if kind is None else np.array(_number(text), kind).tobytes()
    except (ValueError, OverflowError):
        raise UsageError(
            f"'{text}' is not a value for --arg; give a number, FILE.npy, or a buffer such as f16[4096]"
        ) from None


def saved_path(folder: Path, name: str) -> Path:
    return folder / (re.sub(r"[^\w.-]", "_", name) + ".npy")


def guard_inputs(folder: Path, names: Iterable[str], texts: Iterable[str]) -> None:
    """Refuse to save a buffer over a file that an argument came from."""
    inputs = [path for text in texts for path in (text, text.partition(":")[2]) if os.path.isfile(path)]
    for path in (saved_path(folder, name) for name in names):
        if path.exists() and any(map(path.samefile, inputs)):
            raise UsageError("it is an input, so it is not replaced; give --save another folder", str(path))


def save(folder: Path, arrays: Mapping[str, Any]) -> None:
    """A .npy file cannot name bf16 or fp8, so they are saved as f32, which holds each of their values."""
    for name, values in arrays.items():
        is_foreign = values.dtype.type.__module__ == ml_dtypes.__name__
        np.save(content := io.BytesIO(), values.astype(np.float32) if is_foreign else values)
        write_file(saved_path(folder, name), content.getvalue())
