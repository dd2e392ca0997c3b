"""Resource limits: fair scheduling between teams, and bounded work for each input file."""

import os
import queue
import shutil
import signal
import struct
import threading
import zlib

import grpc
import numpy as np
import pytest

from tests.support.programs import (
    Server,
    run_expecting_error,
    run_program,
    run_scorer,
    start_program,
    wait_for_exit,
    wait_until,
)
from tests.support.synthetic import (
    SMALL_SHAPE,
    encode_grey_png,
    encode_png_chunk,
    make_depth,
    save_file,
    write_depth_set,
    write_rig,
)

FRAME_COUNT = 40


@pytest.fixture
def slow_predictions(server, faults, tmp_path):
    """Imports the benchmark `long`, and returns predictions whose PNGs take 1 s each to decode."""
    for index in range(FRAME_COUNT * os.cpu_count()):
        save_file(tmp_path / f"long/{index}.npy", make_depth(100 + index))
        save_file(
            tmp_path / f"slow/{index}.png",
            encode_grey_png(9, 1, b"\0SLOW-HERE", compression_level=0),
        )
    server.import_benchmark("long", "depth", tmp_path / "long", "--feedback", "frames")
    (faults.directory / "slow-decoder").touch()
    server.start(env=faults.environment)
    yield tmp_path / "slow"
    (faults.directory / "slow-decoder").unlink(missing_ok=True)


def submit_and_wait_until_running(server, token, predictions):
    server.run_client(token, "submit", "long", predictions, "--method", "m", "--no-wait")
    wait_until(lambda: server.query_json(token, "status", 1)["submission"]["frames_done"] > 0)


def test_short_job_preempts_long_job_which_then_resumes(
    server, slow_predictions, predictions, faults, tmp_path
):
    token = server.create_token("long")
    submit_and_wait_until_running(server, token, slow_predictions)
    for short_token in (server.create_token("short"), token):
        assert "abs_rel" in server.submit_predictions(short_token, "b", predictions)["metrics"]
        submission = server.query_json(token, "status", 1)["submission"]
        assert 0 < submission["frames_done"] < submission["frames_total"]
    (faults.directory / "slow-decoder").unlink()
    expected = run_scorer("depth", tmp_path / "long", slow_predictions, "--backend", "cpu")
    result = server.query_json(token, "status", 1, "--wait")
    assert result["metrics"] == pytest.approx(expected["metrics"], rel=1e-4)
    assert len(result["sequences"][0]["frames"]) == submission["frames_total"]


@pytest.mark.parametrize("actor", ["team", "organiser", "revoked"])
def test_running_job_can_be_cancelled(actor, server, slow_predictions):
    token = server.create_token("t")
    submit_and_wait_until_running(server, token, slow_predictions)
    server.run_client(server.create_token("other"), "cancel", 1, exit_code=2)
    if actor == "team":
        server.run_client(token, "cancel", 1)
    elif actor == "organiser":
        server.run_admin("cancel", 1)
    else:
        server.run_admin("revoke", "--team", "t")
    assert (
        actor
        in server.run_client(server.create_token("t"), "status", 1, "--wait", exit_code=3).stderr
    )


def test_file_list_reserves_no_disk_space_against_other_teams(api, tmp_path, predictions):
    write_rig(tmp_path / "rig", SMALL_SHAPE)
    file_count = 1000
    for index in range(file_count):
        save_file(tmp_path / f"rig/endoscope1/L/{index}.png", b"")
    with Server(tmp_path) as server:
        server.import_benchmark("m", "imed-matching", tmp_path / "rig", "--feedback", "frames")
        tokens = [server.create_token(team) for team in "abcd"]
        server.start()

        def begin_upload(token, byte_count):
            files = [
                {"name": f"{i}.npy", "size": byte_count // file_count, "sha256": os.urandom(32)}
                for i in range(file_count)
            ]
            file_list = api.upload.FileList(benchmark="m", files=files)
            return list(
                api.create_stub(server).BeginUpload(
                    iter([file_list]), metadata=api.make_auth_metadata(token)
                )
            )

        limit = min(shutil.disk_usage(server.data_directory).free // 2, 200 * 10**9)
        for token in tokens:
            assert begin_upload(token, limit * 2 // 3)[0].upload
        with pytest.raises(grpc.RpcError, match="of its limit"):
            begin_upload(tokens[0], limit * 2 // 3)


def test_file_lists_of_one_team_share_memory_budget(server, api):
    token, stub = server.start().create_token("t"), api.create_stub(server)
    part = api.upload.FileList(benchmark="b", files=[{"name": "a"}] * 100_000)
    finished, status_codes = threading.Event(), queue.Queue()

    def generate_parts():
        yield from [part] * 8
        finished.wait()

    calls = [
        stub.MatchFiles(generate_parts(), metadata=api.make_auth_metadata(token)) for _ in range(2)
    ]
    for call in calls:
        call.add_done_callback(lambda future: status_codes.put(future.code()))
    try:
        assert status_codes.get(timeout=120) == grpc.StatusCode.UNAVAILABLE
    finally:
        for call in calls:
            call.cancel()
        finished.set()


def test_locks_work_with_nfs_semantics_and_sqlite_on_nfs_is_rejected(server, faults, tmp_path):
    (faults.directory / "nfs-locks").touch()
    for _ in range(2):
        server.start(env=faults.environment).stop()
        run_program(
            "endoeval-server", "verify", "--data", server.data_directory, env=faults.environment
        )
    (faults.directory / "no-locks").touch()
    completed = run_program(
        "endoeval-server",
        "verify",
        "--data",
        server.data_directory,
        env=faults.environment,
        exit_code=3,
    )
    assert "cannot lock" in completed.stderr
    (faults.directory / "nfs").touch()
    command = ["endoeval-server", "token", "--team", "t", "--data", tmp_path / "new/data"]
    assert (
        "network file system" in run_program(*command, env=faults.environment, exit_code=2).stderr
    )


def test_backup_removes_temporary_directory_of_interrupted_backup(server, faults, tmp_path):
    (faults.directory / "hang-sync").touch()
    process = start_program(
        "endoeval-server",
        "backup",
        "--data",
        server.data_directory,
        tmp_path / "a",
        env=faults.environment,
    )
    wait_until(lambda: list(tmp_path.glob("a.incomplete-*/endoeval.sqlite")))
    process.kill()
    wait_for_exit(process, -signal.SIGKILL)
    server.run_admin("backup", tmp_path / "b")
    assert not list(tmp_path.glob("*.incomplete-*"))


def make_palette_png(extra_chunks=b"", surplus=b""):
    header = encode_png_chunk(b"IHDR" + struct.pack(">IIBBBBB", 64, 48, 8, 3, 0, 0, 0))
    palette = encode_png_chunk(b"PLTE" + bytes([70] * 3))
    data = encode_png_chunk(b"IDAT" + zlib.compress(bytes(65 * 48) + surplus))
    return b"\x89PNG\r\n\x1a\n" + header + palette + extra_chunks + data + encode_png_chunk(b"IEND")


def make_tiff(tile_length, padding=0, extra_tag_count=0):
    """Returns a 64x48 TIFF whose four tiles, of 16 columns each, share one deflate stream."""
    tile = zlib.compress(bytes([80]) * 16 * tile_length) + bytes(padding)
    tile += bytes(len(tile) % 2)
    offsets = 8 + len(tile)
    tags = [(256, 1, 64), (257, 1, 48), (258, 1, 8), (259, 1, 8), (262, 1, 1), (322, 1, 16)]
    tags += [(323, 1, tile_length), (324, 4, offsets), (325, 4, offsets + 16)]
    tags += [(60000 + i, padding // 4, 8) for i in range(extra_tag_count)]
    arrays = struct.pack("<8IH", *[8] * 4, *[len(tile)] * 4, len(tags))
    directory = b"".join(struct.pack("<HHII", tag, 4, count, value) for tag, count, value in tags)
    return b"II*\0" + struct.pack("<I", offsets + 32) + tile + arrays + directory + bytes(4)


def make_exr_header(channel_count=1, extra_attribute=b""):
    def make_attribute(name, kind, value):
        return b"%s\0%s\0%s%s" % (name, kind, struct.pack("<i", len(value)), value)

    channels = [b"Z%d\0" % i + struct.pack("<4i", 2, 0, 1, 1) for i in range(channel_count)]
    window = struct.pack("<4i", 0, 0, 63, 47)
    attributes = make_attribute(b"channels", b"chlist", b"".join(channels) + b"\0")
    attributes += make_attribute(b"dataWindow", b"box2i", window)
    return b"\x76\x2f\x31\x01\2\0\0\0" + attributes + extra_attribute + bytes(500)


RESOURCE_EXHAUSTION_FILES = {
    "surplus.png": (lambda: make_palette_png(surplus=bytes(10**6)), "more data than the header"),
    "tiles.tif": (lambda: make_tiff(4 << 20), "too large for an image"),
    "shared-data.tif": (lambda: make_tiff(48, 900_000), "overlap"),
    "shared-tags.tif": (lambda: make_tiff(48, 100_000, 100), "overlap"),
    "channels.exr": (lambda: make_exr_header(5000), "channel count 5000 exceeds"),
    "attribute.exr": (lambda: make_exr_header(1, b"a\0string\0\0\0\0\x7f"), "truncated file"),
}


@pytest.mark.parametrize("name", RESOURCE_EXHAUSTION_FILES)
def test_file_with_disproportionate_decoding_cost_is_rejected(name, tmp_path):
    make_bytes, expected_message = RESOURCE_EXHAUSTION_FILES[name]
    reference = save_file(tmp_path / "reference.npy", make_depth(0))
    assert expected_message in run_expecting_error(
        "depth", reference, save_file(tmp_path / name, make_bytes())
    )


def test_text_chunks_and_small_shared_tiles_are_accepted(tmp_path):
    reference = save_file(tmp_path / "reference.npy", make_depth(0))
    constant = save_file(tmp_path / "constant.npy", np.ones(SMALL_SHAPE, "f4"))
    expected = run_scorer("depth", reference, constant)["metrics"]
    text_chunk = encode_png_chunk(b"zTXt" + b"k\0\0not a zlib stream")
    for name, content in [("a.png", make_palette_png(text_chunk * 9)), ("a.tif", make_tiff(1024))]:
        path = save_file(tmp_path / name, content)
        completed = run_program("endoeval-score", "--protocol", "depth", reference, path)
        assert "libpng" not in completed.stderr
        assert run_scorer("depth", reference, path)["metrics"] == pytest.approx(expected, rel=1e-5)


def test_fortran_stack_with_excessive_unpacked_size_is_rejected(tmp_path):
    reference = write_depth_set(tmp_path / "reference", sequence_count=1)
    stack = save_file(tmp_path / "stack.npz", np.ones((3, 768, 1024), order="F"))
    assert "ascontiguousarray" in run_expecting_error("depth", reference, stack)
