"""Draws the calls of the wide benchmark from a seed, for every operator of the library."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

from models import DEFAULT_FORMAT, MODELS, USUAL_CACHES, USUAL_WEIGHTS, Model

# What `ekgen list --json` prints.
Library = dict[str, Any]

# The tokens of a call: one of these counts, or with PROMPT the run's prompt length.
Tokens = tuple[int, ...]
ONE: Tokens = (1,)
FEW: Tokens = (2, 4, 8)
BATCH: Tokens = (16, 32, 64)
PROMPT: Tokens = ()


@dataclass
class Settings:
    seed: int
    precision: str
    prompt: int  # its tokens
    depth: int  # the tokens in a long cache


@dataclass
class Call:
    operator: str
    constants: dict[str, str]  # those that are not at their defaults
    case: str
    flops: int = 0
    model: str = ""

    @property
    def instance(self) -> str:
        words = [
            value if key.endswith(("format", "precision")) else f"{key}_{value}"
            for key, value in self.constants.items()
        ]
        return "_".join([self.operator, *words])


@dataclass
class Draw:
    """What a function in shapes.py makes one call from."""

    operator: dict[str, Any]
    formats: list[dict[str, Any]]
    settings: Settings
    random: random.Random
    model: Model
    tokens: int

    def format(self, usual: list[str], *lengths: int, unusual: float = 0, encodes: bool = False) -> str:
        """A format for rows of these lengths: one of `usual`, or by the chance `unusual` any there is."""
        any_format = self.random.random() < unusual
        fitting: list[str] = [
            entry["name"]
            for entry in self.formats
            if (any_format or entry["name"] in usual)
            and (entry["encoder"] or not encodes)
            and all(length % entry["span"] == 0 for length in lengths)
        ]
        return self.random.choice(fitting)

    def weights(self, row_length: int, unusual: float = 0) -> str:
        return self.format(USUAL_WEIGHTS, row_length, unusual=unusual)

    def cache(self, unusual: float = 0) -> str:
        return self.format(
            USUAL_CACHES, self.model.head_dim, self.model.v_head_dim, unusual=unusual, encodes=True
        )

    def if_constant(self, **settings: int) -> dict[str, int]:
        """Those of the settings that the operator has as constants."""
        return {key: value for key, value in settings.items() if key in self.operator["constants"]}

    def call(self, flops: int = 0, **settings: int | str) -> Call:
        """Settings that are constants of the operator choose the instance. The others are the case."""
        defaults = self.operator["constants"]
        chosen = {"precision": self.settings.precision} | {key: str(value) for key, value in settings.items()}
        constants = {key: chosen[key] for key in defaults if chosen.get(key, defaults[key]) != defaults[key]}
        case = " ".join(f"{key}={value}" for key, value in settings.items() if key not in defaults)
        return Call(self.operator["name"], constants, case, flops, self.model.name)


Shape = Callable[[Draw], Call]
SHAPES: dict[str, list[tuple[Shape, tuple[Tokens, ...], list[Model]]]] = {}


def timed(
    operator: str, *sizes: Tokens, needs: Callable[[Model], object] = lambda _: True
) -> Callable[[Shape], Shape]:
    """Has a shape drawn for the operator once for each size, from the models that `needs` accepts."""

    def register(shape: Shape) -> Shape:
        models = [model for model in MODELS if needs(model)]
        SHAPES.setdefault(operator, []).append((shape, sizes, models))
        return shape

    return register


def default_shape(d: Draw) -> Call:
    """For an operator that has no shapes: the call that `ekgen bench` times by default."""
    required = [key for key, default in d.operator["constants"].items() if default is None]
    settings = {key: DEFAULT_FORMAT if key.endswith("format") else str(d.model.head_dim) for key in required}
    return replace(d.call(0, **settings), model="")


def draw_calls(library: Library, settings: Settings) -> Iterator[Call]:
    """Each shape has random numbers of its own, so that adding one leaves the others as they were."""
    for operator in library["operators"]:
        for shape, sizes, models in SHAPES.get(operator["name"], [(default_shape, (ONE,), MODELS[:1])]):
            source = random.Random(f"{settings.seed} {operator['name']} {shape.__name__}")
            for size, model in zip(sizes, cycle(source.sample(models, len(models)))):
                tokens = source.choice(size) if size else settings.prompt
                yield shape(Draw(operator, library["formats"], settings, source, model, tokens))
