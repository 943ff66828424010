import json
from importlib.util import find_spec
from pathlib import Path

import pytest

from support import run_with_triton

RUN_AND_REPORT = """
import contextlib, io, json, runpy, sys, amdgcn_tools
with amdgcn_tools.capture(target="gfx942") as kernels, contextlib.redirect_stdout(io.StringIO()) as names:
    runpy.run_path(sys.argv[1])
print(json.dumps(dict(zip(names.getvalue().split(), (each.to_json() for each in kernels), strict=True))))
"""


@pytest.fixture(scope="session")
def report_launches(tmp_path_factory):
    """Runs a script of this folder. Gives the report of each kernel, by the name that the script prints."""
    if find_spec("torch") is None:
        pytest.skip("torch is not installed")

    def report(script):
        cache, path = tmp_path_factory.mktemp("cache"), Path(__file__).with_name(script)
        return json.loads(run_with_triton("3.9", cache, "-c", RUN_AND_REPORT, path))

    return report
