"""Defs, uses and liveness against LLVM's machine IR, taken just before it is printed as assembly."""

import re
import subprocess
from dataclasses import dataclass, field

import pytest

from amdgcn_tools.isa.defuse import effects
from amdgcn_tools.isa.registers import A0, AGPRS, EXEC, M0, SCC, SGPRS, V0, VCC, VGPRS
from amdgcn_tools.reading import Options, read_kernels

from support import CASES, llvm_tool, register_names

TARGETS = ["gfx900", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx1250"]
DIVERGENT = ("nested_ifs", "divergent_loops", "wide_integers")
FILES = {"sgpr": 0, "vgpr": V0, "agpr": A0}
SPECIALS = {"vcc": 3 << VCC, "vcc_lo": 1 << VCC, "vcc_hi": 2 << VCC, "m0": 1 << M0, "scc": 1 << SCC}
SPECIALS |= {"exec": 3 << EXEC, "exec_lo": 1 << EXEC, "exec_hi": 2 << EXEC}
NUMBERED = SGPRS | VGPRS | AGPRS
PRINTS_NOTHING = re.compile(
    r"\b(IMPLICIT_DEF|KILL|BUNDLE|WAVE_BARRIER|SCHED_\w+|CFI_INSTRUCTION|DBG_\w+|SI_MASKED_\w+)\b"
)


@dataclass
class Block:
    live_in: int = 0
    instructions: list[str] = field(default_factory=list)


def registers_of(text):
    found = 0
    for name, lanes in re.findall(r"\$(\w+)(?::(0x\w+))?", text):
        found |= SPECIALS.get(name, 0)
        for index, (file, number) in enumerate(re.findall(r"([sva]gpr)(\d+)", name)):
            if not lanes or int(lanes, 16) >> 2 * index & 3:
                found |= 1 << FILES[file] + int(number)
    return found


def machine_blocks(body):
    blocks = {}
    for line in map(str.strip, body.splitlines()):
        if label := re.match(r"bb\.(\d+)", line):
            block = blocks[int(label[1])] = Block()
        elif line.startswith("liveins:"):
            block.live_in = registers_of(line)
        elif (
            re.search("[A-Z]_", line)
            and not line.startswith("successors")
            and not PRINTS_NOTHING.search(line)
        ):
            block.instructions.append(line.partition(" :: ")[0])
    return blocks


def paired_blocks(module, target, folder):
    """Each block of machine IR, with its kernel's report and the position of its first instruction."""
    llc = [llvm_tool("llc"), f"-mcpu={target}", str(module), "-o"]
    subprocess.run([*llc, folder / "k.s"], check=True, capture_output=True)
    subprocess.run([*llc, folder / "k.mir", "-stop-after=branch-relaxation"], check=True, capture_output=True)
    lines = (folder / "k.s").read_text().splitlines()
    bodies = re.findall(r"^body: +\|\n(.*?)^\.\.\.", (folder / "k.mir").read_text(), re.MULTILINE | re.DOTALL)
    pairs = []
    for kernel, body in zip(read_kernels(str(folder / "k.s"), Options()), bodies, strict=True):
        code, blocks = kernel.function.instructions, machine_blocks(body)
        for number in range(kernel.function.line, code[-1].line):
            label = re.match(r"(?:; %bb\.|\.LBB\d+_)(\d+):", lines[number - 1])
            if label and kernel.function.is_kernel and blocks[int(label[1])].instructions:
                start = next(at for at, item in enumerate(code) if item.line > number)
                pairs.append((kernel, start, blocks[int(label[1])]))
    return pairs


@pytest.fixture(scope="module", params=TARGETS)
def blocks(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    flags = ["--target=amdgcn-amd-amdhsa", f"-mcpu={request.param}", "-nogpulib", "-O2", "-cl-std=CL1.2"]
    source = CASES / "liveness" / "kernels.cl"
    subprocess.run(
        [llvm_tool("clang"), *flags, "-S", "-emit-llvm", source, "-o", folder / "k.ll"], check=True
    )
    return paired_blocks(folder / "k.ll", request.param, folder)


def names(registers):
    return register_names(registers)


def machine_effects(line):
    """LLVM adds implicit numbered registers only to keep whole tuples alive, so those are left out."""
    results, _, rest = line.rpartition(" = ")
    defs, uses = registers_of(results), 0
    for operand in rest.split(","):
        named = registers_of(operand) & (~NUMBERED if "implicit" in operand else -1)
        if re.search(r"\b(implicit-)?def\b", operand):
            defs |= named
        else:
            uses |= named
    return defs, uses


def test_each_instruction_reads_and_writes_what_llvm_says(blocks):
    compared = 0
    for kernel, start, block in blocks:
        for item, line in zip(kernel.function.instructions[start:], block.instructions, strict=False):
            defs, uses = machine_effects(line)
            found = effects(item.op, kernel.wave_size)
            # LLVM always names both halves of EXEC, and has a register of its own for half a VGPR.
            ignored = 3 << EXEC | (defs if re.search(r"_(lo|hi)16 = ", line) else 0)
            assert names(found.defs & ~(2 << EXEC)) == names(defs & ~(2 << EXEC)), item.op.text
            assert names(found.uses & ~ignored) == names(uses & ~ignored), item.op.text
            compared += 1
    assert compared > 300


def live_ins(blocks, *, divergent):
    """Ours and LLVM's. At the entry, LLVM also lists arguments that are never read."""
    return [
        (kernel.liveness.before(start) & NUMBERED, block.live_in & NUMBERED, kernel.function.name)
        for kernel, start, block in blocks
        if start and (kernel.function.name in DIVERGENT) == divergent
    ]


def test_without_divergence_the_live_ins_are_llvms(blocks):
    pairs = live_ins(blocks, divergent=False)
    assert len(pairs) >= 6
    for ours, theirs, kernel in pairs:
        assert names(ours) == names(theirs), kernel


def test_with_divergence_only_the_few_registers_of_waiting_lanes_are_added(blocks):
    pairs = live_ins(blocks, divergent=True)
    assert len(pairs) >= 20
    for ours, theirs, kernel in pairs:
        assert names(theirs & ~ours) == [], kernel
        # Each branch of these kernels leaves at most an address and a result to the other lanes.
        assert len(names(ours & ~theirs & VGPRS)) <= 3, kernel
