"""Findings that are priced in a launch, and those about needless arithmetic. The advice is then followed."""

import json

import pytest

from amdgcn_tools.findings import find
from amdgcn_tools.isa.idioms import fusable_multiplies
from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.reading import read_kernels

from support import CASES, given_options, snippet_kernel


@pytest.fixture(scope="module")
def launched(report_launches):
    return report_launches("launched_kernels.py")


def reported(name, threads):
    (kernel,) = read_kernels(str(CASES / "reported" / name), given_options(workgroup_shape=(threads, 1, 1)))
    return kernel


def by_id(kernel):
    return {each["id"]: each for each in kernel["findings"]}


@pytest.mark.parametrize(
    ("name", "faulty", "mended"),
    [
        ("uniform-division", "divide", "multiply"),
        ("unfused-multiply-add", "unfused", "fused"),
        ("redundant-work", "few_rows", "more_rows"),
        ("redundant-work", "few_rows", "fewer_warps"),
    ],
)
def test_following_the_advice_shortens_the_launch(launched, name, faulty, mended):
    finding = by_id(launched[faulty])[name]
    assert finding["severity"] == "warning" and finding["cost_is_of_launch"]
    assert name not in by_id(launched[mended])
    before, after = (launched[each]["launches"][0]["time_us"] for each in (faulty, mended))
    assert 1 - after / before > finding["cost_share"] / 2


def test_fewer_waves_are_advised_where_the_spills_cost_more(launched):
    assert "try waves_per_eu=2" in by_id(launched["capped"])["spills-in-loop"]["advice"]
    assert launched["uncapped"]["launches"][0]["time_us"] < launched["capped"]["launches"][0]["time_us"]


def test_four_waves_on_one_32_row_instruction_compute_it_four_times(launched):
    finding = by_id(launched["few_rows"])["redundant-work"]
    assert finding["evidence"]["copies"] == 4 and "4 times as many rows" in finding["advice"]


def test_a_divisor_for_each_element_is_no_finding(launched):
    assert "uniform-division" not in by_id(launched["other_divisors"])


def test_a_loop_that_never_runs_has_no_finding(launched):
    assert "narrow-global-access" in by_id(launched["tail"])
    assert launched["no_tail"]["findings"] == []


def test_an_index_that_one_lane_fetched_for_all_is_no_gather(launched):
    assert "gather" not in json.dumps(launched["steal"]["global_memory"])


def test_only_an_argument_of_the_address_or_the_mask_is_blamed(launched):
    message = by_id(launched["loss"])["narrow-global-access"]["message"]
    assert "n=4095 is not" in message and "ignore_index" not in message


@pytest.mark.parametrize(
    ("case", "threads", "name"),
    [("unfused", 256, "unfused-multiply-add"), ("soft-permute", 128, "private-array-in-lds")],
)
def test_the_price_is_near_what_the_mended_twin_saves(case, threads, name):
    slow, fast = (reported(f"{case}-{each}.s", threads) for each in ("slow", "fast"))
    first = find(slow)[0]
    assert (first.id, first.severity) == (name, "warning") and find(fast) == []
    saved = cycles_of(slow).main.estimate.gain(cycles_of(fast).main.estimate)
    assert first.cost_share == pytest.approx(saved, abs=0.15)


def test_the_sizes_in_the_dispatch_packet_give_each_threads_slice():
    kernel = reported("soft-permute-slow.s", 128)
    assert [each.unknown for each in banks_of(kernel).accesses if each.direction == "write"] == [None] * 4


@pytest.mark.parametrize(
    ("rest", "fusable"),
    [
        ("v_add_f32 v4, v1, v5", [0]),
        ("v_sub_f32 v1, v5, v1\nv_exp_f32 v6, v1", [0]),
        ("v_add_f32 v4, v1, v5\nv_exp_f32 v6, v1", []),  # the product is needed as it is
        ("v_add_f16 v4, v1, v5", []),
        ("v_mov_b32 v1, 0\nv_add_f32 v4, v1, v5", []),
        ("v_mul_f32 v5, v2, v2\nv_add_f32 v4, v1, v5", [1]),  # one sum takes in one product
    ],
)
def test_which_multiplies_can_be_fused(rest, fusable):
    code = snippet_kernel(f"v_mul_f32 v1, v2, v3\n{rest}\ns_endpgm").function.instructions
    assert fusable_multiplies([each.op for each in code], 64) == fusable
