"""The client of an endoeval server."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, Unpack

from endoeval._options import FileOptions, PathLike, format_flags, normalize_options
from endoeval._programs import run_program
from endoeval._result import Result, parse_result


class EntryOptions(TypedDict, total=False):
    """The details of a leaderboard entry."""

    method: str
    description: str
    links: Sequence[str]
    labels: Mapping[str, str]
    training_fps: float
    rendering_fps: float
    private: bool


class SubmitOptions(EntryOptions, FileOptions, total=False):
    """The keyword arguments of a submission."""

    baseline_runs: int


class EditOptions(EntryOptions, total=False):
    """The keyword arguments of Client.edit_submission."""

    final: bool
    withdraw: bool


_FLAG_NAMES = {"links": "link", "labels": "label"}
_NEGATED_NAMES = {"private": "public", "final": "not_final", "withdraw": "restore"}


def _parse_object(text: str) -> dict[str, Any]:
    fields: dict[str, Any] = json.loads(text)
    return fields


class Client:
    """Submits predictions to a server, and reads its results.

    The package's copy of the `endoeval` program makes the calls, so uploads resume after a broken
    connection and send no file twice. Dictionaries have the keys of that program's --json output.
    Methods raise InputError, PermissionDeniedError or InternalError.

    Args:
        server: "HOST:PORT". By default ENDOEVAL_SERVER, or the server of `endoeval login`.
        token: The team's token. By default ENDOEVAL_TOKEN, or the token of `endoeval login`.
        ca: A PEM file with a private certificate authority to trust.
        timeout: The maximum duration of each call, in seconds.
    """

    def __init__(
        self,
        server: str | None = None,
        token: str | None = None,
        *,
        ca: PathLike | None = None,
        timeout: float | None = None,
    ) -> None:
        self._connection_options = {"server": server, "ca": ca, "timeout": timeout}
        # Not an argument, which other users could read in the process list.
        self._environment = {} if token is None else {"ENDOEVAL_TOKEN": token}

    def __repr__(self) -> str:
        return f"Client(server={self._connection_options['server']!r})"

    def submit_predictions(
        self, benchmark: str, predictions: PathLike, **options: Unpack[SubmitOptions]
    ) -> Result:
        """Uploads a directory, a stack or a .zip file, and waits for its scores.

        `method` is required. With `baseline`, raises RegressionError if a metric is worse than
        there. It is a submission's id, a result file, "latest" or "LABEL=VALUE", or a list of them.
        """
        return parse_result(self._submit_files(benchmark, predictions, options))

    def start_submission(
        self, benchmark: str, predictions: PathLike, **options: Unpack[SubmitOptions]
    ) -> int:
        """As submit_predictions, but returns the submission's id once it is accepted."""
        return int(
            json.loads(self._submit_files(benchmark, predictions, options, no_wait=True))["id"]
        )

    def check_predictions(
        self, benchmark: str, predictions: PathLike, **options: Unpack[FileOptions]
    ) -> list[str]:
        """Raises InputError if the server would refuse the files, or else returns its warnings.

        It gives no score, creates no entry and uses no quota.
        """
        return Result(self._submit_files(benchmark, predictions, options, check=True)).warnings

    def wait_for_result(self, submission_id: int) -> Result:
        """Waits until a submission is scored, and returns its result."""
        return parse_result(self._run_command("status", [str(submission_id)], {"wait": True}))

    def get_status(self, submission_id: int | None = None) -> dict[str, Any]:
        """Returns one "submission" with its "result"; or by default the team's "submissions"."""
        positionals = [] if submission_id is None else [str(submission_id)]
        return _parse_object(self._run_command("status", positionals))

    def edit_submission(self, submission_id: int, **options: Unpack[EditOptions]) -> dict[str, Any]:
        """Changes an entry's details or visibility, and returns the submission."""
        flags = {
            (_NEGATED_NAMES[name] if value is False else name): (True if value is False else value)
            for name, value in normalize_options(options, EditOptions.__annotations__).items()
        }
        return _parse_object(self._run_command("edit", [str(submission_id)], flags))

    def cancel_submission(self, submission_id: int) -> dict[str, Any]:
        """Ends a queued or running submission, refunds its quota, and returns it."""
        return _parse_object(self._run_command("cancel", [str(submission_id)]))

    def list_benchmarks(self) -> list[dict[str, Any]]:
        """Returns the benchmarks, with their settings, deadlines and quotas."""
        return list(_parse_object(self._run_command("benchmarks", []))["benchmarks"])

    def get_manifest(self, benchmark: str) -> dict[str, Any]:
        """Returns the sequences, frames and sizes that a benchmark expects."""
        return _parse_object(self._run_command("manifest", [benchmark]))

    def get_leaderboard(self, benchmark: str, *, filter: str | None = None) -> dict[str, Any]:
        """Returns the standings, under "entries". `filter` is "LABEL=VALUE", where allowed."""
        return _parse_object(self._run_command("leaderboard", [benchmark], {"filter": filter}))

    def _submit_files(
        self, benchmark: str, predictions: PathLike, options: Mapping[str, Any], **mode: bool
    ) -> str:
        flags = normalize_options(options, SubmitOptions.__annotations__) | mode
        return self._run_command("submit", [benchmark, os.fspath(predictions)], flags)

    def _run_command(
        self, command: str, positionals: list[str], options: Mapping[str, Any] | None = None
    ) -> str:
        renamed = {_FLAG_NAMES.get(name, name): value for name, value in (options or {}).items()}
        flags = format_flags(self._connection_options | renamed)
        separator = ["--"] if positionals else []
        return run_program(
            "endoeval", [command, "--json", *flags, *separator, *positionals], self._environment
        )
