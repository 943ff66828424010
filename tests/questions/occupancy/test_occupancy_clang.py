"""Occupancy against clang 22's `; Occupancy:`, on kernels that use exactly the resources asked for."""

import json
import random
import re
import subprocess
from dataclasses import dataclass

import pytest

from amdgcn_tools.targets import TARGETS

from support import llvm_tool, run_with_triton

AFTER_LLVM_22 = ["gfx1154", "gfx1170", "gfx1171", "gfx1172", "gfx11-7-generic", "gfx12-5-generic"]
# LLVM 22 has dropped these two early names of the MI300.
CLANG_TARGETS = [name for name in TARGETS if name not in ("gfx940", "gfx941", *AFTER_LLVM_22)]
ONE_OF_EACH_KIND = [
    "gfx906",
    "gfx908",
    "gfx90a",
    "gfx942",
    "gfx950",
    "gfx1010",
    "gfx1030",
    "gfx1100",
    "gfx1201",
]
# Each mode with the workgroup size that puts one wave on every SIMD, so that no rounding is involved.
MODES = [
    *((name, (), 256 if name.startswith("gfx9") else 128) for name in CLANG_TARGETS),
    *(
        (name, flags, threads)
        for name in ("gfx1010", "gfx1030", "gfx1100", "gfx1102", "gfx1201")
        for flags, threads in [
            (("-mwavefrontsize64",), 256),
            (("-mcumode",), 64),
            (("-mwavefrontsize64", "-mcumode"), 128),
        ]
    ),
]


@dataclass(frozen=True)
class Kernel:
    vgprs: int = 2
    agprs: int = 0
    sgprs: int = 1  # numbered ones
    lds_bytes: int = 0
    threads: int = 256
    size_range: str | None = None
    waves_per_eu: str | None = None

    def ir(self, name):
        counts = {"v": self.vgprs, "a": self.agprs, "s": self.sgprs}
        clobbers = ",".join(f"~{{{file}{count - 1}}}" for file, count in counts.items() if count)
        attributes = {
            "amdgpu-flat-work-group-size": self.size_range or f"{self.threads},{self.threads}",
            "amdgpu-waves-per-eu": self.waves_per_eu,
        }
        spelled = " ".join(f'"{key}"="{value}"' for key, value in attributes.items() if value)
        size = "" if self.size_range else f"!reqd_work_group_size !{{i32 {self.threads}, i32 1, i32 1}}"
        lines = [
            f"@{name}.lds = internal addrspace(3) global [{self.lds_bytes} x i8] poison",
            f"define amdgpu_kernel void @{name}() {spelled} {size} {{",
            f'call void asm sideeffect "", "{clobbers}"()',
            f'call void asm sideeffect "", "s"(ptr addrspace(3) @{name}.lds)' if self.lds_bytes else "",
            "ret void\n}\n",
        ]
        return "\n".join(lines)


@pytest.fixture
def build(cli, tmp_path):
    """Compile kernels into `k.s`, and return our JSON entry for each."""

    def compile_and_read(target, kernels, flags=(), options=()):
        clang = [llvm_tool("clang"), "--target=amdgcn-amd-amdhsa", f"-mcpu={target}", "-nogpulib", "-w"]
        module = "".join(kernel.ir(f"k{index}") for index, kernel in enumerate(kernels))
        command = [*clang, *flags, "-O1", "-S", "-x", "ir", "-", "-o", tmp_path / "k.s"]
        subprocess.run(command, input=module, text=True, check=True)
        entries = cli("occupancy", "--json", tmp_path / "k.s", *options).json["kernels"]
        printed = re.findall(r"; Occupancy: (\d+)", (tmp_path / "k.s").read_text())
        assert [entry["occupancy"]["compiler"] for entry in entries] == list(map(int, printed))
        assert len(entries) == len(kernels)
        return entries

    return compile_and_read


def differences(kernels, entries):
    return [
        (kernel, entry["occupancy"])
        for kernel, entry in zip(kernels, entries, strict=True)
        if entry["occupancy"]["waves_per_simd"] != entry["occupancy"]["compiler"]
    ]


@pytest.mark.parametrize(("target", "flags", "threads"), MODES, ids=str)
def test_vgprs_alone_equal_clang(build, target, flags, threads):
    # Every granule is a multiple of 4, so these lie on both sides of every step.
    counts = [count + past for count in range(20, 256, 4) for past in (0, 1)]
    counts += [*range(256, 1025, 48), *range(257, 1025, 48)] if target == "gfx1250" else [256]
    is_sibling = target not in (*ONE_OF_EACH_KIND, "gfx1102", "gfx1250")
    kernels = [Kernel(vgprs=count, threads=threads) for count in counts[:: 7 if is_sibling or flags else 1]]
    entries = build(target, kernels, flags)
    assert differences(kernels, entries) == []
    assert len({entry["occupancy"]["waves_per_simd"] for entry in entries}) >= 5


COMPILE_WITH_TRITON = """
import pathlib, sys
from triton.backends.amd import compiler
source = pathlib.Path(sys.argv[1])
switches = "enable_fp_fusion disable_optimization canonicalize_gep dump_ir enable_timing".split()
off = dict.fromkeys(switches, False) | {"flags": [], "disabled_passes": ""}
for target in sys.argv[2:]:
    triple = compiler.get_amd_codegen_target_triple(target)
    text = compiler.compile_amdgpu(source.read_text(), triple, target, "", **off)
    source.with_name(target + ".s").write_text(text)
    source.with_name(target + "-built.o").write_bytes(compiler.assemble_amdgcn(text, target, ""))
"""


def test_newer_targets_equal_tritons_llvm(cli, write, tmp_path):
    kernels = [Kernel(vgprs=count + past, threads=128) for count in range(48, 256, 8) for past in (0, 1)]
    kernels += [Kernel(lds_bytes=size, threads=128) for size in (16384, 32768, 65536)]
    source = write("".join(kernel.ir(f"k{index}") for index, kernel in enumerate(kernels)), "k.ll")
    run_with_triton("3.9", tmp_path, "-c", COMPILE_WITH_TRITON, source, *AFTER_LLVM_22)
    for target in AFTER_LLVM_22:
        printed = re.findall(r"; Occupancy: (\d+)", (tmp_path / f"{target}.s").read_text())
        for name in (f"{target}.s", f"{target}-built.o"):
            entries = cli("occupancy", "--json", tmp_path / name).json["kernels"]
            found = [(each["target"], each["occupancy"]["waves_per_simd"]) for each in entries]
            assert found == [(target, int(waves)) for waves in printed]


@pytest.mark.parametrize("target", ["gfx908", "gfx90a", "gfx942", "gfx950"])
def test_agprs_equal_clang(build, cli, target):
    kernels = [Kernel(vgprs=v, agprs=a) for v in (5, 61, 65, 128, 256) for a in (1, 60, 61, 128, 256)]
    entries = build(target, kernels)
    assert differences(kernels, entries) == []
    for kernel, entry in zip(kernels, entries, strict=True):
        numbers = cli(
            "occupancy", "--json", "--target", target, "--vgprs", kernel.vgprs, "--agprs", kernel.agprs
        )
        assert numbers.kernel["resources"]["vgprs"] == entry["resources"]["vgprs"]
        assert numbers.kernel["occupancy"]["waves_per_simd"] == entry["occupancy"]["compiler"]


@pytest.mark.parametrize(
    ("target", "granule", "most", "threads"),
    [
        ("gfx90a", 512, 65536, 256),
        ("gfx942", 512, 65536, 256),
        ("gfx950", 1280, 163840, 256),
        ("gfx1030", 1024, 65536, 128),
        ("gfx1100", 1024, 65536, 128),
        ("gfx1201", 1024, 65536, 128),
        ("gfx1250", 2048, 327680, 128),
    ],
)
def test_whole_granules_of_lds_equal_clang(build, target, granule, most, threads):
    sizes = {most // share // granule * granule + past for share in range(1, 17) for past in (0, granule)}
    kernels = [Kernel(lds_bytes=size, threads=threads) for size in sorted(sizes) if size <= most]
    assert differences(kernels, build(target, kernels)) == []


@pytest.mark.parametrize(
    "target",
    ["gfx900", "gfx906:xnack-", "gfx90a", "gfx90a:xnack+", "gfx90a:sramecc+:xnack-", "gfx942:xnack-"],
)
def test_reserved_sgprs_equal_clang(build, tmp_path, target):
    entries = build(target, [Kernel(sgprs=count) for count in (30, 60, 61, 64, 77, 80, 96)])
    printed = re.findall(r"; NumSGPRsForWavesPerEU: (\d+)", (tmp_path / "k.s").read_text())
    assert [entry["resources"]["declared_sgprs"] for entry in entries] == list(map(int, printed))


def causes_that_could_apply(target, kernel, entry):
    """Judged from what was compiled, and not from our limits."""
    waves = kernel.threads // entry["resources"]["wave_size"]
    granule = {"gfx950": 1280, "gfx1250": 2048}.get(target, 512 if target.startswith("gfx9") else 1024)
    applies = {
        "lds_granule": kernel.lds_bytes % granule,
        "whole_workgroups": 4 * entry["occupancy"]["compiler"] % waves,
        "rounds_up": waves % 4,
        "sgpr_steps": target.startswith("gfx9") and entry["resources"]["declared_sgprs"] > 64,
        "vgpr_padding": entry["resources"]["declared_vgprs"] > entry["resources"]["vgprs"],
    }
    return {cause for cause, condition in applies.items() if condition}


@pytest.mark.parametrize("target", [*ONE_OF_EACH_KIND, "gfx1250"])
def test_mixed_kernels_differ_only_for_a_known_cause(build, target):
    draw = random.Random(target)
    kernels = [
        Kernel(
            vgprs=draw.randint(2, 64 if threads > 512 else 128 if threads > 256 else 256),
            sgprs=draw.randint(1, 96),
            lds_bytes=draw.choice([0, draw.randint(1, 16384), draw.randint(1, 65536)]),
            threads=threads,
        )
        for threads in draw.choices([64, 128, 192, 256, 320, 512, 768, 1024], k=80)
    ]
    for kernel, entry in zip(kernels, build(target, kernels), strict=True):
        occupancy, context = entry["occupancy"], f"{kernel} {json.dumps(entry)}"
        causes = set(occupancy["compiler_differs"])
        assert 0 < occupancy["waves_per_simd"] <= occupancy["compiler"], context
        assert bool(causes) == (occupancy["waves_per_simd"] != occupancy["compiler"]), context
        assert causes <= causes_that_could_apply(target, kernel, entry), context


@pytest.mark.parametrize(
    ("target", "kernel", "options", "printed", "launchable", "cause"),
    [
        ("gfx942", Kernel(vgprs=168, threads=512), [], 3, 2, "whole_workgroups"),
        ("gfx942", Kernel(vgprs=96, threads=1024), [], 5, 4, "whole_workgroups"),
        ("gfx950", Kernel(lds_bytes=32768), [], 5, 4, "lds_granule"),
        ("gfx950", Kernel(lds_bytes=54000), [], 3, 2, "lds_granule"),
        ("gfx942", Kernel(lds_bytes=21800), [], 3, 2, "lds_granule"),
        ("gfx1100", Kernel(lds_bytes=21800, threads=128), [], 6, 5, "lds_granule"),
        ("gfx942", Kernel(lds_bytes=32768, threads=192), [], 2, 1.5, "rounds_up"),
        ("gfx942", Kernel(lds_bytes=65536, threads=64), [], 1, 0.25, "rounds_up"),
        (
            "gfx942",
            Kernel(lds_bytes=32768, size_range="1,1024"),
            ["--workgroup-size", 256],
            8,
            2,
            "size_range",
        ),
        ("gfx942", Kernel(), ["--lds", 65536], 8, 1, "dynamic_lds"),
        ("gfx942", Kernel(sgprs=75), [], 8, 7, "sgpr_steps"),
        ("gfx942", Kernel(sgprs=91), [], 8, 6, "sgpr_steps"),
        ("gfx942", Kernel(sgprs=95), [], 7, 6, "sgpr_steps"),
        ("gfx906", Kernel(lds_bytes=6656), [], 9, 8, "sgpr_steps"),  # the SGPRs are padded to 65
        ("gfx942", Kernel(waves_per_eu="2,2"), [], 2, 2, None),
        ("gfx1100", Kernel(waves_per_eu="2,2"), [], 5, 4, "whole_workgroups"),
        ("gfx1250", Kernel(threads=64), [], 8, 8, None),
    ],
)
def test_each_cause_by_hand(build, target, kernel, options, printed, launchable, cause):
    (entry,) = build(target, [kernel], options=options)
    occupancy = entry["occupancy"]
    assert (occupancy["compiler"], occupancy["waves_per_simd"]) == (printed, launchable)
    assert list(occupancy["compiler_differs"]) == ([cause] if cause else [])


@pytest.mark.parametrize(
    ("target", "kernel", "sgprs", "published"),
    [
        # rocprofiler-compute's occupancy tutorial: mean resident waves on an MI250 of 104 CUs.
        pytest.param("gfx90a", Kernel(vgprs=122, sgprs=64), 68, 1661.24 / (104 * 4), id="O1-vgprs"),
        pytest.param("gfx90a", Kernel(vgprs=96, lds_bytes=65536), None, 415.52 / (104 * 4), id="O2-lds"),
        pytest.param("gfx90a", Kernel(vgprs=64, sgprs=72), 76, 3291.76 / (104 * 4), id="O3-full"),
        # ROCm/rocm-systems#10618: 28 one-wave workgroups fitted a CU, then a wave less than HIP's 7.
        pytest.param("gfx942", Kernel(sgprs=86, threads=64), 92, 28 / 4, id="O4-sgprs"),
        pytest.param("gfx942", Kernel(sgprs=100, threads=64), 106, 6, id="O5-sgprs"),
    ],
)
def test_published_measurements(build, target, kernel, sgprs, published):
    (entry,) = build(target, [kernel])
    assert sgprs in (None, entry["resources"]["sgprs"])
    assert entry["occupancy"]["waves_per_simd"] == pytest.approx(published, abs=0.1)
