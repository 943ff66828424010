"""The lanes of one WMMA instruction, as the hardware has them.

Lane l holds row l % 16 of A, and column l % 16 of B and C. The tables give the rest: what each register
bit, and each lane bit from 16 up, adds to K or to the row of C. RDNA3 and RDNA4 are checked against AMD's
matrix instruction calculator. gfx1250 is from the CDNA5 ISA manual, section 7.12.
"""

from __future__ import annotations

from typing import NamedTuple

from amdgcn_tools.errors import UsageError
from amdgcn_tools.layout.elements import BITS, F8F6F4
from amdgcn_tools.layout.exhibits import DotProduct, InstructionChoice, Tensor
from amdgcn_tools.layout.linear import LANE, REGISTER, WARP, Layout
from amdgcn_tools.targets import TARGETS, Target

_SIDE = 16
# For each version in `amd_wmma`, a GPU of its architecture.
VERSIONS = {1: TARGETS["gfx1100"], 2: TARGETS["gfx1201"], 3: TARGETS["gfx1250"]}


class _Steps(NamedTuple):
    registers: tuple[int, ...]
    lanes: tuple[int, ...]

    @property
    def size(self) -> int:
        return 2 * max(self.registers + self.lanes)


# By architecture and wave size.
_ROWS_OF_C = {
    ("RDNA3", 32): _Steps((2, 4, 8), (1,)),
    ("RDNA3", 64): _Steps((4, 8), (1, 2)),
    ("RDNA4", 32): _Steps((1, 2, 4), (8,)),
    ("RDNA4", 64): _Steps((1, 2), (8, 4)),
    ("CDNA5", 32): _Steps((1, 2, 4), (8,)),
}
_K_OF_OPERANDS = [
    ("RDNA3", 32, "fp16 bf16 i8", _Steps((1, 2, 4, 8), (0,))),
    ("RDNA3", 64, "fp16 bf16 i8", _Steps((1, 2, 4, 8), (0, 0))),
    ("RDNA4", 32, "fp16 bf16", _Steps((1, 2, 8), (4,))),
    ("RDNA4", 32, "i8 fp8 bf8", _Steps((1, 2, 4), (8,))),
    ("RDNA4", 64, "fp16 bf16", _Steps((1, 2), (4, 8))),
    ("RDNA4", 64, "i8 fp8 bf8", _Steps((1, 2), (8, 4))),
    ("CDNA5", 32, "fp32", _Steps((1,), (2,))),
    ("CDNA5", 32, "fp16 bf16", _Steps((1, 2, 4, 16), (8,))),
    ("CDNA5", 32, "i8 fp8 bf8", _Steps((1, 2, 4, 16, 32), (8,))),
    ("CDNA5", 32, "fp8 bf8", _Steps((1, 2, 4, 16, 32, 64), (8,))),
    ("CDNA5", 32, "fp6 bf6 f4", _Steps((1, 2, 4, 8, 16, 64), (32,))),
]


def _forms(target: Target, wave_size: int) -> dict[str, dict[int, _Steps]]:
    """By type, and then by K."""
    forms: dict[str, dict[int, _Steps]] = {}
    for architecture, lanes, types, steps in _K_OF_OPERANDS:
        if (architecture, lanes) == (target.architecture, wave_size):
            for name in types.split():
                forms.setdefault(name, {})[steps.size] = steps
    return forms


def instruction(
    target: Target, k: int, sources: tuple[str, str], result: str, count: int = 1, is_scaled: bool = False
) -> InstructionChoice | None:
    """`sources` are the types of src0 and src1. None if the target has no such instruction."""
    forms = _forms(target, target.wave_sizes[0])
    if not all(k in forms.get(name, ()) for name in sources):
        return None
    if is_scaled or min(BITS[name] for name in sources) < 8:
        formats = " ".join(
            f"matrix_{side}_fmt:MATRIX_FMT_{name.replace('f4', 'fp4').upper()}"
            for side, name in zip("ab", sources, strict=True)
        )
        return InstructionChoice(
            f"v_wmma{'_scale' if is_scaled else ''}_f32_16x16x{k}_f8f6f4", count, (target.name,), formats
        )
    first = sources[0]
    suffix = "_".join(sources) if first in F8F6F4 else "iu8" if first == "i8" else first.replace("fp", "f")
    return InstructionChoice(f"v_wmma_{result.replace('fp', 'f')}_16x16x{k}_{suffix}", count, (target.name,))


def _layout(steps: _Steps, dim: int) -> Layout:
    """`steps` run along `dim`, and the first 16 lanes along the other dimension."""

    def basis(along: int, across: int) -> tuple[int, int]:
        return (along, across) if dim == 0 else (across, along)

    lanes = [basis(0, step) for step in (1, 2, 4, 8)] + [basis(step, 0) for step in steps.lanes]
    registers = tuple(basis(step, 0) for step in steps.registers)
    return Layout(basis(steps.size, _SIDE), {REGISTER: registers, LANE: tuple(lanes), WARP: ()})


def _target(name: str) -> Target:
    by_architecture = {target.architecture.lower(): target for target in VERSIONS.values()}
    target = TARGETS.get(name) or by_architecture.get(name)
    if target is None or target.architecture.lower() not in by_architecture:
        raise UsageError(f"{name} has no WMMA that we know; use rdna3 (gfx11xx), rdna4 (gfx120x) or gfx1250")
    return target


def wmma_product(target_name: str, wave_size: int, element_type: str, k: int | None) -> DotProduct:
    target = _target(target_name.lower())
    if wave_size not in target.wave_sizes:
        raise UsageError(f"{target.name} has no wave{wave_size}; use --wave-size {target.wave_sizes[0]}")
    forms = _forms(target, wave_size)
    if element_type not in forms:
        raise UsageError(f"{target.name} has no WMMA for {element_type}; use one of {', '.join(forms)}")
    k = min(forms[element_type]) if k is None else k
    result = "i32" if element_type == "i8" else "fp32"
    found = instruction(target, k, (element_type, element_type), result)
    if found is None:
        choices = " or ".join(map(str, forms[element_type]))
        raise UsageError(
            f"{target.name} has no WMMA for {element_type} with a K of {k}; use --kDim {choices}"
        )
    steps = forms[element_type][k]
    tensors = {
        "a": Tensor("A", _layout(steps, 1), ("M", "K"), element_type),
        "b": Tensor("B", _layout(steps, 0), ("K", "N"), element_type),
        "c": Tensor("C", _layout(_ROWS_OF_C[target.architecture, wave_size], 0), ("M", "N"), result),
    }
    return DotProduct(f"{target.architecture} WMMA, wave{wave_size}", tensors, (_SIDE, _SIDE, k), (found,))
