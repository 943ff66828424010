"""Telling what a file is from its content, and what to say about the kinds that we do not read."""

from __future__ import annotations

import os
import re

from amdgcn_tools.parse.assembly import NOT_AMDGCN

HEAD_BYTES = 4096  # that tell what a file is
# By suffix, as clang's -x spells them. C++ is compiled only if it has a kernel.
SOURCE_LANGUAGES = {".hip": "hip", ".cu": "hip", ".cl": "cl", ".ll": "ir"}
CPP_SUFFIXES = (".cpp", ".cc", ".cxx")
END_OF_METADATA = ".end_amdgpu_metadata"
ARCHIVE = re.compile(
    rb"\x1f\x8b|\x28\xb5\x2f\xfd|\xfd7zXZ|BZh\d1AY|\x04\x22\x4d\x18|PK\x03\x04|7z\xbc\xaf|Rar!\x1a"
    rb"|(?s:.{257})ustar[\0 ]"
)
_SPIR_V = b"\x03\x02\x23\x07"

_SAMPLE_CHARS = 1 << 20
_DECLARATION = re.compile(r"\.(?:amdgcn_target|amdhsa_kernel|amdgpu_metadata|amdgpu_hsa_kernel)\b")
# LLVM ends a file that has line numbers in this way, after its metadata.
_TAIL = re.compile(r"\s*+\.section\s++\.debug_line.*+\n\.Lline_table_start\d++:")
_OPENING = re.compile(r"\s*+(?:\.text\s++)?\.amdgcn_target\b")
MNEMONIC = (
    r"(?:[sv]_[a-z0-9]++_\w|s_(?:endpgm|waitcnt|nop|branch|barrier)\b|ds_\w"
    r"|(?:global|buffer|flat)_(?:load|store)_[bdsu])"
)
_INSTRUCTION = re.compile(rf"^[ \t]*+(?:[\w.$]++:[ \t]*+)?{MNEMONIC}", re.MULTILINE | re.IGNORECASE)
# These show code amid other output, behind any prefix. Each opens with a literal, which is quick to find.
_SIGNS_OF_CODE = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        r'\.amd(?:gcn_target[ \t]++"[\w.:+-]*+"?|(?:hsa|gpu_hsa)_kernel[ \t]++[\w.$]++)[ \t]*+(?:$|;|//)',
        r"s_endpgm(?<=[\s:\]-]s_endpgm)(?<!\| s_endpgm)[ \t]*+(?:$|;|//)",
        r"file format elf64-amdgpu$",
        rf"<\+\d++>:[ \t]++{MNEMONIC}",
        rf"\n[ \t]*+{MNEMONIC}.*+(?:\s++{MNEMONIC}.*+){{2}}",
    )
]
_MAY_EXPAND_TO_CODE = re.compile(r'^[ \t]*+(?:\.include[ \t]++"|\.long[ \t]++0x[0-9a-fA-F]{8})', re.MULTILINE)
_DIFF = re.compile(r"\n@@ -\d+(?:,\d+)? \+\d+(?:,\d+)? @@")
_USE_LLVM = "which is not read; give LLVM's assembly or the code object"
# These have AMDGCN instructions, but other rules for labels, registers or what is code.
_OTHER_SYNTAXES = {
    r"\.(?:amdcl2|rocm|gallium|amd)[ \t]*$|\.gpu[ \t]+\w": f"it is CLRX assembly, {_USE_LLVM}",
    r"shader[ \t]+\w+[ \t]*$|asic\(\w+\)": f"it is sp3 source, {_USE_LLVM}",
    r"\d++ \| ++\d++ \|[ :^vx]*+\| ": (
        "it is RGA's table of live registers; give the .isa file of the same run to 'amdgcn pressure'"
    ),
}
_GET_A_DUMP = "set AMDGCN_ENABLE_DUMP=1, and TRITON_ALWAYS_COMPILE=1 as a cached kernel prints none"
_OTHER_TEXTS = {
    r"\.target[ \t]+sm_": "it is NVIDIA PTX, not AMDGCN; compile for an AMD GPU",
    r".{0,200}%[re](?:[abcd]x|[sb]p|[sdi][ip])\b|\.intel_syntax|.{0,999}file format elf64-x86": (
        "it is x86 assembly, not AMDGCN; give the device's file, which has 'amdgcn' in its name"
    ),
    r"// -----// IR Dump": f"it is a log with no AMDGCN dump; {_GET_A_DUMP}",
    r"\*\*\* SHADER STATS": "it has Mesa's statistics and no code; set RADV_DEBUG=shaders,shaderstats",
    r"tt\.func |module attributes|target triple = ": "it is compiler IR; give the .amdgcn, .s or .ll file",
    r"[^\n]*,\"?Kernel_Name\"?,": "it is a kernel trace, and has no code; give it with --launches",
    r"(?:import|from) (?:triton|torch)\b": "it is a Python program; run it with amdgcn-occ",
    r"#include [<\"]|__global__ ": "it is source code; give it as a .hip, .cu or .cl file",
}
_TRACE_OPENING = (
    r'\s*(?:\{\s*(?:"\w+"\s*:\s*"[^"]*"\s*,\s*)*"code"\s*:\s*(?:\[\s*\[\s*"|(?:null|\[\s*\])\s*,\s*"(?:header|version))'
    r'|"?(?:CodeObj|Addr)"?[,;\t][^\n]*\bInstruction"?[,;\t] ?"?Hitcount)'
)


def why_binary_is_not_read(head: bytes) -> str | None:
    if ARCHIVE.match(head):
        return "it is compressed or an archive, and is not read; unpack it, or move it away"
    if head.startswith(_SPIR_V):
        return "it is SPIR-V, not machine code; build for a GPU with --offload-arch=gfx..."
    return None


def _first_match(causes: dict[str, str], text: str) -> str | None:
    for pattern, cause in causes.items():
        if re.search(rf"(?m)^[ \t]*+(?:{pattern})", text[:_SAMPLE_CHARS]):
            return cause
    return None


def is_database(path: str) -> bool:
    return os.path.basename(path) == "compile_commands.json"


def is_trace(head: str) -> bool:
    is_likely = "hitcount" in head[:HEAD_BYTES].lower() or '"code"' in head
    return is_likely and re.match(_TRACE_OPENING, head, re.IGNORECASE) is not None


def is_diff(text: str) -> bool:
    return _DIFF.search("\n" + text[:_SAMPLE_CHARS]) is not None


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


def opens_as_assembly(text: str) -> bool:
    return _OPENING.match(text) is not None


def is_one_module(text: str) -> bool:
    """Whether it is one assembly file from its first line to its last."""
    end = text.find(END_OF_METADATA) if opens_as_assembly(text) else -1
    return end >= 0 and not without_tail(text[end + len(END_OF_METADATA) :]).strip()


def without_tail(text: str) -> str:
    """Text that follows a file's metadata, less that file's last lines, which open a section of data."""
    found = _TAIL.match(text)
    return "\n" * found.group().count("\n") + text[found.end() :] if found else text


def is_declared(text: str) -> bool:
    """Whether it names its GPU or a kernel, as a file does and a snippet does not."""
    return _DECLARATION.search(text) is not None


def has_instructions(text: str) -> bool:
    return _INSTRUCTION.search(text) is not None


def holds_code(text: str) -> bool:
    """Whether text that is mostly something else may hold a kernel. One stray instruction is not enough."""
    return any(sign.search(text) for sign in _SIGNS_OF_CODE)
