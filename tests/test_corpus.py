"""Every Triton sample against `samples/truth.json`, which was derived from the machine code."""

import json
import re

import pytest

from support import CORPUS, SAMPLES, corpus_file

TRUTH = json.loads((SAMPLES / "truth.json").read_text())
MEMORY_OR_MATRIX = re.compile(r"(ds|global|buffer|flat|scratch|tensor|v_mfma|v_smfmac|v_wmma)_")


def memory_and_matrix(mnemonics):
    return {name: count for name, count in mnemonics.items() if MEMORY_OR_MATRIX.match(name)}


def test_truth_covers_every_sample():
    assert sorted(TRUTH) == sorted(folder.name for folder in CORPUS.iterdir())
    assert len(TRUTH) == 66


def test_the_compiler_is_too_high_as_often_as_the_docs_say():
    figures = [truth["occupancy"] for truth in TRUTH.values()]
    assert sum(each["compiler"] > each["waves_per_simd"] for each in figures) == 24


@pytest.mark.parametrize("entry", TRUTH)
def test_resources_and_occupancy(cli, entry):
    run, truth = cli("occupancy", "--json", corpus_file(entry)), TRUTH[entry]
    assert (run.status, run.err) == (0, "")
    kernel = run.kernel
    assert (kernel["name"], kernel["target"]) == (truth["name"], truth["target"])
    for section in ("resources", "occupancy"):
        assert {key: kernel[section][key] for key in truth[section]} == truth[section]
    differs = truth["occupancy"]["compiler"] != truth["occupancy"]["waves_per_simd"]
    assert bool(kernel["occupancy"]["compiler_differs"]) == differs


@pytest.mark.parametrize("entry", TRUTH)
def test_control_flow_and_counts(cli, entry):
    truth = TRUTH[entry]
    graph, audit = (cli(command, "--json", corpus_file(entry)).kernel for command in ("cfg", "audit"))
    assert {key: graph["cfg"][key] for key in truth["cfg"]} == truth["cfg"]
    assert memory_and_matrix(audit["mnemonics"]) == truth["mnemonics"]
    loops = [
        {"depth": loop["depth"], "mnemonics": memory_and_matrix(loop["mnemonics"])} for loop in audit["loops"]
    ]
    assert loops == truth["loops"]
