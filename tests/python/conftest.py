import importlib
import os
from pathlib import Path
from types import ModuleType

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def need(name: str) -> ModuleType:
    """An optional package, without which a test is skipped for a user and fails in CI."""
    if os.environ.get("EKGEN_CI"):
        return importlib.import_module(name)
    return pytest.importorskip(name)
