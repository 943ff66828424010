"""Advice is a claim. Each option that it names is set, and the kernel is compiled again."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from amdgcn_tools.findings import find
from amdgcn_tools.inputs import find_files
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.occupancy.ask import occupancy_of
from amdgcn_tools.questions.occupancy.resources import resources_of
from amdgcn_tools.reading import read_kernels

from support import given_options, llvm_tool, run_with_triton

# Steps of the model are whole issue slots, so equal code in another order differs a little.
NOISE = 1.02


def kernel_of(path, **options):
    kernels = read_kernels(find_files(str(path))[0], given_options(**options))
    return next(kernel for kernel in kernels if kernel.function.is_kernel)


def finding(kernel, name):
    return next((each for each in find(kernel) if each.id == name), None)


def assert_better(name, before, after):
    old, new = finding(before, name), finding(after, name)
    if name == "near-occupancy-step":
        assert occupancy_of(after).waves_per_simd >= old.evidence["next_waves_per_simd"]
    else:
        assert new is None or new.cost_share < old.cost_share
    if cycles_of(before).main:
        slow, fast = cycles_of(before).main, cycles_of(after).main
        # A wave's share of the work may change with the tile, so the time is per FLOP.
        per_flop = [each.loaded.cycles_per_wave / (each.estimate.flops or 1) for each in (slow, fast)]
        assert per_flop[1] <= per_flop[0] * NOISE


@pytest.fixture
def triton(tmp_path):
    def build(version, settings):
        folder = tmp_path / f"kernel{len(list(tmp_path.iterdir()))}"
        script = Path(__file__).with_name("advice_kernels.py")
        run_with_triton(version, tmp_path / "cache", script, folder, json.dumps(settings))
        return kernel_of(folder)

    return build


@pytest.mark.parametrize(
    ("name", "version", "settings"),
    [
        ("agpr-copies-in-loop", "3.5", {"gfx": "gfx950", "b": "n"}),
        ("vmem-drain-in-loop", "3.5", {"tile": [128, 128, 128], "kpack": 2, "num_stages": 1, "num_warps": 8}),
        ("near-occupancy-step", "3.5", {"dtype": "i8", "tile": [128, 128, 32], "b": "n"}),
        ("valu-bound", "3.9", {"fp_downcast_rounding": "rtne", "kpack": 2, "matrix_instr_nonkdim": 32}),
        ("cannot-launch", "3.5", {"tile": [128, 128, 128], "kpack": 2, "num_stages": 3}),
        ("spills-in-loop", "3.5", {"tile": [256, 128, 32], "waves_per_eu": 4}),
        ("spills-in-loop", "3.5", {"tile": [256, 256, 32], "kpack": 2, "num_warps": 2}),
    ],
)
def test_a_triton_option_helps(triton, name, version, settings):
    before = triton(version, settings)
    option, value = re.search(r'(\w+)="?(\w+)', finding(before, name).advice).groups()
    after = triton(version, settings | {option: int(value) if value.isdigit() else value})
    assert_better(name, before, after)


def test_an_option_that_gains_nothing_is_not_named(triton):
    before, after = (triton("3.5", {"tile": [128, 128, 64], "kpack": kpack}) for kpack in (1, 2))
    assert "kpack" not in finding(before, "narrow-k-width").advice
    assert cycles_of(before).main.estimate.gain(cycles_of(after).main.estimate) < NOISE - 1


HIP = """
typedef float float16 __attribute__((ext_vector_type(16)));
typedef _Float16 half4 __attribute__((ext_vector_type(4)));
#define __launch_bounds__(threads) __attribute__((amdgpu_flat_work_group_size(1, threads)))
#define EACH(j, count) _Pragma("unroll") for (int j = 0; j < count; j++)
__attribute__((global)) ATTRIBUTES void k(const half4 *in, float16 *out, int n) {
    unsigned t = __builtin_amdgcn_workitem_id_x();
    float16 acc[TILES] = {};
    float sums[6] = {};
    for (int i = 0; i < n; i++) {
        half4 a = in[i * 256 + t];
        EACH(j, TILES) acc[j] = __builtin_amdgcn_mfma_f32_32x32x8f16(a, a, acc[j] * (float)(i + j), 0, 0, 0);
        EACH(j, 6) sums[j] += ((const float *)in)[i * n + j * t];
    }
    EACH(j, 6) acc[0][j] += sums[j];
    EACH(j, TILES) out[j * 256 + t] = acc[j];
}
"""


@pytest.fixture
def hip(tmp_path):
    def build(tiles, attributes):
        command = [
            llvm_tool("clang"),
            "-x",
            "hip",
            "--cuda-device-only",
            "--offload-arch=gfx942",
            "-O3",
            "-S",
        ]
        command += ["-nogpulib", "-nogpuinc", f"-DTILES={tiles}", f"-DATTRIBUTES={attributes}"]
        subprocess.run([*command, "-o", tmp_path / "k.s", "-"], input=HIP, text=True, check=True)
        return kernel_of(tmp_path / "k.s", workgroup_shape=(256, 1, 1))

    return build


def test_launch_bounds_end_the_spills(hip):
    before = hip(10, "")
    assert "__launch_bounds__" in finding(before, "spills-in-loop").advice
    assert_better("spills-in-loop", before, hip(10, "__launch_bounds__(256)"))


def test_clangs_waves_attribute_gains_the_step(hip):
    before = hip(4, "__launch_bounds__(256)")
    hint = re.search(r"amdgpu_waves_per_eu\(\d+\)", finding(before, "near-occupancy-step").advice)[0]
    after = hip(4, f"__launch_bounds__(256) __attribute__(({hint}))")
    assert_better("near-occupancy-step", before, after)
    assert resources_of(after).vgpr_spills == 0
