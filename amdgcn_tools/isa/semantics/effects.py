"""What an instruction does, as a tuple of effects.

Every term reads the registers as they were before the instruction. Memory effects happen first, in their
order, and then the registers are assigned.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct

from amdgcn_tools.isa.matrix import MatrixInstruction
from amdgcn_tools.isa.semantics.floats import Format
from amdgcn_tools.isa.semantics.terms import ZERO, Pair, Term
from amdgcn_tools.isa.waits import Waits
from amdgcn_tools.model import Operation
from amdgcn_tools.targets import Target

UP, DOWN, TOWARD_ZERO = 1, 2, 3  # rounding modes. 0 is to nearest even
VSKIP_BIT = 28


class Mode(NamedTuple):
    """The MODE register, by "Mode Register" in each ISA manual. The default keeps denormals."""

    bits: int = 0xF0
    indexed: int = 0  # after `s_set_gpr_idx_on`: a bit for each of three sources, and then the result

    def rounding(self, kind: str) -> int:
        """f16 and f64 share their fields."""
        return self.bits >> (0 if kind == "f32" else 2) & 3

    def flushes_inputs(self, kind: str) -> bool:
        return not self.bits >> (4 if kind == "f32" else 6) & 1

    def flushes_results(self, kind: str) -> bool:
        return not self.bits >> (5 if kind == "f32" else 7) & 1

    @property
    def is_ieee(self) -> bool:
        return bool(self.bits >> 9 & 1)

    @property
    def saturates_narrow_floats(self) -> bool:
        """FP16_OVFL."""
        return bool(self.bits >> 23 & 1)

    def skips(self, op: Operation) -> bool:
        """With VSKIP on, no vector instruction is issued."""
        return bool(self.bits >> VSKIP_BIT & 1) and not op.mnemonic.startswith("s_")


class Dialect(Struct, frozen=True):
    """All that a meaning depends on, beside the instruction."""

    target: Target
    wave_size: int
    mode: Mode


class Assign(NamedTuple):
    """A vector register is written only in the lanes that EXEC has switched on, unless `ignores_exec`."""

    register: int
    value: Term
    ignores_exec: bool = False


class BufferRange(NamedTuple):
    """A buffer ignores each dword whose offset is not below its size. A load of such a dword gives 0."""

    offset: Term
    size_bytes: Term
    is_swizzled: Term  # the descriptor spreads the lanes, so that the address is not what it seems


class Place(Struct, frozen=True):
    """Each lane's address, which is `base + offset + fixed_bytes`. `offset` has no sign.

    LDS and scratch addresses wrap at 32 bits. A scalar access is made once for the wave, whatever EXEC holds.
    """

    space: Literal["global", "flat", "scalar", "lds", "scratch"]
    base: Pair = (ZERO, ZERO)
    offset: Term = ZERO
    fixed_bytes: int = 0
    buffer: BufferRange | None = None
    is_coherent: bool = False  # it goes past a cache, as a flag or a volatile access does


class Transposition(NamedTuple):
    """The elements that a group of lanes has read, in the order of those lanes, go to its lanes in turn."""

    bits: int  # of an element
    lanes: int  # of a group
    order: tuple[int, ...] = ()  # if given, the groups take their elements from these lanes of the wave


class Load(NamedTuple):
    """Its words are the next `terms.loaded`."""

    place: Place
    size_bytes: int
    transposes: Transposition | None = None


class Store(NamedTuple):
    place: Place
    size_bytes: int
    data: tuple[Term, ...]


class Atomic(NamedTuple):
    """Each lane in turn combines its data with memory. What it found there is the next `terms.loaded`."""

    place: Place
    operation: str  # add, min, swap and the like. The data of `cmpswap` is the new value, then the expected
    kind: str  # u32, i32, f32, u64, i64, f64, pk_f16 or pk_bf16
    data: tuple[Term, ...]

    @property
    def size_bytes(self) -> int:
        return 8 if self.kind.endswith("64") else 4


class Tile(NamedTuple):
    """A copy that ignores EXEC. It takes several turns, in each of which a lane moves one unit."""

    size_bytes: Term
    unit_bytes: Term  # the widest that will do. Any smaller power of two does too
    is_modelled: Term
    turn: Callable[[int, int], Effects]  # from the unit's bytes, and the turn's number


class Matrix(NamedTuple):
    """`a` times `b` plus `c`, whatever EXEC holds. Its words are the `terms.loaded`."""

    instruction: MatrixInstruction
    a: tuple[Term, ...]
    b: tuple[Term, ...]
    c: tuple[Term, ...]
    scales: tuple[Term, ...] = ()  # as many words for `a` as for `b`. MFMA has each in the low byte
    scale_formats: tuple[Format, Format] = (Format.E8M0, Format.E8M0)
    indexes: tuple[Term, ...] = ()  # of a sparse `a`, in the low bits
    signed: tuple[bool, bool] = (True, True)  # of integer sources
    saturates: bool = False
    broadcast: tuple[int, int, int] = (0, 0, 0)  # CBSZ, ABID and BLGP


class Branch(NamedTuple):
    """To a label, or to the address that a pair of words holds."""

    destination: str | Pair
    condition: Term | None = None


class Barrier(NamedTuple):
    signals: bool = True
    waits: bool = True


class Wait(NamedTuple):
    counts: Waits


class Fence(NamedTuple):
    """It writes a cache back, or empties one."""

    reason: str = "cache"


class End(NamedTuple):
    is_trap: bool = False


class SetMode(NamedTuple):
    """Of a field of MODE, or with no `bits` of `Mode.indexed`."""

    value: Term
    first_bit: int = 0
    bits: int = 0


class Indexed(NamedTuple):
    """`op` runs with the registers of some operands moved up by `distance`, which comes from M0."""

    op: Operation
    places: tuple[int, ...]
    distance: Term


Effect: TypeAlias = (
    Assign | Load | Store | Atomic | Tile | Matrix | Branch | Barrier | Wait | Fence | End | SetMode | Indexed
)
Effects: TypeAlias = tuple[Effect, ...]


class NoMeaning(Exception):
    """The instruction, or this form of it, has no meaning here. The argument ends a sentence about it."""

    def __init__(self, reason: str = "is not modelled") -> None:
        super().__init__(reason)
