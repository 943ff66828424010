"""JUnit, SARIF, annotations and Markdown, each read back as its consumer would."""

import json
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from support import snippet

RULES = ["--require", "ds_read_b64", "--require", "ds_read_b128", "--require", "spills == 0"]
ODD_NAME = "<b>&|`@a[x](y)%0A::"
ODD_FILE = "a b,c:%.py"


@pytest.fixture
def kernel(write, tmp_path, monkeypatch):
    """One rule of RULES passes on it, one fails at line 20 of its source, and one is undecided."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)

    def build(name="k", source="k.py", read_at="1 20"):
        files = f'.file 1 "{tmp_path}/src" "{source}"\n.file 2 "/usr/lib/triton" "standard.py"'
        code = f"{files}\n.loc 1 10 0\ns_nop 0\n.loc {read_at} 0\nds_read_b64 v[0:1], v0\ns_endpgm"
        return write(snippet(code, name=f'"{name}"')).name

    return build


def test_junit(cli, kernel, tmp_path):
    run = cli("check", kernel(), "missing.s", *RULES, "--junit", "out/r.xml")
    root = ElementTree.parse(tmp_path / "out" / "r.xml").getroot()
    assert [(case.get("name"), [child.tag for child in case]) for case in root[0]] == [
        ("ds_read_b64 > 0", []),
        ("ds_read_b128 > 0", ["failure"]),
        ("spills == 0", ["error"]),
    ]
    assert (root[0][1].get("file"), root[0][1].get("line")) == ("src/k.py", "20")
    assert "missing.s" in root[1].find("testcase/error").get("message")
    assert [root.get(count) for count in ("tests", "failures", "errors")] == ["4", "1", "2"]
    assert (run.status, "FAILED" in run.out) == (2, True)


def test_junit_tells_namesakes_apart_and_keeps_names_as_text(cli, kernel):
    path = kernel(ODD_NAME)
    root = ElementTree.fromstring(cli("check", path, path, "\x01.s", *RULES, "--junit", "-").out)
    assert [suite.get("name") for suite in root] == [f"{ODD_NAME} gfx942", f"{ODD_NAME} gfx942 #2", "input"]


def test_sarif(cli, kernel):
    log = cli("check", kernel(source=ODD_FILE), *RULES, "--sarif", "-").json
    (run,) = log["runs"]
    failed, undecided = run["results"]
    place = failed["locations"][0]["physicalLocation"]
    assert (log["version"], len(run["tool"]["driver"]["rules"])) == ("2.1.0", 3)
    assert (failed["ruleId"], failed["level"], undecided["level"]) == ("ds_read_b128 > 0", "error", "error")
    assert (place["artifactLocation"]["uri"], place["region"]) == (
        "src/a%20b%2Cc%3A%25.py",
        {"startLine": 20},
    )
    assert run["invocations"][0]["executionSuccessful"] is True


def test_sarif_has_bad_input_and_no_links_from_names(cli, kernel):
    (run,) = cli("check", kernel(ODD_NAME), "missing.s", *RULES, "--sarif", "-").json["runs"]
    unread = run["results"][0]
    assert run["invocations"][0]["executionSuccessful"] is True  # or GitHub refuses the whole upload
    assert unread["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "missing.s"
    rules = {rule["id"]: rule for rule in run["tool"]["driver"]["rules"]}
    for result in run["results"]:
        texts = (
            rules[result["ruleId"]][key]["text"] for key in ("shortDescription", "fullDescription", "help")
        )
        assert all(0 < len(text) <= 1024 for text in texts)
    assert r"\[x\](y)" in run["results"][1]["message"]["text"]


def annotations(output):
    found = []
    for line in output.splitlines():
        if line.startswith("::"):
            properties, _, message = line.removeprefix("::error ").partition("::")
            pairs = (pair.split("=", 1) for pair in properties.split(","))
            found.append({name: unquote(value) for name, value in pairs} | {"message": unquote(message)})
    return found


def test_annotations_are_on_the_source_line(cli, kernel):
    failed, undecided = annotations(cli("check", kernel(ODD_NAME, ODD_FILE), *RULES, "--github").out)
    assert (failed["file"], failed["line"], failed["title"]) == (
        f"src/{ODD_FILE}",
        "20",
        f"{ODD_NAME} gfx942",
    )
    assert failed["message"].startswith("expected ds_read_b128 > 0, found 0 ds_read_b128, but 1 ds_read_b64")
    assert undecided["line"] == "10"


def test_annotation_paths_start_at_the_workspace(cli, kernel, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path.parent))
    assert (
        annotations(cli("check", kernel(), *RULES, "--github").out)[0]["file"] == f"{tmp_path.name}/src/k.py"
    )


def test_inlined_library_code_is_annotated_on_the_kernel(cli, kernel):
    failed = annotations(cli("check", kernel(read_at="2 99"), *RULES, "--github").out)[0]
    assert (failed["file"], failed["line"]) == ("src/k.py", "10")
    assert "standard.py:99" in failed["message"]


@pytest.mark.usefixtures("kernel")
def test_with_no_source_lines_the_assembly_is_annotated(cli, write):
    path = write(snippet("s_nop 0\nds_read_b64 v[0:1], v0\ns_endpgm"))
    failed = annotations(cli("check", path, *RULES, "--github").out)[0]
    assert (failed["file"], failed["line"]) == ("k.s", "6")


def test_markdown_keeps_names_as_text(cli, kernel):
    text = cli("check", kernel(ODD_NAME), *RULES, "--markdown", "-").out
    tokens = MarkdownIt("commonmark").enable("table").parse(text)
    inline = [child for token in tokens for child in token.children or []]
    assert [each.content for each in inline if each.type == "code_inline"].count(f"{ODD_NAME} gfx942") == 3
    assert {each.type for each in inline} == {"text", "code_inline", "strong_open", "strong_close"}
    assert "1 kernel: 1 passed, 1 failed, 1 undecided" in text


def test_json(cli, kernel):
    checks = cli("check", kernel(), *RULES, "--json").json["checks"]
    assert [(each["status"], each["found"]) for each in checks] == [
        ("passed", 1),
        ("failed", 0),
        ("undecided", None),
    ]
    assert checks[1]["source"]["line"] == 20


def test_one_run_writes_every_format(cli, kernel, tmp_path):
    cli("check", kernel(), *RULES, "--junit", "r.xml", "--sarif", "r.sarif", "--markdown", "r.md")
    assert json.loads((tmp_path / "r.sarif").read_text())["runs"]
    assert (tmp_path / "r.xml").read_text().startswith("<?xml")
    assert (tmp_path / "r.md").read_text().startswith("## amdgcn check")


def test_a_run_with_no_result_leaves_the_old_file(cli, write):
    old = write("old", "r.xml")
    assert (cli("check", "missing.s", *RULES, "--junit", old).status, old.read_text()) == (2, "old")
