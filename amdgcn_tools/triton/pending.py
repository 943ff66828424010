"""The launches that have not run yet. One runs when the program needs what it writes, and may never have to.

A launch refers to versions of storages. While nothing else changes a storage, its version is the storage
itself. Before something does, the launches that wait are given a copy, so each still gets the inputs that it
was launched with, and what it writes no longer reaches the program.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from threading import RLock
from typing import Any

from msgspec import Struct

from amdgcn_tools.triton.policy import current_policy, program_line, stop
from amdgcn_tools.triton.storages import copy_of, is_exposed

# Dead launches are dropped when the queue has doubled, in number or in bytes, and is above these.
_FEW_LAUNCHES, _FEW_BYTES = 16, 64 << 20
_SMALL_BYTES = 8 << 20


class Failure(Struct, frozen=True):
    reason: str  # completes "KERNEL ...", such as "cannot run: ..."
    is_fault: bool = False


@dataclass(eq=False)
class _Version:
    storage: Any


@dataclass(eq=False)
class _Launch:
    name: str
    place: str
    run: Callable[[Mapping[int, Any]], Failure | None]
    versions: dict[int, _Version]  # by the `id` of the storage that the program passed
    writes: set[_Version]
    failure: Failure | None = None  # then it stays, as its outputs are unknown for good


_lock = RLock()
_queue: list[_Launch] = []  # oldest first
_current: dict[int, _Version] = {}  # by the `id` of the program's storage
_written: set[_Version] = set()  # by any launch of the queue
guards: list[Callable[[], None]] = []  # each is called after a launch, if some wait
_sweep_above = [_FEW_LAUNCHES, _FEW_BYTES]


def is_idle() -> bool:
    return not _queue


def awaited_storages() -> list[Any]:
    """Those that a launch has yet to write."""
    return [version.storage for version in _current.values() if version in _written]


@contextmanager
def unwatched() -> Iterator[None]:
    """What we do with tensors ourselves is not a read by the program."""
    with _lock, ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.enter_context(torch._C.DisableTorchFunction())
            stack.enter_context(torch._C._DisableTorchDispatch())
        yield


def _keep_only(launches: list[_Launch]) -> None:
    _queue[:] = launches
    used = {version for launch in launches for version in launch.versions.values()}
    for key in [key for key, version in _current.items() if version not in used]:
        del _current[key]
    written = {version for launch in launches for version in launch.writes}
    _written.update(written)  # in two steps, as other threads look at it with no lock
    _written.intersection_update(written)


def _needed_for(versions: Iterable[_Version], launches: list[_Launch]) -> list[_Launch]:
    """The launches that write these versions, and in turn those that write their inputs."""
    wanted, needed = set(versions), []
    for launch in reversed(launches):
        if not wanted.isdisjoint(launch.writes):
            needed.append(launch)
            wanted.update(launch.versions.values())
    return needed[::-1]


def _give_copy(version: _Version, launches: Iterable[_Launch]) -> None:
    users = [launch for launch in launches if version in launch.versions.values()]
    copy = _Version(copy_of(version.storage)) if users else version
    for launch in users:
        launch.versions = {key: copy if own is version else own for key, own in launch.versions.items()}
        launch.writes = {copy if own is version else own for own in launch.writes}


def _run(needed: list[_Launch]) -> _Launch | None:
    """Run them in order, and return the first that fails."""
    chosen, done, passed_over = set(needed), set[_Launch](), list[_Launch]()
    try:
        for launch in _queue:
            if launch not in chosen:
                passed_over.append(launch)
                continue
            if launch.failure is None:
                for version in launch.writes:
                    _give_copy(version, passed_over)
                launch.failure = Failure("was interrupted")
                launch.failure = launch.run({key: own.storage for key, own in launch.versions.items()})
            if launch.failure:
                return launch
            done.add(launch)
        return None
    finally:
        _keep_only([launch for launch in _queue if launch not in done])


def before_read(storage: Any) -> None:
    """Bring a storage up to date, or stop the program."""
    __tracebackhide__ = True
    if _current.get(id(storage)) not in _written:
        return
    with unwatched():
        version = _current.get(id(storage))
        failed = _run(_needed_for([version], _queue)) if version else None
    if failed and failed.failure:
        stop(
            f"{program_line()}: this needs the result of {failed.name}, launched at {failed.place}, "
            f"which {failed.failure.reason}",
            failed.failure.is_fault,
        )


def before_overwrite(storage: Any) -> None:
    """The launches that wait let go of a storage. If some of its bytes are to stay, read it first."""
    if id(storage) not in _current:
        return
    with unwatched():
        if version := _current.pop(id(storage), None):
            _keep_only(_live_launches())
            _give_copy(version, _queue)
            _keep_only(_queue)


def _live_launches() -> list[_Launch]:
    """Those whose results the program can still come to read: it has a tensor that they write."""
    torch = sys.modules.get("torch")
    held = (
        version
        for version in _current.values()
        if torch and torch._C._storage_Use_Count(version.storage._cdata) > 1  # one is ours
    )
    return _needed_for(held, _queue)


def _size() -> list[int]:
    return [len(_queue), sum(version.storage.nbytes() for version in _current.values())]


def run_if_small() -> None:
    """For the end of a `capture`, where results that cost little are better made than guarded."""
    with unwatched():
        _keep_only(_live_launches())
        for version in list(_current.values()) if _size()[1] <= _SMALL_BYTES else ():
            _run(_needed_for([version], _queue))


def leave_inputs() -> None:
    """For when torch is not watched: no launch depends any longer on a storage that it only reads."""
    with unwatched():
        _keep_only(_live_launches())
        for version in [version for version in _current.values() if version not in _written]:
            before_overwrite(version.storage)


def submit(
    name: str,
    place: str,
    run: Callable[[Mapping[int, Any]], Failure | None],
    reads: list[Any],
    writes: list[Any],
) -> None:
    """Run a launch now or later. `run` gets the storages to use, by the `id` of those given here."""
    __tracebackhide__ = True
    policy = current_policy()
    with unwatched():
        versions = {id(each): _current.setdefault(id(each), _Version(each)) for each in reads + writes}
        launch = _Launch(name, place, run, versions, {versions[id(each)] for each in writes})
        has_to_run = policy.runs == "at once" or any(map(is_exposed, writes))
        earlier = _queue.copy() if has_to_run or policy.runs != "when read" else None
        _queue.append(launch)
        _written.update(launch.writes)
        failed = None if earlier is None else _run([*_needed_for(versions.values(), earlier), launch])
        for each in filter(is_exposed, reads):
            before_overwrite(each)
        if any(size > limit for size, limit in zip(_size(), _sweep_above, strict=True)):
            _keep_only(_live_launches())
            count, size = _size()
            _sweep_above[:] = max(2 * count, _FEW_LAUNCHES), max(2 * size, _FEW_BYTES)
    for guard in guards if _queue else ():
        guard()
    if failed and failed.failure:
        subject = name if failed is launch else f"{name} needs the result of {failed.name}, which"
        message = f"{place}: {subject} {failed.failure.reason}"
        if has_to_run or failed.failure.is_fault:
            stop(message, failed.failure.is_fault)
        policy.on_wait(message)
