"""A temporary PostgreSQL server on loopback, run from Debian's package."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class PostgresServer:
    def __init__(self) -> None:
        self.binary_directory = max(Path("/usr/lib/postgresql").glob("*/bin"))
        # PostgreSQL refuses to run as root.
        self.user = "postgres" if os.geteuid() == 0 else None
        self.data_directory, self.port = Path(tempfile.mkdtemp()), find_free_port()
        self.url = f"postgresql://test@127.0.0.1:{self.port}/postgres"
        if self.user:
            shutil.chown(self.data_directory, self.user)

    def run_utility(self, program: str, *arguments: str) -> None:
        command = [str(self.binary_directory / program), "-D", str(self.data_directory), *arguments]
        subprocess.run(command, user=self.user, cwd="/", check=True, stdout=subprocess.DEVNULL)

    def start(self) -> None:
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -k {self.data_directory}"
        self.run_utility("pg_ctl", "-l", str(self.data_directory / "log"), "-o", options, "start")

    def stop_immediately(self) -> None:
        """Stops without a checkpoint, as in a crash."""
        self.run_utility("pg_ctl", "-m", "immediate", "stop")

    def __enter__(self) -> "PostgresServer":
        self.run_utility(
            "initdb", "--no-sync", "-A", "trust", "-U", "test", "-E", "UTF8", "--locale=C"
        )
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop_immediately()
        shutil.rmtree(self.data_directory)
