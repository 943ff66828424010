"""An MFMA operand's tile in LDS, described by options, with one wave's read, write or DMA fill."""

from __future__ import annotations

from msgspec import Struct

from amdgcn_tools.errors import UsageError
from amdgcn_tools.isa.banks import BANK_BYTES
from amdgcn_tools.layout.access import DMA_UNKNOWN, MAX_WIDTH_BYTES, TileAccess, lds_access
from amdgcn_tools.layout.distributed import MFMA_LANES, Blocked, Mfma
from amdgcn_tools.layout.elements import BITS
from amdgcn_tools.layout.exhibits import LdsTile
from amdgcn_tools.layout.linear import (
    LANE,
    OFFSET,
    REGISTER,
    WARP,
    Layout,
    Shape,
    log2,
    require_powers_of_two,
    require_shape,
    shape_text,
)
from amdgcn_tools.layout.shared import RowSwizzle, Storage, plain
from amdgcn_tools.targets import TARGETS, Target

TARGET_BY_BANKS = {32: TARGETS["gfx942"], 64: TARGETS["gfx950"]}
_ROW_MAJOR = (1, 0)
_MAX_PHASES = 16  # Triton's choice
_TRANSPOSING_READ_BITS = 64


class LdsOptions(Struct, frozen=True):
    """None stands for the default, which depends on the other options."""

    shape: Shape  # M x K; K x N if `is_mn_contiguous`. The second dimension is the contiguous one
    element_type: str
    k_width: int | None
    non_k: int
    banks: int
    layout: str  # none, swizzle or padding
    access: str  # none, read, write or dma
    is_mn_contiguous: bool
    transposes: bool
    swizzle_vec: int | None
    pad_interval_bytes: int | None
    pad_bytes: int | None

    @property
    def bits(self) -> int:
        return BITS[self.element_type]

    @property
    def widest_vector(self) -> int:
        """Elements in 16 bytes; for 6 bits, in 24."""
        return 1 << log2(2 * 8 * MAX_WIDTH_BYTES // self.bits - 1)

    @property
    def read_vector(self) -> int:
        """kWidth: by default that of the narrowest MFMA for the type."""
        return self.k_width or (32 if self.bits < 8 else max(64 // self.bits, 1))


def _check(options: LdsOptions) -> None:
    require_shape(options.shape, "--tensorShape")
    if options.transposes and not (options.is_mn_contiguous and options.banks == 64):
        raise UsageError(
            "--mfma-trans-load is gfx950's read of an MN-contiguous tile; add --mnContig --banks 64"
        )
    if options.is_mn_contiguous and options.bits == 6:
        raise UsageError("6-bit elements are read along K; drop --mnContig, or use a type of 4, 8 or 16 bits")
    if options.transposes and options.read_vector * options.bits < _TRANSPOSING_READ_BITS:
        least = _TRANSPOSING_READ_BITS // options.bits
        raise UsageError(f"a transposing read brings {least} elements; use --kWidth {least} or more")
    if options.swizzle_vec is not None and options.layout != "swizzle":
        raise UsageError("--swizzleVec needs --layout swizzle")
    if (options.pad_interval_bytes, options.pad_bytes) != (None, None) and options.layout != "padding":
        raise UsageError("--padInterval and --padAmount need --layout padding")
    if options.shape[1] < options.read_vector and not options.is_mn_contiguous:
        raise UsageError(
            f"K is {options.shape[1]}, less than kWidth; use a K of {options.read_vector} or more"
        )
    if options.shape[1] * options.bits % 8:
        raise UsageError("a row must be whole bytes; use a longer one")


def _vector(options: LdsOptions) -> int:
    """The elements that a read wants to find side by side, or with no such wish, a write."""
    if options.transposes:
        return options.non_k
    return options.widest_vector if options.is_mn_contiguous else options.read_vector


def _swizzle(options: LdsOptions) -> RowSwizzle:
    """Triton's rule: the rows that share a pass over the banks share a phase."""
    columns = options.shape[1]
    vec = _vector(options) if options.swizzle_vec is None else options.swizzle_vec
    require_powers_of_two("--swizzleVec", vec)
    if vec * options.bits % 8:
        raise UsageError(
            f"{vec} elements of {options.bits} bits are not whole bytes; use --swizzleVec 4 or more"
        )
    per_phase = 1 << log2(max(8 * BANK_BYTES * options.banks // (columns * options.bits), 1))
    return RowSwizzle(vec, per_phase, max(min(_MAX_PHASES // per_phase, columns // vec), 1), _ROW_MAJOR)


def _storage(options: LdsOptions, target: Target) -> tuple[str, Storage]:
    """The layout in words, and itself."""
    if options.layout == "swizzle":
        swizzle = _swizzle(options)
        name = (
            f"swizzled: vec = {swizzle.vec}, perPhase = {swizzle.per_phase}, maxPhase = {swizzle.max_phase}"
        )
        return name, Storage(swizzle.layout(options.shape), options.bits)
    unswizzled = plain(options.shape, _ROW_MAJOR)
    if options.layout == "none" or options.pad_bytes == 0:
        return "no swizzle, no padding", Storage(unswizzled, options.bits)
    interval = options.pad_interval_bytes
    if interval is None:
        least = (
            MFMA_LANES * max(target.lds_dma_bytes) if options.access == "dma" else BANK_BYTES * options.banks
        )
        interval = max(options.shape[1] * options.bits // 8, least)
    amount = options.pad_bytes or max(_vector(options) * options.bits // 8, BANK_BYTES)
    if not (0 < interval <= target.lds_bytes_per_unit and 0 < amount <= target.lds_bytes_per_unit):
        raise UsageError(f"--padInterval and --padAmount take 1 to {target.lds_bytes_per_unit} bytes")
    return "padded", Storage(unswizzled, options.bits, ((interval, amount),))


def _read_layout(options: LdsOptions) -> Layout:
    operand = int(options.is_mn_contiguous)
    across, along = options.non_k, options.read_vector * MFMA_LANES // options.non_k
    needed = (along, across) if operand else (across, along)
    if any(size < least for size, least in zip(options.shape, needed, strict=True)):
        raise UsageError(
            f"one MFMA operand is {shape_text(needed)} here; use a --tensorShape of that or more"
        )
    return Mfma((across, across), (1, 1), (1, 1), False).operand(options.shape, operand, options.read_vector)


def _write_layout(options: LdsOptions) -> Layout:
    """A coalesced load of the widest vectors, as Triton makes it."""
    vector = min(options.widest_vector, options.shape[1])
    lanes = min(options.shape[1] // vector, MFMA_LANES)
    return Blocked((1, vector), (MFMA_LANES // lanes, lanes), (1, 1), _ROW_MAJOR).result(options.shape)


def _dma_fill(storage: Storage, target: Target) -> tuple[Layout, TileAccess]:
    """The lanes of a DMA land side by side, so each must fetch what the swizzle wants in its place."""
    if storage.element_bits == 6:
        raise UsageError(
            "a DMA moves 6-bit elements as plain bytes; use --dtype i8 with the row's size in bytes"
        )
    layout, bits = storage.layout, storage.element_bits
    widths = [width for width in (16, 4) if width in target.lds_dma_bytes]
    for width in widths:
        elements, wave_bytes = 8 * width // bits, width * MFMA_LANES
        if (
            layout.vector[1] >= elements
            and layout.size(OFFSET) >= elements * MFMA_LANES
            and not any(interval % wave_bytes for interval, _ in storage.paddings_bytes)
        ):
            break
    else:
        raise UsageError(
            f"a DMA writes {MFMA_LANES} x {width} bytes in a row; use a tile at least that large, "
            f"a --padInterval that is a multiple of {wave_bytes}, and a --swizzleVec of {elements} or more"
        )
    bases, first, last = layout.bases[OFFSET], log2(elements), log2(elements * MFMA_LANES)
    fetched = Layout(
        layout.shape, {REGISTER: bases[:first] + bases[last:], LANE: bases[first:last], WARP: ()}
    )
    mnemonic = "global_load_lds_dword" + ("x4" if width == 16 else "")
    count = fetched.size(REGISTER) // elements
    return fetched, TileAccess(
        "dma", mnemonic, width, count, tuple(range(0, wave_bytes, width)), unknown=DMA_UNKNOWN
    )


def lds_tile(options: LdsOptions) -> LdsTile:
    _check(options)
    target = TARGET_BY_BANKS[options.banks]
    name, storage = _storage(options, target)
    registers = access = None
    if options.access == "read":
        registers = _read_layout(options)
        access = lds_access("read", registers, storage, target, may_transpose=options.transposes)
        if options.transposes and "_tr" not in (access.mnemonic or "_tr"):
            least = _TRANSPOSING_READ_BITS // options.bits
            raise UsageError(
                f"a transposing read needs {least} elements in a row; use --swizzleVec {least} or more"
            )
    elif options.access == "write":
        registers = _write_layout(options)
        access = lds_access("write", registers, storage, target)
    elif options.access == "dma":
        registers, access = _dma_fill(storage, target)
    axes = ("K", "N") if options.is_mn_contiguous else ("M", "K")
    return LdsTile(
        name,
        storage,
        options.element_type,
        options.banks,
        axes,
        access,
        registers,
        target.name,
        min(_vector(options), options.widest_vector),
    )
