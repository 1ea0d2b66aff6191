"""The DSL files that are loaded, their formats, and the kernels that have been compiled from them."""

from __future__ import annotations

import difflib
import functools
import os
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, NamedTuple

from ekgen import _native

if TYPE_CHECKING:
    from ekgen._places import Place


class Format(NamedTuple):
    """A block format. A row's length is a multiple of `span`."""

    name: str
    values: int
    bytes: int
    span: int
    has_encoder: bool

    def row_bytes(self, length: int) -> int:
        """The size of a row of so many values."""
        if length % self.span:
            raise ValueError(f"a row has {length} values; for {self.name} it needs a multiple of {self.span}")
        return length // self.values * self.bytes

    def row_length(self, size: int) -> int:
        """The values in a row of so many bytes."""
        unit = self.row_bytes(self.span)
        if size % unit:
            raise ValueError(f"a row has {size} bytes; for {self.name} it needs a multiple of {unit}")
        return size // self.bytes * self.values


_files: dict[bytes, None] = {}
# Calls whose arguments have been worked out, by all that they depend on.
calls: dict[Hashable, Callable[..., Any]] = {}


def load(*paths: str | os.PathLike[str]) -> None:
    """Makes the formats and operators of DSL files known by name. Load a file again after you edit it.

    A mistake raises CompileError, which shows its line, and leaves what was loaded as it is.
    """
    added = dict.fromkeys(os.fsencode(os.path.realpath(path, strict=True)) for path in paths)
    _native.compile("c", tuple(_files | added), None, "")
    _files.update(added)
    forget()


def forget() -> None:
    calls.clear()
    for cached in (formats, find_format, compiled, kernel):
        cached.cache_clear()


@functools.cache
def formats() -> dict[str, Format]:
    """The built-in formats and the loaded ones."""
    return {row[0]: Format(*row) for row in _native.formats(_native.compile("c", tuple(_files), None, ""))}


@functools.cache
def find_format(name: str) -> Format:
    if not isinstance(name, str):
        raise TypeError(f"a format is named by a str, and not by a {type(name).__name__}")
    known = {key.lower(): value for key, value in formats().items()}
    found = formats().get(name) or known.get(name.lower())
    if found:
        return found
    near = difflib.get_close_matches(name.lower(), known, 1)
    advice = f"did you mean {known[near[0]].name!r}?" if near else "ekgen.formats() lists them"
    raise ValueError(f"unknown format {name!r}; {advice}")


@functools.cache
def compiled(target: str, operator: str, settings: str) -> object:
    return _native.compile(target, tuple(_files), operator, settings)


class Kernel:
    """An instance on a device, which takes certain of its operator's arguments in a certain order."""

    def __init__(self, place: Place, operator: str, settings: str, names: str) -> None:
        instance = compiled(place.target, operator, settings)
        positions = {name: i for i, (name, _, _) in enumerate(_native.parameters(instance))}
        self.place = place
        self.native = _native.bind(place.device, instance, tuple(positions[name] for name in names.split()))
        self.scratch_bytes = 0

    def __call__(self, *words: float) -> None:
        # The scratch comes from the arrays' own allocator, which knows about streams and CUDA graphs.
        place, size = self.place, self.scratch_bytes
        while True:
            scratch = place.empty((size,), "uint8") if size else None
            address = place.address(scratch) if size else 0
            size = _native.launch(self.native, place.stream(), address, size, *words)
            if size >= 0:
                self.scratch_bytes = size
                return
            size = -size


kernel = functools.cache(Kernel)
