"""The entry points. A command's module is imported only when that command runs.

Each module has `configure(parser)` and `run(args) -> exit status`. A command with no module of its
own is one of those in `view`, which finds its name in `args.command`.
"""

from __future__ import annotations

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from typing import NoReturn

from amdgcn_tools.cli.output import EXIT_UNDECIDED, complain, guard_outputs
from amdgcn_tools.cli.process import QuickEnd, collect_garbage_rarely, exit_on_signals
from amdgcn_tools.errors import AmdgcnError, UsageError

COMMANDS = {
    "report": "everything about each kernel, findings first",
    "cfg": "draw the control-flow graph",
    "occupancy": "waves per SIMD, what limits them, and the next step",
    "audit": "memory and matrix instructions, and the layout that they use",
    "pressure": "live registers, and where the peak comes from",
    "banks": "LDS bank conflicts, and the swizzle that removes them",
    "memory": "cache lines that each global access touches",
    "cycles": "cycles of each loop, and what binds them",
    "hazards": "missing waits and wait states, races and overruns",
    "run": "run kernels on the CPU, and find their faults",
    "tune": "rank the configurations of a Triton script",
    "layout": "draw Triton's AMD layouts",
    "check": "a CI gate: require or forbid instructions and figures",
    "diff": "what changed between two builds",
}
_RUN_PROGRAMS = ("occ", "run", "tune")
# What a shell reports for a process that SIGINT or SIGPIPE ended.
_EXIT_INTERRUPTED, _EXIT_CLOSED_PIPE = 130, 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see '{self.prog} --help'")

    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        sys.stdout.flush()  # here a failure can still be worded
        super().exit(status, message)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> NoReturn:
        from importlib.metadata import version

        print(f"amdgcn-tools {version('amdgcn-tools')}")
        parser.exit()


def _choose_command(argv: Sequence[str]) -> str:
    parser = _Parser(
        prog="amdgcn",
        usage="amdgcn COMMAND [--help] ...",
        description="Read AMDGCN assembly, with no GPU and no ROCm.\n\ncommands:\n"
        + "\n".join(f"  {name:<11}{summary}" for name, summary in COMMANDS.items()),
        epilog="exit status: 0 fine; 1 a check failed; 2 bad input or usage, or undecided",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help=argparse.SUPPRESS)
    return str(parser.parse_args(argv[:1]).command)


def _parse_up_to_program(parser: argparse.ArgumentParser, argv: Sequence[str]) -> argparse.Namespace:
    """argparse would take the program's own `--k` for a short form of our options."""
    for end, word in enumerate(argv, 1):
        if not word.startswith("-") and (args := parser.parse_args(argv[:end])).program:
            args.program += argv[end:]
            return args
    return parser.parse_args(argv)


def _dispatch(argv: Sequence[str], command: str | None, prog: str) -> int:
    if command is None:
        command, argv = _choose_command(argv), argv[1:]
        prog = f"{prog} {command}"
    if command != "occ":  # whose program has to get the user's own environment
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start threads that we never use
    own = f"amdgcn_tools.cli.{command}"
    module = importlib.import_module(own if find_spec(own) else "amdgcn_tools.cli.view")
    parser = _Parser(
        prog=prog, description=module.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.set_defaults(command=command)
    module.configure(parser)
    args = parser.parse_args(argv) if command not in _RUN_PROGRAMS else _parse_up_to_program(parser, argv)
    guard_outputs(vars(args))
    return int(module.run(args))


def _stand_in_for_closed_streams() -> None:
    """Python gives None for a stream that was closed at the start, and the next file would take its number.

    A stand-in that is open the wrong way round fails on use, as the closed one would.
    """
    for name, mode, access in (
        ("stdin", "r", os.O_WRONLY),
        ("stdout", "w", os.O_RDONLY),
        ("stderr", "w", os.O_WRONLY),
    ):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode))


def _run(argv: Sequence[str] | None, command: str | None, prog: str) -> int:
    end = QuickEnd() if argv is None else None
    if end:  # the process is ours
        _stand_in_for_closed_streams()
        exit_on_signals()
        collect_garbage_rarely()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        status = _dispatch(sys.argv[1:] if argv is None else argv, command, prog)
        sys.stdout.flush()
    except AmdgcnError as error:
        complain(error)
        return EXIT_UNDECIDED
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED
    except MemoryError:
        complain("there is not enough memory for this input; split it, or allow the process more")
        return EXIT_UNDECIDED
    except OSError as error:
        # Python flushes standard output once more at exit, and would report the same failure there.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return _EXIT_CLOSED_PIPE
        complain(f"{error.filename or 'cannot write the result'}: {error.strerror}")
        return EXIT_UNDECIDED
    if end:
        end.status = status
    return status


def main(argv: Sequence[str] | None = None) -> int:
    return _run(argv, None, "amdgcn")


def cfg_main(argv: Sequence[str] | None = None) -> int:
    return _run(argv, "cfg", "amdgcn-cfg")


def occ_main(argv: Sequence[str] | None = None) -> int:
    return _run(argv, "occ", "amdgcn-occ")
