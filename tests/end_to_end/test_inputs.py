"""Input formats: each gives the same scores, or an error message that names the cause."""

import os
import resource
import shutil
import struct
import zipfile

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from tests.support.programs import IS_SANITIZED, run_expecting_error, run_program, run_scorer
from tests.support.synthetic import (
    SMALL_SHAPE,
    add_holes,
    encode_grey_png,
    make_depth,
    make_image,
    make_matches,
    make_trajectory,
    save_file,
    write_depth_set,
    write_rig,
)

os.environ["OPENCV_IO_ENABLE_OPENEXR"] = "1"
INTEGER_DEPTH = (make_depth(1) * 8).round().astype("u2")  # Representable in float16 too.
RGB_IMAGE = make_image(1)

EXR_SINGLE_SCANLINE_BLOCKS = [cv2.IMWRITE_EXR_COMPRESSION, cv2.IMWRITE_EXR_COMPRESSION_ZIPS]
EXR_HALF = [cv2.IMWRITE_EXR_TYPE, cv2.IMWRITE_EXR_TYPE_HALF]
DEPTH_WRITERS = {
    "0.npy": lambda path: np.save(path, np.asfortranarray(INTEGER_DEPTH.astype(">f2"))[None]),
    "0.npz": lambda path: np.savez(path, depth=INTEGER_DEPTH.astype("i4"), K=np.eye(3)),
    "0.png": lambda path: cv2.imwrite(path, INTEGER_DEPTH),
    "00.png": lambda path: cv2.imwrite(path, np.dstack([INTEGER_DEPTH] * 3)),
    "0.tif": lambda path: cv2.imwrite(path, INTEGER_DEPTH),
    "0.TIFF": lambda path: Image.fromarray(INTEGER_DEPTH.astype("f4")).save(
        path, compression="tiff_lzw"
    ),
    "0.exr": lambda path: cv2.imwrite(path, INTEGER_DEPTH.astype("f4")),
    "00.exr": lambda path: cv2.imwrite(
        path, np.dstack([INTEGER_DEPTH] * 3 + [0 * INTEGER_DEPTH]).astype("f4")
    ),
    "000.exr": lambda path: cv2.imwrite(
        path, INTEGER_DEPTH.astype("f4"), EXR_SINGLE_SCANLINE_BLOCKS
    ),
    "0000.exr": lambda path: cv2.imwrite(path, INTEGER_DEPTH.astype("f4"), EXR_HALF),
    "0.pfm": lambda path: cv2.imwrite(path, INTEGER_DEPTH.astype("f4")),
}
IMAGE_WRITERS = {
    "0.png": lambda path: Image.fromarray(np.dstack([RGB_IMAGE, RGB_IMAGE[..., 0]])).save(path),
    "00.png": lambda path: cv2.imwrite(path, RGB_IMAGE[..., ::-1].astype("u2") * 257),
    "0.bmp": lambda path: Image.fromarray(RGB_IMAGE).save(path),
    "0.tiff": lambda path: Image.fromarray(np.dstack([RGB_IMAGE, RGB_IMAGE[..., 0]])).save(path),
    "0.npy": lambda path: np.save(path, RGB_IMAGE.transpose(2, 0, 1) / 255),
}


def prepare_prediction_path(tmp_path, name):
    (tmp_path / "out").mkdir(exist_ok=True)
    return tmp_path / "out" / name


@pytest.mark.parametrize("name", DEPTH_WRITERS)
def test_depth_in_any_format_is_read_exactly(name, tmp_path):
    DEPTH_WRITERS[name](str(prepare_prediction_path(tmp_path, name)))
    reference = save_file(tmp_path / "ref/0.npy", INTEGER_DEPTH)
    assert (
        run_scorer("depth", "--align", "none", reference, tmp_path / "out")["metrics"]["rmse"] == 0
    )


def test_exr_with_partial_last_block_and_uncompressed_block_is_read_exactly(tmp_path):
    values = make_depth(1, (37, 41)).round()
    values[:16] = (
        np.random.default_rng(1).integers(0x3C000000, 0x49000000, (16, 41), "u4").view("f4")
    )
    path, reference = tmp_path / "out.exr", save_file(tmp_path / "ref.npy", values)
    cv2.imwrite(str(path), values)
    assert run_scorer("depth", "--align", "none", reference, path)["metrics"]["rmse"] == 0
    path.write_bytes(path.read_bytes()[:-60] + bytes(60))
    assert "cannot decode EXR" in run_expecting_error("depth", reference, path)


@pytest.mark.parametrize("name", IMAGE_WRITERS)
def test_image_in_any_format_is_read_exactly(name, tmp_path):
    IMAGE_WRITERS[name](str(prepare_prediction_path(tmp_path, name)))
    assert (
        run_scorer("nvs", save_file(tmp_path / "0.png", RGB_IMAGE), tmp_path / "out")["metrics"][
            "psnr"
        ]
        == 80
    )


@pytest.mark.parametrize("name", ["lossy.jpg", "palette.png"])
def test_lossy_image_matches_pillow_and_is_rejected_if_truncated(name, tmp_path):
    path, image = prepare_prediction_path(tmp_path, name), Image.fromarray(RGB_IMAGE)
    (image.quantize(50) if name == "palette.png" else image).save(path)
    reference = save_file(tmp_path / "0.png", np.array(Image.open(path).convert("RGB")))
    assert run_scorer("nvs", reference, path)["metrics"]["psnr"] == 80
    path.write_bytes(path.read_bytes()[:-60])
    assert "truncated" in run_expecting_error("nvs", reference, path)


def test_stacks_and_archives_score_like_frame_files(tmp_path, predictions):
    reference = write_depth_set(tmp_path / "ref")
    expected = run_scorer("scared-depth", reference, predictions)
    stack = np.stack([np.load(path) for path in sorted(predictions.rglob("*.npy"))])
    (
        save_file(tmp_path / "stacks/s0.npz", stack[:3]),
        save_file(tmp_path / "stacks/s1.npy", stack[3:, None]),
    )
    for variant in [
        tmp_path / "stacks",
        save_file(tmp_path / "all.npz", np.asfortranarray(stack)),
        shutil.make_archive(tmp_path / "flat", "zip", predictions),
        shutil.make_archive(tmp_path / "wrapped", "zip", tmp_path, "predictions"),
    ]:
        assert run_scorer("scared-depth", reference, variant) == expected
    short_stack = save_file(tmp_path / "short.npy", stack[:5])
    assert "expected 6 frames to match the reference, got 5" in run_expecting_error(
        "depth", reference, short_stack
    )


def test_masks_and_globs_select_scored_pixels_and_files(tmp_path):
    left_mask = np.zeros(SMALL_SHAPE, "u1") + (np.arange(64) < 32).astype("u1") * 200 + 20
    for i in range(2):
        save_file(tmp_path / f"ref/Depth_{i}.npy", make_depth(i))
        save_file(tmp_path / f"ref/Color_{i}.png", RGB_IMAGE)
        save_file(tmp_path / f"ref/masks/{i}.png", left_mask)
        save_file(tmp_path / f"out/{i}.npy", make_depth(i) * np.where(left_mask > 100, 1.5, 2))
    arguments = ["--align", "none", "--mask-threshold", 100, tmp_path / "ref", tmp_path / "out"]
    mask_flags = ["--masks", tmp_path / "ref/masks"]
    assert "(Color_#, Depth_#); select the frames" in run_expecting_error(
        "depth", *arguments, *mask_flags
    )
    arguments += ["--reference-glob", "Depth_*"]
    assert run_scorer("depth", *arguments, *mask_flags)["metrics"]["abs_rel"] == pytest.approx(0.5)
    exclude_flags = ["--exclude-masks", tmp_path / "ref/masks/0.png"]
    assert run_scorer("depth", *arguments, *exclude_flags)["metrics"]["abs_rel"] == pytest.approx(1)
    assert "which is 1, and the masks" in run_expecting_error(
        "depth", *arguments, *mask_flags, *exclude_flags
    )


def test_reference_in_wrong_unit_is_rejected_with_its_range(tmp_path):
    reference = save_file(tmp_path / "gt.npy", np.float32([[300, 0], [900, np.nan]]))
    message = run_expecting_error("scared-depth", reference, reference)
    assert "from 300 to 900" in message and "--reference-scale" in message


@pytest.mark.parametrize(
    ("protocol_arguments", "reference_values", "prediction_values", "expected_message"),
    [
        (["depth"], make_depth(1), 1 / make_depth(1), "try --kind inverse-depth"),
        (["depth", "--align", "none"], make_depth(1), make_depth(1) / 1000, "--scale by 1000"),
        (["depth"], add_holes(make_depth(1), -0.99), make_depth(1), "under 1%"),
        (["nvs"], RGB_IMAGE, RGB_IMAGE[..., ::-1], "BGR"),
        (["nvs"], RGB_IMAGE, RGB_IMAGE.astype("u2"), "nearly black"),
    ],
)
def test_common_input_error_produces_warning(
    protocol_arguments, reference_values, prediction_values, expected_message, tmp_path
):
    reference = save_file(tmp_path / "gt.npy", reference_values)
    (warning,) = run_scorer(
        *protocol_arguments, reference, save_file(tmp_path / "prediction.npy", prediction_values)
    )["warnings"]
    assert expected_message in warning


def test_bgr_order_is_detected_under_half_image_mask(tmp_path):
    reference, right_mask = make_image(1, (128, 160)), np.zeros((128, 160), "u1")
    right_mask[:, 80:] = 1
    files = [
        save_file(tmp_path / "gt.npy", reference),
        save_file(tmp_path / "bgr.npy", reference[..., ::-1]),
    ]
    assert (
        "BGR"
        in run_scorer("nvs", *files, "--masks", save_file(tmp_path / "m.png", right_mask))[
            "warnings"
        ][0]
    )


def test_match_columns_follow_header_order(tmp_path):
    write_rig(tmp_path / "ref", (1024, 1280))
    save_file(tmp_path / "ref/endoscope1/L/0.png", np.zeros((1, 1), "u1"))
    (tmp_path / "out").mkdir()
    rows = make_matches(40, 12, (1024, 1280))[:, [2, 0, 3, 1]]
    np.savetxt(tmp_path / "out/0.csv", rows, delimiter=",", header="x2,x1,y2,y1", comments="")
    metrics = run_scorer("imed-matching", tmp_path / "ref", tmp_path / "out")["metrics"]
    assert metrics["rot_err"] == pytest.approx(2, abs=0.01)
    np.savetxt(tmp_path / "out/0.csv", rows / 1280)
    assert (
        "normalised"
        in run_scorer("imed-matching", tmp_path / "ref", tmp_path / "out")["warnings"][0]
    )


def test_kitti_rows_and_decimal_comma_csv_score_like_plain_rows(tmp_path):
    reference, rows = (
        save_file(tmp_path / "pose.txt", make_trajectory(30)),
        make_trajectory(30, 0.3),
    )
    expected = run_scorer("imed-pose", reference, save_file(tmp_path / "plain.txt", rows))[
        "metrics"
    ]
    kitti_rows = np.dstack([Rotation.from_quat(rows[:, 4:]).as_matrix(), rows[:, 1:4]]).reshape(
        -1, 12
    )
    decimal_comma_csv = "\r\n".join(";".join(map(str, row)).replace(".", ",") for row in rows)
    for variant in (
        save_file(tmp_path / "k.txt", kitti_rows),
        save_file(tmp_path / "g.csv", decimal_comma_csv.encode()),
    ):
        assert run_scorer("imed-pose", reference, variant)["metrics"] == pytest.approx(expected)
    assert "29 rows" in run_expecting_error(
        "imed-pose", reference, save_file(tmp_path / "k.txt", kitti_rows[1:])
    )


def write_zip(path, member, data):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(member, data)
    return path


def test_decompression_bombs_and_unsafe_paths_are_rejected_in_bounded_memory(tmp_path):
    reference, zeros = save_file(tmp_path / "gt.npy", make_depth(1)), bytes(300 << 20)
    link = zipfile.ZipInfo("0.npy")
    link.external_attr = 0o120777 << 16
    bitmap = b"BM" + struct.pack("<IIIIiiHH", 54, 0, 54, 40, 60000, 60000, 1, 24) + bytes(24)

    def limit_memory():
        if not IS_SANITIZED:
            resource.setrlimit(resource.RLIMIT_DATA, (200 << 20,) * 2)

    for path, expected_message in [
        (
            save_file(tmp_path / "wide.png", encode_grey_png(60000, 60000, b"")),
            "maximum of 64 Mpixel",
        ),
        (save_file(tmp_path / "bomb.png", encode_grey_png(64, 48, zeros)), "more data than"),
        (save_file(tmp_path / "wide.pfm", b"Pf\n99999999999 9\n-1\n"), "maximum of 64 Mpixel"),
        (save_file(tmp_path / "wide.tif", bitmap), "maximum of 64 Mpixel"),
        (write_zip(tmp_path / "bomb.zip", "0.npy", zeros), "exceeds the maximum of 1.4 MB"),
        (write_zip(tmp_path / "traversal.zip", "../0.npy", b""), "outside the predictions"),
        (write_zip(tmp_path / "link.zip", link, "gt.npy"), "is a symbolic link"),
    ]:
        assert expected_message in run_expecting_error(
            "depth", reference, path, preexec_fn=limit_memory
        )


def test_symlinks_are_followed_and_cycles_and_fifos_are_skipped(tmp_path, predictions):
    (predictions / "s0").rename(tmp_path / "target")
    (predictions / "s0").symlink_to(tmp_path / "target")
    (predictions / "s1/loop").symlink_to(predictions)
    os.mkfifo(predictions / "s1/pipe.npy")
    assert (
        len(run_scorer("depth", write_depth_set(tmp_path / "ref"), predictions)["sequences"]) == 2
    )


def test_invalid_or_inapplicable_flags_are_rejected(tmp_path, predictions):
    paths = [predictions, predictions]
    assert "--ssim is not a setting of depth" in run_expecting_error(
        "depth", "--ssim", "wang", *paths
    )
    assert "only to views and pose" in run_expecting_error("depth", "--allow-missing", *paths)
    assert "positive" in run_expecting_error("depth", "--scale", "0", *paths)
    assert "require --baseline" in run_expecting_error("depth", "--tolerance", "rmse=1", *paths)
    assert "imed-nvs-baseline" in run_expecting_error("dept", *paths)
    assert "--overlap baseline" in run_program("endoeval-score", "--list").stdout


def test_cuda_backend_without_gpu_reports_error(predictions):
    arguments = ["--protocol", "depth", "--backend", "cuda", predictions, predictions]
    completed = run_program(
        "endoeval-score", *arguments, exit_code=3, env={"CUDA_VISIBLE_DEVICES": ""}
    )
    assert "cuda back end needs a working GPU" in completed.stderr
