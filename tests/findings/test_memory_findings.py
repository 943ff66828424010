"""Findings about global memory. Each fault has a twin that follows the advice, and that must be clean."""

import re
import subprocess

import pytest

from amdgcn_tools.findings import coalescing, find, global_widths, memory
from amdgcn_tools.isa.emulation import FLOAT_ATOMICS
from amdgcn_tools.questions.memory.ask import memory_of
from amdgcn_tools.reading import read_kernels
from amdgcn_tools.targets import TARGETS

from support import (
    CASES,
    CORPUS,
    corpus_file,
    given_options,
    llvm_tool,
    snippet_kernel,
)

IDS = {name for module in (coalescing, global_widths, memory) for each in module.FINDERS for name in each.ids}


def by_kernel(path, threads=None):
    options = given_options(workgroup_shape=threads and (threads, 1, 1))
    return {each.function.name: each for each in read_kernels(str(path), options)}


def found(kernel):
    return {each.id: each for each in find(kernel) if each.id in IDS}


@pytest.mark.parametrize(
    ("file", "threads", "faulty", "clean", "name", "line", "evidence"),
    [
        ("uncoalesced.s", 128, "row_per_lane", "lanes_adjacent", "uncoalesced-access", 32,
         {"stride_bytes": 768, "cache_lines": 32}),
        ("cas-loop.s", 256, "bin_default", "bin_native", "cas-loop", 26, {"native": "add_f32"}),
        ("flat.s", 256, "generic", "tagged", "flat-access", 25, {"instructions": 2}),
        ("serial-loads.s", 64, "may_alias", "no_alias", "serial-loads", 15, {"loads": 10, "waits": 9}),
        ("hidden-lds.s", 64, "pick", None, "private-array-in-lds", 50, {"bytes_per_thread": 32}),
    ],
)  # fmt: skip
def test_reported_faults_and_their_twins(file, threads, faulty, clean, name, line, evidence):
    kernels = by_kernel(CASES / "reported" / file, threads)
    (finding,) = found(kernels[faulty]).values()
    assert (finding.id, finding.severity, finding.instruction.line) == (name, "warning", line)
    assert evidence.items() <= finding.evidence.items()
    assert clean is None or found(kernels[clean]) == {}


@pytest.fixture(scope="module")
def triton_kernels(report_launches):
    return report_launches("memory_kernels.py")


@pytest.mark.parametrize(
    ("faulty", "name", "words", "mended"),
    [
        ("copy_odd", "narrow-global-access", "1048575 is not a multiple of 16, so each", "copy_good"),
        ("softmax_odd", "narrow-global-access", "mask's bound", "softmax_good"),
        ("copy_small_block", "narrow-global-access", "Raise the block size", "copy_good"),
        ("copy_unhinted", "narrow-global-access", "tl.multiple_of", "copy_hinted"),
        ("transpose_column", "uncoalesced-access", "tl.trans", "transpose_tile"),
        ("rows_strided", "uncoalesced-access", "8,192 bytes apart", "rows_wide"),
        ("scatter_bf16", "cas-loop", "float32", "scatter_f32"),
        ("index_div", "lane-division", "tl.constexpr", "index_div_constant"),
    ],
)  # fmt: skip
def test_triton_faults_and_their_cures(triton_kernels, faulty, name, words, mended):
    before, after = (
        [each for each in triton_kernels[kernel]["findings"] if each["id"] in IDS]
        for kernel in (faulty, mended)
    )
    assert before[0]["id"] == name
    assert not before[0]["hidden"]
    assert words in before[0]["message"] + before[0]["advice"]
    assert [each["id"] for each in after if each["id"] == name or each["severity"] == "warning"] == []


def test_a_gather_is_named_and_not_blamed(triton_kernels):
    kernel = triton_kernels["gather"]
    assert "gather" in kernel["global_memory"]["kernel"]["unknown"]
    assert [each for each in kernel["findings"] if each["id"] in IDS] == []


def test_rows_a_power_of_two_apart_are_a_note(triton_kernels):
    (note,) = (each for each in triton_kernels["transpose_tile"]["findings"] if each["id"] in IDS)
    assert (note["id"], note["severity"], note["evidence"]["stride_bytes"]) == (
        "stride-hot-spot",
        "note",
        8192,
    )


HIP = """
#define KERNEL extern "C" __attribute__((global)) BOUNDS void k
#define __launch_bounds__(threads) __attribute__((amdgpu_flat_work_group_size(1, threads)))
#define t (__builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x())
#define EACH(j, count) _Pragma("unroll") for (int j = 0; j < count; j++)
typedef float float4 __attribute__((ext_vector_type(4)));
"""
# A kernel, the words of the advice, and the compiler's flags before and after it is followed.
HIP_CURES = {
    "serial-loads": (
        "KERNEL(const float *X in, float *X out) { EACH(j, 8) out[t + 4096 * j] = 2 * in[t + 4096 * j]; }",
        "__restrict__",
        ["-DX="],
        ["-DX=__restrict__"],
    ),
    "cas-loop": (
        "KERNEL(const int *bin, float *out) {"
        " __hip_atomic_fetch_add(out + bin[t], 1.f, __ATOMIC_RELAXED, 4); }",
        "-munsafe-fp-atomics",
        ["-fatomic-fine-grained-memory"],
        ["-munsafe-fp-atomics"],
    ),
    "flat-access": (
        "KERNEL(float4 **rows, int n) { X float4 *row = (X float4 *)rows[n];"
        " for (int j = t; j < n; j += 64) row[j] *= 2; }",
        "__attribute__((address_space(1)))",
        ["-DX="],
        ["-DX=__attribute__((address_space(1)))"],
    ),
    "private-array-in-lds": (
        "KERNEL(const int *in, int *out) { int own[8]; EACH(j, 8) own[j] = in[t + 64 * j];"
        " *(short *)&own[in[t] & 7] = 1; out[t] = own[out[t] & 7]; }",
        "__launch_bounds__(64)",
        ["-mllvm", "-disable-promote-alloca-to-vector"],
        ["-mllvm", "-disable-promote-alloca-to-vector", "-DBOUNDS=__launch_bounds__(64)"],
    ),
    "lane-division": (
        "KERNEL(const float *in, float *out, int n) { out[t] = in[t / X * 64 + t % X]; }",
        "template parameter",
        ["-DX=n"],
        ["-DX=48"],
    ),
    "narrow-global-access": (
        "KERNEL(X *in, X *out) { out[t] = in[t] * 2; }",
        "float4",
        ["-DX=_Float16"],
        ["-DX=float4"],
    ),
    "uncoalesced-access": (
        "KERNEL(const float *in, float *out, int n) { float sum = 0;"
        " for (int j = 0; j < n; j++) sum += in[X]; out[t] = sum; }",
        "innermost index",
        ["-DX=t * n + j"],
        ["-DX=j * n + t"],
    ),
}


@pytest.mark.parametrize("name", HIP_CURES)
def test_hip_faults_and_their_cures(name, tmp_path):
    source, words, *builds = HIP_CURES[name]

    def compiled(flags):
        command = [
            llvm_tool("clang"),
            "-x",
            "hip",
            "--cuda-device-only",
            "--offload-arch=gfx90a",
            "-O3",
            "-S",
        ]
        command += ["-nogpulib", "-nogpuinc", "-w", "-DBOUNDS=", *flags, "-o", tmp_path / "k.s", "-"]
        subprocess.run(command, input=HIP + source, text=True, check=True)
        return found(by_kernel(tmp_path / "k.s", 64)["k"])

    before, after = map(compiled, builds)
    assert words in before[name].advice
    assert after == {}


@pytest.mark.parametrize("architecture", FLOAT_ATOMICS)
def test_the_native_atomics_are_those_that_llvm_assembles(architecture):
    own = (each for each in TARGETS.values() if each.architecture == architecture)
    target = next(each for each in own if each.name not in ("gfx940", "gfx941"))  # LLVM has dropped these
    names = sorted({name for own in FLOAT_ATOMICS.values() for name in own.split()})
    old_names = {"min_f32": "fmin", "max_f32": "fmax", "min_f64": "fmin_x2", "max_f64": "fmax_x2"}
    lines = [
        f"global_atomic_{spelling} v[0:1], {'v[2:3]' if name.endswith('64') else 'v2'}, off"
        for name in names
        for spelling in (name, old_names.get(name, name))
    ]
    command = [llvm_tool("llvm-mc"), "--triple=amdgcn-amd-amdhsa", f"--mcpu={target.name}"]
    errors = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True).stderr
    refused = {int(line) for line in re.findall(r"<stdin>:(\d+):\d+: error", errors)}
    native = {name for place, name in enumerate(names) if not {2 * place + 1, 2 * place + 2} <= refused}
    assert native == set(FLOAT_ATOMICS[architecture].split())


def test_narrow_loads_and_the_lds_writes_that_copy_them_are_one_finding():
    (kernel,) = by_kernel(corpus_file("gemm_unhinted-gfx942-t39")).values()
    findings = {each.id: each for each in find(kernel)}
    assert findings["narrow-global-access"].severity == "warning"
    assert not any(map(memory_of(kernel).wasteful_lines, kernel.loop_positions(kernel.main_loop)))
    assert "ds_write_b16" in findings["narrow-global-access"].message
    assert not findings.keys() & {"narrow-lds-access", "uncoalesced-access"}


@pytest.mark.parametrize(("source", "is_found"), [("fp8_fp8", False), ("f16", True)])
def test_dword_scales_beside_8_bit_tiles_are_narrow_by_design(source, is_found):
    shape = "16x16x32" if source == "fp8_fp8" else "16x16x16"
    loads = "".join(f"global_load_dword v{20 + n}, v0, s[0:1] offset:{4 * n}\n" for n in range(8))
    loads += "global_load_dwordx4 v[4:7], v1, s[2:3]\ns_waitcnt vmcnt(0)\n"
    product = f"v_mfma_f32_{shape}_{source} a[0:3], v[4:5], v[6:7], a[0:3]\n"
    kernel = snippet_kernel(f".Lloop:\n{loads}{product}s_cbranch_scc1 .Lloop\ns_endpgm")
    assert ("narrow-global-access" in found(kernel)) == is_found


@pytest.mark.parametrize("entry", ["gluon_transpose_xor-gfx942-t39", "attn_causal-gfx942-t39"])
def test_tuned_samples_get_none(entry):
    (kernel,) = by_kernel(next((CORPUS / entry).glob("*.amdgcn"))).values()
    assert found(kernel) == {}
