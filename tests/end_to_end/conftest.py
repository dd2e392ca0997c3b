import importlib
import os
import shutil
import subprocess
import sys
import types

import grpc
import pytest

from tests.support.programs import (
    BUILD_DIRECTORY,
    ENVIRONMENT,
    SOURCE_DIRECTORY,
    Server,
    run_program,
)
from tests.support.synthetic import write_depth_set


@pytest.fixture
def server(tmp_path):
    """A server that is not yet started, with the held-out depth benchmark `b`."""
    with Server(tmp_path) as instance:
        instance.import_benchmark("b", "scared-depth", write_depth_set(tmp_path / "reference"))
        yield instance


@pytest.fixture
def predictions(tmp_path):
    return write_depth_set(tmp_path / "predictions", error=0.2)


@pytest.fixture
def faults(tmp_path):
    """The `environment` that preloads faults.cc, and the `directory` whose files enable faults."""
    directory = tmp_path / "faults"
    directory.mkdir()
    preload = {"LD_PRELOAD": str(BUILD_DIRECTORY / "tests/libfaults.so"), "FAULTS": str(directory)}
    environment = preload | {"ASAN_OPTIONS": "verify_asan_link_order=0"}
    return types.SimpleNamespace(directory=directory, environment=environment)


@pytest.fixture
def tls_files(tmp_path):
    """The paths of a self-signed certificate for 127.0.0.1 and of its key."""
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext"
    alt_names, output_flags = "subjectAltName=IP:127.0.0.1", ["-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), alt_names, *output_flags], check=True, capture_output=True)
    return certificate, key


@pytest.fixture(scope="session")
def demo_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("demo")
    run_program("endoeval-server", "demo-data", directory)
    return directory


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    """The Python modules that protoc generates for the API, with helpers to call a Server."""
    directory = tmp_path_factory.mktemp("api")
    plugin = f"--plugin=protoc-gen-grpc={shutil.which('grpc_python_plugin')}"
    outputs = [f"--python_out={directory}", f"--grpc_out={directory}"]
    files = sorted((SOURCE_DIRECTORY / "proto/endoeval/v1").iterdir())
    subprocess.run(
        ["protoc", f"-I{SOURCE_DIRECTORY / 'proto'}", plugin, *outputs, *files], check=True
    )
    sys.path.insert(0, str(directory))
    service, upload, stubs = (
        importlib.import_module(f"endoeval.v1.{name}")
        for name in ("service_pb2", "upload_pb2", "service_pb2_grpc")
    )

    def create_channel(server):
        return grpc.insecure_channel(
            server.grpc_url.split("//")[1], [("grpc.enable_http_proxy", 0)]
        )

    return types.SimpleNamespace(
        directory=directory,
        service=service,
        upload=upload,
        create_channel=create_channel,
        create_stub=lambda server: stubs.EvaluationStub(create_channel(server)),
        make_auth_metadata=lambda token: [("authorization", f"Bearer {token}")] if token else [],
    )


@pytest.fixture(scope="session")
def package_directory(tmp_path_factory):
    """A directory with the Python package, installed as a wheel would install it."""
    directory = tmp_path_factory.mktemp("package")
    command = [
        "cmake",
        "--install",
        BUILD_DIRECTORY,
        "--component",
        "python",
        "--prefix",
        directory,
    ]
    subprocess.run(command, check=True, capture_output=True)
    return directory


@pytest.fixture(scope="session")
def endoeval(package_directory):
    """The imported package. Its programs inherit no variable that names another server."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "environ", ENVIRONMENT)
        patch.syspath_prepend(package_directory)
        yield importlib.import_module("endoeval")
