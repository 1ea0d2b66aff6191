"""The wheel's commands. They are outside the package, so that they start without importing NumPy."""

import os
import signal
import sys

_PREFIX = os.path.join(os.path.dirname(__file__), "ekgen")


def _run(program: str) -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that
    os.execv(os.path.join(_PREFIX, "bin", program), [program, *sys.argv[1:]])


def ekgen() -> None:
    _run("ekgen")


def ekrun() -> None:
    _run("ekrun")
