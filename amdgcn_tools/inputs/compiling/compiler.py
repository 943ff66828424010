"""One source file to assembly, with line tables. The assembly comes through a pipe, so no file is written."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from amdgcn_tools.errors import InputError, ToolError, UsageError
from amdgcn_tools.inputs.compiling.flags import architectures, without_outputs
from amdgcn_tools.inputs.formats import SOURCE_LANGUAGES
from amdgcn_tools.inputs.options import ReadOptions
from amdgcn_tools.inputs.tools import installed
from amdgcn_tools.targets import TARGETS, processor_name

_ASSETS = Path(__file__).parent / "assets"
_TRIPLE = "amdgcn-amd-amdhsa"
_IR_TRIPLE = re.compile(r'^target triple = "(.*)"', re.MULTILINE)
_IR_GPU = re.compile(r'"target-cpu"="(gfx[\w-]+)"')
_TOO_OLD = re.compile(r"invalid target ID|unsupported (?:HIP|CUDA) gpu architecture|unknown target CPU")
_NO_LIBRARY, _NO_HEADERS = "cannot find ROCm device library", "cannot find HIP runtime"
_NO_RUNTIME_INCLUDED = re.compile(r"undeclared identifier '(?:threadIdx|blockIdx|blockDim|gridDim)'")
_OPENCL_CALL = re.compile(r"\b_Z\d+get_(?:local|group|global)_idj@")
CALL = re.compile(r", ([\w.$]++)@(?:rel32|gotpcrel32)@lo")
# The one warning that matters here, as it tells of a -D that has no effect.
_WARNINGS = ("-Wno-everything", "-Wmacro-redefined", "-Wno-error=macro-redefined")
_REDEFINED = re.compile(r"^(.+?):(\d+):\d+: warning: '(\w+)' macro redefined", re.MULTILINE)
_ERROR = re.compile(r"^(?:(.+?):(\d+):\d+: |\S+: )?(?:fatal )?error: (.*)", re.MULTILINE)


class CompileError(InputError):
    """The compiler refused the source. All that it printed is the exception's note."""


class Job(Struct, frozen=True):
    file: str  # as reports name it
    path: str  # as the compiler, which runs in `folder`, finds it
    language: str  # as clang's -x spells it
    gpu: str  # with its features, such as gfx90a:xnack-
    commands: tuple[tuple[str, ...], ...]  # the first that knows the GPU is used
    folder: str | None = None
    triple: str = _TRIPLE
    macros: tuple[str, ...] = ()  # those that the user gave, which the commands have already


class Compiled(NamedTuple):
    assembly: str
    compiled_by: str
    library_calls: frozenset[str]  # to functions of ROCm's device library, where that is missing


def given_command(options: ReadOptions) -> list[str]:
    try:
        return shlex.split(options.compiler or "")
    except ValueError as error:
        raise UsageError(f"the compiler's command cannot be read ({error}); mend its quotes") from None


def given_flags(options: ReadOptions) -> list[str]:
    folders = [f"-I{os.path.abspath(folder)}" for folder in options.include_folders]
    return folders + [f"-D{macro}" for macro in options.macros]


def given_gpu(options: ReadOptions) -> list[str]:
    return [":".join([options.target, *options.target_features])] if options.target else []


def jobs_of_source(file: str, options: ReadOptions) -> list[Job]:
    """One for each GPU."""
    language, command = SOURCE_LANGUAGES.get(Path(file).suffix, "hip"), given_command(options)
    gpus, triple = given_gpu(options) or architectures(command), _TRIPLE
    if language == "ir":
        text = Path(file).read_text(errors="replace")
        triple = next(iter(_IR_TRIPLE.findall(text)), "") or _TRIPLE
        if not triple.startswith(("amdgcn", "amdgpu")):
            raise InputError(f"it is LLVM IR for {triple}; give the device's IR, for amdgcn", file)
        # A function's own attribute would overrule the command line.
        own = _IR_GPU.findall(text)[:1]
        gpus = [gpu for gpu in gpus if [processor_name(gpu)] == own] or own or gpus
    if not gpus:
        raise UsageError("it has to be compiled for a GPU; give a target, such as --target gfx942", file)
    programs = [*(installed("hipcc") if language == "hip" else ()), *installed("clang")]
    commands = [without_outputs(command)] if command else [[program] for program in programs]
    if not commands:
        raise ToolError(
            "no hipcc or clang was found; install one (apt install clang), or pass --compiler", file
        )
    # hipcc optimises by default, and clang does not.
    flags = [] if any(word.startswith("-O") for word in command) else ["-O3"]
    flags += given_flags(options) if language != "ir" else []
    path = os.path.join(os.curdir, file) if file.startswith(("-", "@")) else file
    return [
        Job(
            file,
            path,
            language,
            gpu,
            tuple((*each, *flags) for each in commands),
            triple=triple,
            macros=options.macros,
        )
        for gpu in gpus
    ]


def _own_flags(job: Job, program: str) -> list[str]:
    if Path(program).name.startswith("llc"):
        return [f"-mtriple={job.triple}", f"-mcpu={processor_name(job.gpu)}"]
    if job.language == "hip":
        flags = [f"--offload-arch={job.gpu}", "--cuda-device-only", "-fuse-cuid=none"]
    else:
        flags = [f"--target={job.triple}", f"-mcpu={job.gpu}"]
    flags += ["-nogpulib"] if job.language == "ir" else []
    flags += ["-fno-discard-value-names"]  # so that the metadata names the kernel's arguments
    return [*flags, "-S", *_WARNINGS, "-gline-tables-only", "-fno-color-diagnostics", "-x", job.language]


def _run(job: Job, command: Sequence[str], extra: Sequence[str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            [*command, *extra, *_own_flags(job, command[0]), job.path, "-o", "-"],
            cwd=job.folder,
            env=os.environ | {"HIP_PLATFORM": "amd"},  # or hipcc would run an nvcc that it finds
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        message = f"cannot run {command[0]}: {error.strerror}; name another with --compiler"
        raise ToolError(message, job.file) from None


def _hip_stand_in(job: Job, command: Sequence[str]) -> list[str]:
    rules = TARGETS.get(processor_name(job.gpu) or "")
    is_wave64 = "-mwavefrontsize64" in command or (rules is not None and 32 not in rules.wave_sizes)
    return [
        *("-nogpuinc", "-isystem", str(_ASSETS), f"-DAMDGCN_WAVE_SIZE={64 if is_wave64 else 32}"),
        *("-include", "__clang_hip_runtime_wrapper.h"),
    ]


def _remedy(job: Job, command: Sequence[str], done: subprocess.CompletedProcess[str]) -> list[str]:
    """The flags that supply what this machine lacks, as a run shows it."""
    if _NO_LIBRARY in done.stderr:  # ROCm's headers are of no use without it: even threadIdx is a call
        return ["-nogpulib", *(_hip_stand_in(job, command) if job.language == "hip" else ())]
    if _NO_HEADERS in done.stderr:
        return _hip_stand_in(job, command)
    if _NO_RUNTIME_INCLUDED.search(done.stderr):  # nvcc includes its runtime unasked
        return ["-include", "hip/hip_runtime.h"]
    if job.language == "cl" and _OPENCL_CALL.search(done.stdout):
        return ["-include", str(_ASSETS / "opencl.h")]
    return []


def _failure(job: Job, compiler: str, done: subprocess.CompletedProcess[str]) -> CompileError:
    first = _ERROR.search(done.stderr)
    cause = first[3] if first else f"it ended with status {done.returncode}"
    place = f" at {Path(first[1]).name}:{first[2]}" if first and first[1] else ""
    remedy = ""
    if _TOO_OLD.search(done.stderr):
        cause, remedy = f"it does not know {job.gpu}", "; check the target, or install a newer clang"
    elif re.search(r"undeclared identifier '(?!HIP)[A-Z][A-Z\d_]*'", cause):
        remedy = "; if it is a macro of your build, give it with -D"
    elif str(_ASSETS) in done.args and re.search("hip|file not found|undeclared|unknown type", cause):
        remedy = "; if that is a part of HIP, install ROCm, as the stand-in has only the common part"
    error = CompileError(f"{compiler} failed{place}: {cause}{remedy}", job.file)
    error.add_note(done.stderr.rstrip())
    return error


def _library_calls(job: Job, assembly: str) -> frozenset[str]:
    """OpenCL's own functions are overloaded, so their names are mangled."""
    prefixes = ("__ocml_", "__ockl_", "printf", "__assert_fail", *(["_Z"] if job.language == "cl" else []))
    called = set(CALL.findall(assembly))
    return frozenset(name for name in called if name.startswith(prefixes) and f"\n{name}:" not in assembly)


def compile_job(job: Job) -> Compiled:
    for command in job.commands:
        extra: list[str] = []
        done = _run(job, command, extra)
        while (more := _remedy(job, command, done)) and not set(more) <= set(extra):
            extra += more
            done = _run(job, command, extra)
        if not (done.returncode and _TOO_OLD.search(done.stderr)):
            break
    name = Path(command[0]).name
    if done.returncode:
        raise _failure(job, name, done)
    for file, line, macro in _REDEFINED.findall(done.stderr):
        if any(each.partition("=")[0] == macro for each in job.macros) and not file.startswith("<"):
            message = f"it overrules the value that was given for {macro}; put it under #ifndef {macro}"
            raise UsageError(message, file, int(line))
    if _IR_TRIPLE.search(done.stdout):
        raise InputError(
            "its GPU code is made when it is linked; give the linked program or library", job.file
        )
    name += ", with a stand-in for ROCm" if {"-nogpuinc", "-nogpulib"} & {*extra} else ""
    return Compiled(done.stdout, name, _library_calls(job, done.stdout))
