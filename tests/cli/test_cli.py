"""How the process ends when its surroundings fail, and on input of an extreme shape."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from support import CORPUS, corpus_file, graph_snippet, snippet

AMDGCN = [sys.executable, "-m", "amdgcn_tools"]
GEMM = corpus_file("gemm_f16_kp2_n16-gfx942-t39")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's signals and limits")


def start(*arguments, **options):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*AMDGCN, *map(str, arguments)], **streams | options)


@on_linux
@pytest.mark.parametrize("copies", [1, 4], ids=["alone", "with workers"])
def test_ctrl_c_ends_quietly(copies):
    options = {
        "env": {**os.environ, "PYTHONUNBUFFERED": "1"},
        "start_new_session": True,
        # A shell's background job ignores SIGINT, and its children would too.
        "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    }
    with start("report", "--json", *[CORPUS] * copies, **options) as process:
        for _ in range(copies):  # workers start after the first file
            process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        _, messages = process.communicate()
    assert (process.returncode, messages) == (130, b"")


# With two cores assumed, so that there are workers on any machine.
WITH_WORKERS = "from amdgcn_tools.cli import main, workers; workers._cores = lambda: 2; exit(main.main())"


@on_linux
@pytest.mark.parametrize(
    ("victim", "number", "status", "message"),
    [
        ("worker", "SIGKILL", 2, b"a worker process was killed"),
        ("parent", "SIGTERM", 143, b""),
        ("parent", "SIGKILL", -9, b""),
    ],
)
def test_a_signal_ends_the_run_and_all_its_workers(victim, number, status, message):
    command = [sys.executable, "-u", "-c", WITH_WORKERS, "report", "--json", *[CORPUS] * 4]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        workers = next(found for _ in process.stdout if (found := children.read_text().split()))
        os.kill(int(workers[0]) if victim == "worker" else process.pid, getattr(signal, number))
        _, messages = process.communicate(timeout=120)  # which returns once no worker holds the pipes
    assert (process.returncode, len(messages.splitlines())) == (status, bool(message))
    assert message in messages


@on_linux
@pytest.mark.parametrize(
    ("closed", "path", "status", "message"),
    [(0, "-", 2, b"amdgcn: -: cannot read it"), (1, GEMM, 2, b"amdgcn: cannot write"), (0, GEMM, 0, b"")],
)
def test_a_closed_stream_is_one_line(closed, path, status, message):
    with start("occupancy", path, preexec_fn=lambda: os.close(closed)) as process:
        _, messages = process.communicate()
    assert (process.returncode, len(messages.splitlines())) == (status, bool(message))
    assert messages.startswith(message)


@on_linux
def test_messages_stay_out_of_the_result_when_standard_error_is_closed():
    with start("occupancy", "--json", GEMM, "missing.s", preexec_fn=lambda: os.close(2)) as process:
        result, _ = process.communicate()
    assert (process.returncode, len(json.loads(result)["errors"])) == (2, 1)


@on_linux
@pytest.mark.parametrize(
    "command", [["audit"], ["report", "--json"], ["occupancy", "--details"]], ids=" ".join
)
def test_a_closed_pipe_ends_quietly(command):
    with start(*command, CORPUS, CORPUS) as process:
        process.stdout.close()
        messages = process.stderr.read()
    assert (process.returncode, messages) == (141, b"")


@on_linux
def test_a_terminal_gets_a_progress_bar_and_the_result_stays_clean(tmp_path):
    reader, terminal = os.openpty()
    result, shown = tmp_path / "result.json", b""
    options = {"stderr": terminal, "env": {**os.environ, "TERM": "xterm"}}
    with result.open("w") as out, start("occupancy", "--json", CORPUS, CORPUS, stdout=out, **options):
        os.close(terminal)
        with suppress(OSError):  # how a terminal says that its last writer has gone
            while chunk := os.read(reader, 4096):
                shown += chunk
    os.close(reader)
    assert b"Reading kernels" in shown
    assert len(json.loads(result.read_text())["kernels"]) == 2 * 66


@on_linux
def test_a_full_disk_is_one_line():
    with open("/dev/full", "w") as full, start("report", GEMM, stdout=full) as process:
        messages = process.stderr.read()
    assert (process.returncode, messages) == (
        2,
        b"amdgcn: cannot write the result: No space left on device\n",
    )


@pytest.mark.parametrize(
    "command",
    [
        ["cfg", "-o"],
        ["pressure", "-o"],
        ["banks", "--svg"],
        ["report", "--html"],
        ["report", "--save"],
        ["check", "--require", "mfma", "--junit"],
    ],
    ids=" ".join,
)
def test_an_unwritable_output_is_one_line(cli, write, command):
    file = write("precious", "not-a-folder")
    run = cli(*command, file / "out", GEMM)
    assert (run.status, len(run.err.splitlines()), file.read_text()) == (2, 1, "precious")
    assert "cannot write" in run.err


def test_each_kernel_pattern_has_to_match(cli):
    run = cli("check", GEMM, "--kernel", "gemm", "--kernel", "gem", "--require", "vgprs > 0")
    assert (run.status, run.err.count("no kernel matches"), "matches 'gem'" in run.err) == (2, 1, True)


BODY = "ds_read_b64 v[4:5], v0\nv_mfma_f32_16x16x16_f16 v[8:11], v[4:5], v[4:5], v[8:11]"
DEPTH = 1200  # past Python's limit on recursion


@pytest.mark.parametrize(
    ("successors", "loops"),
    [
        (
            [*([n + 1] for n in range(DEPTH)), *([DEPTH - 1 - n, DEPTH + n + 1] for n in range(DEPTH)), []],
            DEPTH,
        ),
        ([*([(7 * n + 5) % DEPTH, n + 1] for n in range(DEPTH)), []], None),
    ],
    ids=["deep nest", "irreducible"],
)
def test_extreme_control_flow_gets_a_report(cli, write, successors, loops):
    kernel = cli("report", "--json", "--workgroup-size", 64, write(graph_snippet(successors, BODY))).kernel
    assert kernel["mnemonics"]["ds_read_b64"] == len(successors)
    if loops:
        assert max(loop["depth"] for loop in kernel["loops"]) == loops
    else:
        assert kernel["cfg"]["irreducible_regions"] > 0


def test_an_operand_with_very_many_possible_loads_is_unknown(cli, write):
    reads = "".join(f"s_cbranch_scc1 .L{n}\nds_read_b64 v[4:5], v0\n.L{n}:\n" for n in range(100))
    code = f"global_load_dwordx2 v[4:5], v[2:3], off\n{reads}{BODY.splitlines()[1]}\ns_endpgm"
    operand = cli("audit", "--json", write(snippet(code))).kernel["matrix_operands"]["src0"]
    assert (operand["source"], "limit reached" in operand["unknown"]) == (None, True)
