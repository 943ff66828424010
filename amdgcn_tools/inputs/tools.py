"""Running LLVM's programs, under limits on time, memory and output."""

from __future__ import annotations

import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from shutil import which
from tempfile import TemporaryDirectory

from amdgcn_tools import limits
from amdgcn_tools.errors import ToolError
from amdgcn_tools.targets import TARGETS

_TOO_OLD = re.compile(r"not a recognized processor|unknown argument|unable to get target|can't find target")
# LLVM 21 dropped the first two names, and LLVM 22 lacks the others yet.
_SAME_INSTRUCTIONS = {
    "gfx940": "gfx942", "gfx941": "gfx942", "gfx1154": "gfx1153", "gfx12-5-generic": "gfx1250",
}  # fmt: skip
# After the ids of the source's device and inode: the function, the line, and a count if the line has several.
_OPENMP_KERNEL = re.compile(r"__omp_offloading_[0-9a-f]+_[0-9a-f]+_(.+)_l(\d+)(?:_(\d+))?")
_MAX_MESSAGE_BYTES = 100_000


class ToolFailedError(ToolError):
    """The program ran and refused its input. `message` is what it printed."""


def _copies_in(folder: str, name: str) -> Iterator[str]:
    """Debian's unversioned name is often years older than a versioned one beside it."""
    suffixes = [path.name.removeprefix(f"{name}-") for path in Path(folder).glob(f"{name}-*")]
    versions = sorted((int(suffix) for suffix in suffixes if suffix.isdecimal()), reverse=True)
    names = [*(f"{name}-{version}" for version in versions), name]
    return filter(None, (which(each, path=folder) for each in names))


@cache
def _installed(name: str, search_path: str, rocm: str) -> tuple[str, ...]:
    folders = dict.fromkeys([*filter(None, search_path.split(os.pathsep)), f"{rocm}/llvm/bin"])
    return tuple(program for folder in folders for program in _copies_in(folder, name))


def installed(name: str) -> tuple[str, ...]:
    """Each copy of a program, such as `llvm-mc` or `llvm-mc-22`: those on PATH, then ROCm's."""
    return _installed(name, os.environ.get("PATH", ""), os.environ.get("ROCM_PATH") or "/opt/rocm")


def how_to_install(name: str) -> str:
    return f"{name} was not found; install LLVM (apt install llvm), or set ROCM_PATH"


def gpu_flags(target: str, *, is_wave64: bool, has_halves: bool, features: Sequence[str] = ()) -> list[str]:
    """On RDNA the text of an instruction depends on the wave size, and on whether `v0.l` is in use."""
    rules = TARGETS.get(target)
    if rules and 32 in rules.wave_sizes:
        features = [*features, "+real-true16" if has_halves else "-real-true16"]
        features += ["+wavefrontsize64"] if is_wave64 and 64 in rules.wave_sizes else []
    return [f"--mcpu={_SAME_INSTRUCTIONS.get(target, target)}", f"--mattr={','.join(features)}"]


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix="amdgcn-") as folder:
        yield Path(folder)


def _restrict(process: int, memory_bytes: int, output_bytes: int) -> None:
    if sys.platform == "linux":
        import resource

        caps = {
            resource.RLIMIT_CORE: 0,
            resource.RLIMIT_AS: memory_bytes,
            resource.RLIMIT_FSIZE: output_bytes,
        }
        for kind, cap in caps.items():
            with suppress(OSError):  # it has ended already, or its limit is lower
                resource.prlimit(process, kind, (cap, cap))


def _run(command: Sequence[str], source: Path, output: Path, max_output_bytes: int) -> tuple[int, str]:
    name, size = Path(command[0]).name, source.stat().st_size
    seconds = limits.TOOL_SECONDS + limits.TOOL_SECONDS_PER_INPUT_MIB * size // limits.MIB
    with output.open("wb") as out, output.with_suffix(".messages").open("w+b") as messages:
        try:
            process = subprocess.Popen(
                [*command, str(source)], stdin=subprocess.DEVNULL, stdout=out, stderr=messages
            )
        except OSError as error:
            raise ToolError(f"cannot run {command[0]}: {error.strerror}") from None
        try:
            _restrict(process.pid, limits.MAX_TOOL_MEMORY_BYTES + 8 * size, max_output_bytes)
            status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            raise ToolError(f"{name} was stopped at the limit of {seconds} seconds") from None
        finally:
            process.kill()
            process.wait()
        messages.seek(0)
        printed = messages.read(_MAX_MESSAGE_BYTES).decode(errors="replace")
    if output.stat().st_size >= max_output_bytes:
        raise ToolError(f"{name} was stopped at the limit of {max_output_bytes // limits.MIB} MiB of output")
    if status == -signal.SIGABRT and re.search("out of memory|bad_alloc", printed):
        raise ToolError(
            f"{name} was stopped at the limit of {limits.MAX_TOOL_MEMORY_BYTES // limits.MIB} MiB of memory"
        )
    return status, printed


def run_llvm(name: str, arguments: Sequence[str], source: Path, output: Path, max_output_bytes: int) -> None:
    """Run the first copy of the program that knows the GPU, with its standard output going to `output`."""
    if not installed(name):
        raise ToolError(how_to_install(name))
    for program in installed(name):
        status, printed = _run([program, *arguments], source, output, max_output_bytes)
        if _TOO_OLD.search(printed):
            continue
        if status != 0:
            raise ToolFailedError(printed.strip() or f"{name} ended with status {status}")
        return
    raise ToolError(f"{name} is too old for this GPU; install a newer LLVM, or set ROCM_PATH")


@lru_cache(maxsize=16)  # a library's builds of one source have the same names
def _demangled(program: str, mangled: tuple[str, ...]) -> dict[str, str]:
    try:
        asked = "\n".join(mangled).encode()
        done = subprocess.run(
            [program], input=asked, capture_output=True, timeout=limits.TOOL_SECONDS, check=True
        )
    except (OSError, subprocess.SubprocessError):  # the symbols then serve as names
        return {}
    answers = done.stdout.decode(errors="replace").splitlines()
    return {name: text for name, text in zip(mangled, answers, strict=False) if text != name}


def _cpp_names(names: Sequence[str]) -> dict[str, str]:
    mangled = [name for name in dict.fromkeys(names) if re.fullmatch(r"_Z[\w.$]+", name, re.ASCII)]
    programs = mangled and (*installed("llvm-cxxfilt"), *installed("c++filt"))
    return dict(_demangled(programs[0], tuple(mangled))) if programs else {}


def _without_parameters(name: str) -> str:
    depth = 0
    for place in range(name.rfind(")"), 0, -1):
        depth += (name[place] == ")") - (name[place] == "(")
        if not depth:
            return name[:place].removeprefix("void ")
    return name


def demangle(names: Sequence[str]) -> dict[str, str]:
    """The C++ names of those that are mangled, as far as a demangler is at hand.

    An OpenMP kernel is named after its target region, as in `solve<float> at line 12`.
    """
    regions = {name: found for name in names if (found := _OPENMP_KERNEL.fullmatch(name))}
    found_names = _cpp_names([regions[name][1] if name in regions else name for name in names])
    for name, region in regions.items():
        function, line, count = region.groups()
        place = f"line {line} #{count}" if count else f"line {line}"
        found_names[name] = f"{_without_parameters(found_names.get(function, function))} at {place}"
    return found_names
