"""Layouts as JSON-ready data."""

from __future__ import annotations

from msgspec.structs import asdict

from amdgcn_tools.document.common import Json
from amdgcn_tools.layout.access import TileAccess
from amdgcn_tools.layout.exhibits import DotProduct, Exhibit, LdsTile, Tensor
from amdgcn_tools.layout.kernel import KernelLayouts
from amdgcn_tools.layout.linear import Layout
from amdgcn_tools.layout.queries import Answer, Holders, Place


def _layout(layout: Layout) -> Json:
    return {"shape": layout.shape, "bases": dict(layout.bases)}


def _access(access: TileAccess) -> Json:
    rule = access.rule
    return {
        "direction": access.direction,
        "mnemonic": access.mnemonic,
        "instructions_per_wave": access.instructions_per_wave,
        "conflict_cycles": access.conflict_cycles,
        "unknown": access.unknown,
        "evidence": rule and rule.evidence,
        "lane_groups": rule and rule.groups,
        "cycles_by_group": access.cycles_by_group or None,
        "addresses": access.addresses or None,
    }


def _lds_tile(tile: LdsTile) -> Json:
    return {
        "shape": tile.layout.shape,
        "bases": tile.bases,
        "element_type": tile.element_type,
        "paddings_bytes": tile.storage.paddings_bytes,
        "size_bytes": tile.storage.size_bytes,
        "banks": tile.banks,
        "access": tile.access and _access(tile.access),
        "registers": tile.registers and _layout(tile.registers),
    }


def _product(product: DotProduct) -> Json:
    return {
        **{
            name: {**_layout(t.layout), "element_type": t.element_type} for name, t in product.tensors.items()
        },
        "number": product.number or 1,
        "is_transposed": product.swaps_operands,
        "instructions": [asdict(instruction) for instruction in product.instructions],
        "bypass": {
            name: {"is_possible": bypass.is_possible, "failed": bypass.failed, **asdict(bypass)}
            for name, bypass in product.bypass.items()
        },
    }


def exhibit_json(exhibit: Exhibit) -> Json:
    head = {"name": exhibit.name} | ({} if exhibit.line is None else {"line": exhibit.line})
    if isinstance(exhibit, Tensor):
        return head | _layout(exhibit.layout)
    return head | (_lds_tile(exhibit) if isinstance(exhibit, LdsTile) else _product(exhibit))


def kernel_json(kernel: KernelLayouts) -> Json:
    return {
        "target": kernel.target,
        "dots": list(map(exhibit_json, kernel.dots)),
        "lds_accesses": list(map(exhibit_json, kernel.accesses)),
        "layouts": list(map(exhibit_json, kernel.layouts)),
        "problems": [{"line": problem.line, "message": problem.message} for problem in kernel.problems],
    }


def answer_json(answer: Answer) -> Json:
    if isinstance(answer, Place):
        place = {"offset": answer.offset, "address": answer.address, "bank": answer.bank}
        return {
            "name": answer.tile.name,
            "shape": answer.tile.layout.shape,
            "element": answer.element,
        } | place
    head = {"name": answer.tensor.name, "shape": answer.tensor.layout.shape}
    if isinstance(answer, Holders):
        return head | {"element": answer.element, "holders": answer.positions}
    return head | {"warp": answer.warp, "lane": answer.lane, "elements": answer.elements}
