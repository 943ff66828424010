"""Whether workers start depends on the speed of the machine, so no result may depend on them."""

import os
import shutil
import subprocess
import sys

import pytest

from support import CORPUS, corpus_file

BUILDS = ["vec_add-gfx950-t39", "gemm_f16_kp2_n16-gfx942-t39", "gluon_gemm_plain-gfx942-t39"]
PROGRAM = """
from amdgcn_tools.cli import main, workers
workers._cores = lambda: {cores}
workers._MIN_SECONDS_PER_WORKER, workers._MIN_INSTRUCTIONS_PER_WORKER, workers._IMPORT_SECONDS = 1e-9, 1, 0
exit(main.main())
"""


def _outcome(cores, command, path, folder, cache=None):
    """The status, the two streams and the files that were written."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    environment = os.environ | {"COLUMNS": "80"}
    if cache:
        environment |= {"AMDGCN_NO_CACHE": "0", "AMDGCN_CACHE_DIR": str(cache)}
    words = [path if word == "INPUT" else word for word in command.split()]
    program = [sys.executable, "-c", PROGRAM.format(cores=cores), *words]
    done = subprocess.run(program, capture_output=True, text=True, cwd=folder, env=environment)
    files = {each.name: each.read_bytes() for each in folder.iterdir()}
    return done.returncode, done.stdout, done.stderr, files


@pytest.mark.parametrize("is_one_file", [False, True], ids=["many files", "one file"])
@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("report INPUT", 0),
        ("report INPUT --csv", 0),
        ("report INPUT --html page.html", 0),
        ("cfg INPUT -f dot -o graph", 0),
        ("occupancy INPUT", 0),
        ("audit INPUT", 0),
        ("pressure INPUT -o plot", 0),
        ("banks INPUT --svg worst.svg", 0),
        ("memory INPUT --svg worst.svg", 0),
        ("cycles INPUT -o timeline", 0),
        ("hazards INPUT", 0),
        ("check INPUT --require vgprs<8", 1),
        ("check INPUT --init", 0),
        ("diff INPUT INPUT", 0),
        ("run INPUT --kernel vec_add --grid 1", 2),
    ],
)
def test_workers_change_no_result(tmp_path, write, command, status, is_one_file):
    if is_one_file:
        path = write("".join(corpus_file(name).read_text() for name in BUILDS * 2), "in/build.log")
    else:
        for place, name in enumerate(BUILDS * 2):
            for file in (CORPUS / name).iterdir():
                path = write(file.read_bytes(), f"in/{place}/{file.name}").parents[1]
    alone = _outcome(1, command, path, tmp_path / "out")
    assert alone[0] == status
    for _ in ("an empty cache", "a full one"):
        assert _outcome(2, command, path, tmp_path / "out", tmp_path / "cache") == alone
