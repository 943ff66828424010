"""Where the declarations of a kernel disagree with each other, or with its code."""

import json
import re
import shutil

import pytest

from amdgcn_tools.inputs import ReadOptions, read_file
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.launch.given import Given
from amdgcn_tools.questions.occupancy.ask import occupancy_of
from amdgcn_tools.questions.occupancy.resources import resources_of
from amdgcn_tools.questions.occupancy.screen import occupancy_notes

from support import CASES, CORPUS, corpus_file, snippet

FAULTS = CASES / "faults"
DESCRIPTOR = ".amdhsa_kernel k\n.amdhsa_next_free_vgpr 8\n.amdhsa_next_free_sgpr 8\n.amdhsa_accum_offset 8\n"


def test_addresses_past_static_lds_make_it_a_bound(cli):
    kernel = cli("occupancy", FAULTS / "extern_lds.s", "--workgroup-size", 256, "--json").kernel
    assert kernel["resources"]["lds_bytes"] is None
    assert 60_000 < kernel["resources"]["lds_bytes_at_least"] <= 65_536
    assert (kernel["occupancy"]["waves_per_simd"], kernel["occupancy"]["at_most"]) == (None, 1)
    assert "declares 1,024 bytes of LDS" in kernel["occupancy"]["unknown"]


@pytest.mark.parametrize(("base", "lds_bytes"), [("src_shared_base", None), ("s[4:5]", 0)])
def test_a_flat_pointer_into_lds_shows_that_there_is_some(cli, write, base, lds_bytes):
    code = f"s_mov_b64 s[2:3], {base}\nv_mov_b32 v1, s3\nflat_store_dword v[0:1], v0\ns_endpgm"
    file = write(snippet(code) + DESCRIPTOR + ".end_amdhsa_kernel\n")
    assert cli("occupancy", file, "--json").kernel["resources"]["lds_bytes"] == lds_bytes


def test_addresses_past_a_stale_side_file_make_it_a_bound(cli, tmp_path):
    folder = shutil.copytree(CORPUS / "gemm_f16_kp2_n16-gfx942-t39", tmp_path / "entry")
    recorded = json.loads((folder / "gemm.json").read_text())
    (folder / "gemm.json").write_text(json.dumps(recorded | {"shared": 1024}))
    resources = cli("occupancy", folder, "--json").kernel["resources"]
    assert (resources["lds_bytes"], resources["lds_bytes_at_least"]) == (None, recorded["shared"])
    assert "compile again" in resources["unknown"]["lds_bytes"]


def test_the_descriptor_rules_over_the_metadata(cli):
    assert cli("occupancy", FAULTS / "descriptor_disagrees.s", "--json").kernel["resources"]["vgprs"] == 260


def test_a_dynamic_stack_makes_scratch_a_bound(cli):
    resources = cli("occupancy", FAULTS / "recursion.s", "--json").kernel["resources"]
    assert (resources["scratch_bytes"], resources["scratch_bytes_at_least"]) == (None, 16)


def test_split_workgroups_need_not_fit_whole(cli):
    # 512 VGPRs hold three waves of 168. Whole workgroups of 8 waves would leave 2 on each SIMD.
    occupancy = cli("occupancy", FAULTS / "tg_split.s", "--workgroup-size", 512, "--json").kernel["occupancy"]
    assert (occupancy["waves_per_simd"], occupancy["workgroups_per_unit"]) == (3, None)


def test_the_sgpr_count_stops_no_launch_where_every_wave_gets_them_all(cli, write):
    text = corpus_file("gemm_wmma-gfx1250-t39").read_text()
    text = re.sub(r"(\.sgpr_count:|\.amdhsa_next_free_sgpr) +\d+", r"\1 128", text)
    assert (
        cli("occupancy", write(text), "--lds", 0, "--workgroup-size", 128, "--json").kernel["occupancy"][
            "waves_per_simd"
        ]
        > 0
    )


@pytest.mark.parametrize(
    ("code", "scratch_bytes", "status"),
    [
        ("v_readlane_b32 s0, v1, 3", 0, 0),
        ("v_writelane_b32 v1, s0, 3\nv_readlane_b32 s0, v1, 3", 0, 2),
        ("scratch_store_dword off, v1, off", 0, 2),
        ("s_nop 0", 16, 2),
    ],
)
def test_no_scratch_and_no_spill_code_prove_no_spills(cli, write, code, scratch_bytes, status):
    descriptor = f"{DESCRIPTOR}.amdhsa_private_segment_fixed_size {scratch_bytes}\n.end_amdhsa_kernel\n"
    file = write(snippet(f"{code}\ns_endpgm") + descriptor)
    assert cli("check", file, "--require", "spills == 0").status == status


def test_no_step_is_offered_where_the_grid_is_resident():
    (function,) = read_file(str(corpus_file("gemm_f16_kp2_n16-gfx942-t39")), ReadOptions())

    def notes(workgroups):
        kernel = Kernel(function, [Given(grid=(workgroups, 1, 1))])
        return occupancy_notes(resources_of(kernel), occupancy_of(kernel))[0]

    # An MI300X has 304 CUs, and each holds two of these workgroups.
    assert notes(608).startswith("The whole grid is resident")
    assert notes(609).endswith("waves would fit.")


def test_halving_the_registers_is_no_step(cli):
    assert "would fit" not in cli("occupancy", "--target", "gfx942", "--vgprs", 512).out
    assert "With 4 fewer" in cli("occupancy", "--target", "gfx942", "--vgprs", 260).out


@pytest.mark.parametrize(("live", "advice"), [(4, "declare fewer"), (200, "a smaller tile")])
def test_registers_that_are_declared_and_idle_call_for_no_smaller_tile(cli, write, live, advice):
    # 256 VGPRs allow 2 waves, and 168 allow 3.
    code = [f"v_mov_b32 v{each}, 0" for each in range(live)]
    code += [f"v_add_f32 v0, v0, v{each}" for each in range(live)]
    descriptor = DESCRIPTOR.replace("vgpr 8", "vgpr 256").replace("offset 8", "offset 256")
    file = write(snippet("\n".join([*code, "s_endpgm"])) + descriptor + ".end_amdhsa_kernel\n")
    assert advice in cli("report", file, "--workgroup-size", 256).words


def test_a_bound_names_the_workgroup_size_that_reaches_it(cli, write):
    # 72 VGPRs allow 7 waves on each SIMD. Workgroups of 14 waves fill those 28 slots; of 16 they do not.
    descriptor = DESCRIPTOR.replace("vgpr 8", "vgpr 72") + ".end_amdhsa_kernel\n"
    words = cli("occupancy", write(snippet("s_endpgm") + descriptor)).words
    assert "at most 7 waves per SIMD, with workgroups of 896 threads" in words
