"""The three programs that the package contains."""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import NoReturn

from endoeval._errors import InputError, RegressionError, raise_error
from endoeval._result import Result

_EXIT_REGRESSION = 1


def get_program_path(name: str) -> str:
    return os.path.join(os.path.dirname(__file__), "bin", name)


def run_program(
    name: str,
    arguments: Sequence[str],
    environment: Mapping[str, str] | None = None,
    *,
    allow_regression: bool = False,
) -> str:
    """Returns the program's standard output, or raises the exception for its exit code."""
    # Imported here, because they would double the time to import the package.
    import logging
    import subprocess

    if any("\0" in argument for argument in arguments):
        raise InputError("an argument contains a NUL character")
    process = subprocess.run(
        [get_program_path(name), *arguments],
        env={**os.environ, **(environment or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    lines = [line for line in process.stderr.splitlines() if not line.startswith("warning: ")]
    if process.returncode == 0 or (allow_regression and process.returncode == _EXIT_REGRESSION):
        for line in lines:
            logging.getLogger("endoeval").info("%s", line)
        return process.stdout
    message = "\n".join(
        line.removeprefix(f"{name}: ") for line in lines if line != "Run with --help for usage."
    )
    if process.returncode == _EXIT_REGRESSION:
        error = RegressionError(message)
        error.result = Result(process.stdout)
        raise error
    raise_error(process.returncode, message or f"{name} ended with status {process.returncode}")


def _exec_program(name: str) -> NoReturn:
    import signal

    # Python ignores these, and an ignored signal stays ignored across exec.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(get_program_path(name), [get_program_path(name), *sys.argv[1:]])


def exec_client() -> NoReturn:
    _exec_program("endoeval")


def exec_scorer() -> NoReturn:
    _exec_program("endoeval-score")


def exec_server() -> NoReturn:
    _exec_program("endoeval-server")
