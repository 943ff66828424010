"""The main loop is where the work is."""

import pytest

from support import snippet_kernel

WIDE, NARROW = "global_load_dwordx4 v[4:7], v0, s[0:1]", "global_load_dword v4, v0, s[0:1]"
ADD = "v_add_f32 v1, v1, v4"


def loop(name, body, trips=None):
    bound = "s9" if trips is None else trips * 4
    step = ["s_add_i32 s8, s8, 4", f"s_cmp_lt_u32 s8, {bound}", f"s_cbranch_scc1 .{name}"]
    return "\n".join(["s_mov_b32 s8, 0", f".{name}:", *body, *step])


@pytest.mark.parametrize(
    ("main", "other"),
    [
        pytest.param(loop("A", [ADD] * 2, 1000), loop("B", [ADD] * 50, 4), id="known trips"),
        pytest.param(loop("A", [ADD] * 8), loop("B", [ADD] * 30, 4), id="a short loop with a long body"),
        pytest.param(loop("A", [ADD] * 8), loop("B", [ADD] * 2), id="a remainder"),
        pytest.param(loop("A", [WIDE, *[ADD] * 4]), loop("B", [NARROW, ADD] * 8), id="an unrolled tail"),
        pytest.param(loop("A", [NARROW, *[ADD] * 60]), loop("B", [WIDE, ADD]), id="a wide copy"),
    ],
)
def test_the_main_loop_in_either_order(main, other):
    assert snippet_kernel(f"{main}\n{other}\ns_endpgm").main_loop == 0
    assert snippet_kernel(f"{other}\n{main}\ns_endpgm").main_loop == 1
