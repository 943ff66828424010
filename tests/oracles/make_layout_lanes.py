"""Make tests/cases/layout_lanes.json from AMD's matrix instruction calculator (version 1.3.2).

    python make_layout_lanes.py PATH/TO/matrix_calculator.py > tests/cases/layout_lanes.json

The calculator prints the element in each slot of each lane. Such a table is stored as its bases, after a
check that they give back all of it.
"""

import json
import re
import subprocess
import sys

MFMA = [
    ("v_mfma_f32_16x16x16_f16", "--dotShape 16 16 16"),
    ("v_mfma_f32_32x32x8_bf16", "--dotShape 32 32 8 --nonKDim 32 --dtypeA bf16 --dtypeB bf16"),
    ("v_mfma_i32_16x16x32_i8", "--dotShape 16 16 32 --dtypeA i8 --dtypeB i8"),
    ("v_mfma_f32_32x32x16_fp8_bf8", "--dotShape 32 32 16 --nonKDim 32 --dtypeA fp8 --dtypeB bf8"),
]
WMMA = {
    "fp16": "v_wmma_f32_16x16x16_f16",
    "bf16": "v_wmma_f32_16x16x16_bf16",
    "i8": "v_wmma_i32_16x16x16_iu8",
    "fp8": "v_wmma_f32_16x16x16_fp8_fp8",
    "bf8": "v_wmma_f32_16x16x16_bf8_bf8",
}


def bases(options):
    printed = subprocess.check_output([sys.executable, sys.argv[1], *options, "-M", "--csv"], text=True)
    rows = {
        int(line.partition(",")[0]): [[int(i), int(j)] for i, j in re.findall(r"\[(\d+)\]\[(\d+)\]", line)]
        for line in printed.splitlines()
        if re.match(r"\d+,", line)
    }
    registers = [rows[0][1 << bit] for bit in range(len(rows[0]).bit_length() - 1)]
    lanes = [rows[1 << bit][0] for bit in range(len(rows).bit_length() - 1)]
    for lane, row in rows.items():
        for register, element in enumerate(row):
            i = j = 0
            for bit, (down, across) in enumerate(registers + lanes):
                if (lane * len(row) + register) >> bit & 1:
                    i, j = i ^ down, j ^ across
            assert element == [i, j]
    return {"register": registers, "lane": lanes, "warp": []}


def case(command, mnemonic, *options):
    matrices = {"a": "-A", "b": "-B", "c": "-D"}
    found = {name: bases(["-i", mnemonic, *options, flag]) for name, flag in matrices.items()}
    return {"command": command, "mnemonic": mnemonic, **found}


if __name__ == "__main__":
    cases = [case(f"dot --warpsPerCTA 1 1 {options}", mnemonic, "-a", "cdna3") for mnemonic, options in MFMA]
    cases += [
        case(f"wmma --target {gpu} --wave-size {wave} --dtype {name}", mnemonic, "-a", gpu, "-w", wave)
        for gpu in ("rdna3", "rdna4")
        for wave in ("32", "64")
        for name, mnemonic in WMMA.items()
        if gpu == "rdna4" or name not in ("fp8", "bf8")
    ]
    print("[\n" + ",\n".join(map(json.dumps, cases)) + "\n]")
