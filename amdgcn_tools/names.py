"""Names for people: long C++ names cut to what tells them apart, and what tells namesakes apart.

    void ck::gemm<ck::Tile<256, 128, 64>, ck::half_t, true, ...>(ck::Args)
    void ck::gemm<ck::Tile<256, 256, 64>, ck::half_t, true, ...>(ck::Args)

become `gemm<128, ...>` and `gemm<256, ...>`.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import PurePath
from typing import TypeVar

from msgspec.structs import replace

from amdgcn_tools.model import Function

Item = TypeVar("Item")

_MAX_NAME_CHARS, _MAX_STEM_CHARS, _MAX_SETTINGS_CHARS = 40, 64, 32
_WORD_CHARS = (40, 20, 15, 11, 8)
# Triton names a cache folder after a hash of 52 characters or more. Its start is enough to find it.
_HASH_CHARS, _SHOWN_HASH_CHARS = 32, 8
_HASH = re.compile(r"[A-Z0-9]*|[0-9a-f]{32,}")  # base32, or hex
_NOISE = re.compile(r"^void |\(anonymous namespace\)::|(?<=[<( ])\([\w:]+\)(?=-?\d)|(?<=\d)[ul]+\b")
_NAMESPACE = re.compile(r"\b\w+::")
_Words = dict[tuple[int, ...], str]  # the parts of a name, by their place in its brackets


def without_code(function: Function) -> Function:
    """What names and places a kernel, small enough to keep for thousands of kernels."""
    return Function(
        function.name, function.file, function.line, (), {}, target=function.target,
        build=replace(function.build, ttgir=None), demangled_name=function.demangled_name,
    )  # fmt: skip


def full_name(function: Function) -> str:
    return function.demangled_name or function.name


def settings(function: Function) -> dict[str, float | str | None]:
    """Triton's constants and options."""
    return {**function.build.constants, **function.build.configuration}


def _grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _cut(text: str, chars: int) -> str:
    return text if len(text) <= chars else text[: chars - 3] + "..."


def _without_parameters(name: str) -> str:
    return name[: name.rfind(">(") + 1 or None] if "<" in name.partition("(")[0] else name.partition("(")[0]


def _plain(name: str) -> str:
    """Without namespaces, casts and parameters."""
    return _without_parameters(_NAMESPACE.sub("", _NOISE.sub("", name)))


def qualified_name(function: Function) -> str:
    """With its namespaces and its template arguments, and without its parameters."""
    return _without_parameters(_NOISE.sub("", full_name(function)))


@lru_cache(maxsize=1024)
def spellings(symbol: str, demangled_name: str | None) -> tuple[str, ...]:
    """The names by which a user may call a kernel, from the plainest to the symbol."""
    full = demangled_name or symbol
    unadorned = _NOISE.sub("", full)
    names = [_plain(full), _without_parameters(unadorned), full.partition("(")[0], unadorned, full, symbol]
    return tuple(dict.fromkeys(filter(None, names)))


def _stem(name: str) -> str:
    stem = _plain(name).partition("<")[0]
    return stem if len(stem) <= _MAX_STEM_CHARS else stem[: _MAX_NAME_CHARS // 2]


def _words(name: str) -> _Words:
    if "<" not in name and "(" not in name:  # a mangled name, or one that lists options, as Tensile's do
        return {(place,): word for place, word in enumerate(re.split(r"_|E(?=L|N|$)", name))}
    words: _Words = {}
    path = [0]
    for token in re.findall(r"[<>(),]|[^<>(), ][^<>(),]*", _NOISE.sub("", name)):
        if token in ",(":
            path[-1] += 1
        if token in "<(":
            path.append(0)
        elif token in ">)":
            path = path[:-1] or path
        elif token != ",":  # what follows a bracket, such as `const*`, belongs to the word before it
            words[*path,] = f"{words.get((*path,), '')} {token}".strip()
    return words


def _telling_words(names: Sequence[str]) -> list[_Words]:
    """For each name, the words that set it apart. A word is kept only if it splits the names still alike."""
    words = [_words(name) for name in names]
    kept: list[_Words] = [{} for _ in names]
    alike = [list(range(len(names)))]
    for path in sorted({path for each in words for path in each}):
        here = [each.get(path, "") for each in words]
        remaining = []
        for group in alike:
            parts = _grouped(group, here.__getitem__)
            remaining += [part for part in parts if len(part) > 1]
            shown = {here[part[0]]: _NAMESPACE.sub("", here[part[0]]) for part in parts}
            is_clear = len(set(shown.values())) == len(parts)
            for index in group if len(parts) > 1 else ():
                if here[index]:
                    kept[index][path] = shown[here[index]] if is_clear else here[index]
        if not (alike := remaining):
            break
    return kept


def _nested(words: _Words) -> list[str]:
    """A word that stood in the brackets of another that is kept stays in them."""
    shown: _Words = {}
    for path in sorted(words, reverse=True):
        inner = [shown.pop(each) for each in sorted(shown) if each[: len(path)] == path]
        head, space, rest = words[path].partition(" ")
        shown[path] = f"{head}<{', '.join(inner)}>{space}{rest}" if inner else words[path]
    return [shown[path] for path in sorted(shown)]


def _shortened(names: Sequence[str]) -> list[str]:
    """Distinct names with one stem."""
    plain = [_plain(name) for name in names]
    for choice in (names, plain):
        if max(map(len, choice)) <= _MAX_NAME_CHARS and len(set(choice)) == len(names):
            return list(choice)
    if len(names) == 1:
        return [_cut(_plain(names[0]), max(_MAX_NAME_CHARS, len(_stem(names[0])) + len("<...")))]
    stem = _stem(names[0])
    short = [f"{stem}<{', '.join([*_nested(words), '...'])}>" for words in _telling_words(names)]
    distinct = (each for each in (plain, short, list(names)) if len(set(each)) == len(names))
    return min(distinct, key=lambda each: sum(map(len, each)))


def _short_by_full(names: Iterable[str]) -> dict[str, str]:
    groups = _grouped(dict.fromkeys(names), _stem)
    return {name: short for group in groups for name, short in zip(group, _shortened(group), strict=True)}


def short_names(functions: Iterable[Function]) -> dict[str, str]:
    """By full name. Different names stay different."""
    return _short_by_full(map(full_name, functions))


def is_abridged(label: str) -> bool:
    """Whether a table may have cut this name, or squeezed its spaces out."""
    return ".." in label or bool(re.search(r"<.*,\S", label))


def symbols_labelled(label: str, full_names: Mapping[str, str]) -> list[str]:
    """The kernels that a table of these, by symbol, prints under this name."""
    short = _short_by_full(full_names.values())
    return [
        symbol
        for symbol, name in full_names.items()
        if label in (short[name], _cut(_plain(name), _MAX_STEM_CHARS))
        or any(label == _squeezed(short[name], chars) for chars in _WORD_CHARS)
    ]


def short_name(function: Function) -> str:
    """For a heading: one line at most."""
    name = full_name(function)
    return name if len(name) <= _MAX_STEM_CHARS else _cut(_plain(name), _MAX_STEM_CHARS)


def _folder(function: Function) -> str:
    name = PurePath(function.file).parent.name
    return name[:_SHOWN_HASH_CHARS] if len(name) >= _HASH_CHARS and name.isalnum() else name


def _file_and_line(function: Function) -> str:
    return f"{function.file}:{function.line}" if function.line else function.file


# From the shortest. A code object whose instructions were not needed has no lines.
_PLACES: tuple[Callable[[Function], str], ...] = (
    lambda function: PurePath(function.file).name,
    _folder,
    lambda function: PurePath(_file_and_line(function)).name,
    _file_and_line,
)


def _places(twins: Sequence[Function]) -> list[str]:
    """The shortest words that tell apart where these kernels come from."""
    if len({function.file for function in twins}) == 1:
        return [f"line {each.line}" if each.line else f"#{place}" for place, each in enumerate(twins, 1)]
    choices = ([place(function) for function in twins] for place in _PLACES)
    return max(choices, key=lambda places: len(set(places)))


def _telling_arguments(twins: Sequence[Function]) -> list[str]:
    """The first arguments whose types tell apart kernels of equal settings, as an fp16 and an fp8 build."""

    def kinds(names: Sequence[str]) -> int:
        return len({tuple(map(each.build.signature.get, names)) for each in twins})

    kept: list[str] = []
    for name in dict.fromkeys(name for each in twins for name in each.build.signature):
        kept += [name] if kinds([*kept, name]) > kinds(kept) else []
    return kept


def varying_settings(functions: Sequence[Function]) -> list[list[str]]:
    """For each kernel, `BLOCK_M=128` for each setting in which those of its name and target differ."""
    found: dict[Function, list[str]] = {}
    for group in _grouped(functions, lambda each: (each.name, each.target)):
        own = [settings(each) for each in group]
        keys = dict.fromkeys(key for each in own for key in each)
        varying = [key for key in keys if len({each[key] for each in own if key in each}) > 1]
        for function, each in zip(group, own, strict=True):
            found[function] = [f"{key}={each[key]}" for key in varying if each.get(key, "") != ""]
        for twins in _grouped(dict.fromkeys(group), lambda each: tuple(found[each])):
            for name in _telling_arguments(twins):
                for function in (each for each in twins if name in each.build.signature):
                    found[function].append(f"{name}={function.build.signature[name]}")
    return [found[each] for each in functions]


def _build(function: Function, words: list[str], has_several_targets: bool) -> list[str]:
    """`gfx90a:xnack-`, as compilers spell it, and then the other settings."""
    variant = next((each for each in words if each.startswith("variant=")), "")
    target = ":".join(filter(None, [function.target or "no target", variant.partition("=")[2]]))
    return ([target] if has_several_targets or variant else []) + [each for each in words if each != variant]


def _is_told_by_folders(namesakes: Sequence[Function]) -> bool:
    """Folders that someone named say more, in less room, than a list of options."""
    folders = {PurePath(each.file).parent.name for each in namesakes}
    is_named = not any(map(_HASH.fullmatch, folders))
    return is_named and len(folders) == len(namesakes) and not any(each.build.constants for each in namesakes)


def labels(functions: Sequence[Function]) -> list[str]:
    """For a table: each kernel's short name, and what tells it from its namesakes."""
    short, varying = short_names(functions), varying_settings(functions)
    found = [short[full_name(each)] for each in functions]
    for group in _grouped(range(len(functions)), lambda index: functions[index].name):
        namesakes = [functions[index] for index in group]
        has_several_targets = len({each.target for each in namesakes}) > 1
        words = [" ".join(_build(functions[index], varying[index], has_several_targets)) for index in group]
        if max(map(len, words)) > _MAX_SETTINGS_CHARS and _is_told_by_folders(namesakes):
            words = [f"[{_folder(each)}]" for each in namesakes]
        for index, own in zip(group, words, strict=True):
            found[index] += f" {own}" if own else ""
    for twins in _grouped(range(len(found)), found.__getitem__):
        if len(twins) > 1:
            for index, place in zip(twins, _places([functions[index] for index in twins]), strict=True):
                found[index] += f" [{place}]"
    return found


def _squeezed(label: str, word_chars: int) -> str:
    """With each word in a template's brackets cut to that length."""
    stem, bracket, rest = label.partition("<")
    arguments, close, tail = rest.rpartition(">")
    arguments = re.sub(r"unsigned (?=char|short|int|long)", "u", arguments.replace(", ", ","))
    arguments = re.sub(rf"(\w{{{word_chars}}})\w{{3,}}", r"\1..", arguments)
    return stem + bracket + arguments + close + tail


def _fitting(label: str, room: int) -> str:
    choices = (_squeezed(label, word_chars) for word_chars in _WORD_CHARS if len(label) > room)
    return next((each for each in choices if len(each) <= room), label)


def fitted(names: Sequence[str], room: int) -> list[str]:
    """With template arguments cut where that makes a label fit, and leaves it distinct."""
    cut = [_fitting(name, room) for name in names]
    counts = Counter([*cut, *names])
    return [new if counts[new] == 1 else old for old, new in zip(names, cut, strict=True)]
