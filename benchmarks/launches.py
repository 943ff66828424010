"""Compares the time of a launch with what aiter's authors measured for their prebuilt kernels.

    python benchmarks/launches.py AITER_CLONE [PATTERN]

`launches.tsv` lists each launch, with the commit and path of its code object in ROCm/aiter and the place of
its published time. The GEMM tables name only the number of CUs, so the usual GPU of that target is taken. The
exit status is 1 if a target is missed.
"""

import argparse
import csv
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from amdgcn_tools.causes import Unknown
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.launch.given import Given, parse_grid
from amdgcn_tools.questions.time.ask import time_of
from amdgcn_tools.reading import Options, read_kernels
from amdgcn_tools.show.causes import worded

MEDIAN_ERROR, FAMILY_ERROR = 0.12, 0.20
_SLOT_BYTES = 16  # each argument of these kernels is padded to this size
_QUERY_ROWS, _TUNING = 256, 5  # of the attention kernels, as their launcher sets them


def _slots(name: str, shape: dict[str, int]) -> dict[int, int]:
    """The scalar arguments, by their slot in the launcher's struct."""
    if name.startswith("I8gemm"):
        m, n, k = shape["M"], shape["N"], shape["K"]
        return dict(enumerate((m, n, k, k, k, 2 * n, shape["split"]), 6))
    if name.startswith("bf16gemm"):
        m, n, k = shape["M"], shape["N"], shape["K"]
        return dict(enumerate((2 * n, 0, 2 * n, 0, 2 * k, 0, 2 * k, 0, m, n, k, shape["split"], 1, 0, 0), 6))
    length, head = shape["seq"], 2 * shape["d"]
    queries, keys = (
        (count * head, head, length * count * head) for count in (shape["heads"], shape["kv_heads"])
    )
    values = (
        length, queries[0], _QUERY_ROWS * queries[0], *queries[1:], shape["heads"] // shape["kv_heads"],
        *keys,
        _TUNING, 0, length, shape["d"], shape["d"], shape["heads"], *keys, *queries,
    )  # fmt: skip
    return dict(enumerate(values, 6))


def kernel_of(clone: Path, row: dict[str, str]) -> Kernel:
    with TemporaryDirectory() as folder:
        file = Path(folder, "kernel.co")
        file.write_bytes(
            subprocess.check_output(["git", "-C", clone, "show", f"{row['commit']}:{row['code_path']}"])
        )
        (found,) = read_kernels(str(file), Options())
    assert isinstance(found, Kernel) and found.function.metadata
    shape = {key: int(value) for key, value in (each.split("=") for each in row["shape"].split())}
    slots = _slots(row["name"], shape)
    arguments = {
        str(place): 0 if each.offset_bytes % _SLOT_BYTES else slots.get(each.offset_bytes // _SLOT_BYTES, 0)
        for place, each in enumerate(found.function.metadata.args)
        if each.value_kind == "by_value"
    }
    given = Given(0, (int(row["workgroup"]),), arguments, parse_grid(row["grid"]), row["gpu"])
    return Kernel(found.function, [given])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clone", type=Path, help="of ROCm/aiter, with its history")
    parser.add_argument("pattern", nargs="?", default="", help="a part of the names to run")
    args = parser.parse_args()
    with Path(__file__).with_suffix(".tsv").open() as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if args.pattern in row["name"]]
    errors: dict[str, list[float]] = defaultdict(list)
    print(f"{'':36}{'measured':>10}{'model':>10}{'ratio':>7}{'MHz':>6}{'CPU s':>7}  bound by")
    for row in rows:
        kernel, began = kernel_of(args.clone, row), time.process_time()
        found, measured_us = time_of(kernel), float(row["measured_us"])
        if isinstance(found, Unknown):
            print(f"{row['name']:36}unknown: {worded(found)}")
        else:
            print(
                f"{row['name']:36}{measured_us:10.1f}{found.time_us:10.1f}{found.time_us / measured_us:7.2f}"
                f"{found.clock_mhz:6.0f}{time.process_time() - began:7.1f}  {found.bound_by}"
            )
        error = float("inf") if isinstance(found, Unknown) else abs(found.time_us / measured_us - 1)
        for family in (f"{row['name'].split('_')[0]} on {row['gpu']}", "all"):
            errors[family].append(error)
    for family, own in sorted(errors.items(), key=lambda pair: pair[0] == "all"):
        print(f"{family:24}{len(own):3} launches, median error {median(own):4.0%}, worst {max(own):4.0%}")
    return int(
        median(errors["all"]) > MEDIAN_ERROR or any(median(own) > FAMILY_ERROR for own in errors.values())
    )


if __name__ == "__main__":
    sys.exit(main())
