"""What a `.ttgir` says about layouts: its operations, with their tensor and LDS types.

Triton prints one operation a line. Only the types of a line are read, so unknown operations do no harm.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cached_property

from msgspec import Struct

from amdgcn_tools.errors import InputError, UsageError
from amdgcn_tools.limits import MAX_LAYOUT_NESTING
from amdgcn_tools.parse.attributes import Attribute, parse_attribute

_SHAPE = r"[0-9]{1,9}(?:x[0-9]{1,9})*"
_BRACKETS = "<[^<>]*+>"
for _ in range(4):  # as deep as a slice of a slice of a dot operand of an MFMA layout
    _BRACKETS = f"<(?:[^<>]++|{_BRACKETS})*+>"
# Copies into LDS print their destination with no `!ttg.memdesc` before it.
_TYPE = re.compile(
    rf"(?P<memdesc>memdesc)?<(?P<shape>{_SHAPE})x(?P<element>!tt\.ptr<[^<>]*+>|[a-z]\w*+)"
    rf"(?:,\s*+(?P<encoding>#[\w.]++(?:{_BRACKETS})?+))?"
    rf"(?P<space>,\s*+#[\w.]++)?(?:,\s*+mutable)?(?:,\s*+(?P<allocation>{_SHAPE}))?"
)
_TYPE_NAME = re.compile(r"\btensor<|!\w++\.memdesc<")
_ALIAS = re.compile(r"(#\w++)\s*+=\s*+(.*)")
_OPERATION = re.compile(r'(?:(?:%[\w.$-]++)[^="]*+=\s*+)?"?\w++\.(?P<name>[\w.]++)')
_VALUE = re.compile(r"%[\w.$-]++")
_LOCATION = re.compile(r'#loc\w*+|"[^"]*+":([0-9]{1,9}):')
_TARGET = re.compile(r'target"?\s*=\s*"hip:(gfx\w+)')
_FORMATS = re.compile(r"lhs = (\w+) rhs = (\w+)")


class Type(Struct, frozen=True):
    """A tensor in registers, or a view of LDS."""

    shape: tuple[int, ...]
    element_type: str  # as TTGIR spells it: f16, f8E4M3FN, !tt.ptr<f16>
    encoding: str | None  # the text of its layout, which may be an alias or hold some
    in_lds: bool
    allocation_shape: tuple[int, ...]  # larger than `shape` for a view of part of a buffer


class Operation(Struct, frozen=True, dict=True):
    name: str  # with no dialect, since Triton renames those: `local_load`, `dot`
    line: int
    loop_depth: int
    text: str

    @cached_property
    def types(self) -> tuple[Type, ...]:
        return read_types(self.text)

    @property
    def values(self) -> tuple[list[str], list[str]]:
        """The names of its results and of its operands. `%x#1`, one of several results, is named `%x`."""
        results, _, rest = self.text.partition("=") if self.text.startswith("%") else ("", "", self.text)
        return _VALUE.findall(results), _VALUE.findall(rest)


class Module(Struct, frozen=True):
    target: str | None
    aliases: Mapping[str, str]
    operations: tuple[Operation, ...]
    is_cut_off: bool  # it ends inside a function

    def attribute(self, of: Type) -> Attribute:
        if of.encoding is None:
            raise UsageError("a tensor has no layout; give the .ttgir, not the .ttir")
        return parse_attribute(of.encoding, self.aliases)

    def source_line(self, operation: Operation) -> int | None:
        """The line of Python. In an inlined function it is the callee's, as in the assembly's `.loc`."""
        location = operation.text.partition(" loc(")[2]
        for _ in range(MAX_LAYOUT_NESTING):
            found = _LOCATION.search(location)
            if found is None:
                break
            if found[1]:
                return int(found[1])
            location = self.aliases.get(found[0], "")
        return None


class DotOperand(Struct, frozen=True):
    """`shape` and `k_width` count stored elements: an i8 that packs two fp4 values is one."""

    shape: tuple[int, ...]
    element_type: str
    k_width: int | None  # None where the dot uses no matrix instruction
    scaled_format: str | None  # of `tt.dot_scaled`: e2m1, e4m3, ...


class Dot(Struct, frozen=True):
    line: int
    source_line: int | None
    loop_depth: int
    is_transposed: bool | None  # None, as `instr_shape`, where the dot uses no matrix instruction
    instr_shape: tuple[int, ...] | None  # M and N; also K where Triton prints it
    a: DotOperand
    b: DotOperand


def _shape(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split("x")))


def read_types(text: str) -> tuple[Type, ...]:
    """The tensor and LDS types in one line, in order."""
    return tuple(
        Type(
            _shape(found["shape"]),
            found["element"],
            found["encoding"],
            bool(found["memdesc"] or found["space"]),
            _shape(found["allocation"] or found["shape"]),
        )
        for found in _TYPE.finditer(text)
    )


def split_type(text: str) -> tuple[str, Type | None]:
    """What comes before the first type in `text`, and that type."""
    found = _TYPE_NAME.search(text)
    types = read_types(text[found.start() :]) if found else ()
    return (text[: found.start()], types[0]) if found and types else (text, None)


def read_module(text: str, file: str | None = None) -> Module:
    aliases: dict[str, str] = {}
    operations = []
    outer_depths: list[int] = []
    depth = 0
    for number, raw in enumerate(text.split("\n"), 1):
        line = raw.partition(" //")[0].strip()
        if alias := _ALIAS.match(line):
            if aliases.setdefault(alias[1], alias[2]) != alias[2] and not alias[1].startswith("#loc"):
                raise InputError("an alias is defined anew; give one module, such as a .ttgir", file, number)
            continue
        if line.startswith("}") and outer_depths:
            depth = outer_depths.pop()
        operation = _OPERATION.match(line)
        if operation:
            operations.append(Operation(operation["name"], number, depth, line))
        if line.endswith("{"):
            outer_depths.append(depth)
            depth += line == "} do {" or (operation is not None and operation["name"] in ("for", "while"))
    target = _TARGET.search(text)
    return Module(target[1] if target else None, aliases, tuple(operations), bool(outer_depths))


def dot_types(operation: Operation) -> tuple[tuple[Type, ...], tuple[Type, ...], Type]:
    """A with its scale if it has one, B likewise, and the result."""
    left, _, rest = operation.text.partition(" * ")
    right, _, result = rest.partition("->")
    a, b, c = read_types(left), read_types(right), read_types(result)
    if not (a and b and c):
        raise UsageError("the types of this dot are incomplete; is the file cut off?")
    return a, b, c[0]


def read_dot(module: Module, operation: Operation) -> Dot:
    a, b, c = dot_types(operation)
    result = module.attribute(c)
    is_matrix = result.kind in ("amd_mfma", "amd_wmma")
    formats = _FORMATS.search(operation.text)

    def operand(of: Type, side: int) -> DotOperand:
        k_width = module.attribute(of).integer("kWidth", 0)
        return DotOperand(of.shape, of.element_type, k_width or None, formats[side] if formats else None)

    return Dot(
        operation.line,
        module.source_line(operation),
        operation.loop_depth,
        result.flag("isTransposed", "isTranspose") if is_matrix else None,
        result.integers("instrShape", (16, 16, 16)) if is_matrix else None,
        operand(a[0], 1),
        operand(b[0], 2),
    )


def is_dot(operation: Operation) -> bool:
    return operation.name in ("dot", "dot_scaled")


def read_dots(text: str) -> tuple[Dot, ...]:
    """Each `tt.dot` and `tt.dot_scaled`, which is also what Gluon's `mfma` and `wmma` become.

    Raises InputError, with the line but no file, for a dot that cannot be read.
    """
    module = read_module(text)
    dots = []
    for operation in filter(is_dot, module.operations):
        try:
            dots.append(read_dot(module, operation))
        except UsageError as error:
            raise InputError(error.message, line=operation.line) from None
    return tuple(dots)
