"""Reading a compiler's command line, and taking from it all that would write a file."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

_ARCHITECTURE = re.compile(r"(?:--offload-arch|--amdgpu-target|--cuda-gpu-arch|--?mcpu)=(.+)")
# These take the next word as their value.
_DROPPED_WITH_VALUE = frozenset({
    "-o", "--output", "-MF", "-MT", "-MQ", "-MJ", "-dependency-file", "-serialize-diagnostics",
    "--serialize-diagnostics", "-dumpdir", "-gen-cdb-fragment-path", "-opt-record-file",
    "-split-dwarf-output", "-header-include-file", "-stack-usage-file",
})  # fmt: skip
_DROPPED = re.compile(
    r"-o(?!bj|ffload).+|--output=.*|-M[A-Z]*|-M[FTQJ].+|-Wp,-M.*|--write-(?:user-)?dependencies"
    r"|--?save-(?:temps|stats).*|-ftime-trace.*|-fsave-optimization-record.*|-foptimization-record-.*"
    r"|-fstack-usage|-fproc-stat-report.*|-fmodule-output.*|-fdeps-.*|-ftest-coverage|--coverage"
    # What chooses another kind of output, or leaves the code to the linker.
    r"|-[cSE]|--genco|-emit-llvm|-fsyntax-only|-fgpu-rdc|-f(?:offload-)?lto(?:=.*)?"
    r"|--(?:cuda|offload)-(?:host|device)-only|--gpu-bundle-output|--offload-compress"
    # What would change the line tables, or the paths in them.
    r"|-g(?:\d|gdb\d?|dwarf.*|split-dwarf.*|z.*)?|-f(?:debug|file)-(?:prefix-map|compilation-dir)=.*"
)
_FORWARDING = re.compile(r"-X(?:clang|preprocessor|arch_\w+)")


def architectures(words: Sequence[str]) -> list[str]:
    """The AMD GPUs that a command builds for, with their features."""
    lists = (found[1] for word in words if (found := _ARCHITECTURE.fullmatch(word)))
    return list(dict.fromkeys(name for each in lists for name in each.split(",") if name.startswith("gfx")))


def _options(words: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Each word, together with a flag such as -Xclang that passes it on."""
    rest = iter(words)
    for word in rest:
        yield (word, next(rest, "")) if _FORWARDING.fullmatch(word) else (word,)


def without_outputs(words: Sequence[str]) -> list[str]:
    """The words that decide the code, less those that name the GPU."""
    kept: list[str] = []
    options = _options(words)
    for option in options:
        if option[-1] in _DROPPED_WITH_VALUE:
            next(options, None)
        elif not (_DROPPED.fullmatch(option[-1]) or _ARCHITECTURE.fullmatch(option[-1])):
            kept += option
    return kept
