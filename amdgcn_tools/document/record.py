"""The base of the typed records that give the report's JSON, its schema and its reader."""

from __future__ import annotations

from typing import Annotated, Any, Self, TypeAlias

import msgspec

from amdgcn_tools.causes import Unknown
from amdgcn_tools.show.causes import worded

_LARGEST = 2**63 - 1  # arithmetic on a larger number from a damaged file could overflow
Count: TypeAlias = Annotated[int, msgspec.Meta(ge=0, le=_LARGEST)]
Number: TypeAlias = Count | Annotated[float, msgspec.Meta(ge=0, le=float(_LARGEST))]
Scalar: TypeAlias = bool | int | float | str | None


def about(description: str) -> msgspec.Meta:
    """What the schema says of a key: `line: Annotated[Count, about("Of the peak.")]`."""
    return msgspec.Meta(description=description)


# A record is a JSON object, and its docstring goes into the schema. An `Unknown` is a string there.
# A key that is added after a release needs a default, since stored reports lack it.
class Record(msgspec.Struct):
    @classmethod
    def of(cls, result: object, /, **given: object) -> Self:
        """Each key that is not given is the attribute of `result` that has its name."""
        taken = {key: getattr(result, key) for key in cls.__struct_fields__ if key not in given}
        return cls(**taken, **given)

    def to_json(self) -> dict[str, Any]:
        encoded: dict[str, Any] = msgspec.to_builtins(self, enc_hook=_encoded)
        return encoded


def _encoded(value: Any) -> object:
    return worded(value) if isinstance(value, Unknown) else value.item()  # one of NumPy's numbers
