"""The MFMA instruction behind a dot, and dots that are described by options.

Each of 64 lanes brings the same number of elements of an operand, so K = elements * 64 / non-K size.
The tables are from AMD's ISA manuals for CDNA1 to CDNA4; the tests assemble every name with LLVM.
"""

from __future__ import annotations

from msgspec import Struct

from amdgcn_tools.errors import UsageError
from amdgcn_tools.layout.distributed import MFMA_LANES, Mfma
from amdgcn_tools.layout.elements import BITS, F8F6F4
from amdgcn_tools.layout.exhibits import Bypass, DotProduct, InstructionChoice, Tensor
from amdgcn_tools.layout.linear import WARP, Layout, Shape, require_powers_of_two

SCALE_BLOCK = 32  # values of K that share a scale
WIDE = 32  # elements per lane of an f8f6f4 instruction
_TARGETS = {1: "gfx908", 2: "gfx90a", 3: "gfx942", 4: "gfx950"}  # by the version in `amd_mfma`
# Elements per lane, the largest first.
_PER_LANE: dict[int, dict[str, tuple[int, ...]]] = {
    1: {"fp32": (1,), "fp16": (4,), "bf16": (2,), "i8": (4,)},
    2: {"fp64": (1,), "fp32": (1,), "fp16": (4,), "bf16": (4, 2), "i8": (4,)},
    3: {"fp64": (1,), "fp32": (1,), "xf32": (2,), "fp16": (4,), "bf16": (4,), "i8": (8,), "fp8": (8,)},
    4: {"fp64": (1,), "fp32": (1,), "fp16": (8, 4), "bf16": (8, 4), "i8": (16, 8), "fp8": (8,)},
}
# The kWidth and kGroup that the options allow for an operand; the first is the default.
_NARROW_FLOATS = ((WIDE, 1),)
_EIGHT_BIT_FLOATS = ((8, 1), (16, 1), (16, 2))
_VECTORS = {
    "fp16": ((4, 1), (8, 1)), "bf16": ((4, 1), (8, 1)), "i8": ((8, 1), (16, 1)),
    "fp8": _EIGHT_BIT_FLOATS, "bf8": _EIGHT_BIT_FLOATS,
    "fp6": _NARROW_FLOATS, "bf6": _NARROW_FLOATS, "f4": _NARROW_FLOATS,
}  # fmt: skip
DOT_TYPES = tuple(_VECTORS)


def elements_per_lane(version: int, element_type: str) -> tuple[int, ...]:
    """Of each instruction for this type, other than f8f6f4."""
    return _PER_LANE.get(version, {}).get("fp8" if element_type == "bf8" else element_type, ())


def instruction(
    version: int, non_k: int, per_lane: int, sources: tuple[str, str], count: int, is_scaled: bool = False
) -> InstructionChoice:
    """`sources` are the types of src0 and src1."""
    first = sources[0]
    shape = f"{non_k}x{non_k}x{per_lane * MFMA_LANES // non_k}"
    targets = (_TARGETS[version],)
    if per_lane == WIDE:
        formats = f"cbsz:{F8F6F4.index(first)} blgp:{F8F6F4.index(sources[1])}"
        return InstructionChoice(
            f"v_mfma{'_scale' if is_scaled else ''}_f32_{shape}_f8f6f4", count, targets, formats
        )
    suffix = "_".join(sources) if first in F8F6F4 else first.replace("fp", "f")
    if version >= 3:
        suffix = "_" + suffix
    elif first == "bf16" and per_lane == 4:
        suffix += "_1k"
    result = {"i8": "i32", "fp64": "f64"}.get(first, "f32")
    return InstructionChoice(f"v_mfma_{result}_{shape}{suffix}", count, targets)


def bypass(operand: Layout, vector_bits: int, is_k_major: bool | None, is_computed: bool = False) -> Bypass:
    return Bypass(is_k_major, vector_bits, len(operand.sharers(WARP)), is_computed)


class DotOptions(Struct, frozen=True):
    """None stands for the default, which depends on the other options."""

    shape: Shape | None  # M, N and K, after the batch if there is one
    warps: Shape | None
    tiles_per_warp: Shape
    non_k: int
    k_width: int | None
    k_group: int | None
    types: tuple[str, str]
    is_transposed: bool
    is_scaled: bool
    k_major: tuple[bool | None, bool | None]


def _vectors(options: DotOptions) -> list[tuple[int, int]]:
    """The kWidth and kGroup of A and of B."""
    a, b = options.types
    if a != b and not (a in F8F6F4 and b in F8F6F4):
        raise UsageError(f"no MFMA multiplies {a} by {b}; use one type, or any two of {', '.join(F8F6F4)}")
    if options.is_scaled and a not in F8F6F4:
        raise UsageError(f"no MFMA scales {a}; --scale needs types among {', '.join(F8F6F4)}")
    needs_wide = options.is_scaled or min(BITS[a], BITS[b]) < 8
    each = [[v for v in _VECTORS[name] if v[0] * v[1] == WIDE or not needs_wide] for name in (a, b)]
    valid = list(dict.fromkeys(each[0] + each[1]))
    for width, group in valid:
        if options.k_width in (None, width) and options.k_group in (None, group):
            return [(width, group) if (width, group) in own else own[0] for own in each]
    choices = " or ".join(f"--kWidth {width} --kGroup {group}" for width, group in valid)
    raise UsageError(
        f"no MFMA takes {a} x {b} that way{' with --scale' if options.is_scaled else ''}; use {choices}"
    )


def _instructions(options: DotOptions, per_lane: int) -> tuple[InstructionChoice, ...]:
    a, b = options.types
    sources = (b, a) if options.is_transposed else (a, b)
    if per_lane == WIDE:
        return (instruction(4, options.non_k, WIDE, sources, 1, options.is_scaled),)
    found: dict[str, InstructionChoice] = {}
    for version in (4, 3):
        size = next(size for size in elements_per_lane(version, a) if size <= per_lane)
        new = instruction(version, options.non_k, size, sources, per_lane // size)
        earlier = found.get(new.mnemonic)
        found[new.mnemonic] = InstructionChoice(
            new.mnemonic, new.count, new.targets + (earlier.targets if earlier else ())
        )
    return tuple(found.values())


def _transposed(layout: Layout) -> Layout:
    def swap(numbers: Shape) -> Shape:
        return (*numbers[:-2], numbers[-1], numbers[-2])

    return Layout(swap(layout.shape), {name: tuple(map(swap, bases)) for name, bases in layout.bases.items()})


def mfma_product(options: DotOptions) -> DotProduct:
    (a_width, a_group), (b_width, _) = _vectors(options)
    step_k = a_width * a_group * MFMA_LANES // options.non_k
    shape = options.shape or (32, 128, max(64, step_k))
    if len(shape) not in (3, 4):
        raise UsageError("--dotShape takes M N K, or a batch size and then M N K")
    require_powers_of_two("--dotShape", *shape)
    *batch, m, n, k = shape
    if k < step_k:
        raise UsageError(
            f"one step of this MFMA takes {step_k} of K, and K is {k}; use {step_k}, {2 * step_k}, ..."
        )
    warps = options.warps or ((min(batch[0], 4), 1, max(4 // batch[0], 1)) if batch else (1, 4))
    tiles = (1,) * len(batch) + options.tiles_per_warp
    mfma = Mfma((options.non_k, options.non_k), warps, tiles, options.is_transposed)
    a_type, b_type = options.types
    a, b = mfma.operand((*batch, m, k), 0, a_width), mfma.operand((*batch, k, n), 1, b_width)
    tensors = {
        "a": Tensor("A", a, ("M", "K"), a_type),
        "b": Tensor("B", b, ("K", "N"), b_type),
        "c": Tensor("C", mfma.result((*batch, m, n)), ("M", "N"), "i32" if a_type == "i8" else "fp32"),
    }
    if options.is_scaled:
        # A lane holds one scale for each step. Triton keeps K last in both scale tensors.
        blocks = k // SCALE_BLOCK
        a_scale, b_scale = mfma.operand((*batch, m, blocks), 0, 1), mfma.operand((*batch, blocks, n), 1, 1)
        tensors["a_scale"] = Tensor("A scale", a_scale, ("M", "K/32"), "e8m0")
        tensors["b_scale"] = Tensor("B scale", _transposed(b_scale), ("N", "K/32"), "e8m0")
    return DotProduct(
        "dot",
        tensors,
        (options.non_k, options.non_k, step_k),
        _instructions(options, a_width * a_group),
        {
            "a": bypass(a, a_width * BITS[a_type], options.k_major[0]),
            "b": bypass(b, b_width * BITS[b_type], options.k_major[1]),
        },
        options.is_transposed,
    )
