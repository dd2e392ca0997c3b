"""The programs outside the build directory: installation, proxies and shell completion."""

import os
import shutil
import socket
import subprocess
import threading

import pytest

from tests.support.programs import (
    BUILD_DIRECTORY,
    ENVIRONMENT,
    IS_SANITIZED,
    SOURCE_DIRECTORY,
    run_program,
)

pytestmark = pytest.mark.skipif(IS_SANITIZED, reason="sanitized builds are not installed")


def test_installed_programs_run_demo(tmp_path):
    subprocess.run(["cmake", "--install", BUILD_DIRECTORY, "--prefix", tmp_path], check=True)
    command = [SOURCE_DIRECTORY / "examples/demo.sh", tmp_path / "bin"]
    assert "Team Sharp" in subprocess.check_output(command, env=ENVIRONMENT, text=True)
    assert (tmp_path / "include/endoeval/v1/service.proto").exists()


def test_example_builds_against_installed_library(tmp_path):
    prefix, source, build = tmp_path / "prefix", tmp_path / "source", tmp_path / "build"
    shutil.copytree(SOURCE_DIRECTORY / "examples/library", source)
    for arguments in (
        ["--install", BUILD_DIRECTORY, "--component", "library", "--prefix", prefix],
        ["-G", "Ninja", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}"],
        ["--build", build],
    ):
        subprocess.run(["cmake", *arguments], check=True)
    assert subprocess.check_output([build / "score_arrays"], text=True) == "abs_rel 0.2\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="chroot needs root")
def test_downloaded_client_submits_from_empty_chroot(server, predictions):
    token, root = server.start().create_token("t"), predictions.parent / "empty"
    root.mkdir()
    predictions.rename(root / "out")
    (root / "endoeval").write_bytes(server.fetch_page("/download/endoeval")[1])
    (root / "endoeval").chmod(0o755)
    root.chmod(0o755)
    address = server.grpc_url.replace("127.0.0.1", "localhost")
    arguments = ["submit", "b", "/out", "--method", "m", "--server", address, "--token", token]
    command = ["/usr/sbin/chroot", "--userspec=65534:65534", root, "/endoeval", *arguments]
    assert "Abs Rel" in subprocess.check_output(command, env={}, text=True)


@pytest.mark.parametrize("variable", ["https_proxy", "HTTPS_PROXY"])
def test_client_uses_proxy_from_environment(variable):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        requests = []

        def record_request():
            with proxy.accept()[0] as connection:
                requests.append(connection.recv(4096))

        threading.Thread(target=record_request, daemon=True).start()
        port = proxy.getsockname()[1]
        # The client does not classify 0.0.0.0 as loopback, so it uses the proxy. If it bypassed
        # the proxy, it would still connect only to this listener.
        arguments = ["benchmarks", "--server", f"0.0.0.0:{port}", "--timeout", 1]
        run_program("endoeval", *arguments, env={variable: f"http://127.0.0.1:{port}"}, exit_code=3)
    assert requests[0].startswith(f"CONNECT 0.0.0.0:{port}".encode())


def test_programs_provide_completion_version_and_help():
    def get_completions(line):
        arguments = ["endoeval", line.split(" ")[-1], line.split(" ")[-2]]
        return run_program("endoeval", *arguments, env={"COMP_LINE": line}).stdout.split()

    assert get_completions("endoeval s") == ["submit", "status"]
    assert get_completions("endoeval submit b out --al") == ["--allow-missing"]
    for program in ("endoeval", "endoeval-score", "endoeval-server"):
        assert run_program(program, "--version").stdout.startswith(f"{program} 0.")
        assert "Examples:" in run_program(program, "--help").stdout
