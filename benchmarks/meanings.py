"""Prints the share of the instructions in some kernels that the emulator can run, and the others by count.

An instruction counts only if it can be made into a step, with its operands and modifiers. The target is for
the hand-written code objects in `hsa/` of ROCm/aiter.
"""

import argparse
import sys
from collections import Counter

from amdgcn_tools.emulator.faults import Site
from amdgcn_tools.emulator.image import Image
from amdgcn_tools.emulator.start import first_mode
from amdgcn_tools.emulator.steps import step_of
from amdgcn_tools.inputs import ReadOptions, find_files, read_file
from amdgcn_tools.isa.semantics import Missing, meaning
from amdgcn_tools.isa.semantics.effects import Mode, NoMeaning
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.model import Function, Operation
from amdgcn_tools.targets import Target

MIN_SHARE = 0.999
NOWHERE: Site = None  # type: ignore[assignment]  # a step reads its site only when it runs


def lack(op: Operation, target: Target, wave_size: int, mode: Mode) -> str | None:
    effects = meaning(op, target, wave_size, mode)
    if isinstance(effects, Missing):
        return " ".join(effects)
    try:
        step_of(effects, NOWHERE, target, wave_size, 0)
    except NoMeaning as error:
        return f"{op.mnemonic} {error}"
    return None


def lacks(kernel: Kernel, known: dict[object, str | None]) -> Counter[str]:
    """`known` has the answers so far, since kernels share most of their lines."""
    function, found = kernel.function, Counter[str]()
    if kernel.target is None or kernel.wave_size is None:
        return Counter({"any instruction of an unknown GPU": len(function.instructions)})
    image, mode = Image(function), first_mode(function.descriptor) if function.descriptor else Mode()
    ops = [each.op for each in function.instructions]
    positions = {op: position for position, op in enumerate(ops)}
    for op, count in Counter(ops).items():
        if (key := (op.text, kernel.target.name, kernel.wave_size, mode.bits)) not in known:
            try:
                known[key] = lack(
                    image.linked(image.kernel, positions[op]), kernel.target, kernel.wave_size, mode
                )
            except NoMeaning as error:
                known[key] = f"{op.mnemonic} {error}"
        if reason := known[key]:
            found[reason] += count
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", help="code objects, assembly files, or folders of them")
    totals, missing = Counter[str](), Counter[tuple[str, str]]()
    known: dict[object, str | None] = {}
    for file in (file for path in parser.parse_args().paths for file in find_files(path)):
        for item in read_file(file, ReadOptions()):
            if not isinstance(item, Function) or item.code_missing:
                print(f"{file} has code that cannot be read, which is not counted", file=sys.stderr)
            elif item.instructions:
                if item.problems:
                    print(f"{item.problems[0]}. What cannot be read is not counted", file=sys.stderr)
                target = item.target or "unknown"
                totals[target] += len(item.instructions)
                missing.update({(target, why): count for why, count in lacks(Kernel(item), known).items()})
    if not totals:
        parser.error("found no instructions")
    for (target, reason), count in missing.most_common():
        print(f"{count:>12,}  {target}  {reason}")
    for target, total in sorted(totals.items()):
        own = sum(count for key, count in missing.items() if key[0] == target)
        print(f"{target:<10}{1 - own / total:10.4%} of {total:,} instructions")
    share = 1 - missing.total() / totals.total()
    verdict = "ok" if share > MIN_SHARE else "MISSED"
    print(f"{'all':<10}{share:10.4%} of {totals.total():,} instructions   > {MIN_SHARE:.1%}  {verdict}")
    return int(share <= MIN_SHARE)


if __name__ == "__main__":
    sys.exit(main())
