"""Counts the mutants that the hazard checks catch, and prints the figures of docs/accuracy.md.

python -m tests.oracles.hazard_score [FOLDER-OF-TRITON-KERNELS ...]
"""

import random
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path

from msgspec.structs import replace

from amdgcn_tools.inputs import ReadOptions, read_text
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.hazards.ask import hazards_of
from amdgcn_tools.reading import Options, read_kernels

from . import hazard_mutants as llvm

VERDICTS = ("error", "note", "undecided", "survived")
SEED, SHUFFLED_KERNELS, MUTANTS_PER_ENTRY = 1, 30, 12
# Waits of LLVM's that guard nothing: their counters, the lines before and after them, and why.
_REDUNDANT = [
    (
        "lgkmcnt dscnt",
        r".*",
        r"ds_(load|read|swizzle|bpermute)",
        "LDS results for one register arrive in order",
    ),
    ("xcnt", r"s_wait_loadcnt 0x0", r".*", "the load has returned, so it has read its address"),
    ("xcnt", r"\.LBB", r".*", "a branch waits for that counter by itself"),
    ("xcnt", r".*", r"s_setreg", "so does s_setreg"),
    ("depctr_vm_vsrc", r"\.LBB", r".*", "LLVM later puts the same wait on the path that leads here"),
]


def kernel_of(text, build=None):
    """Of the one kernel, where the file has its callees too."""
    function = max(read_text(text, "k.s", ReadOptions()), key=lambda each: each.is_kernel)
    return Kernel(replace(function, build=build) if build else function)


def faults_of(kernel):
    """Each as its line, its figure, and whether it is an error."""
    code = kernel.function.instructions
    return {
        (code[fault.position].line, fault.check, fault.doubt is None)
        for fault in hazards_of(kernel).faults
        if fault.check != "register_overruns"
    }


def verdicts(text, chosen=list, build=None):
    """Each mutant, with one of `VERDICTS`. The kernel itself has to be free of errors."""
    plain = kernel_of(text, build)
    before = faults_of(plain)
    assert not any(is_error for *_, is_error in before), (before, text)
    for mutant in chosen([*llvm.mutants(text)]):
        kernel = kernel_of(mutant.of(text), build)
        if new := faults_of(kernel) - before:
            yield mutant, "error" if any(is_error for *_, is_error in new) else "note"
        else:
            yield (
                mutant,
                "undecided"
                if hazards_of(kernel).unchecked.keys() - hazards_of(plain).unchecked
                else "survived",
            )


def _reason(target, name, text, mutant):
    if mutant.counter == "nop":
        is_spare = not name[1:].isdigit() and llvm.is_padded_twice(target, name, text, mutant)
        return "LLVM pads twice, and finds nothing missing when run again" if is_spare else None
    lines = [line.partition(";")[0].strip() for line in text.split("\n")]
    before, after = (next(filter(None, own)) for own in (lines[mutant.line - 2 :: -1], lines[mutant.line :]))
    reasons = (
        reason
        for counters, earlier, later, reason in _REDUNDANT
        if mutant.counter in counters.split() and re.match(earlier, before) and re.match(later, after)
    )
    return next(reasons, None)


def score(target):
    """The count of each verdict, and each survivor with its reason or None."""
    counts, survivors = Counter(), []
    for module in (llvm.compiled(target), llvm.shuffled(target, SEED, SHUFFLED_KERNELS)):
        for name, text in llvm.kernels(module):
            for mutant, verdict in verdicts(text):
                counts[verdict] += 1
                if verdict in VERDICTS[2:]:
                    survivors.append((name, mutant, _reason(target, name, text, mutant)))
    return counts, survivors


def entry_verdicts(path, count):
    """Of a seeded choice among the mutants of a Triton kernel."""
    kernel = next(each for each in read_kernels(str(path), Options()) if each.function.is_kernel)
    first, *_, last = (item.line for item in kernel.function.instructions)

    def chosen(mutants):
        own = [each for each in mutants if first <= each.line <= last]
        return random.Random(SEED).sample(own, min(count, len(own)))

    return kernel.function.target, [*verdicts(path.read_text(), chosen, kernel.function.build)]


def _row(target, counts):
    caught = (counts["error"] + counts["note"]) / counts.total()
    cells = (counts.total(), *map(counts.__getitem__, VERDICTS), f"{caught:.1%}")
    print(f"| {target} | {' | '.join(map(str, cells))} |", flush=True)


def main(entries):
    by_target = defaultdict(Counter)
    for path in (each for entry in entries for each in sorted(Path(entry).rglob("*.amdgcn"))):
        target, found = entry_verdicts(path, MUTANTS_PER_ENTRY)
        by_target[target].update(verdict for _, verdict in found)
        print(
            *(f"{path}: {each}\n" for each, verdict in found if verdict in VERDICTS[2:]),
            end="",
            file=sys.stderr,
        )
    for target in () if entries else llvm.TARGETS:
        by_target[target], survivors = score(target)
        print(*(f"{target} {each}\n" for each in survivors), end="", file=sys.stderr)
    for target, counts in by_target.items():
        _row(target, counts)


if __name__ == "__main__":
    main(sys.argv[1:])
