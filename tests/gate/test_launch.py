"""Launch facts for each kernel, from flags, from rules tables and from `load`."""

import tomllib

import pytest

from amdgcn_tools import UsageError, load

from support import CASES, SAMPLES, llvm_tool

# reverse<256> and reverse<2048> have 4 and 32 KiB of LDS, and bounds of 256 threads. Of a CU's 64 KiB, the
# second gets 2 workgroups of 4 waves: 2 a SIMD. rotate has dynamic LDS, and the default bound of 1024.
HIP = SAMPLES / "clang" / "kernels-gfx942.s"
RULES = """
[[rules]]
workgroup_size = "max"

[[rules]]
kernel = "*reverse*2048*"
require = ["waves_per_simd == 2", "workgroup_size == 256"]

[[rules]]
kernel = "*rotate*"
workgroup_size = [16, 8]
lds_bytes = 16384
require = ["waves_per_simd == 2", "workgroup_size == 128"]
"""


def test_max_is_each_kernels_own_bound(cli):
    kernels = cli("occupancy", HIP, "--workgroup-size", "max", "--json").json["kernels"]
    assert [each["resources"]["workgroup_size"] for each in kernels] == [256, 256, 1024, 1024]
    rule = ["--kernel", "*reverse*2048*", "--require", "waves_per_simd >= 2"]
    assert [cli("check", HIP, *rule, *size).status for size in ([], ["--workgroup-size=max"])] == [2, 0]


@pytest.mark.parametrize("size", ["512", "32,16"])
def test_a_size_above_the_bound_is_an_error(cli, size):
    run = cli("check", HIP, "--workgroup-size", size, "--require", "vgprs")
    assert (run.status, "allows at most 256 threads in a workgroup, not 512" in run.err) == (2, True)


def test_a_count_of_threads_is_no_shape(cli):
    rule = [CASES / "faults" / "two_dimensions.s", "--require", "bank_conflicts == 0", "--workgroup-size"]
    assert [cli("check", *rule, size).status for size in ("256", "256,1", "8,32")] == [2, 0, 1]


def test_tables_give_the_launch_and_flags_overrule_them(cli, write):
    rules = write(RULES, "r.toml")
    assert cli("check", HIP, "--rules", rules).status == 0
    assert cli("check", HIP, "--rules", rules, "--workgroup-size", 64).status == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("workgroup_size = 0", "r.toml:3: the workgroup size 0 is not"),
        ("workgroup_size = true", "is not a size"),
        ("workgroup_size = [1, 2, 3, 4]", "is not a size"),
        ("lds_bytes = -1", "r.toml:3: lds_bytes is -1"),
        ('lds_bytes = "1"', "lds_bytes is '1'"),
        ("arguments = 3", "r.toml:3: arguments has to give"),
        ("arguments = { N = 1.5 }", "arguments has to give"),
        ("arguments = { N = 1 }", "has no scalar argument 'N'"),
        ("accept_new_opcodes = 1", "true or false"),
    ],
)
def test_a_bad_launch_fact_is_an_error(cli, write, line, message):
    run = cli("check", HIP, "--rules", write(f'[[rules]]\nrequire = ["vgprs"]\n{line}', "r.toml"))
    assert (run.status, message in run.err) == (2, True)


def test_launch_facts_alone_check_nothing(cli, write):
    assert cli("check", HIP, "--rules", write("[[rules]]\nlds_bytes = 0", "r.toml")).status == 2


def test_init_writes_the_launch_that_it_used(cli, tmp_path):
    llvm_tool("llvm-cxxfilt")
    rules, flags = (
        tmp_path / "r.toml",
        ["--kernel", "*reverse*2048*", "--workgroup-size", "128", "--arg", "1=4"],
    )
    assert cli("check", "--init", HIP, "--rules", rules, *flags).status == 0
    launch, *_, own = tomllib.loads(rules.read_text())["rules"]
    assert launch == {"kernel": "reverse<2048>", "workgroup_size": 128, "arguments": {"1": 4}}
    assert "waves_per_simd >= 1" in own["require"]
    assert cli("check", HIP, "--rules", rules).status == 0


def test_load_takes_them_by_glob():
    kernels = load(HIP, workgroup_size={"*": "max", "*rotate*": (16, 8)}, lds_bytes={"*rotate*": 16384})
    assert [each.resources.workgroup_size for each in kernels] == [256, 256, 128, 1024]
    assert [each.resources.lds_bytes for each in kernels[1:3]] == [32768, 16384]
    with pytest.raises(UsageError, match="no kernel matches 'rotat'"):
        load(HIP, lds_bytes={"rotat": 1})


# Lane i reads the dword at i x the argument. A stride of 32 puts a group of 32 lanes in one bank.
STRIDED = """
.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
.type k,@function
k:
s_load_dword s2, s[0:1], 0
s_waitcnt lgkmcnt(0)
v_mul_lo_u32 v1, v0, s2
v_lshlrev_b32 v1, 2, v1
ds_read_b32 v2, v1
s_endpgm
.amdhsa_kernel k
.amdhsa_user_sgpr_kernarg_segment_ptr 1
.amdhsa_next_free_vgpr 8
.amdhsa_next_free_sgpr 8
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.kernels:
  - .name: k
    .max_flat_workgroup_size: 64
    .args: [{.name: stride, .offset: 0, .size: 4, .value_kind: by_value}]
.end_amdgpu_metadata
"""


@pytest.mark.parametrize(
    ("arguments", "cycles"), [(None, None), ({"stride": 1}, 0), ({0: 32}, 62), ({"k*": {"stride": 32}}, 62)]
)
def test_load_takes_arguments(write, arguments, cycles):
    (kernel,) = load(write(STRIDED), workgroup_size=64, arguments=arguments)
    assert kernel.figure("bank_conflicts").value == cycles


def test_a_table_takes_arguments(cli, write):
    rules = '[[rules]]\nworkgroup_size = 64\narguments = { stride = 32 }\nrequire = ["bank_conflicts == 62"]'
    assert cli("check", write(STRIDED), "--rules", write(rules, "r.toml")).status == 0
