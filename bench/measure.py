"""Measures the wall time and the peak RSS of a command, or of a server during an operation."""

import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tests.support.programs import BUILD_DIRECTORY, ENVIRONMENT

Measurement = tuple[float, float]  # Seconds, and peak RSS in MiB including mapped files.


def measure_command(
    program: str, *arguments: Any, env: Any = None, exit_code: int = 0
) -> Measurement:
    """Uses GNU time, because a direct child process would inherit the peak RSS of Python."""
    with tempfile.NamedTemporaryFile("r") as peak_file:
        command = [
            "/usr/bin/time",
            "-qf%M",
            "-o",
            peak_file.name,
            BUILD_DIRECTORY / "bin" / program,
            *arguments,
        ]
        start_time = time.perf_counter()
        completed = subprocess.run(
            list(map(str, command)), env=ENVIRONMENT | (env or {}), capture_output=True
        )
        seconds = time.perf_counter() - start_time
        assert completed.returncode == exit_code, completed.stderr
        return seconds, int(peak_file.read()) / 1024


def read_and_reset_peak_rss(pid: int) -> float:
    """Returns the peak RSS of `pid` in MiB since the previous call."""
    peak_kib = int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0])
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    return peak_kib / 1024


def measure_server(pid: int, operation: Callable[[], object]) -> Measurement:
    read_and_reset_peak_rss(pid)
    start_time = time.perf_counter()
    operation()
    return time.perf_counter() - start_time, read_and_reset_peak_rss(pid)
