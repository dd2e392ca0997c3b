"""Runs the built programs, for the end-to-end tests and the benchmarks."""

import contextlib
import json
import os
import signal
import subprocess
import time
from collections.abc import Callable
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from typing import Any

SOURCE_DIRECTORY = Path(__file__).resolve().parents[2]
BUILD_DIRECTORY = Path(os.environ.get("ENDOEVAL_BUILD", SOURCE_DIRECTORY / "build"))
IS_SANITIZED = bool(os.environ.get("ENDOEVAL_SANITIZE"))
# Excludes the variables and the saved login that could redirect a test's requests to another host.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith("ENDOEVAL_") and not name.lower().endswith("_proxy")
} | {"XDG_CONFIG_HOME": "/nonexistent"}

Process = subprocess.Popen[str]
CompletedProcess = subprocess.CompletedProcess[str]


def start_program(program: str, *arguments: Any, env: Any = None, **options: Any) -> Process:
    """`env` extends ENVIRONMENT, and `options` are passed to subprocess.Popen."""
    pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL}
    pipes |= {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [str(argument) for argument in (BUILD_DIRECTORY / "bin" / program, *arguments)]
    return subprocess.Popen(command, text=True, env=ENVIRONMENT | (env or {}), **pipes | options)


def wait_for_exit(process: Process, exit_code: int = 0) -> CompletedProcess:
    """Asserts that `process` exits with `exit_code`, and returns its output."""
    try:
        stdout, stderr = process.communicate(timeout=600)
    finally:
        process.kill()
    assert process.returncode == exit_code, (
        f"expected exit code {exit_code}, got {process.returncode}: {stderr}"
    )
    return CompletedProcess(process.args, exit_code, stdout, stderr)


def run_program(
    program: str, *arguments: Any, exit_code: int = 0, **options: Any
) -> CompletedProcess:
    return wait_for_exit(start_program(program, *arguments, **options), exit_code)


def run_scorer(protocol: str, *arguments: Any) -> Any:
    """Returns the parsed output of `endoeval-score --json`."""
    completed = run_program("endoeval-score", "--json", "--protocol", protocol, *arguments)
    return json.loads(completed.stdout)


def run_expecting_error(protocol: str, *arguments: Any, **options: Any) -> str:
    """Asserts that endoeval-score exits with 2 (invalid input), and returns its stderr."""
    command = ["--protocol", protocol, *arguments]
    return run_program("endoeval-score", *command, exit_code=2, **options).stderr


def wait_until(condition: Callable[[], Any], timeout_seconds: float = 120) -> None:
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, f"condition still false after {timeout_seconds} s"
        time.sleep(0.01)


class Server:
    """A data directory, and a server on loopback that reuses its ports across restarts."""

    def __init__(self, directory: Path, database_url: str = "") -> None:
        self.env = {"ENDOEVAL_DATABASE": database_url}
        directory.mkdir(parents=True, exist_ok=True)
        self.data_directory, self.log_path = directory / "data", directory / "server.log"
        self.grpc_url = self.http_url = "http://127.0.0.1:0"
        self.process: Any = None

    def run_admin(self, command: str, *arguments: Any, exit_code: int = 0) -> CompletedProcess:
        """Runs the subcommand `command` of endoeval-server on the data directory."""
        arguments = (command, "--data", self.data_directory, *arguments)
        return run_program("endoeval-server", *arguments, exit_code=exit_code, env=self.env)

    def import_benchmark(self, name: str, protocol: str, *arguments: Any) -> CompletedProcess:
        return self.run_admin("import", "--name", name, "--protocol", protocol, *arguments)

    def create_token(self, team: str) -> str:
        return self.run_admin("token", "--team", team).stdout.strip()

    def start(self, *arguments: Any, env: Any = None) -> "Server":
        """Returns once the server has printed the addresses on which it listens."""
        addresses = ["--grpc", self.grpc_url.split("//")[1], "--http", self.http_url.split("//")[1]]
        with self.log_path.open("a") as log:
            command = ["serve", "--data", self.data_directory, *addresses, *arguments]
            self.process = start_program(
                "endoeval-server", *command, env=self.env | (env or {}), stderr=log
            )
        assert self.process.stdout is not None
        lines = [self.process.stdout.readline().split() for _ in range(2)]
        assert all(lines), self.log_path.read_text()
        self.grpc_url, self.http_url = (line[1] for line in lines)
        return self

    def start_worker(self, env: Any = None) -> Process:
        with self.log_path.open("a") as log:
            command = ["worker", "--data", self.data_directory]
            return start_program(
                "endoeval-server", *command, env=self.env | (env or {}), stderr=log
            )

    def stop(self, signal_number: int = signal.SIGTERM) -> None:
        if self.process is not None:
            self.process.send_signal(signal_number)
            wait_for_exit(self.process, 0 if signal_number == signal.SIGTERM else -signal_number)
            self.process = None

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def read_events(self, name: str) -> list[Any]:
        """Returns the log records whose `event` is `name`."""
        lines = [line for line in self.log_path.read_text().splitlines() if line.startswith("{")]
        return [event for event in map(json.loads, lines) if event["event"] == name]

    def get_worker_pid(self) -> int:
        return int(self.read_events("worker_started")[-1]["worker_pid"])

    def start_client(self, token: str, *arguments: Any) -> Process:
        """An empty `token` makes the client anonymous."""
        env = {"ENDOEVAL_SERVER": self.grpc_url, "ENDOEVAL_TOKEN": token}
        return start_program("endoeval", *arguments, env=env)

    def run_client(self, token: str, *arguments: Any, exit_code: int = 0) -> CompletedProcess:
        return wait_for_exit(self.start_client(token, *arguments), exit_code)

    def query_json(self, token: str, *arguments: Any) -> Any:
        """Runs the client with --json, and returns its parsed output."""
        return json.loads(self.run_client(token, *arguments, "--json").stdout)

    def submit_predictions(
        self, token: str, benchmark: str, predictions: Path, *arguments: Any
    ) -> Any:
        return self.query_json(token, "submit", benchmark, predictions, "--method", "m", *arguments)

    def fetch_page(self, path: str, ssl_context: Any = None) -> tuple[int, bytes]:
        """Returns the HTTP status and the body."""
        address = self.http_url.split("//")[1]
        connection = (
            HTTPSConnection(address, context=ssl_context)
            if ssl_context
            else HTTPConnection(address)
        )
        with contextlib.closing(connection):
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read()
