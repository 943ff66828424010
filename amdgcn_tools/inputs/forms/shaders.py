"""Shaders, as Mesa's drivers and the Radeon GPU Analyzer print them, with their resources."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from msgspec.structs import replace

from amdgcn_tools.inputs.forms import Excerpt, line_start
from amdgcn_tools.limits import MAX_REPEATS
from amdgcn_tools.model import BuildFacts, Function, Metadata
from amdgcn_tools.parse.assembly import SAME_LINE
from amdgcn_tools.parse.disassembly import ADDRESS
from amdgcn_tools.parse.metadata import shader_descriptor

_PART = r"(?:disasm|Shader [\w ]{1,30} disassembly):$"
_MESA_CODE = re.compile(
    rf"^(?:(?P<title>[\w ()/-]{{1,60}}):?\n)?{_PART}(?P<code>(?:\n(?!\*\*\* ).++)++)", re.MULTILINE
)
_MESA_PART = re.compile(_PART)
_MESA_IR = re.compile(r"^(?:After [\w ]++:|ACO shader stage: .*)$", re.MULTILINE)
_MESA_STATS = re.compile(r"^(?:([\w ()/-]{1,60}):\n)?\*\*\* SHADER STATS \*\*\*((?:\n\w.*)*+)", re.MULTILINE)
_MESA_FIGURE = re.compile(r"\n([\w ]++): (\d{1,9})\b( blocks)?")
_MESA_SHAPE = re.compile(r"^workgroup[-_]size: ([1-9]\d{0,3}), ([1-9]\d{0,3}), ([1-9]\d{0,3})$", re.MULTILINE)
_MESA_BLOCK = re.compile(r"(?:\.L|\b)(BB\d+_\d+)")
_REPEATED = re.compile(r"\s*\(then repeated (\d{1,9}) times\)")
_WAVE32 = re.compile(r"saveexec_b32|v_dual_|v_cmp\w++ vcc_lo|_b32 exec_lo, exec_lo")
_STAGES_OF_A_PIPELINE = 8

_RGA_CODE = re.compile(r"^[ \t]*+shader[ \t]++(\w++)\s++asic\(.*+(?:\s++(?:\w++\(.*+|//.*+))*+", re.MULTILINE)
_RGA_END = re.compile(r"^[ \t]*+end[ \t]*+$", re.MULTILINE)
_RGA_FIGURE = re.compile(r"^[ \t]*+(\w++)(?:\(| ++= )(\d{1,9})\b", re.MULTILINE)
_RGA_FINAL_FIGURE = re.compile(r"; (\w++) is modified by runtime to be (\d{1,9})\b")
_RGA_OPENCL_HEADER = re.compile(
    r'^(?:AMD Kernel Code for ".*+\s++Disassembly for ".*+\s++)?@kernel ([\w.$]++):', re.MULTILINE
)
_RGA_RECORD = re.compile(r"\{[^{}\n]*+\}")


def _shader(name: str, metadata: Metadata, is_compute: bool, function: Function) -> Function:
    """The driver sizes a shader's LDS when it compiles it, so none is added at launch."""
    return replace(
        function,
        name=name,
        is_kernel=True,
        metadata=metadata,
        descriptor=shader_descriptor(metadata) if metadata.vgpr_count is not None else None,
        build=BuildFacts(dynamic_lds_bytes=0, is_graphics=not is_compute),
    )


def _mesa_lines(code: str) -> Iterator[str]:
    """radeonsi prints a prolog, a main part and an epilog, each with labels of its own."""
    part, last = 0, ""
    for line in code.split("\n"):
        if _MESA_PART.match(line):
            part += 1
            yield ""
        elif (found := _REPEATED.match(line)) and int(found[1]) <= MAX_REPEATS:
            yield SAME_LINE.join([last] * int(found[1]))
        else:
            last = line.partition(";")[0].rstrip()
            yield _MESA_BLOCK.sub(rf"\1_{part}", last) if "BB" in last else last


def _mesa_metadata(stats: str, code: str, before: str) -> Metadata:
    figures = {
        name.lower().removesuffix(" size"): int(value)
        for name, value, blocks in _MESA_FIGURE.findall(stats)
        if not (blocks and int(value))  # the size of a block depends on the GPU
    }
    wave_size = 32 if _WAVE32.search(code) else 64
    shapes = [(int(x), int(y), int(z)) for x, y, z in _MESA_SHAPE.findall(before)]
    scratch_bytes_per_wave = figures.get("scratch")
    return Metadata(
        vgpr_count=figures.get("vgprs"),
        sgpr_count=figures.get("sgprs"),
        vgpr_spill_count=figures.get("spilled vgprs"),
        sgpr_spill_count=figures.get("spilled sgprs"),
        group_segment_fixed_size=figures.get("lds"),
        private_segment_fixed_size=scratch_bytes_per_wave and scratch_bytes_per_wave // wave_size,
        wavefront_size=wave_size,
        reqd_workgroup_size=shapes[-1] if shapes else None,
    )


def mesa(text: str) -> Iterator[Excerpt]:
    """RADV prints the statistics of a pipeline's stages after the code of all, under the same titles."""
    shaders, stats = list(_MESA_CODE.finditer(text)), list(_MESA_STATS.finditer(text))
    done = 0
    for index, found in enumerate(shaders):
        title, later = found["title"], shaders[index + 1 : index + _STAGES_OF_A_PIPELINE]
        first = bisect_left(stats, found.end(), key=re.Match.start)
        own = (
            each[2]
            for each in stats[first : first + _STAGES_OF_A_PIPELINE]
            if each[1] in (title, None)
            and not any(other.start() < each.start() and each[1] in (other["title"], None) for other in later)
        )
        metadata = _mesa_metadata(next(own, ""), found["code"], text[done : found.start()])
        # ACO's own IR comes first, and looks much like the code.
        start = (_MESA_IR.search(text, done, found.start()) or found).start()
        blanks = "\n" * text.count("\n", start, found.start("code"))
        code = f"{blanks}.type shader,@function{SAME_LINE}shader:" + "\n".join(_mesa_lines(found["code"]))
        is_compute = "Compute" in (title or "Compute")
        done = found.end()
        yield Excerpt(start, done, code, partial(_shader, title or "shader", metadata, is_compute))


def rga(text: str) -> Iterator[Excerpt]:
    """Its instructions have their addresses, which sp3 source with the same header has not."""
    for found, following in pairwise([*_RGA_CODE.finditer(text), None]):
        assert found is not None
        limit = following.start() if following else len(text)
        closing = _RGA_END.search(text, found.end(), limit)
        code = text[found.end() : closing.start() if closing else limit]
        if not ADDRESS.search(code):
            continue
        end = found.end() + len(code)
        around = found.group() + text[end:limit]
        given = _RGA_FIGURE.findall(around) + _RGA_FINAL_FIGURE.findall(around)
        figures = {name: int(value) for name, value in given}
        scratch_dwords = figures.get("ScratchSize")
        x, y, z = (figures.get(f"NumThread{axis}") for axis in "XYZ")
        metadata = Metadata(
            vgpr_count=figures.get("vgpr_count", figures.get("NumVgprs")),
            sgpr_count=figures.get("sgpr_count", figures.get("NumSgprs")),
            group_segment_fixed_size=figures.get("LDSByteSize"),
            private_segment_fixed_size=scratch_dwords and 4 * scratch_dwords,
            wavefront_size=figures.get("wave_size"),
            reqd_workgroup_size=(x, y, z) if x and y and z else None,
        )
        adapted = f"<{found[1]}>:" + "\n" * found.group().count("\n") + _RGA_RECORD.sub("0", code)
        change = partial(_shader, found[1], metadata, "type(CS)" in found.group())
        yield Excerpt(line_start(text, found.start(1)), closing.end() if closing else end, adapted, change)


def rga_opencl(text: str) -> Iterator[Excerpt]:
    """For OpenCL, RGA puts a header of its own before what llvm-objdump prints."""
    for found, following in pairwise([*_RGA_OPENCL_HEADER.finditer(text), None]):
        assert found is not None
        end = following.start() if following else len(text)
        header = "\n" * found.group().count("\n") + f"<{found[1]}>:"
        yield Excerpt(found.start(), end, header + text[found.end() : end])
