import json
import os
from dataclasses import dataclass

import pytest
from hypothesis import settings

from amdgcn_tools.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# For this process and all that it starts. The tests of the cache switch it on, in a folder of their own.
os.environ["AMDGCN_NO_CACHE"] = "1"


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def kernel(self):
        (only,) = self.json["kernels"]
        return only

    @property
    def words(self):
        """Standard output with line breaks and padding folded away."""
        return " ".join(self.out.split())


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run `amdgcn ARGUMENTS` in this process, at 80 columns."""
    monkeypatch.setenv("COLUMNS", "80")

    def run(*arguments, entry=main):
        status = entry([str(argument) for argument in arguments])
        return Run(status, *capsys.readouterr())

    return run


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a scratch file, and return its path."""

    def write_file(content, name="k.s"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("AMDGCN_TEST_NO_SKIPS"):
        report.outcome = "failed"
    return report
