import os
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import pytest

from support import PROGRAMS, triton_environment


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """Run one of our commands, or Python, or pytest, with that version of Triton."""
    if find_spec("torch") is None:
        pytest.skip("torch is not installed")
    cache = tmp_path_factory.mktemp("cache")

    def run(version, program, *arguments, cwd=None, **variables):
        commands = {
            "python": [sys.executable],
            "pytest": [sys.executable, "-m", "pytest", "-p", "no:cacheprovider"],
        }
        command = commands.get(program, [Path(sysconfig.get_path("scripts"), program)])
        environment = triton_environment(version, cache) | {"COLUMNS": "80"} | variables
        environment["PYTHONPATH"] += os.pathsep + str(PROGRAMS)
        del environment["PYTEST_CURRENT_TEST"]
        return subprocess.run(
            [*command, *map(str, arguments)], env=environment, capture_output=True, text=True, cwd=cwd
        )

    return run
