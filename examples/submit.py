"""Submits a directory of predictions and prints the leaderboard, using only grpcio.

docs/api.md describes how to generate the endoeval.v1 modules.

usage: submit.py BENCHMARK PREDICTIONS METHOD
"""

import hashlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import grpc
from endoeval.v1 import challenge_pb2, service_pb2, service_pb2_grpc, upload_pb2

benchmark, predictions_directory, method = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
address = os.environ["ENDOEVAL_SERVER"].split("//")[-1]
if (
    address.startswith(("127.0.0.1:", "localhost:"))
    and "https" not in os.environ["ENDOEVAL_SERVER"]
):
    loopback_address = address.replace("localhost", "127.0.0.1")
    channel = grpc.insecure_channel(loopback_address, [("grpc.enable_http_proxy", 0)])
else:
    channel = grpc.secure_channel(address, grpc.ssl_channel_credentials())
stub = service_pb2_grpc.EvaluationStub(channel)
metadata = [("authorization", "Bearer " + os.environ["ENDOEVAL_TOKEN"])]
paths = [
    Path(parent, name)
    for parent, _, names in os.walk(predictions_directory, followlinks=True)
    for name in names
]
paths = sorted(path for path in paths if path.is_file())
if not paths:
    sys.exit(f"{predictions_directory}: expected a directory of predictions, found no files")


def generate_file_list() -> Iterator[Any]:
    yield upload_pb2.FileList(benchmark=benchmark)
    for path in paths:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").digest()
        name = path.relative_to(predictions_directory).as_posix().encode(errors="replace").decode()
        yield upload_pb2.FileList(
            files=[{"name": name, "size": path.stat().st_size, "sha256": digest}]
        )


def generate_chunks(upload_id: str, requested_files: list[Any]) -> Iterator[Any]:
    for entry in requested_files:
        with paths[entry.index].open("rb") as file:
            file.seek(entry.offset)
            for offset in range(entry.offset, max(1, paths[entry.index].stat().st_size), 1 << 20):
                yield upload_pb2.Chunk(
                    upload=upload_id, file=entry.index, offset=offset, data=file.read(1 << 20)
                )


try:
    parts = list(stub.BeginUpload(iter(list(generate_file_list())), metadata=metadata))
    upload_id = parts[0].upload
    stub.Upload(
        generate_chunks(upload_id, [entry for part in parts for entry in part.files]),
        metadata=metadata,
    )
    response = stub.Submit(
        service_pb2.SubmitRequest(upload=upload_id, details={"method": method}), metadata=metadata
    )
except grpc.RpcError as error:
    sys.exit(error.details())

request = service_pb2.GetSubmissionRequest(id=response.submission.id, wait=True)
updates = stub.GetSubmission(request, metadata=metadata)
submission = [update.submission for update in updates if update.HasField("submission")][-1]
if submission.state != challenge_pb2.Submission.SCORED:
    sys.exit(submission.message)

for part in stub.GetLeaderboard(
    service_pb2.GetLeaderboardRequest(benchmark=benchmark), metadata=metadata
):
    for entry in part.entries:
        print(entry.rank, entry.team, entry.method, dict(entry.metrics))
