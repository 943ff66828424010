"""Takes the place of Triton's launcher: turns a launch into work on the storages that it can touch."""

from __future__ import annotations

import re
import site
import struct
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from msgspec import Struct

from amdgcn_tools.triton import pending
from amdgcn_tools.triton.calls import Call, View
from amdgcn_tools.triton.launches import descriptor_values
from amdgcn_tools.triton.listeners import notify_of_call
from amdgcn_tools.triton.pending import Failure
from amdgcn_tools.triton.policy import current_policy, program_line, stop
from amdgcn_tools.triton.storages import expose, exposed_storages, span_bytes

_FLOAT_FORMATS = {"fp16": "<e", "fp32": "<f", "f32": "<f", "fp64": "<d"}
_GLOBAL_POINTER = r"ptr(?: addrspace\([014]\)|(?! addrspace))"

spare_path: list[str] = []  # where our dependencies are, for a program whose environment lacks them


class _Reach(Struct, frozen=True):
    """What LLVM has proved about a kernel's pointers. With no proof, it may do anything with them."""

    only_read: frozenset[int]  # places of parameters
    follows_pointers: bool  # it may make one from an integer, or load one
    takes_addresses: bool  # it may store one


@cache
def _reach(llvm_ir: str) -> _Reach:
    header = re.search(r"^define amdgpu_kernel .*", llvm_ir, re.MULTILINE)
    if header is None:
        return _Reach(frozenset(), True, False)
    parameters = re.findall(r"([^%]*)%[\w.]+", header.group())
    return _Reach(
        frozenset(place for place, text in enumerate(parameters) if re.search(r"\bread(only|none)\b", text)),
        bool(re.search(rf"(inttoptr .* to|load( volatile| atomic)?) (<\d+ x )?{_GLOBAL_POINTER}", llvm_ir)),
        bool(re.search(rf"(ptrtoint|store( volatile| atomic)?) (<\d+ x )?{_GLOBAL_POINTER}", llvm_ir)),
    )


def _flattened(name: str, kind: Any, value: Any) -> Iterator[tuple[str, str, Any]]:
    """Name, type and value of each of the kernel's parameters that an argument becomes."""
    if isinstance(kind, tuple):
        for place, (own_kind, member) in enumerate(zip(kind, value, strict=True)):
            yield from _flattened(f"{name}.{place}", own_kind, member)
    elif kind.startswith("tensordesc"):
        yield name, "*", value.base
        yield from ((name, "i", number) for _, number in descriptor_values(value))
    elif kind != "constexpr":
        yield name, kind, value


def _parameters(kernel: Any, grid: Sequence[int], values: Sequence[Any]) -> Iterator[tuple[str, str, Any]]:
    for (name, kind), value in zip(kernel.src.signature.items(), values, strict=True):
        yield from _flattened(str(name), kind, value)
    if size := getattr(kernel.metadata, "global_scratch_size", 0):
        from triton.runtime._allocation import _allocator

        total = size * grid[0] * grid[1] * grid[2]
        yield "global scratch", "*", _allocator.get()(total, kernel.metadata.global_scratch_align, 0)


def _scalar(kind: str, value: Any) -> int | bytes:
    if kind == "bf16":  # Triton's launcher truncates
        return struct.pack("<f", value)[2:]
    if kind not in _FLOAT_FORMATS:
        return int(value)
    try:
        return struct.pack(_FLOAT_FORMATS[kind], value)
    except OverflowError:  # in C, the conversion gives an infinity
        return struct.pack(_FLOAT_FORMATS[kind], value * float("inf"))


def _view(name: str, tensor: Any) -> View:
    item_bytes, kind = tensor.element_size(), str(tensor.dtype).removeprefix("torch.")
    return View(
        name, id(tensor.untyped_storage()), tensor.storage_offset() * item_bytes, span_bytes(tensor),
        item_bytes, kind, tuple(tensor.shape), tensor.stride(),
    )  # fmt: skip


def _is_foreign_memory(address: int) -> bool:
    """Whether the program has memory there that is no tensor's. We know neither its size nor its readers."""
    if any(0 <= address - each.data_ptr() < each.nbytes() for each in exposed_storages()):
        return False
    ranges = re.findall(r"^(\w+)-(\w+)", Path("/proc/self/maps").read_text(errors="replace"), re.MULTILINE)
    return any(int(start, 16) <= address < int(end, 16) for start, end in ranges)


def _run(call: Call, storages: Mapping[int, Any]) -> Failure | None:
    while spare_path:
        if (folder := spare_path.pop(0)) not in sys.path:
            site.addsitedir(folder)
    try:
        from amdgcn_tools.triton.execution import execute
    except (ImportError, SyntaxError) as error:  # the program's Python need not be ours
        return Failure(f"cannot run in this Python ({error}); install amdgcn-tools in {sys.prefix}")
    try:
        return execute(call, storages)
    except Exception as error:  # such as a lack of memory. The program must not take it for its own
        traceback.print_exc()
        return Failure(f"cannot run: the emulator failed with {error!r}")


def launch(x: int, y: int, z: int, stream: int, kernel: Any, *rest: Any) -> None:
    """The stand-in's handle of a function is the `CompiledKernel` itself."""
    __tracebackhide__ = True
    _, metadata, enter_hook, exit_hook, *values = rest
    if enter_hook:
        enter_hook(metadata)
    grid = (int(x), int(y), int(z))
    notify_of_call(kernel, grid, values)  # now, as the program may stop in this launch
    if min(grid) > 0:
        _submit(kernel, grid, values)
    if exit_hook:
        exit_hook(metadata)


def _submit(kernel: Any, grid: tuple[int, int, int], values: Sequence[Any]) -> None:
    __tracebackhide__ = True
    torch, reach, place = sys.modules.get("torch"), _reach(kernel.asm.get("llir", "")), program_line()
    arguments, reads, writes = list[View | int | bytes](), list[Any](), list[Any]()
    follows_pointers = reach.follows_pointers
    for number, (name, kind, value) in enumerate(_parameters(kernel, grid, values)):
        while kind.startswith("*") and hasattr(value, "base") and hasattr(value.base, "data_ptr"):
            value = value.base  # of `triton.reinterpret`
        if not kind.startswith("*"):
            arguments.append(_scalar(kind, value))
        elif torch and isinstance(value, torch.Tensor):
            with pending.unwatched():
                storage = value.untyped_storage()
                arguments.append(_view(name, value))
            (reads if number in reach.only_read else writes).append(storage)
        else:
            address = int(value.data_ptr() if hasattr(value, "data_ptr") else value or 0)
            if address and number not in reach.only_read and _is_foreign_memory(address):
                stop(f"{place}: {kernel.name} cannot run: '{name}' is no torch tensor; pass one")
            arguments.append(address)
            follows_pointers |= address != 0
    if reach.takes_addresses:
        for storage in writes:
            expose(storage)
    writes += exposed_storages() if follows_pointers else []
    call = Call(kernel, place, grid, tuple(arguments), follows_pointers, current_policy())
    pending.submit(kernel.name, place, partial(_run, call), reads, writes)
