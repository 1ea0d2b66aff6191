"""Any operator, by its name."""

from __future__ import annotations

from typing import Any

from ekgen import _library, _native
from ekgen._places import Place, place_of

# The dtypes that each kind of element takes. The others take any.
_DTYPES = {
    "f32": ("float32",),
    "u32": ("uint32", "int32", "int64", "uint64"),
    "i32": ("int32", "uint32"),
    "u16": ("uint16", "int16", "float16", "bfloat16"),
    "i16": ("int16", "uint16"),
}


def _buffer(place: Place, name: str, x: Any, element: str, written: bool) -> tuple[int, int]:
    place.check(name, x)
    if element in _DTYPES and place.dtype(x) not in _DTYPES[element]:
        raise TypeError(f"{name} has the dtype {place.dtype(x)}; it must be {' or '.join(_DTYPES[element])}")
    if place.dtype(x) == "object" or not place.is_dense(x, written):
        raise ValueError(f"{name} must be a contiguous array of numbers{' that can be written' * written}")
    return place.buffer(x)


class Operator:
    """A built-in or loaded operator with its constants, as in Operator("norm", kind="layer").

    Call it with its arguments by name, outputs included. It runs where its arrays are.
    """

    def __init__(self, name: str, /, **constants: str | int) -> None:
        self.name = name
        self.settings = " ".join(
            f"{key}={int(value) if isinstance(value, bool) else value}" for key, value in constants.items()
        )

    def __call__(self, /, **arguments: Any) -> None:
        given = {name: x for name, x in arguments.items() if x is not None}
        arrays = [(name, x) for name, x in given.items() if getattr(x, "ndim", 0)]
        if not arrays:
            raise TypeError(f"{self.name} was given no NumPy array or PyTorch tensor")
        place = place_of(*arrays[0])
        parameters = {
            row[0]: row[1:]
            for row in _native.parameters(_library.compiled(place.target, self.name, self.settings))
        }
        words: list[float] = []
        for name, x in given.items():
            if name not in parameters:
                raise TypeError(f"{self.name} has no argument {name!r}; it has {', '.join(parameters)}")
            element, written = parameters[name]
            if not element and (getattr(x, "ndim", 0) != 0 or not hasattr(x, "__float__")):
                raise TypeError(f"{name} is a {type(x).__name__}; it must be a number")
            words += _buffer(place, name, x, element, written) if element else [x]
        _library.kernel(place, self.name, self.settings, " ".join(given))(*words)
