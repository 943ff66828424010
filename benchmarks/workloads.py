"""The benchmarks' inputs, put together from real kernels."""

import re
import shutil
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path

_HEADER = """\t.amdgcn_target "amdgcn-amd-amdhsa--gfx942"\n\t.amdhsa_code_object_version 5
\t.file\t1 "make_triton.py"\n\t.file\t2 "standard.py"\n"""
_TRITON_MARK = '\t.section .debug_str,"MS",@progbits,1\n\t.asciz "triton"\n'
_INSTRUCTION = re.compile(r"\t[a-z]")
# A loop around an addition would make every later address unknown, and the inputs would differ in kind.
_REPEATABLE = re.compile(r"\t(?:ds_|v_mfma|v_cvt|v_accvgpr|v_mov|v_pk_|v_\w+_f32)")
_LAST_LINES = "amdhsa.version: [1, 2]\n...\n\t.end_amdgpu_metadata\n"
# The pieces of one kernel all start from the work-item id, which waits in the last AGPR.
_ONE_KERNEL = """{header}\t.text\n\t.globl big\n\t.p2align 8\n\t.type big,@function
big:\n\tv_accvgpr_write_b32 a255, v0\n{code}\n\ts_endpgm
\t.section .rodata,"a",@progbits\n\t.p2align 6\n\t.amdhsa_kernel big
\t\t.amdhsa_next_free_vgpr 512\n\t\t.amdhsa_next_free_sgpr 100\n\t\t.amdhsa_accum_offset 256
\t.end_amdhsa_kernel\n\t.amdgpu_metadata\n---\namdhsa.kernels:
  - {{.name: big, .symbol: big.kd, .reqd_workgroup_size: [256, 1, 1], .max_flat_workgroup_size: 256,
     .vgpr_count: 512, .sgpr_count: 106, .wavefront_size: 64, .kernarg_segment_size: 0,
     .kernarg_segment_align: 8, .group_segment_fixed_size: 0, .private_segment_fixed_size: 0}}\n{last}"""


def count_instructions(text: str) -> int:
    return sum(bool(_INSTRUCTION.match(line)) for line in text.splitlines())


def _renamed(file: Path, number: int) -> str:
    """So that it can share a file with the others."""
    text = re.sub(rf"\b{file.stem}\b", f"{file.stem}_{number}", file.read_text())
    text = re.sub(r"\.L(BB|func_begin|func_end|tmp)", rf".L\g<1>{number}x", text)
    return re.sub(r"\t\.file\t.*\n", "", text)


def many_kernels(files: Sequence[Path]) -> str:
    """One module, as hipcc would write it."""
    code, entries = [], []
    for number, file in enumerate(files):
        text = _renamed(file, number)
        code.append(text[text.index("\t.text") : text.index("\t.p2alignl")])
        entries.append(text[text.index("  - .agpr_count") : text.index("amdhsa.target")])
    metadata = f"\t.amdgpu_metadata\n---\namdhsa.kernels:\n{''.join(entries)}{_LAST_LINES}"
    return _HEADER + "".join(code) + _TRITON_MARK + metadata


def _pieces(files: Sequence[Path]) -> Iterator[list[str]]:
    """The code of each kernel of four waves, made to fall through to whatever follows."""
    for number, file in enumerate(cycle(files)):
        text = _renamed(file, number)
        if "max_flat_workgroup_size: 256" in text and "a255" not in text and ":255]" not in text:
            code = text[text.index(".Lfunc_begin") : text.index("\t.section\t.rodata")]
            lines = code.replace("s_endpgm", f"s_branch .Lend{number}").splitlines()
            kept = [line for line in lines if not line.startswith(("\t.cfi", "\t.p2align"))]
            yield ["\tv_accvgpr_read_b32 v0, a255", *kept, f".Lend{number}:"]


def one_kernel(files: Sequence[Path], instructions: int, blocks: int, *, as_loops: bool = False) -> str:
    """Real kernels end to end. Branches are added for more blocks: to the next line, or back as a loop."""
    lines: list[str] = []
    size = 0
    for piece in _pieces(files):
        if size >= instructions:
            break
        lines += piece
        size += count_instructions("\n".join(piece))
    own_blocks = sum(line.startswith(("; %bb.", ".LBB")) for line in lines)
    step = size / max((blocks - own_blocks) / (1 + as_loops), 1)
    code, seen, added = [], 0, 0
    for line in lines:
        seen += bool(_INSTRUCTION.match(line))
        if _REPEATABLE.match(line) and seen > step * (added + 1):
            added += 1
            label, branch = f".Ladded{added}:", f"\ts_cbranch_cdbgsys .Ladded{added}"
            code += [label, line, branch] if as_loops else [line, branch, label]
        else:
            code.append(line)
    return _ONE_KERNEL.format(header=_HEADER, code="\n".join(code), last=_LAST_LINES)


def write_cache(files: Sequence[Path], kernels: int, folder: Path) -> None:
    for number, file in enumerate(islice(cycle(files), kernels)):
        shutil.copytree(file.parent, folder / f"{number:04}", dirs_exist_ok=True)


def write_log(files: Sequence[Path], size_bytes: int, log: Path) -> None:
    """As with MLIR_ENABLE_DUMP, the module is printed some 60 times before each dump."""
    with log.open("w") as out:
        for file in cycle(files):
            module = "// -----// IR Dump Before A Pass //----- //\n" + file.with_suffix(".ttgir").read_text()
            out.write(f"{module * 60}// -----// AMDGCN Dump //----- //\n{file.read_text()}\n")
            if out.tell() >= size_bytes:
                return
