"""Pairing of prediction files with reference frames, offline and through a server."""

import shutil
import zipfile
from unittest import mock

import numpy as np
import pytest

from tests.support.programs import Server, run_expecting_error, run_scorer
from tests.support.synthetic import (
    SMALL_SHAPE,
    make_depth,
    make_surface,
    save_file,
    write_depth_set,
)


def write_reference(directory, names):
    for seed, name in enumerate(names):
        save_file(directory / f"{name}.npy", make_depth(seed))
    return directory


def make_stack(seeds):
    return np.stack([make_depth(seed) for seed in seeds])


def test_compressed_stacks_are_read_in_storage_order(tmp_path):
    reference = write_reference(tmp_path / "gt", ["1_1", "1_2", "1_3", "2_1", "2_2", "2_3"])
    masks = np.stack([make_surface(seed, SMALL_SHAPE) > 0 for seed in range(6)])
    predictions = save_file(tmp_path / "out.npz", np.where(masks, make_stack(range(6)), 1))
    flags = [
        "--masks",
        save_file(tmp_path / "masks.npz", masks),
        "--report",
        tmp_path / "report.html",
    ]
    for cache_flags in ([], ["--cache", tmp_path / "cache"]):
        assert (
            run_scorer("depth", reference, predictions, *flags, *cache_flags)["metrics"]["rmse"]
            == 0
        )


def test_frame_order_and_glob_apply_on_server_and_distinguish_submissions(tmp_path):
    reference = write_reference(tmp_path / "gt", ["s9/f9", "s9/f10", "s10/f9", "s10/f10"])
    predictions = save_file(tmp_path / "out/all.npz", make_stack([3, 2, 1, 0])).parent
    save_file(predictions / "intrinsics.npy", np.eye(3))
    with Server(tmp_path) as server:
        server.import_benchmark("b", "depth", reference)
        token, glob_flags = server.start().create_token("t"), ["--prediction-glob", "all.*"]
        arguments = ["submit", "b", predictions, "--method", "m", *glob_flags]
        assert "--frame-order" in server.run_client(token, *arguments, exit_code=2).stderr
        metrics = {
            order: server.submit_predictions(
                token, "b", predictions, *glob_flags, "--frame-order", order
            )["metrics"]
            for order in ("natural", "lexicographic")
        }
    assert metrics["lexicographic"]["rmse"] == 0 and metrics["natural"]["rmse"] > 10


def test_reference_files_are_excluded_from_predictions_unless_paths_are_equal(tmp_path):
    reference = write_reference(tmp_path / "run/gt", ["0", "1"])
    for flags in ([], ["--cache", tmp_path / "cache"], ["--cache", tmp_path / "cache"]):
        assert "the reference's own files" in run_expecting_error(
            "depth", reference, tmp_path / "run", *flags
        )
    assert run_scorer("depth", reference, f"{reference}/.")["metrics"]["rmse"] == 0

    stack = save_file(tmp_path / "both/gt.npy", make_stack([0, 1]))
    save_file(tmp_path / "both/out.npy", 2 * make_stack([0, 1]))
    assert run_scorer("depth", "--align", "none", stack, stack.parent)["metrics"]["abs_rel"] == 1


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_zip64_records_are_read(compression, tmp_path):
    reference = write_reference(tmp_path / "gt", ["0", "1", "2"])
    with mock.patch.object(zipfile, "ZIP64_LIMIT", 100):
        np.savez(tmp_path / "gt.npz", K=np.eye(30), gt=make_stack(range(3)))
        with zipfile.ZipFile(tmp_path / "out.zip", "w", compression) as archive:
            for path in reference.iterdir():
                archive.write(path, path.name)
    assert run_scorer("depth", tmp_path / "gt.npz", tmp_path / "out.zip")["metrics"]["rmse"] == 0

    corrupted = bytearray((tmp_path / "out.zip").read_bytes())
    corrupted[2000] ^= 1
    assert "checksum mismatch" in run_expecting_error(
        "depth", reference, save_file(tmp_path / "bad.zip", bytes(corrupted))
    )


def test_unsupported_archives_and_ambiguous_npz_keys_are_rejected(tmp_path):
    reference = write_reference(tmp_path / "gt", ["0"])
    assert ".zip" in run_expecting_error(
        "depth", reference, shutil.make_archive(tmp_path / "a", "gztar", reference)
    )
    np.savez(tmp_path / "out.npz", depth=make_depth(0), pred_depth=make_depth(1))
    assert "(depth, pred_depth)" in run_expecting_error("depth", reference, tmp_path / "out.npz")


def test_csv_labels_and_names_select_sequences(tmp_path):
    reference = write_depth_set(tmp_path / "gt", sequence_count=3)
    predictions = write_depth_set(tmp_path / "out", error=0.2, sequence_count=3)
    text = '\ufeffOrgans\r\nOrgan;Sequence\r\n"Liver; left";s0\r\ngut;s1\r\n;s2\r\n'
    label_flags = ["--labels", save_file(tmp_path / "labels.csv", text.encode())]

    def select_sequences(*flags):
        result = run_scorer("depth", reference, predictions, *flags)
        return [sequence["name"] for sequence in result["sequences"]], result["warnings"]

    assert select_sequences(*label_flags, "--select", "organ=liver; left") == (
        ["s0"],
        ["--select found no label organ and excluded 1 sequence: s2"],
    )
    assert select_sequences("--select", "sequence=s0,s2") == (["s0", "s2"], [])
    save_file(tmp_path / "labels.csv", b"name,organ\ns0,liver\n")
    assert "column named sequence" in run_expecting_error(
        "depth", reference, predictions, *label_flags
    )
