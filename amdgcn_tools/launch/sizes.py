"""A launch's sizes as expressions over a source's macros, such as `cdiv(N, TILE), N / TILE`."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Mapping

from amdgcn_tools.errors import UsageError

_MAX_CHARS, _MAX_BITS = 500, 64


def _quotient(a: int, b: int) -> int:
    """As in C, towards zero."""
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


_OPERATORS: Mapping[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: _quotient,
    ast.FloorDiv: _quotient,
    ast.Mod: lambda a, b: a - b * _quotient(a, b),
    ast.LShift: lambda a, b: a << min(b, _MAX_BITS),
    ast.RShift: operator.rshift,
}
_FUNCTIONS: Mapping[str, Callable[[int, int], int]] = {
    "cdiv": lambda a, b: -(-a // b),
    "min": min,
    "max": max,
}


def _value(node: ast.expr, names: Mapping[str, int]) -> int:
    match node:
        case ast.Constant(int(number)):
            return number
        case ast.Name(name) if name in names:
            return names[name]
        case ast.Name(name):
            raise UsageError(f"{name} has no whole number as its value; give it with --set or -D")
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand, names)
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_value(left, names), _value(right, names))
        case ast.Call(ast.Name(name), [left, right], []) if name in _FUNCTIONS:
            return _FUNCTIONS[name](_value(left, names), _value(right, names))
    raise SyntaxError


def sizes(text: str, names: Mapping[str, int]) -> tuple[int, ...]:
    """The value of each expression between commas. Raises ArithmeticError where these values allow none."""
    try:
        tree = ast.parse(text.strip() if len(text) <= _MAX_CHARS else "", mode="eval").body
        return tuple(_value(each, names) for each in (tree.elts if isinstance(tree, ast.Tuple) else [tree]))
    except ValueError as error:  # a negative shift
        raise ArithmeticError(str(error)) from None
    except (SyntaxError, RecursionError):
        message = f"'{text}' is no size; use whole numbers, macros, + - * / % << >>, cdiv, min and max"
        raise UsageError(message) from None
