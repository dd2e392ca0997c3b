"""The package's exceptions, and the conversion of the programs' messages."""

import re
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from endoeval._result import Result


class Error(Exception):
    """The base class of this package's exceptions."""


class InputError(Error, ValueError):
    """An argument, array or file is invalid. Nothing was changed, and no quota was used."""


class PermissionDeniedError(Error):
    """A token, quota or deadline forbids the request."""


class InternalError(Error, RuntimeError):
    """The machine, the GPU, the network or the server failed."""


class RegressionError(Error):
    """A metric is worse than in `baseline`. `result` has the new scores."""

    result: "Result"


class ScoringWarning(UserWarning):
    """A property of the inputs that did not prevent scoring, but may indicate an error."""


# A flag that is not part of a path, with its value if that is one of the flags' choices.
_FLAG_PATTERN = (
    r"(?<![\w/.-])--([a-z][a-z-]*[a-z])(?![\w/]|\.\w)(?: (inverse-depth|natural|lexicographic|"
    r"camera-to-world|world-to-camera|relative|xyzw|wxyz|none|\d+x\d+)\b)?"
)


def replace_flags(message: str) -> str:
    """Rewrites `--frame-order natural` in `message` as `frame_order="natural"`."""

    def format_keyword(match: re.Match[str]) -> str:
        return match[1].replace("-", "_") + (f'="{match[2]}"' if match[2] else "")

    return re.sub(_FLAG_PATTERN, format_keyword, message)


def raise_error(exit_code: int, message: str) -> NoReturn:
    """Raises the exception for one of the programs' exit codes."""
    error_type = {2: InputError, 4: PermissionDeniedError}.get(exit_code, InternalError)
    raise error_type(replace_flags(message))
