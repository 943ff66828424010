"""Blocks, edges, dominators and loops."""

import random

import networkx as nx
import pytest

from amdgcn_tools.reading import Options, read_kernels

from support import CASES, corpus_file, graph_snippet, llvm_tool, random_successors, snippet


def read(path):
    return next(kernel for kernel in read_kernels(str(path), Options()) if kernel.function.is_kernel)


@pytest.fixture
def analyse(write):
    return lambda text: read(write(text))


def loops_of(kernel):
    """Each loop as its header, its blocks and its depth."""
    return [(loop.header, kernel.nest.blocks(i), loop.depth) for i, loop in enumerate(kernel.nest.loops)]


def test_code_after_endpgm(cli):
    kernel = cli("report", "--json", CASES / "text" / "code_after_endpgm.s").kernel
    assert (kernel["cfg"]["blocks"], kernel["cfg"]["edges"], kernel["loops"]) == (6, 5, [])
    assert kernel["memory"] == {"lds_read_b128": 1, "lds_read2_b64": 1}
    assert kernel["resources"]["vgprs"] is kernel["occupancy"]["waves_per_simd"] is None


def test_long_branch():
    assert read(CASES / "text" / "long_branch.s").cfg.edges == (
        (0, 2, "taken"),
        (0, 1, "fallthrough"),
        (1, 3, "taken"),
        (2, 3, "fallthrough"),
    )


def test_generated_code_is_counted_after_expansion(cli):
    llvm_tool("llvm-mc")
    kernel = cli("audit", "--json", CASES / "text" / "generated.s").kernel
    assert kernel["memory"] == kernel["loops"][0]["memory"] == {"lds_read_b128": 3}


def test_a_long_branch_can_close_a_loop(analyse):
    kernel = analyse(
        snippet("""
        s_nop 0
        Top:
        s_cbranch_scc1 Out
        s_getpc_b64 s[4:5]
        s_add_i32 s6, Top, 4
        s_add_u32 s4, s4, s6
        s_addc_u32 s5, s5, 0
        s_setpc_b64 s[4:5]
        Out:
        s_endpgm
        """)
    )
    assert loops_of(kernel) == [(1, [1, 2], 1)]


def test_a_branch_to_the_next_block_is_one_edge(analyse):
    assert len(analyse(snippet("s_cbranch_execz .L1\n.L1:\ns_endpgm")).cfg.edges) == 1


def test_unreachable_code_and_padding_are_told_apart(cli, write):
    body = "s_branch .L2\n.L1:\nv_nop\ns_branch .L1\n.L2:\ns_endpgm\ns_nop 0\ns_code_end"
    kernel = cli("report", "--json", write(snippet(body))).kernel
    assert [kernel["cfg"][key] for key in ("blocks", "edges", "unreachable_blocks")] == [2, 1, 1]
    assert kernel["loops"] == []
    assert "s_code_end" not in kernel["mnemonics"]


def test_a_call_does_not_end_a_block():
    cfg = read(corpus_file("guarded_call-gfx942-t39")).cfg
    assert (len(cfg.calls), cfg.problems) == (2, ())
    assert all("scale_one" in call.callee and call.subroutines == () for call in cfg.calls)
    assert all(cfg.blocks[call.block].start < call.position for call in cfg.calls)


def test_a_subroutine_inside_the_kernel_is_reachable_and_has_its_loops(analyse):
    kernel = analyse(
        snippet("""
        s_call_b64 s[30:31], Relu
        v_nop
        s_endpgm
        Relu:
        s_cbranch_scc1 Relu
        s_setpc_b64 s[30:31]
        """)
    )
    assert (kernel.cfg.blocks[0].end, kernel.cfg.roots, kernel.cfg.unreachable) == (3, (0, 1), [])
    assert (loops_of(kernel), kernel.problems) == ([(1, [1], 1)], ())


@pytest.mark.parametrize("jump", ["s_setpc_b64 s[0:1]", "s_branch .Lnowhere"])
def test_a_jump_with_no_known_target_is_reported(cli, write, jump):
    run = cli("cfg", write(snippet(f"v_nop\n{jump}\ns_endpgm")))
    assert run.status == 2
    assert "k.s:6: " in run.err
    assert jump.split()[-1] in run.err


@pytest.mark.parametrize(
    ("successors", "loops", "irreducible"),
    [
        pytest.param([[0, 1], []], [(0, [0], 1)], (), id="the entry is a header"),
        pytest.param([[2], [3, 2], [1], []], [(2, [1, 2], 1)], (), id="rotated"),
        pytest.param([[1], [1, 2], [1, 3], []], [(1, [1, 2], 1)], (), id="two latches"),
        pytest.param([[1], [4, 2], [1, 3], [], []], [(1, [1, 2], 1)], (), id="two exits"),
        pytest.param([[2, 1], [1], []], [(1, [1], 1)], (), id="no exit"),
        pytest.param(
            [[1], [2], [2, 3], [3, 4], [1, 5], []],
            [(1, [1, 2, 3, 4], 1), (2, [2], 2), (3, [3], 2)],
            (),
            id="siblings in a nest",
        ),
        pytest.param([[2, 1], [2], [1, 3], []], [], ((1, 2),), id="irreducible"),
        pytest.param(
            [[1], [3, 2], [3], [2, 4], [1, 5], []],
            [(1, [1, 2, 3, 4], 1)],
            ((2, 3),),
            id="irreducible inside natural",
        ),
    ],
)
def test_loop_shapes(analyse, successors, loops, irreducible):
    kernel = analyse(graph_snippet(successors))
    assert (loops_of(kernel), kernel.nest.irreducible) == (loops, irreducible)


def test_a_nest_deeper_than_the_python_stack(analyse):
    depth = 1500
    headers = [[block + 1] for block in range(depth)]
    latches = [[depth - 1 - level, depth + level + 1] for level in range(depth)]
    kernel = analyse(graph_snippet([*headers, *latches, []]))
    assert [loop.depth for loop in kernel.nest.loops] == list(range(1, depth + 1))
    assert kernel.loop_counts[0].instruction_count == 2 * depth
    assert kernel.main_loop == depth - 1


def dominator_sets(graph):
    """By the definition: `a` dominates what the entry cannot reach without it."""
    dominators = {block: {0, block} for block in graph}
    for removed in set(graph) - {0}:
        for block in set(graph) - nx.descendants(nx.restricted_view(graph, [removed], []), 0) - {0}:
            dominators[block].add(removed)
    return dominators


def is_reducible(graph):
    """Hecht and Ullman's test: merge each block into its only predecessor until one is left."""
    graph = nx.DiGraph(graph)
    while len(graph) > 1:
        graph.remove_edges_from(list(nx.selfloop_edges(graph)))
        single = next((block for block in graph if block != 0 and graph.in_degree(block) == 1), None)
        if single is None:
            return False
        nx.contracted_nodes(graph, next(graph.predecessors(single)), single, copy=False)
    return True


@pytest.mark.parametrize("seed", range(150))
def test_random_graphs_against_the_definitions(analyse, seed):
    successors = random_successors(random.Random(seed))
    whole = nx.DiGraph(dict(enumerate(successors)))
    graph = whole.subgraph({0} | nx.descendants(whole, 0))
    kernel = analyse(graph_snippet(successors))
    assert set(kernel.cfg.graph().edges) == set(graph.edges)
    assert set(kernel.cfg.unreachable) == set(whole) - set(graph)

    dominators = dominator_sets(graph)
    assert kernel.dominators == {
        block: max(above - {block}, key=lambda each: len(dominators[each]))
        for block, above in dominators.items()
        if block != 0
    }

    bodies = {}
    for latch, header in graph.edges:
        if header in dominators[latch]:
            without_header = nx.restricted_view(graph, [header], [])
            reaching = nx.ancestors(without_header, latch) if latch != header else ()
            bodies.setdefault(header, {header}).update(reaching, [latch])
    assert loops_of(kernel) == [
        (header, sorted(bodies[header]), sum(header in body for body in bodies.values()))
        for header in sorted(bodies)
    ]
    assert (kernel.nest.irreducible == ()) == is_reducible(graph)
