"""Runs a user's Triton program for `amdgcn-occ` and `amdgcn tune`. `triton/program.py` runs inside it."""

from __future__ import annotations

import argparse
import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from shutil import which
from tempfile import TemporaryDirectory
from typing import IO, Any

from msgspec import Struct

from amdgcn_tools.cli.output import EXIT_UNDECIDED, complain, write_file
from amdgcn_tools.errors import AmdgcnError, InputError, ToolError, UsageError
from amdgcn_tools.inputs.triton import RECORD_SUFFIX
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.reading import Options, read_kernels
from amdgcn_tools.triton import DEFAULT_LIMIT_SECONDS, SETTINGS_VARIABLE, seconds, startup
from amdgcn_tools.triton.device import Device

_SIDE_SUFFIXES = (".json", ".ttgir", RECORD_SUFFIX)
_IGNORED_VARIABLES = ("TRITON_CACHE_MANAGER", "TRITON_REMOTE_CACHE_BACKEND", "TRITON_STORE_BINARY_ONLY")
_GPU_DEVICE_FILES = ("/dev/kfd", "/dev/dxg")  # of Linux, and of WSL
_SIGNAL_STATUS = 128  # a shell reports a process that a signal ended as this plus the signal's number
STANDARD_ERROR = 2
_POLL_SECONDS, _GRACE_SECONDS = 0.1, 2

Event = tuple[str, Any]


def add_program_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("program", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    parser.add_argument(
        "--kernel", action="append", metavar="GLOB", help="only the kernels whose name matches"
    )
    parser.add_argument(
        "--target", metavar="GFX[,GFX]", help="use no GPU: compile for this one, and run kernels on the CPU"
    )
    parser.add_argument("--gpu", metavar="NAME", help="as --target, for a product such as MI325X")
    add_keep_and_time_limit(parser)


def add_keep_and_time_limit(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep each kernel's assembly in this folder")
    parser.add_argument(
        "--time-limit",
        type=seconds,
        default=DEFAULT_LIMIT_SECONDS,
        metavar="SECONDS",
        help=f"stop at a launch that would take the CPU longer (default: {DEFAULT_LIMIT_SECONDS:g})",
    )


def _python() -> str:
    """amdgcn-tools may live in an environment of its own, as with pipx. Then Triton is in the shell's."""
    return sys.executable if find_spec("triton") else which("python3") or which("python") or sys.executable


def _command(words: list[str]) -> list[str]:
    program = Path(words[0])
    if program.is_file() and program.suffix == ".py":
        return [_python(), *words]
    if which(words[0]):
        return words
    if program.is_file() and os.access(program, os.X_OK):
        return [str(program.absolute()), *words[1:]]
    if program.is_file():
        raise UsageError(
            "it is not a .py file or an executable; for assembly, use 'amdgcn occupancy'", words[0]
        )
    raise UsageError("there is no such file or command", words[0])


def _environment(scratch: Path, device: Device | None, sweep: object, policy: object) -> dict[str, str]:
    settings = {
        "events": str(scratch / "events"),
        "target": device and device.target.name,
        "gpu": device and device.product and device.product.name,
        "sweep": sweep,
        "policy": policy,
        "python": sys.version_info[:2],
        "path": sys.path[1:],
    }
    return {name: value for name, value in os.environ.items() if name not in _IGNORED_VARIABLES} | {
        "TRITON_CACHE_DIR": str(scratch / "triton"),
        # torch.compile has a cache of its own, and with a hit there it would not call Triton at all.
        "TORCHINDUCTOR_CACHE_DIR": str(scratch / "inductor"),
        "PYTHONPATH": os.pathsep.join(filter(None, [*startup.__path__, os.environ.get("PYTHONPATH")])),
        SETTINGS_VARIABLE: json.dumps(settings),
    }


def _events(process: subprocess.Popen[bytes], file: IO[bytes]) -> Iterator[Event]:
    """As they come, until the program ends. A stop in one of its processes ends all, or they would hang."""
    rest = b""
    while True:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)
        *lines, rest = (rest + file.read()).split(b"\n")
        events = [*map(json.loads, lines)]
        yield from events
        if process.returncode is not None or any(kind == "stop" and own["has_ended"] for kind, own in events):
            return


def _stop(process: subprocess.Popen[bytes]) -> None:
    """It gets a moment to stop its own children, as torchrun does with its ranks."""
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(_GRACE_SECONDS)
    process.kill()
    process.wait()


def _compiled_files(scratch: Path, events: list[Event]) -> dict[str, Path]:
    """Each kernel's assembly by its hash, oldest first, with the record of its launches put beside it."""
    records: dict[str, Any] = {}
    for kind, content in events:
        if kind == "kernel":
            records.setdefault(content[0], {**content[1], "launches": []})
        elif kind == "launch":
            records[content[0]]["launches"].append(content[1])
    found = [file for file in scratch.rglob("*.amdgcn") if not file.parent.name.startswith("tmp.")]
    files = {}
    for file in sorted(found, key=lambda file: (file.stat().st_mtime_ns, file)):
        metadata = file.with_suffix(".json")  # Triton writes it last, so a compilation that failed has none
        key = json.loads(metadata.read_bytes()).get("hash") if metadata.is_file() else None
        if key in records:
            write_file(file.with_suffix(RECORD_SUFFIX), json.dumps(records[key], indent=1) + "\n")
        files[key if key and key not in files else str(file)] = file
    return files


def _merged_record(new: Path, old: Path) -> str:
    record = json.loads(new.read_bytes())
    try:
        launches = [*json.loads(old.read_bytes())["launches"], *record["launches"]]
    except (OSError, ValueError, TypeError, LookupError):
        raise InputError(
            "it is not a record of launches, so none can be added; remove it", str(old)
        ) from None
    record["launches"] = [*{json.dumps(each, sort_keys=True): each for each in launches}.values()]
    return json.dumps(record, indent=1) + "\n"


def _keep(file: Path, folder: Path) -> Path:
    """Copy a kernel's files. Its folder is named after a hash of its source and options, so none clash."""
    import fcntl  # which Windows lacks, as it does Triton

    kept = folder / file.parent.name / file.name
    write_file(kept, file.read_bytes())
    lock = os.open(kept.parent, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)  # other runs may be adding their launches too
        for new, old in ((file.with_suffix(each), kept.with_suffix(each)) for each in _SIDE_SUFFIXES):
            if new.is_file():
                is_merged = new.name.endswith(RECORD_SUFFIX) and old.exists()
                write_file(old, _merged_record(new, old) if is_merged else new.read_bytes())
    finally:
        os.close(lock)
    return kept


class Run(Struct, frozen=True):
    name: str
    status: int  # negative for a signal
    had_gpu: bool
    files: dict[str, Path]
    events: list[Event]

    def kernel(self, key: str) -> Kernel:
        """By Triton's hash."""
        if key not in self.files:
            message = "its kernels are not in the cache; check that it does not set TRITON_CACHE_DIR"
            raise InputError(message, self.name)
        for item in read_kernels(str(self.files[key]), Options()):
            if isinstance(item, AmdgcnError):
                raise item
            if item.function.is_kernel:
                return item
        raise InputError("it holds no kernel; compile it again", str(self.files[key]))

    def _failure(self) -> str:
        if self.status < 0:
            text = f"{self.name} was ended by signal {-self.status} ({signal.strsignal(-self.status)})"
        else:
            text = f"{self.name} failed with exit status {self.status}"
        if self.files:
            return f"{text}; it may not have reached every kernel"
        if self.had_gpu and not any(map(os.path.exists, _GPU_DEVICE_FILES)):
            text += "; this machine has no AMD GPU, so pass --target, such as --target gfx942, to use none"
        return text

    @property
    def stops(self) -> list[str]:
        """Why the program was stopped. Under pytest, each of several tests can be."""
        return [content["message"] for kind, content in self.events if kind == "stop"]

    @property
    def is_whole(self) -> bool:
        return self.status == 0 and not self.stops

    def conclude(self, status: int, has_shown_faults: bool = False) -> int:
        """Say what the run could not do. The program's exit status wins over `status`."""
        sys.stdout.flush()
        for message in self.stops:
            for line in message.splitlines()[: 1 if has_shown_faults else None]:  # one for each fault follows
                complain(line)
        if self.stops:
            complain(f"{self.name} was stopped there; it may not have reached every kernel")
            return EXIT_UNDECIDED
        if self.status == 0:
            return status
        complain(self._failure())
        return self.status if self.status > 0 else _SIGNAL_STATUS - self.status


@contextmanager
def run_program(
    args: argparse.Namespace,
    device: Device | None,
    *,
    sweep: object = None,
    policy: Mapping[str, object] | None = None,
    stdout: IO[bytes] | int | None = None,
    stderr: IO[bytes] | None = None,
    watch: Callable[[Iterator[Event]], Iterator[Event]] = iter,
) -> Iterator[Run]:
    """Run it with an empty cache of its own, which lasts until the block ends."""
    words = args.program[args.program[:1] == ["--"] :]
    if not words:
        raise UsageError("give the program to run; see --help")
    command = _command(words)
    if args.keep and args.keep.exists() and not args.keep.is_dir():
        raise UsageError("it is not a folder; give --keep another path", str(args.keep))
    with TemporaryDirectory(prefix="amdgcn-occ-", ignore_cleanup_errors=True) as folder:
        scratch = Path(folder)
        environment = _environment(
            scratch, device, sweep, {"limit_seconds": args.time_limit, **(policy or {})}
        )
        with (scratch / "events").open("w+b") as file:
            try:
                process = subprocess.Popen(command, env=environment, stdout=stdout, stderr=stderr)
            except OSError as error:
                raise UsageError(f"cannot run it: {error.strerror}", command[0]) from None
            try:
                events = list(watch(_events(process, file)))
            finally:
                _stop(process)  # if we were interrupted
        for kind, content in events:
            if kind == "error":
                raise ToolError(content)
        files = _compiled_files(scratch, events)
        if args.keep:
            files = {key: _keep(file, args.keep) for key, file in files.items()}
        yield Run(words[0], process.returncode, device is None, files, events)
