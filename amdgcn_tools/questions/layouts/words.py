"""What the pictures and the terminal both say about an exhibit."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from amdgcn_tools.layout.access import TileAccess
from amdgcn_tools.layout.exhibits import Bypass, DotProduct, Exhibit, InstructionChoice, LdsTile, Tensor
from amdgcn_tools.layout.linear import BLOCK, LANE, REGISTER, WARP, Layout, shape_text
from amdgcn_tools.show.text import listed, number, plural, runs

NO_TENSORS = "This kernel has no tensor with a layout."
_EVIDENCE = {
    "measured": "as in published measurements",
    "documented": "as documented",
    "assumed": "assumed; nothing is published",
    "disputed": "sources disagree",
}
Note = tuple[str, str]  # a label and its text


def numbers(prefix: str, values: Sequence[int]) -> str:
    """Short enough for a cell: `t3`, `t0,16`, `t0-7`, `t0,8..56`, or `t0,1 +6` for 6 more."""
    if len(values) == 1:
        return f"{prefix}{values[0]}"
    steps = {second - first for first, second in pairwise(values)}
    if len(values) > 2 and steps == {1}:
        return f"{prefix}{values[0]}-{values[-1]}"
    if len(values) <= 4:
        return prefix + ",".join(map(str, values))
    return f"{prefix}{values[0]},{values[1]}" + (
        f"..{values[-1]}" if len(steps) == 1 else f"+{len(values) - 2}"
    )


def lane_runs(lanes: Sequence[int]) -> str:
    """`0-3, 20-23`."""
    return ", ".join(runs(lanes))


def _axes(axes: Sequence[str], rank: int) -> str:
    return " x ".join((["batch"] if rank > len(axes) else []) + list(axes))


def axes_name(tensor: Tensor) -> str:
    return f"{tensor.name} ({' x '.join(tensor.axes)})"


def tensor_name(tensor: Tensor) -> str:
    shape = tensor.layout.shape
    axes = f"({_axes(tensor.axes, len(shape))})" if tensor.axes else None
    return " ".join(filter(None, [f"{tensor.name},", shape_text(shape), tensor.element_type, axes]))


def tile_name(tile: LdsTile) -> str:
    return f"{shape_text(tile.layout.shape)} {tile.element_type}"


def title(exhibit: Exhibit, lines: Sequence[int | None] = ()) -> str:
    known = [str(line) for line in lines or [exhibit.line] if line is not None]
    place = f", line{'s' if len(known) > 1 else ''} {', '.join(known)}" if known else ""
    if isinstance(exhibit, Tensor):
        return tensor_name(exhibit) + place
    if isinstance(exhibit, LdsTile):
        action = (
            exhibit.access.direction.replace("dma", "DMA fill") + " of " if exhibit.access else "tile of "
        )
        return f"LDS {action}{tile_name(exhibit)}, {exhibit.name}{place}"
    a, b, c = (exhibit.tensors[name] for name in "abc")
    shape = shape_text((*c.layout.shape, a.layout.shape[-1]))
    name = exhibit.name if exhibit.number is None else f"{exhibit.name} {exhibit.number}"
    return f"{name}, {shape}, {a.element_type} x {b.element_type}{place}"


def vector(layout: Layout, axes: Sequence[str] = ()) -> str:
    dim, elements = layout.vector
    from_end = len(layout.shape) - dim
    name = axes[-from_end] if from_end <= len(axes) else f"dim {dim}"
    return "1" if elements == 1 else f"{elements} along {name}"


def copies(layout: Layout) -> str:
    """Who holds the same element; empty if only one thread does."""
    counts = {name: len(layout.sharers(name)) for name in (LANE, WARP, BLOCK)}
    return listed([plural(count, name) for name, count in counts.items() if count > 1])


def _tensor_notes(tensor: Tensor) -> list[Note]:
    layout = tensor.layout
    threads = f"{plural(layout.size(WARP), 'warp')} of {plural(layout.size(LANE), 'lane')}"
    held = f"{plural(layout.size(REGISTER), 'element')} each, in vectors of {vector(layout, tensor.axes)}"
    notes = [("Threads", f"{threads}; {held}")]
    if shared := copies(layout):
        notes.append(("Copies", f"{shared} hold each element"))
    if layout.size(BLOCK) > 1:
        notes.append(("Cluster", f"{layout.size(BLOCK)} workgroups; the picture shows the first"))
    return notes


def conflicts(access: TileAccess) -> str:
    if access.conflict_cycles is None or access.rule is None:
        return f"unknown: {access.unknown}"
    ways = max(access.cycles_by_group)
    count = (
        f"{plural(access.conflict_cycles, 'extra cycle')} per instruction ({ways}-way)"
        if ways > 1
        else "none"
    )
    groups = f"{plural(len(access.rule.groups), 'lane group')} over {access.rule.banks} banks"
    return f"{count}; {groups} ({_EVIDENCE[access.rule.evidence]})"


def _lds_notes(tile: LdsTile) -> list[Note]:
    storage, access = tile.storage, tile.access
    size = f"{number(storage.size_bytes)} bytes over {tile.banks} banks"
    pads = [
        f"{amount} bytes of padding after every {interval}" for interval, amount in storage.paddings_bytes
    ]
    notes = [("Size", ", with ".join(filter(None, [size, listed(pads)])))]
    if storage.partitions > 1:
        apart = number(storage.partition_pitch_bytes)
        notes.append(("Partitions", f"{storage.partitions}, drawn {apart} bytes apart"))
    if access and access.mnemonic:
        count = f"{access.instructions_per_wave} x {access.mnemonic}"
        notes.append(("Access", f"{count} per wave on {tile.target}"))
    if access:
        notes.append(("Conflicts", conflicts(access)))
    return notes


def _instruction(found: InstructionChoice) -> str:
    count = f"{found.count} x " if found.count > 1 else ""
    return f"{count}{' '.join(filter(None, [found.mnemonic, found.modifiers]))} on {listed(found.targets)}"


def _bypass(name: str, bypass: Bypass) -> str:
    if bypass.is_computed:
        return "is computed from a dot's result, so it has no load that could bypass LDS"
    if bypass.is_possible is None:
        return "can bypass LDS if it is K-major in memory"
    across = "N" if name == "a" else "M"
    reasons = {
        "k_major": "it is not K-major",
        "full_vector": f"kWidth makes {bypass.vector_bits} bits, not {bypass.FULL_VECTOR_BITS}",
        "unshared": f"{bypass.sharing_warps} warps share its elements (use 1 along {across})",
    }
    return (
        "cannot bypass LDS: " + "; ".join(map(reasons.__getitem__, bypass.failed))
        if bypass.failed
        else "can bypass LDS"
    )


def _product_notes(product: DotProduct) -> list[Note]:
    if product.step is None:
        return [("Step", "no matrix instruction; each thread multiplies its own elements")]
    step = ", or ".join(map(_instruction, product.instructions)) or "an instruction that we cannot name"
    notes = [("Step", step + ("; transposed, so B is src0" if product.swaps_operands else ""))]
    return notes + [(name.upper(), _bypass(name, bypass)) for name, bypass in product.bypass.items()]


def notes(exhibit: Exhibit) -> list[Note]:
    if isinstance(exhibit, Tensor):
        return _tensor_notes(exhibit)
    return _lds_notes(exhibit) if isinstance(exhibit, LdsTile) else _product_notes(exhibit)
