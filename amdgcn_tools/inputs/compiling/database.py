"""The GPU sources of a `compile_commands.json`, each with the flags of its build."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Iterator
from itertools import dropwhile, pairwise
from pathlib import Path
from typing import Any

import webencodings

from amdgcn_tools.errors import AmdgcnError, InputError, UsageError
from amdgcn_tools.inputs.compiling.compiler import Job, given_command, given_flags, given_gpu
from amdgcn_tools.inputs.compiling.flags import architectures, without_outputs
from amdgcn_tools.inputs.formats import SOURCE_LANGUAGES
from amdgcn_tools.inputs.options import ReadOptions
from amdgcn_tools.targets import processor_name

_LAUNCHERS = ("ccache", "sccache", "distcc", "icecc")
_OPENMP_OFFLOAD = re.compile(r"-fopenmp-targets=.*amdgcn.*")


def _words(entry: Any, folder: Path) -> list[str]:
    """With response files read, as they may name outputs too."""
    words: list[str] = []
    for word in entry.get("arguments") or shlex.split(entry["command"]):
        words += shlex.split((folder / word[1:]).read_text()) if word.startswith("@") else [word]
    return list(dropwhile(lambda word: Path(word).stem in _LAUNCHERS, words))


def _language(source: Path, words: list[str]) -> str | None:
    """None for the host's code."""
    named = [value for flag, value in pairwise(words) if flag == "-x"]
    named += [word[2:] for word in words if word.startswith("-x") and word != "-x"]
    if named and named[-1] in SOURCE_LANGUAGES.values():
        return named[-1]
    if source.suffix in SOURCE_LANGUAGES:
        return SOURCE_LANGUAGES[source.suffix]
    if any(map(_OPENMP_OFFLOAD.fullmatch, words)) or ("-fopenmp" in words and architectures(words)):
        return "hip" if "hipcc" in Path(words[0]).name else "openmp"
    return "hip" if "hipcc" in Path(words[0]).name and not named and source.suffix != ".c" else None


def _jobs_of_entry(entry: Any, database: str, options: ReadOptions) -> Iterator[Job | AmdgcnError]:
    folder = Path(database).parent.absolute() / entry["directory"]
    source, words = Path(os.path.normpath(folder / entry["file"])), _words(entry, folder)
    if (language := _language(source, words)) is None:
        return
    file = str(source.relative_to(Path.cwd()) if source.is_relative_to(Path.cwd()) else source)
    command = given_command(options)
    own = architectures(command) or architectures(words)
    gpus = [gpu for gpu in own if processor_name(gpu) == options.target and not options.target_features]
    gpus = gpus or given_gpu(options) or own
    if language == "openmp":
        yield InputError("OpenMP's GPU code is made when it is linked; give the linked program", file)
    elif not folder.is_dir():
        yield InputError(f"its build's folder {folder} is missing; configure the build again", file)
    elif not gpus:
        yield UsageError("its command names no AMD GPU; give a target, such as --target gfx942", file)
    else:
        flags = [
            word for word in words[1:] if word != "--" and os.path.normpath(folder / word) != str(source)
        ]
        whole = without_outputs([*(command[:1] or words[:1]), *flags, *command[1:], *given_flags(options)])
        yield from (
            Job(file, str(source), language, gpu, (tuple(whole),), str(folder), macros=options.macros)
            for gpu in gpus
        )


def jobs_of_database(database: str, options: ReadOptions) -> list[Job | AmdgcnError]:
    """A source that cannot be compiled is an error in its place."""
    try:
        entries = json.loads(webencodings.decode(Path(database).read_bytes(), "utf-8")[0])
        jobs = [job for entry in entries for job in _jobs_of_entry(entry, database, options)]
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}; build again", database) from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        message = "it is not a list of compile commands, each with a directory and a file; generate it again"
        raise InputError(message, database) from None
    if not jobs:
        raise InputError(
            "none of its commands compiles HIP or OpenCL; give the database of a GPU build", database
        )
    return list(dict.fromkeys(jobs))
