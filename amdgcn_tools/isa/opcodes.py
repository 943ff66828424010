"""Classes of instructions. gfx11 renamed the memory ones, and both spellings are in one class."""

from __future__ import annotations

import re
from functools import lru_cache
from importlib.resources import files
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.model import Function, Operation

Space = Literal["lds", "global", "buffer", "flat", "scratch", "scalar"]
Action = Literal["load", "store", "atomic", "load_to_lds", "store_from_lds"]

_PREFIXES = ("s_", "v_", "ds_", "buffer_", "tbuffer_", "global_", "flat_", "scratch_", "image_", "tensor_")
_ENCODING_SUFFIX = re.compile(r"(_e32|_e64|_dpp|_sdwa)+$")
_DS = re.compile(
    r"ds_(?P<verb>read|load|write|store)(?P<paired>2|_2addr)?(?P<stride64>st64|_stride64)?(?P<addtid>_addtid)?"
    r"(?P<tr_first>_tr\d+)?_[biu](?P<bits>8|16|32|64|96|128)(?P<tr_last>_tr_b\d+)?(?:_d16(?:_hi)?)?"
)
# They move data between lanes or talk to other hardware, and touch no LDS memory.
_DS_WITHOUT_MEMORY = ("ds_bpermute", "ds_permute", "ds_swizzle", "ds_nop", "ds_gws", "ds_ordered_count")
_MEMORY = re.compile(
    r"(?P<space>global|cluster|t?buffer|flat|scratch|s_buffer|s_scratch|s|tensor)"
    r"_(?P<verb>load|store|atomic)_(?P<rest>\w+)"
)
_SPACES: dict[str, Space] = {
    "global": "global", "cluster": "global", "tensor": "global", "buffer": "buffer", "tbuffer": "buffer",
    "flat": "flat", "scratch": "scratch", "s": "scalar", "s_buffer": "scalar", "s_scratch": "scalar",
}  # fmt: skip
_GFX9_TYPES = {
    "ubyte": "u8", "sbyte": "i8", "byte": "b8", "ushort": "u16", "sshort": "i16", "short": "b16",
    "dword": "b32", "dwordx2": "b64", "dwordx3": "b96", "dwordx4": "b128",
    "dwordx8": "b256", "dwordx16": "b512",
}  # fmt: skip


class Access(Struct, frozen=True):
    """A memory instruction. A paired one has two addresses, and moves `width_bytes` at each."""

    space: Space
    action: Action
    width_bytes: int | None  # per lane; None for a tensor tile, a formatted access or an atomic
    paired: bool = False
    stride64: bool = False
    transposing: bool = False

    @property
    def bytes_per_lane(self) -> int | None:
        return self.width_bytes and self.width_bytes * (2 if self.paired else 1)

    @property
    def is_vmem(self) -> bool:
        return self.space in ("global", "buffer", "flat")


def looks_like_instruction(mnemonic: str) -> bool:
    """Whether a word has the shape of an AMDGCN mnemonic, be it one that we have never seen."""
    return mnemonic in ("exp", "export") or (
        "_" in mnemonic and mnemonic[0] != "_" and mnemonic.isidentifier()
    )


def has_known_prefix(mnemonic: str) -> bool:
    return mnemonic.startswith(_PREFIXES)


def known_mnemonics() -> list[str]:
    """Every mnemonic of LLVM 22, without encoding suffixes. Parsing never depends on it."""
    return files("amdgcn_tools.isa").joinpath("assets/mnemonics.txt").read_text().split()


@lru_cache(maxsize=8192)
def base_mnemonic(mnemonic: str) -> str:
    """The mnemonic without its encoding: `v_mov_b32` for `v_mov_b32_e32` and `v_mov_b32_dpp`."""
    return _ENCODING_SUFFIX.sub("", mnemonic)


@lru_cache(maxsize=4096)
def canonical(mnemonic: str) -> str:
    """One spelling, gfx11's, for the mnemonics that differ only by generation or encoding."""
    name = base_mnemonic(mnemonic)
    if name.startswith("ds_"):
        name = name.replace("ds_read", "ds_load").replace("ds_write", "ds_store")
        return re.sub(r"(?<=load)2|(?<=store)2", "_2addr", name).replace("st64", "_stride64")
    if _MEMORY.fullmatch(name):
        name = "_".join(_GFX9_TYPES.get(part, part) for part in name.split("_"))
        return re.sub(r"_([biu](?:8|16))(_d16(?:_hi)?)$", r"\2_\1", name)
    if name.startswith("v_mfma_"):
        return re.sub(r"(?<=\d)(?=bf16|f16|f32|f64|i8)", "_", name.replace("bf16_1k", "bf16"))
    return name


@lru_cache(maxsize=4096)
def mnemonic_access(mnemonic: str) -> Access | None:
    """The class of a mnemonic. Prefer `access`, which also sees a trailing `lds`."""
    if found := _DS.fullmatch(mnemonic):
        action: Action = "load" if found["verb"] in ("read", "load") else "store"
        transposing = bool(found["tr_first"] or found["tr_last"])
        return Access(
            "lds",
            action,
            int(found["bits"]) // 8,
            bool(found["paired"]),
            bool(found["stride64"]),
            transposing,
        )
    if mnemonic.startswith("ds_"):
        if mnemonic.startswith(_DS_WITHOUT_MEMORY):
            return None
        verb = mnemonic[3:].partition("_")[0]
        return Access(
            "lds",
            "load" if verb in ("read", "load") else "store" if verb in ("write", "store") else "atomic",
            None,
        )
    found = _MEMORY.fullmatch(canonical(mnemonic))
    if found is None:
        return None
    space, words = _SPACES[found["space"]], found["rest"].split("_")
    if found["verb"] == "atomic":
        return Access(space, "atomic", None)
    bits = next((int(word[1:]) for word in reversed(words) if re.fullmatch(r"[biu]\d{1,3}", word)), None)
    if found["verb"] == "load":
        action = "load_to_lds" if "lds" in words else "load"
    else:
        action = "store_from_lds" if "lds" in words else "store"
    return Access(space, action, bits and bits // 8, transposing=any(word[:2] == "tr" for word in words))


def access(op: Operation) -> Access | None:
    """How `op` touches memory, or None if it does not."""
    found = mnemonic_access(op.mnemonic)
    if found is not None and op.is_scratch:
        return replace(found, space="scratch")
    if found is not None and op.modifiers:
        if "lds" in op.modifiers and found.action == "load" and found.space not in ("lds", "scalar"):
            return replace(found, action="load_to_lds")
        if "gds" in op.modifiers:
            return None
    return found


def touches_lds(op: Operation) -> bool:
    found = access(op)
    return found is not None and (found.space == "lds" or found.action in ("load_to_lds", "store_from_lds"))


def flat_positions(function: Function) -> list[int]:
    return function.positions(lambda name: (found := mnemonic_access(name)) and found.space == "flat")


def lds_positions(function: Function) -> list[int]:
    """The indexes of the instructions that touch LDS."""
    code = function.instructions
    return [position for position in function.positions(mnemonic_access) if touches_lds(code[position].op)]


def is_agpr_copy(op: Operation) -> bool:
    return op.mnemonic.startswith("v_accvgpr_")


def names_lds_aperture(op: Operation) -> bool:
    return any(name in op.text for name in ("shared_base", "SH_MEM_BASES"))
