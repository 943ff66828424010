"""What `tune` tries by itself, and which candidates it takes to solve the same problem."""

import json

HEAD = "import torch, triton, triton.language as tl\n"
GEMM = """
@triton.jit
def gemm(a, b, c, K):
    m, n = tl.program_id(0) * 128 + tl.arange(0, 128), tl.program_id(1) * 128 + tl.arange(0, 128)
    k, acc = tl.arange(0, 32), tl.zeros((128, 128), tl.float32)
    for at in range(0, K, 32):
        left = tl.load(a + m[:, None] * K + at + k[None, :])
        acc = tl.dot(left, tl.load(b + n[None, :] * K + at + k[:, None]), acc)
    tl.store(c + m[:, None] * 4096 + n[None, :], acc.to(tl.float16))

x = torch.empty(4096, 4096, device="cuda", dtype=torch.half)
for _ in range(2):
    gemm[32, 32](x, x.clone(), x.clone(), 4096, waves_per_eu=8)
"""
ROW = """
@triton.jit
def row(x, y, n, B: tl.constexpr):
    o = tl.arange(0, B)
    tl.store(y + tl.program_id(0) * n + o, tl.load(x + tl.program_id(0) * n + o, o < n), o < n)

x = torch.empty(8192, 4096, device="cuda", dtype=torch.half)
row[8192,](x, x.clone(), 4096, B=4096)
"""
LOADED_BOUND = """
@triton.autotune([triton.Config({"KEYS": 64}, num_stages=1), triton.Config({"KEYS": 128}, num_stages=2)], [])
@triton.jit
def score(q, k, ends, out, n, LOADED: tl.constexpr, KEYS: tl.constexpr):
    h, d = tl.arange(0, 32), tl.arange(0, 64)
    queries = tl.load(q + (tl.program_id(0) * 32 + h[:, None]) * 64 + d[None, :])
    for start in range(0, tl.load(ends + tl.program_id(0)) if LOADED else n, KEYS):
        c = start + tl.arange(0, KEYS)
        s = tl.maximum(tl.dot(queries, tl.load(k + c[None, :] * 64 + d[:, None])), 0.0)
        tl.store(out + tl.program_id(0) * n + c, tl.sum(s, 0))

x, out = torch.empty(1 << 23, device="cuda", dtype=torch.half), torch.empty(1 << 24, device="cuda")
ends = torch.full([4096], 4096, dtype=torch.int32, device="cuda")
for loaded in (False, True):
    score.cache.clear()
    score[4096,](x, x, ends, out, 4096, loaded, matrix_instr_nonkdim=32)
"""


def tune(run, script, *options):
    done = run("3.9", "amdgcn", "tune", "--target", "gfx942", *options, script)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)["kernels"] if "--json" in options else " ".join(done.stdout.split())


def test_with_no_set_only_options_that_gain_are_listed(run, write):
    """Eight waves leave 64 registers each, which the accumulators alone fill."""
    script = write(HEAD + GEMM, "k.py")
    *gains, present = tune(run, script, "--json")
    assert present["tuning"]["is_present"] and present["resources"]["vgpr_spills"] > 0
    assert gains[0]["resources"]["vgpr_spills"] == 0 and {each["tuning"]["launch"] for each in gains} == {0}
    time_us = present["tuning"]["estimate"]["time_us"]
    assert all(each["tuning"]["estimate"]["time_us"] <= 0.95 * time_us for each in gains)
    text = tune(run, script)
    assert "now has num_warps=4 num_stages=2 waves_per_eu=8" in text and "% waves_per_eu=2 " in text


def test_a_copy_gains_nothing(run, write):
    assert "No other value that was tried for num_warps saves 5%" in tune(run, write(HEAD + ROW, "k.py"))


def test_a_block_that_leaves_most_of_its_row_unwritten_has_no_rank(run, write):
    text = tune(run, write(HEAD + ROW, "k.py"), "--set", "B=256,4096,8192")
    assert "- 256: it stores 0.0625 times as many bytes" in text and "4096 (present)" in text
    assert '{"B": 8192}' in text and '{"B": 256}' not in text


def test_a_loaded_loop_bound_does_not_flip_the_ranking(run, write):
    kernels = tune(run, write(HEAD + LOADED_BOUND, "k.py"), "--json")
    assert [each["constants"]["KEYS"] for each in kernels] == [128, 64] * 2
