"""Runs the manual.

Every `$ amdgcn...` line of a console block is run by bash, in order, in one scratch folder per page that
holds `samples/`. It has to exit 0, or N if it ends with `# exits N`. The lines shown under it have to
appear in its output at 80 columns, in that order. `...` stands for anything. A page that runs a script
gets Triton 3.9.
"""

import os
import re
import shutil
import subprocess
import sysconfig
from dataclasses import dataclass
from importlib.util import find_spec

import pytest

from support import ROOT, SAMPLES, triton_environment

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CONSOLE_BLOCK = re.compile(r"^ *```console\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
RUNS_A_SCRIPT = re.compile(r"amdgcn(-occ| tune) ")
FENCED_BLOCK = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)


@dataclass
class Example:
    command: str
    shown: list[str]

    @property
    def status(self):
        found = re.search(r"# exits (\d+)$", self.command)
        return int(found[1]) if found else 0


def examples(markdown):
    found = []
    for block in CONSOLE_BLOCK.findall(markdown):
        for entry in re.split(r"^ *\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
            command, *shown = entry.splitlines()
            if command.startswith("amdgcn"):
                found.append(Example(command.strip(), shown))
    return found


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"^#+ (.*)", FENCED_BLOCK.sub("", target.read_text()), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def first_missing_line(shown, output):
    remaining = (" ".join(line.split()) for line in output.splitlines())
    for line in shown:
        parts = [" ".join(part.split()) for part in line.split("...")]
        pattern = re.compile(".*".join(map(re.escape, parts)))
        if any(parts) and not any(pattern.fullmatch(each) for each in remaining):
            return line
    return None


def run_examples(markdown, folder):
    inherited = os.environ
    if any(RUNS_A_SCRIPT.match(example.command) for example in examples(markdown)):
        if find_spec("torch") is None:
            pytest.skip("torch is not installed")
        inherited = triton_environment("3.9", folder / "cache")
    environment = {
        **inherited,
        "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"],
        "COLUMNS": "80",
        "PYTHONUNBUFFERED": "1",  # keeps results and messages in the order that a terminal shows
    }
    for example in examples(markdown):
        done = subprocess.run(
            ["bash", "-c", example.command],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        transcript = f"$ {example.command}\n{done.stdout}"
        assert done.returncode == example.status, f"exit status {done.returncode}\n{transcript}"
        missing = first_missing_line(example.shown, done.stdout)
        assert missing is None, f"the output lacks: {missing}\n{transcript}"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page.read_text())], ids=lambda page: page.name
)
def test_examples_print_what_the_page_shows(page, tmp_path):
    shutil.copytree(SAMPLES, tmp_path / "samples")
    run_examples(page.read_text(), tmp_path)


@pytest.mark.parametrize(
    "page", [*PAGES, SAMPLES / "README.md"], ids=lambda page: str(page.relative_to(ROOT))
)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCED_BLOCK.sub("", page.read_text()))
    links = [link for link in re.findall(r"\]\(([^)\s]+)\)", prose) if "://" not in link]
    assert [link for link in links if not leads_somewhere(link, page)] == []


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        ("$ amdgcn occupancy missing.s", "exit status 2"),
        ("$ amdgcn --version  # exits 1", "exit status 0"),
        ("$ amdgcn --version\namdgcn-tools ... beta", "lacks: amdgcn-tools ... beta"),
    ],
)
def test_a_wrong_example_fails(block, complaint, tmp_path):
    with pytest.raises(AssertionError, match=complaint):
        run_examples(f"```console\n{block}\n```\n", tmp_path)


def test_shown_lines_are_whole_and_in_order():
    output = "one  two\nthree\nfour\n"
    assert first_missing_line(["one ...", "...", "four"], output) is None
    assert first_missing_line(["one"], output) == "one"
    assert first_missing_line(["four", "three"], output) == "three"
