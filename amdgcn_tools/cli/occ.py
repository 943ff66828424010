"""Run a Triton program, and show the occupancy of every kernel that it compiles.

  amdgcn-occ matmul.py --size 4096
  amdgcn-occ --sort waves -- pytest -k attention

The program gets an empty cache of its own, so every kernel is compiled and your cache is not touched.
Options for amdgcn-occ come before the program.
"""

from __future__ import annotations

import argparse
import os
import signal
import subprocess
import sys
from pathlib import Path
from shutil import which
from tempfile import TemporaryDirectory

from amdgcn_tools.cli import options
from amdgcn_tools.cli.occupancy import add_table_options, show
from amdgcn_tools.cli.output import complain, write_file
from amdgcn_tools.errors import InputError, UsageError
from amdgcn_tools.inputs import ReadOptions
from amdgcn_tools.report.reading import Options

_KEPT_SUFFIXES = (".amdgcn", ".json", ".ttgir")
_SIGNAL_STATUS = 128  # a shell reports a process that a signal ended as this plus the signal's number


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "amdgcn-occ [OPTION...] SCRIPT [ARG...]\n       amdgcn-occ [OPTION...] -- COMMAND [ARG...]"
    parser.add_argument("program", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options.add_json(parser)
    add_table_options(parser)
    parser.add_argument("--kernel", metavar="GLOB", help="only the kernels whose name matches")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep each kernel's assembly in this folder")


def _python() -> str:
    """amdgcn-tools may live in an environment of its own, as with pipx. Then Triton is in the shell's."""
    from importlib.util import find_spec

    return sys.executable if find_spec("triton") else which("python3") or which("python") or sys.executable


def _command(words: list[str]) -> list[str]:
    words = words[words[:1] == ["--"] :]
    if not words:
        raise UsageError("give the program to run; see 'amdgcn-occ --help'")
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


def _run_program(command: list[str], scratch: Path, to_stderr: bool) -> int:
    # torch.compile has a cache of its own, and with a hit there it would not call Triton at all.
    caches = {
        "TRITON_CACHE_DIR": str(scratch / "triton"),
        "TORCHINDUCTOR_CACHE_DIR": str(scratch / "inductor"),
    }
    ignored = ("TRITON_CACHE_MANAGER", "TRITON_REMOTE_CACHE_BACKEND", "TRITON_STORE_BINARY_ONLY")
    environment = {name: value for name, value in os.environ.items() if name not in ignored} | caches
    try:
        return subprocess.run(command, env=environment, stdout=2 if to_stderr else None).returncode
    except OSError as error:
        raise UsageError(f"cannot run it: {error.strerror}", command[0]) from None


def _keep(file: Path, folder: Path) -> Path:
    """Copy a kernel's files. Its folder is named after a hash of its source and options, so none clash."""
    kept = folder / file.parent.name / file.name
    for suffix in _KEPT_SUFFIXES:
        if file.with_suffix(suffix).is_file():
            write_file(kept.with_suffix(suffix), file.with_suffix(suffix).read_bytes())
    return kept


def _failure(name: str, status: int) -> str:
    if status < 0:
        return f"{name} was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"{name} failed with exit status {status}"


def run(args: argparse.Namespace) -> int:
    command = _command(args.program)
    name = next(word for word in args.program if word != "--")
    if args.keep and args.keep.exists() and not args.keep.is_dir():
        raise UsageError("it is not a folder; give --keep another path", str(args.keep))
    with TemporaryDirectory(prefix="amdgcn-occ-", ignore_cleanup_errors=True) as scratch:
        # With --json, standard output has to stay JSON.
        status = _run_program(command, Path(scratch), to_stderr=args.json)
        found = [file for file in Path(scratch).rglob("*.amdgcn") if not file.parent.name.startswith("tmp.")]
        files = sorted(found, key=lambda file: (file.stat().st_mtime_ns, file))
        if args.keep:
            files = [_keep(file, args.keep) for file in files]
        if not files and status == 0:
            raise InputError(
                "it compiled no Triton kernel for an AMD GPU; check that it launches one, "
                "and that it does not set TRITON_CACHE_DIR or TRITON_INTERPRET",
                name,
            )
        chosen = Options(ReadOptions(needs_code=False), args.kernel)
        shown = files and show(
            [*map(str, files)], chosen, as_json=args.json, sort=args.sort, details=args.details
        )
    if status == 0:
        return shown or 0
    sys.stdout.flush()
    complain(_failure(name, status) + ("; it may not have reached every kernel" if files else ""))
    return status if status > 0 else _SIGNAL_STATUS - status
