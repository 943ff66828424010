"""Everything that a TTGIR uses, as exhibits: its dots, its LDS accesses and its layouts."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace

from amdgcn_tools.errors import InputError, UsageError
from amdgcn_tools.isa.banks import Direction
from amdgcn_tools.layout.access import DMA_UNKNOWN, TileAccess, bank_count, lds_access
from amdgcn_tools.layout.elements import from_ttgir, stored_bits
from amdgcn_tools.layout.encodings import is_shared, layout_of, own_shape, storage_of, tile_rank, unknown_kind
from amdgcn_tools.layout.exhibits import DotProduct, Exhibit, LdsTile, Tensor
from amdgcn_tools.layout.kernel_dots import MemoryOrder, computed_operands, kernel_product
from amdgcn_tools.parse.ttgir import Module, Operation, Type, is_dot, read_module
from amdgcn_tools.targets import TARGETS, Target

_Exhibit = TypeVar("_Exhibit", bound=Exhibit)

_DEFAULT_BANKS = 32
_READS, _WRITES = ("local_load",), ("local_store", "local_alloc")
_FILLS = ("async_copy_global_to_local", "buffer_load_to_local", "async_tdm_copy_global_to_local")


class KernelLayouts(Struct, frozen=True):
    target: str | None
    dots: tuple[DotProduct, ...]
    accesses: tuple[LdsTile, ...]  # one for each operation
    layouts: tuple[Tensor | LdsTile, ...]  # each layout once for each shape that it is used with
    problems: tuple[InputError, ...]  # what could not be drawn

    @property
    def exhibits(self) -> list[Exhibit]:
        """All that is worth a picture of its own: no repeats, and no tensor that a dot's picture holds."""
        drawn = [tensor.layout for dot in self.dots for tensor in dot.tensors.values()]
        accesses = [tile for tile in self.accesses if tile.access and tile.access.addresses]
        drawn += [tile.layout for tile in accesses]
        rest = [each for each in self.layouts if each.layout not in drawn]
        exhibits: list[Exhibit] = [*self.dots, *accesses, *rest]
        return [same[0] for same in alike(exhibits)]

    def only(self, numbers: Sequence[int], names: Sequence[str]) -> KernelLayouts:
        """The dots of these numbers, and the layouts of these names with their LDS accesses."""
        known_numbers = {dot.number or 1 for dot in self.dots}
        if missing := set(numbers) - known_numbers:
            has = (
                f"use 1{f' to {len(known_numbers)}' if len(known_numbers) > 1 else ''}"
                if self.dots
                else "it has none"
            )
            raise UsageError(f"there is no dot {min(missing)}; {has}")
        # The shell takes an unquoted # for a comment, so it is optional.
        wanted = {name.removeprefix("#") for name in names}
        known_names = dict.fromkeys(each.name.removeprefix("#") for each in self.layouts)
        if absent := wanted - known_names.keys():
            aliases = ", ".join(sorted(name for name in known_names if "(" not in name))
            raise UsageError(
                f"there is no layout {min(absent)}; {f'use {aliases}' if aliases else 'it has none'}"
            )
        return replace(
            self,
            dots=tuple(dot for dot in self.dots if (dot.number or 1) in numbers),
            accesses=tuple(tile for tile in self.accesses if tile.name.removeprefix("#") in wanted),
            layouts=tuple(each for each in self.layouts if each.name.removeprefix("#") in wanted),
        )


def alike(exhibits: Iterable[_Exhibit]) -> list[list[_Exhibit]]:
    """The exhibits that differ only in their line, put together."""
    groups: dict[str, list[_Exhibit]] = {}
    for exhibit in exhibits:
        groups.setdefault(repr({**asdict(exhibit), "line": None}), []).append(exhibit)
    return list(groups.values())


def _numbered(dots: tuple[DotProduct, ...]) -> tuple[DotProduct, ...]:
    kinds = alike(dots)
    numbers = {dot.line: number for number, same in enumerate(kinds, 1) for dot in same}
    return tuple(replace(dot, number=numbers[dot.line]) for dot in dots) if len(kinds) > 1 else dots


def _name(module: Module, of: Type) -> str:
    """The alias. An attribute that has none is cut down to its values: `slice(1, #blocked)`."""
    text = of.encoding or ""
    if "parent" not in text:
        return module.attribute(of).kind if "<" in text else text
    return re.sub(r"#\w+\.|(?:parent|dim) = |= ", "", text).replace("<{", "(").replace("}>", ")")


def _lds_tile(module: Module, target: Target | None, of: Type, line: int) -> LdsTile:
    attribute = module.attribute(of)
    if not is_shared(attribute):
        raise unknown_kind(attribute)
    shape = own_shape(attribute) or of.allocation_shape[-tile_rank(attribute) :]
    storage = storage_of(attribute, shape, stored_bits(of.element_type))
    banks = bank_count(target) if target else _DEFAULT_BANKS
    element_type = from_ttgir(of.element_type)
    return LdsTile(_name(module, of), storage, element_type, banks, target=module.target, line=line)


def _layout(module: Module, target: Target | None, of: Type, line: int) -> Tensor | LdsTile:
    attribute = module.attribute(of)
    if is_shared(attribute):  # a tensor descriptor names the layout of its tile in LDS
        return _lds_tile(module, target, of, line)
    return Tensor(_name(module, of), layout_of(attribute, of.shape), line=line)


def _access(module: Module, target: Target | None, operation: Operation) -> LdsTile:
    buffer = next(of for of in operation.types if of.in_lds)
    tile = _lds_tile(module, target, buffer, operation.line)
    if operation.name in _FILLS:
        return replace(tile, access=TileAccess("dma", unknown=DMA_UNKNOWN))
    tensor = next(of for of in operation.types if not of.in_lds)
    registers = layout_of(module.attribute(tensor), tensor.shape)
    direction: Direction = "read" if operation.name.startswith(_READS) else "write"
    if target is None:
        access = TileAccess(
            direction, unknown=f"the GPU ({module.target or 'not named'}) is not one that we know"
        )
    elif operation.name not in _READS + _WRITES:
        access = TileAccess(direction, unknown=f"{operation.name} is not modelled")
    else:
        access = lds_access(direction, registers, tile.storage, target)
    return replace(tile, access=access, registers=registers)


def is_access(operation: Operation) -> bool:
    spaces = {of.in_lds for of in operation.types}
    return True in spaces and (
        operation.name in _FILLS or (operation.name.startswith(_READS + _WRITES) and False in spaces)
    )


def _first_uses(module: Module) -> dict[Type, Operation]:
    """Without the shapes, such as 128x1, that a tensor has only on its way to a broadcast."""
    uses: dict[Hashable, tuple[Type, Operation]] = {}
    for operation in module.operations:
        for of in operation.types:
            if of.encoding is not None:
                uses.setdefault((of.encoding, of.shape, of.in_lds and of.element_type), (of, operation))
    has_full_shape = {of.encoding for of, _ in uses.values() if 1 not in of.shape}
    return {
        of: operation
        for of, operation in uses.values()
        if 1 not in of.shape or of.encoding not in has_full_shape
    }


def read_kernel(text: str, file: str | None = None) -> KernelLayouts:
    """Raises InputError if `text` is no TTGIR. A layout that cannot be drawn spoils no other."""
    module = read_module(text, file)
    if not any(op.name == "func" or any(of.encoding for of in op.types) for op in module.operations):
        raise InputError("this is not TTGIR, or only its start; give the .ttgir from Triton's cache", file)
    target = TARGETS.get(module.target or "")
    problems: dict[str, InputError] = {}
    if module.is_cut_off:
        message = "it is cut off, so layouts may be missing; copy it again, whole"
        problems[message] = InputError(message, file, module.operations[-1].line)

    def built(jobs: Iterable[tuple[Operation, Callable[[], _Exhibit]]]) -> tuple[_Exhibit, ...]:
        exhibits = []
        for operation, build in jobs:
            try:
                exhibits.append(build())
            except UsageError as error:
                problems.setdefault(error.message, InputError(error.message, file, operation.line))
        return tuple(exhibits)

    order, computed = MemoryOrder(module), computed_operands(module)
    layouts = built(
        (op, partial(_layout, module, target, of, op.line)) for of, op in _first_uses(module).items()
    )
    dots = built(
        (op, partial(kernel_product, module, op, order, computed[op.line]))
        for op in module.operations
        if is_dot(op)
    )
    accesses = built((op, partial(_access, module, target, op)) for op in module.operations if is_access(op))
    if problems and not layouts:
        raise next(iter(problems.values()))
    distinct = tuple(same[0] for same in alike(layouts))
    return KernelLayouts(module.target, _numbered(dots), accesses, distinct, tuple(problems.values()))
