"""Compiles varied gfx942 kernels into a folder, until they hold enough instructions: OUT INSTRUCTIONS."""

import itertools
import random
import re
import sys
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1] / "samples"))
import make_triton


def cases() -> list[Any]:
    found = []
    for dtype, m, n, k, b, warps in itertools.product(
        ("fp16", "bf16", "i8", "fp8e4b8"), (32, 64, 128, 256), (64, 128), (32, 64, 128), "kn", (2, 4, 8)
    ):
        options = {"kpack": 1 + len(found) % 2, "nonkdim": 32 if len(found) % 5 == 0 else 16}
        found.append(make_triton.gemm_case("gemm", "", dtype, (m, n, k), b, num_warps=warps, **options))
    pointers = dict.fromkeys(("q", "k", "v", "out"), "fp16")
    for m, n, d, warps, stages in itertools.product((32, 64, 128), (32, 64), (32, 64, 128), (2, 4), (1, 2)):
        constants, options = {"BM": m, "BN": n, "D": d}, {"num_warps": warps, "num_stages": stages}
        found.append(
            make_triton.Case("attention", "", make_triton.causal_attention, pointers, constants, options)
        )
    random.Random(0).shuffle(found)
    return found


def main(out: Path, wanted: int) -> None:
    for number, case in enumerate(cases()):
        case.gfx = "gfx942"
        kernel = make_triton.compile_case(case)
        make_triton.save(kernel, out / f"{number:03}")
        wanted -= len(re.findall(r"^\t[a-z]", kernel.asm["amdgcn"], re.MULTILINE))
        if wanted <= 0:
            return


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
