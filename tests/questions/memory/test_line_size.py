"""A cache line is shorter on the older GPUs."""

import pytest

from support import snippet

# Each 16 lanes read 64 adjacent bytes, and those runs are 256 bytes apart.
HALF_LINES = """
    v_and_b32 v1, 15, v0
    v_lshrrev_b32 v2, 4, v0
    v_lshl_or_b32 v1, v2, 6, v1
    v_lshlrev_b32 v1, 2, v1
    s_mov_b64 s[2:3], 0
    global_load_dword v3, v1, s[2:3]
    s_endpgm"""


@pytest.mark.parametrize(("target", "line_bytes"), [("gfx906", 64), ("gfx908", 64), ("gfx90a", 128)])
def test_runs_of_64_bytes_fill_only_the_shorter_lines(cli, write, target, line_bytes):
    arguments = [write(snippet(HALF_LINES, target)), "--workgroup-size", 64]
    assert cli("check", *arguments, "--require", f"cache_line_use == {64 / line_bytes}").status == 0
    assert f"A line has {line_bytes} bytes" in cli("memory", *arguments).words
