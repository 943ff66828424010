"""Telling what a file is from its content, and what to say about the kinds that we do not read."""

from __future__ import annotations

import re

from amdgcn_tools.parse.assembly import NOT_AMDGCN

ELF_MAGIC = b"\x7fELF"
BUNDLE_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED_BUNDLE_MAGIC = b"CCOB"
BINARY_MAGICS = (ELF_MAGIC, BUNDLE_MAGIC, COMPRESSED_BUNDLE_MAGIC)

_UNPACK = "it is compressed; unpack it, or pipe it in and give - as the path"
_OTHER_BINARIES = {
    b"\x1f\x8b": _UNPACK,
    b"\x28\xb5\x2f\xfd": _UNPACK,
    b"\xfd7zXZ": _UNPACK,
    b"PK\x03\x04": "it is a zip archive; unpack it and give the folder",
    b"!<arch>": "it is a static library; unpack it with 'ar x' and give the folder",
    b"BC\xc0\xde": "it is LLVM bitcode, not machine code; give the linked code object or the assembly",
    b"\x03\x02\x23\x07": "it is SPIR-V, not machine code; build for a GPU with --offload-arch=gfx...",
}

_SAMPLE_CHARS = 1 << 20
_DECLARATION = re.compile(r"\.(?:amdgcn_target|amdhsa_kernel|amdgpu_metadata|amdgpu_hsa_kernel)\b")
_INSTRUCTION = re.compile(
    r"^[ \t]*+(?:[\w.$]++:[ \t]*+)?(?:[sv]_[a-z0-9]++_\w|s_(?:endpgm|waitcnt|nop|branch|barrier)\b|ds_\w)",
    re.MULTILINE | re.IGNORECASE,
)
_MAY_EXPAND_TO_CODE = re.compile(r'^[ \t]*+(?:\.include[ \t]++"|\.long[ \t]++0x[0-9a-fA-F]{8})', re.MULTILINE)
_USE_LLVM = "which is not read; give LLVM's assembly or the code object"
# These have AMDGCN instructions, but other rules for labels, registers or what is code.
_OTHER_SYNTAXES = {
    r"\.(?:amdcl2|rocm|gallium|amd)[ \t]*$|\.gpu[ \t]+\w": f"it is CLRX assembly, {_USE_LLVM}",
    r"shader[ \t]+\w+[ \t]*$|asic\(\w+\)": f"it is an sp3 or RGA listing, {_USE_LLVM}",
    r"[sv]_\w++[^;\n]*+; [0-9a-fA-F]{8}(?: [0-9a-fA-F]{8})*[ \t]*$": f"it is a Mesa shader dump, {_USE_LLVM}",
    r'.{0,200}Hitcount|\{.{0,200}"code":': f"it is a thread trace, {_USE_LLVM}",
}
_GET_A_DUMP = "set AMDGCN_ENABLE_DUMP=1, and TRITON_ALWAYS_COMPILE=1 as a cached kernel prints none"
_OTHER_TEXTS = {
    r"\.target[ \t]+sm_": "it is NVIDIA PTX, not AMDGCN; compile for an AMD GPU",
    r".{0,200}%[re](?:[abcd]x|[sb]p|[sdi][ip])\b|\.intel_syntax|.{0,999}file format elf64-x86": (
        "it is x86 assembly, not AMDGCN; give the device's file, which has 'amdgcn' in its name"
    ),
    r"// -----// IR Dump": f"it is a log with no AMDGCN dump; {_GET_A_DUMP}",
    r"tt\.func |module attributes|target triple = ": "it is compiler IR; give the .amdgcn or .s file",
    r"(?:import|from) (?:triton|torch)\b": "it is a Python program; run it with amdgcn-occ",
    r"#include [<\"]|__global__ ": "it is source code; give the .s file from hipcc --save-temps",
}


def why_binary_is_not_read(head: bytes) -> str | None:
    return next((cause for magic, cause in _OTHER_BINARIES.items() if head.startswith(magic)), None)


def _first_match(causes: dict[str, str], text: str) -> str | None:
    for pattern, cause in causes.items():
        if re.search(rf"(?m)^[ \t]*+(?:{pattern})", text[:_SAMPLE_CHARS]):
            return cause
    return None


def why_text_is_not_read(text: str) -> str | None:
    """None for text that may be AMDGCN assembly in LLVM's syntax."""
    if not text or text.isspace():
        return f"it is empty; for a Triton dump, {_GET_A_DUMP}"
    if "\0" in text[:100]:
        return "it is binary data, and no code object; give AMDGCN assembly, a Triton dump or a code object"
    if _DECLARATION.search(text):
        return None
    if cause := _first_match(_OTHER_SYNTAXES, text):
        return cause
    if _INSTRUCTION.search(text):
        return None
    return _first_match(_OTHER_TEXTS, text) or (None if _MAY_EXPAND_TO_CODE.search(text) else NOT_AMDGCN)


def has_instructions(text: str) -> bool:
    return _INSTRUCTION.search(text) is not None
