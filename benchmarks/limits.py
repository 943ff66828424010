"""Gives `amdgcn` input just under and just over each limit on size, with 4 GB of address space.

python benchmarks/limits.py [CASE...]. It needs Linux. The first has to be read, and the second refused.
"""

import json
import os
import random
import resource
import struct
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import workloads
import zstandard

from amdgcn_tools import limits

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / "build" / "benchmarks"
AMDGCN = Path(sysconfig.get_path("scripts"), "amdgcn")
GEMM = ROOT / "samples/triton/gemm_f16_kp2_n16-gfx942-t39/gemm.amdgcn"
os.environ["AMDGCN_NO_CACHE"] = "1"  # the analyses have to run
CAP_BYTES = 4 * 10**9
_SLACK = 0.01


class Case(NamedTuple):
    limit: int
    make: Callable[[int], bytes]
    command: str  # FILE stands for the input, and - for the same through a pipe


def _instructions(count: int) -> list[str]:
    """No two are alike, so the parser's cache shares nothing. One in 16 reads LDS."""
    draw = random.Random(count)
    return [
        "v_fma_f32 v{}, v{}, v{}, v{}".format(*draw.choices(range(1, 256), k=4))
        if number % 16
        else f"ds_read_b32 v{draw.randrange(1, 256)}, v0 offset:{4 * draw.randrange(16384)}\ns_waitcnt 0"
        for number in range(count * 16 // 17)
    ]


def _kernel(instructions: int, name: str) -> bytes:
    code = "\n".join(_instructions(instructions))
    return f".type {name},@function\n{name}:\n{code}\ns_endpgm\n".encode()


def _real_kernel(instructions: int) -> bytes:
    files = sorted(ROOT.glob("samples/triton/gemm_f16*-gfx942-t39/*.amdgcn"))
    return workloads.one_kernel(files, instructions, 0).encode()


def _kernels(statements: int) -> bytes:
    return b"".join(_kernel(statements // 100 + number, f"k{number}") for number in range(100))


def _disassembly(statements: int) -> bytes:
    lines = []
    for number, text in enumerate(_kernels(statements).decode().splitlines()):
        if text[0] != ".":
            lines.append(
                f"{256 * number:016x} <{text[:-1]}>:"
                if text[-1] == ":"
                else f"{text} // {256 * number:012X}:"
            )
    return "\n".join(lines).encode()


def _characters(size: int) -> bytes:
    """With one emoji, each character takes 4 bytes. A prefix and a block comment each cost a copy."""
    code = f"/* \N{ROCKET} */\n{GEMM.read_text()}"
    head = "".join(f"12:00:00 {line}\n" for line in code.splitlines())
    filler = f"12:00:00 ; {'x' * 88}\n"
    middle = head.index("12:00:00 \ts_endpgm")
    return (head[:middle] + filler * ((size - len(head)) // len(filler)) + head[middle:]).encode()


def _lines(count: int) -> bytes:
    return b"s_nop 0 // 000000000000:\n" * 9 + b"; x\n" * count + b"s_endpgm // 000000000004:\n"


def _stored(size_bytes: int) -> bytes:
    (kernel,) = json.loads(subprocess.check_output([AMDGCN, "report", "--json", GEMM]))["kernels"]
    count = size_bytes // len(json.dumps(kernel))
    kernels = [kernel | {"name": f"k{number}"} for number in range(count)]
    return json.dumps({"schema": 1, "kernels": kernels}).encode()


def _code_object(size_bytes: int) -> bytes:
    return (ROOT / "samples/clang/kernels-gfx942.hsaco").read_bytes().ljust(size_bytes, b"\0")


def _compressed(size_bytes: int) -> bytes:
    target = b"hipv4-amdgcn-amd-amdhsa--gfx942"
    bundle = (
        struct.pack("<24s4Q", b"__CLANG_OFFLOAD_BUNDLE__", 1, 4096, size_bytes - 4096, len(target)) + target
    )
    packed = zstandard.compress(bundle.ljust(4096, b"\0") + _code_object(size_bytes - 4096))
    return struct.pack("<4sHHIIQ", b"CCOB", 2, 1, 24 + len(packed), size_bytes, 0) + packed


CASES = {
    "characters": Case(limits.MAX_ASSEMBLY_CHARS, _characters, "report FILE"),
    "lines": Case(limits.MAX_ASSEMBLY_LINES, _lines, "report FILE"),
    "statements": Case(limits.MAX_STATEMENTS, _kernels, "audit --json FILE"),
    "disassembly": Case(limits.MAX_STATEMENTS, _disassembly, "audit --json FILE"),
    "function": Case(limits.MAX_FUNCTION_INSTRUCTIONS, _real_kernel, "report --json FILE"),
    "stored": Case(limits.MAX_STORED_REPORT_BYTES, _stored, "diff FILE FILE"),
    "pipe": Case(limits.MAX_BINARY_BYTES, _code_object, "occupancy -"),
    "compressed": Case(limits.MAX_BINARY_BYTES, _compressed, "occupancy FILE"),
}


def _cap() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES))


def _holds(name: str, *, is_over: bool) -> bool:
    file = WORK / "limit.txt"
    size = int(CASES[name].limit * (1 + _SLACK if is_over else 1 - _SLACK))
    # A child's peak starts at its parent's size, so another process makes the file.
    subprocess.run([sys.executable, __file__, "--make", name, str(size), file], check=True)
    command = [AMDGCN, *(file if word == "FILE" else word for word in CASES[name].command.split())]
    with file.open("rb") as stream, (WORK / "limit.err").open("w+") as errors:
        child = subprocess.Popen(
            command, stdin=stream, stdout=subprocess.DEVNULL, stderr=errors, preexec_fn=_cap
        )
        _, status, usage = os.wait4(child.pid, 0)
        errors.seek(0)
        message = errors.read().strip().removeprefix(f"amdgcn: {file}")
    file.unlink()
    status = os.waitstatus_to_exitcode(status)
    holds = status == 2 and "memory" not in message if is_over else status == 0
    cost = f"{usage.ru_maxrss * 1024 / 10**6:6,.0f} MB {usage.ru_utime + usage.ru_stime:4.0f} s"
    print(f"{name:12}{size:14,} {cost}  {'ok' if holds else 'FAILED'}  {message[:90]}", flush=True)
    return holds


def main(names: list[str]) -> int:
    if names[:1] == ["--make"]:
        Path(names[3]).write_bytes(CASES[names[1]].make(int(names[2])))
        return 0
    WORK.mkdir(parents=True, exist_ok=True)
    results = [_holds(name, is_over=is_over) for name in names or CASES for is_over in (False, True)]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
