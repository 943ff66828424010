"""Collects what the questions declare, so that no central list can miss one."""

from __future__ import annotations

from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules
from typing import Any


def modules_of(package: str) -> list[str]:
    return [f"{package}.{each.name}" for each in iter_modules(import_module(package).__path__)]


def in_each_question(module: str) -> list[str]:
    """The modules of this name, in the questions that have one."""
    names = (f"{question}.{module}" for question in modules_of("amdgcn_tools.questions"))
    return list(filter(find_spec, names))


def declared(name: str, modules: Iterable[str]) -> list[Any]:
    """The members of the list `name`, of each of these modules that has one."""
    return [each for module in modules for each in getattr(import_module(module), name, ())]
