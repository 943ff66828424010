import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from amdgcn_tools.errors import AmdgcnError
from amdgcn_tools.gate.settings_file import parse_settings

from support import CASES, CORPUS, SAMPLES, corpus_file, snippet

KPACK2, KPACK1 = corpus_file("gemm_f16_kp2_n16-gfx942-t39"), corpus_file("gemm_f16_kp1_n16-gfx942-t39")
VEC_ADD, WMMA = corpus_file("vec_add-gfx942-t32"), corpus_file("gemm_wmma-gfx1100-t39")
RULES = """\
version = 1

[[rules]]
require = ["spills == 0"]

[[rules]]
kernel = "gemm*"
target = "gfx9*"
require = ["loop.ds_read_b128 >= 16"]  # kpack=2 → b128
forbid = ["wmma"]
"""
IN_PYPROJECT = '[project]\nname = "k"\n[tool.amdgcn]\n' + RULES.replace("[[rules]]", "[[tool.amdgcn.rules]]")


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)


def test_tables_apply_by_kernel_and_target(cli, write):
    run = cli("check", KPACK2, VEC_ADD, WMMA, "--rules", write(RULES, "r.toml"), "--json")
    assert [(each["kernel"], each["target"], each["rule"]) for each in run.json["checks"]] == [
        ("gemm", "gfx942", "spills == 0"),
        ("gemm", "gfx942", "loop.ds_read_b128 >= 16"),
        ("gemm", "gfx942", "no wmma"),
        ("vec_add", "gfx942", "spills == 0"),
        ("gemm", "gfx1100", "spills == 0"),
    ]
    assert run.status == 0


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("amdgcn.toml", RULES),
        ("amdgcn.toml", "[tool.amdgcn]" + IN_PYPROJECT.partition("[tool.amdgcn]")[2]),
        ("pyproject.toml", IN_PYPROJECT),
    ],
)
def test_the_nearest_rules_are_found(cli, write, monkeypatch, name, text):
    write(text, name)
    monkeypatch.chdir(write('[project]\nname = "inner"', "a/pyproject.toml").parent)
    assert (cli("check", KPACK2).status, cli("check", KPACK1).status) == (0, 1)


def test_the_search_ends_at_the_checkout(cli, write, monkeypatch):
    write(RULES, "amdgcn.toml")
    monkeypatch.chdir(write("gitdir: elsewhere", "inner/.git").parent)
    run = cli("check", KPACK2)
    assert (run.status, "there is no rule" in run.err) == (2, True)


def test_options_replace_a_found_file_and_add_to_a_named_one(cli, write):
    write(RULES, "amdgcn.toml")
    assert cli("check", KPACK1, "--require", "mfma").status == 0
    assert (
        len(cli("check", KPACK1, "--require", "mfma", "--rules", "amdgcn.toml", "--json").json["checks"]) == 4
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_rules_as_windows_saves_them(cli, write, encoding):
    write(RULES.replace("\n", "\r\n").encode(encoding), "amdgcn.toml")
    assert (cli("check", KPACK2).status, cli("check", KPACK1).status) == (0, 1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("forbid", "forbids", "r.toml:10: unknown key 'forbids'; did you mean 'forbid'?"),
        ("version", "verison", "r.toml:1: unknown key 'verison'; did you mean 'version'?"),
        ("version = 1", "require = []", "r.toml:1: unknown key 'require'; it belongs in a [[rules]] table"),
        ("version = 1", "version = 2", "only 'version = 1'"),
        ("version = 1", "version = true", "only 'version = 1'"),
        ('["wmma"]', '"wmma"', "r.toml:10: 'forbid' has to be a list of strings"),
        ('"gfx9*"', "942", "r.toml:8: 'target' has to be a string"),
        (">= 16", "=> 16", "r.toml:9: 'loop.ds_read_b128 => 16' is not a rule"),
        ("ds_read", "ds_raed", "r.toml:9: 'ds_raed_b128' is no instruction"),
        ('["spills == 0"]', "[]", "r.toml:3: this table has no rule"),
        ('"gemm*"', '"gemm', "not valid TOML"),
        (
            '"gemm*"',
            '"attn*"',
            "r.toml:6: no kernel matches 'attn*' on target 'gfx9*'; the input has gemm on",
        ),
        ('"gfx9*"', '"gfx950"', "r.toml:6: no kernel matches"),
        pytest.param(RULES, "", "no [[rules]] table", id="empty"),
        pytest.param(RULES, "a = " + "[" * 9999, "nested too deeply", id="deep"),
    ],
)
def test_a_mistake_is_an_error_with_its_place(cli, write, old, new, message):
    run = cli("check", KPACK2, "--rules", write(RULES.replace(old, new), "r.toml"))
    assert (run.status, run.err.count("\n")) == (2, 1)
    assert message in run.err


def test_rules_that_cannot_be_read(cli, write):
    assert "cannot read the rules" in cli("check", KPACK2, "--rules", "missing.toml").err
    assert "no [tool.amdgcn]" in cli("check", KPACK2, "--rules", write("", "pyproject.toml")).err


def test_choosing_kernels_leaves_the_tables_of_others_idle(cli, write):
    write(RULES, "amdgcn.toml")
    assert cli("check", KPACK2, VEC_ADD, "--kernel", "vec_add").status == 0
    write('[[rules]]\nkernel = "gemm"\nrequire = ["mfma"]', "amdgcn.toml")
    assert cli("check", KPACK2, VEC_ADD, "--kernel", "vec_add").status == 2
    assert "No rule applies to vec_add gfx942." in cli("check", KPACK2, VEC_ADD).out


def test_init_guards_what_the_build_has(cli, tmp_path):
    assert cli("check", "--init", KPACK2).status == 0
    general, own = tomllib.loads((tmp_path / "amdgcn.toml").read_text())["rules"]
    assert ("kernel" in general, "spills == 0" in general["require"]) == (False, True)
    assert (own["kernel"], own["target"]) == ("gemm", "gfx942")
    assert {"waves_per_simd >= 2", "main.lds_read_bits >= 102", "k_width >= 8"} <= set(own["require"])
    assert [cli("check", each).status for each in (KPACK2, KPACK1)] == [0, 1]


def test_init_lets_a_kernel_get_better(cli):
    cli("check", "--init", KPACK1)
    assert cli("check", KPACK2).status == 0


@pytest.mark.parametrize(
    "paths",
    [
        [SAMPLES / "logs" / "amdgcn_multi-t39.log"],
        [CORPUS / "gemm_spill-gfx942-t39", CORPUS / "gemm_lds_overflow-gfx942-t39", KPACK2, WMMA],
        [CASES / "text" / "hot_loop.s", CASES / "text" / "code_after_endpgm.s"],
    ],
)
def test_a_build_meets_its_own_first_rules(cli, paths):
    assert cli("check", "--init", *paths).status == 0
    assert cli("check", *paths).status == 0


def test_init_quotes_names(cli, write):
    path = write(snippet("ds_read_b128 v[0:3], v0\ns_endpgm", name='"k[0] *"'))
    assert (cli("check", "--init", path).status, cli("check", path).status) == (0, 0)


def test_init_overwrites_nothing_and_writes_nothing_from_bad_input(cli, write, tmp_path):
    assert cli("check", "--init", KPACK2, "missing.s").status == 2
    assert not (tmp_path / "amdgcn.toml").exists()
    rules = write(RULES, "amdgcn.toml")
    assert (cli("check", "--init", KPACK2).status, rules.read_text()) == (2, RULES)
    assert "[[rules]]" in cli("check", "--init", KPACK2, "--rules", "-").out


VALUES = [
    "1",
    "true",
    '"mfma"',
    '["mfma"]',
    "[1]",
    "[]",
    "{}",
    "[{}]",
    '[{require = ["mfma"]}]',
    "1979-05-27",
]
LINES = ["[[rules]]", "[rules]", "[tool]", "[tool.amdgcn]", "[[tool.amdgcn]]", "[[tool.amdgcn.rules]]"] + [
    f"{key} = {value}"
    for key in ("version", "rules", "kernel", "require", "tool", "amdgcn")
    for value in VALUES
]


@given(st.lists(st.sampled_from(LINES), max_size=4), st.sampled_from(["amdgcn.toml", "pyproject.toml"]))
def test_any_toml_gives_rules_or_our_error(lines, name):
    try:
        tables = parse_settings("\n".join(lines), name).tables
    except AmdgcnError as error:
        assert error.file == name
    else:
        assert all(table.rules for table in tables)
