"""Times the emulator beside Triton's interpreter.

It needs Triton and torch; `docs/benchmarks.md` has the method.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean, median

KERNELS = Path(__file__).with_name("cpu_kernels.py")
WAYS = ("interpreter", "unchecked", "checked")
RUNS = 3


def measured(way, size):
    """Each run has an empty cache, so that Triton really compiles."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {
            "TRITON_CACHE_DIR": cache,
            "TRITON_INTERPRET": str(int(way == "interpreter")),
        }
        return json.loads(
            subprocess.check_output([sys.executable, "-Wignore", KERNELS, way, size], env=environment)
        )


def medians(size, runs):
    """The ways take turns, so that a busy spell of the machine slows them alike."""
    rounds = [{way: measured(way, size) for way in WAYS} for _ in range(runs)]
    return {
        way: {
            kind: {name: median(each[way][kind][name] for each in rounds) for name in own}
            for kind, own in kinds.items()
        }
        for way, kinds in rounds[0].items()
    }


def main(runs=RUNS):
    large, small = medians("large", runs), medians("small", runs)
    ratios = {
        way: {
            kind: large["interpreter"][kind]["seconds"] / own["seconds"] for kind, own in large[way].items()
        }
        for way in WAYS[1:]
    }
    print(f"{'':14}{'interpreter':>12}{'no checks':>16}{'all checks':>16}{'small':>9}{'compile':>9}")
    for kind, peer in large["interpreter"].items():
        ours = "".join(f"{large[way][kind]['seconds']:8.2f} s{ratios[way][kind]:5.1f}x" for way in WAYS[1:])
        own = small["checked"][kind]
        print(
            f"{kind:14}{peer['seconds']:10.2f} s{ours}{own['seconds']:7.2f} s{own['compile_seconds']:7.2f} s"
        )
    targets = {
        "no checks, geometric mean, at least 5x": (
            mean := geometric_mean(ratios["unchecked"].values()),
            mean >= 5,
        ),
        "no checks, the worst, at least 2x": (worst := min(ratios["unchecked"].values()), worst >= 2),
        "all checks, geometric mean, at least 2x": (
            mean := geometric_mean(ratios["checked"].values()),
            mean >= 2,
        ),
        "a small launch over its compilation, the worst, below 1": (
            worst := max(each["seconds"] / each["compile_seconds"] for each in small["checked"].values()),
            worst < 1,
        ),
        "MB beside the buffers, at most 500": (
            most := max(each["added_mb"] for each in large["checked"].values()),
            most <= 500,
        ),
    }
    for words, (value, is_met) in targets.items():
        print(f"{words}: {value:.2f}{'' if is_met else '  MISSED'}")
    return int(not all(is_met for _, is_met in targets.values()))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
