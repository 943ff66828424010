"""`keep_best` and `capture` do no harm beside Triton's real AMD driver."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support import PROGRAMS, llvm_tool, triton_environment


@pytest.mark.parametrize("version", ["3.4", "3.9"])
def test_on_a_mock_runtime(run, tmp_path, version):
    headers = Path(triton_environment(version, tmp_path)["PYTHONPATH"], "triton/backends/amd/include")
    if (compiler := shutil.which("gcc")) is None:
        pytest.skip("gcc is not on PATH")
    folder, library = PROGRAMS / "real_driver", tmp_path / "libamdhip64.so"
    subprocess.run(
        [compiler, "-shared", "-fPIC", "-I", headers, folder / "mock.c", "-o", library], check=True
    )
    paths = {"TRITON_LIBHIP_PATH": str(library), "TRITON_HIP_LLD_PATH": llvm_tool("ld.lld")}
    done = run(version, "pytest", folder / "real_driver_tests.py", **paths)
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout + done.stderr
