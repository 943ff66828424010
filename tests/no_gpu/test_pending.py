"""The queue of launches, with NumPy functions for kernels. The oracle is the same program with no queue."""

import random

import pytest

torch = pytest.importorskip("torch")

from amdgcn_tools.triton import pending  # noqa: E402
from amdgcn_tools.triton.device import find_device  # noqa: E402
from amdgcn_tools.triton.policy import Policy, Stopped, following  # noqa: E402
from amdgcn_tools.triton.tensors import stand_in_torch  # noqa: E402


def launch(source, out, ran, failure=None):
    """out = 3 * out + source + 1, later."""
    with pending.unwatched():
        storages = source.untyped_storage(), out.untyped_storage()
    keys = [*map(id, storages)]

    def run(given):
        ran.append(keys)
        a, b = (torch.empty(0, dtype=torch.int64).set_(given[key]) for key in keys)
        b.copy_(3 * b + a + 1)
        return failure

    pending.submit("step", "here", run, [storages[0]], [storages[1]])


@pytest.fixture
def stand_in():
    with following(Policy()), stand_in_torch(find_device("gfx942")):
        yield


def random_program(seed, launch):
    draw, seen, arrays = random.Random(seed), [], []
    tensors = [torch.arange(4) * place for place in range(5)]
    for _ in range(60):
        a, b = draw.choice(tensors), draw.choice(tensors)
        match draw.choices(range(9), [12, 2, 2, 2, 2, 2, 2, 0.3, 1])[0]:
            case 0:
                launch(a, b)
            case 1:
                seen.append(a[1:].tolist())
            case 2:
                a.fill_(draw.randrange(9))
            case 3:
                a[2] = 7
            case 4:
                a.add_(b)
            case 5:
                a.copy_(b)
            case 6:
                tensors[draw.randrange(5)] = torch.zeros_like(a)
            case 7:
                arrays.append(a.numpy())
            case 8:
                for each in arrays:
                    each[0] += 1
                    seen.append(each.tolist())
    return [*seen, *(each.tolist() for each in tensors)]


@pytest.mark.parametrize("seed", range(4))
def test_waiting_changes_no_value(seed):
    seeds, ran, launched = range(50 * seed, 50 * seed + 50), [], []

    def at_once(a, b):
        launched.append(b.copy_(3 * b + a + 1))

    expected = [random_program(each, at_once) for each in seeds]
    with following(Policy()), stand_in_torch(find_device("gfx942")):
        assert [random_program(each, lambda a, b: launch(a, b, ran)) for each in seeds] == expected
    assert 0 < len(ran) < 0.9 * len(launched)


def test_only_what_is_read_runs(stand_in):
    x, y, z, ran = *(torch.ones(4, dtype=torch.int64, device="cuda") for _ in range(3)), []
    launch(x, y, ran)
    launch(x, z, ran)
    x.mul_(10)
    assert (x.sum(), y.shape, y.data[::2].stride(), torch.zeros_like(y).sum(), ran) == (40, (4,), (2,), 0, [])
    assert (y.tolist(), len(ran)) == ([5] * 4, 1)


def test_launches_that_nobody_can_read_hold_no_memory(stand_in):
    x, y, ran = torch.ones(4, dtype=torch.int64), torch.ones(4, dtype=torch.int64), []
    for _ in range(500):
        launch(x, torch.empty_like(x), ran)
        launch(x, y.zero_(), ran)
    assert len(pending._queue) < 40
    assert (y.tolist(), len(ran)) == ([2] * 4, 1)


def test_what_follows_from_a_failure_stays_unknown_until_it_is_overwritten(stand_in):
    x, y, z, ran = *(torch.ones(4, dtype=torch.int64) for _ in range(3)), []
    launch(x, y, ran, pending.Failure("cannot run"))
    launch(y, z, ran)
    for read in (z.tolist, y.tolist, z.tolist, y[:2].zero_):
        with pytest.raises(Stopped, match="the result of step, launched at here, which cannot run"):
            read()
    assert (y.zero_().tolist(), len(ran)) == ([0] * 4, 1)
    with pytest.raises(Stopped):
        z.tolist()
