"""Compares `corrupt` with independent implementations, and `track` with a known trajectory."""

import colorsys
import csv
import io
import os
import subprocess

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from tests.support import marker_renderer
from tests.support.imed_release import FRAME_COUNT, SCENE, convert_to_matrices, write_release
from tests.support.programs import Server, run_program
from tests.support.synthetic import make_depth, make_image, save_file

IMAGE = make_image(1, (256, 320))
IMAGE[20:50, 30:41], IMAGE[60:70, 80:110] = 0, 255  # Step edges at both extreme values.
UNIT_IMAGE = IMAGE / 255
NOISE_SIGMAS, PHOTON_COUNTS = [0.08, 0.12, 0.18, 0.26, 0.38], [60, 25, 12, 5, 3]


def apply_brightness(severity_index):
    hsv = [colorsys.rgb_to_hsv(*pixel) for pixel in UNIT_IMAGE.reshape(-1, 3)]
    return np.reshape(
        [colorsys.hsv_to_rgb(h, s, min(1, v + 0.1 * (severity_index + 1))) for h, s, v in hsv],
        UNIT_IMAGE.shape,
    )


def apply_defocus_blur(severity_index):
    radius, sigma = [(3, 0.1), (4, 0.5), (6, 0.5), (8, 0.5), (10, 0.5)][severity_index]
    offsets = np.arange(-max(8, radius), max(8, radius) + 1)
    disk = np.hypot(offsets[:, None], offsets) <= radius
    smoothing_radius = 2 if radius == 10 else 1
    kernel = ndimage.gaussian_filter(
        disk / disk.sum(), sigma, mode="mirror", truncate=smoothing_radius / sigma
    )
    return ndimage.correlate(UNIT_IMAGE, kernel[..., None], mode="mirror")


def apply_zoom_blur(severity_index):
    max_zoom = [1.11, 1.15, 1.2, 1.24, 1.3][severity_index]
    step = [0.01, 0.01, 0.02, 0.02, 0.03][severity_index]
    centre = (np.array(UNIT_IMAGE.shape) - 1) / 2
    scales = [
        np.array([1 / factor, 1 / factor, 1]) for factor in np.arange(1, max_zoom + 1e-9, step)
    ]
    return np.mean(
        [UNIT_IMAGE]
        + [
            ndimage.affine_transform(UNIT_IMAGE, np.diag(scale), centre * (1 - scale), order=1)
            for scale in scales
        ],
        0,
    )


def apply_jpeg_compression(severity_index):
    Image.fromarray(IMAGE).save(
        buffer := io.BytesIO(), "jpeg", quality=[25, 18, 15, 10, 7][severity_index]
    )
    return np.array(Image.open(buffer)) / 255


def apply_pixelation(severity_index):
    scale, image = [0.6, 0.5, 0.4, 0.3, 0.25][severity_index], Image.fromarray(IMAGE)
    downsampled = image.resize((int(320 * scale), int(256 * scale)), Image.BOX)
    return np.array(downsampled.resize((320, 256), Image.NEAREST)) / 255


DETERMINISTIC_MODELS = {
    "brightness": apply_brightness,
    "contrast": lambda severity_index: (
        (UNIT_IMAGE - UNIT_IMAGE.mean((0, 1))) * [0.4, 0.3, 0.2, 0.1, 0.05][severity_index]
        + UNIT_IMAGE.mean((0, 1))
    ),
    "defocus_blur": apply_defocus_blur,
    "zoom_blur": apply_zoom_blur,
    "gaussian_blur": lambda severity_index: ndimage.gaussian_filter(
        UNIT_IMAGE, np.array([1, 1, 0]) * [1, 2, 3, 4, 6][severity_index], mode="nearest"
    ),
    "jpeg_compression": apply_jpeg_compression,
    "pixelate": apply_pixelation,
    "color_quant": lambda severity_index: (IMAGE >> 3 + severity_index << 3 + severity_index) / 255,
}


def add_shot_noise(rng, image, photon_count):
    return (rng.poisson(photon_count * image) / photon_count).clip(0, 1)


NOISE_MODELS = {
    "gaussian_noise": lambda rng, severity_index: rng.normal(
        UNIT_IMAGE, NOISE_SIGMAS[severity_index]
    ),
    "shot_noise": lambda rng, severity_index: add_shot_noise(
        rng, UNIT_IMAGE, PHOTON_COUNTS[severity_index]
    ),
    "iso_noise": lambda rng, severity_index: rng.normal(
        add_shot_noise(rng, UNIT_IMAGE, 25), 0.7 * NOISE_SIGMAS[severity_index]
    ),
    "dark": lambda rng, severity_index: rng.normal(
        add_shot_noise(
            rng, (0.6 - 0.1 * severity_index) * UNIT_IMAGE**2, 10 * PHOTON_COUNTS[severity_index]
        ),
        0.1 * NOISE_SIGMAS[severity_index],
    ),
    "impulse_noise": lambda rng, severity_index: np.where(
        rng.random(UNIT_IMAGE.shape) < [0.03, 0.06, 0.09, 0.17, 0.27][severity_index],
        rng.integers(0, 2, UNIT_IMAGE.shape),
        UNIT_IMAGE,
    ),
}


def run_corrupt(*arguments, **options):
    return run_program("endoeval-server", "corrupt", *arguments, **options)


@pytest.fixture(scope="module")
def read_corrupted(tmp_path_factory):
    """A function that returns an output of `corrupt`, with values in [0, 1]."""
    root, impulse = tmp_path_factory.mktemp("corrupt"), np.zeros_like(IMAGE)
    impulse[50, 50, 0] = 255
    save_file(root / "in/a.png", IMAGE), save_file(root / "in/impulse.png", impulse)
    save_file(root / "in/tiny.png", IMAGE[:1, :1])
    run_corrupt(root / "in", root / "out")
    return lambda name, severity_index, stem="a": (
        np.array(Image.open(root / f"out/{name}/{severity_index + 1}/{stem}.png")) / 255
    )


@pytest.mark.parametrize("name", DETERMINISTIC_MODELS)
def test_deterministic_corruption_matches_model_within_one_level(name, read_corrupted):
    for severity_index in range(5):
        expected = DETERMINISTIC_MODELS[name](severity_index).clip(0, 1)
        difference = np.abs(read_corrupted(name, severity_index) - expected)
        assert 255 * difference.max() < 1.001, severity_index


@pytest.mark.parametrize("name", NOISE_MODELS)
def test_noise_matches_model_mean_and_variance(name, read_corrupted):
    rng = np.random.default_rng(0)
    for severity_index in range(5):
        samples = np.array([NOISE_MODELS[name](rng, severity_index).clip(0, 1) for _ in range(10)])
        residual = read_corrupted(name, severity_index) - samples.mean(0)
        # The mean of 10 samples adds a tenth of the noise variance to the residual.
        expected_variance = samples.var(0, ddof=1).mean() * 11 / 10
        assert abs(residual.mean()) < 0.005, severity_index
        assert residual.var() == pytest.approx(expected_variance, rel=0.12), severity_index


def test_smoke_spatter_and_motion_blur_have_expected_statistics(read_corrupted):
    for severity_index, (amount, sigma) in enumerate(
        [(1.5, 3), (2, 5), (2.5, 8), (2.5, 12), (3, 15)]
    ):
        fractal = (read_corrupted("smoke", severity_index) * (1 + amount) - UNIT_IMAGE) / amount
        assert np.ptp(fractal, axis=2).max() < 0.01 and -0.01 < fractal.min() < fractal.max() < 1.01
        assert np.ptp(fractal) > 0.5 and np.abs(np.diff(fractal, axis=1)).mean() < 0.05
        droplets = read_corrupted("spatter", severity_index) - UNIT_IMAGE
        assert droplets.min() > -1e-9 and 0.25 < droplets.max() <= 0.6 * 238 / 255 + 0.01
        y, x = np.nonzero(
            streak := read_corrupted("motion_blur", severity_index, "impulse")[..., 0]
        )
        assert streak.sum() == pytest.approx(1, abs=0.05) and (abs(y - 50) <= 50 - x).all()
        assert np.hypot(y - 50, x - 50) @ streak[y, x] == pytest.approx(0.8 * sigma, rel=0.2)
    assert (read_corrupted("spatter", 0) != UNIT_IMAGE).mean() < 0.15
    assert (read_corrupted("spatter", 4) != UNIT_IMAGE).mean() > 0.3


def test_sheet_shows_clean_image_and_five_severities_per_corruption(read_corrupted, tmp_path):
    names = [
        "brightness",
        "dark",
        "contrast",
        "defocus_blur",
        "motion_blur",
        "zoom_blur",
        "gaussian_blur",
        "smoke",
        "spatter",
        "gaussian_noise",
        "impulse_noise",
        "shot_noise",
        "iso_noise",
        "jpeg_compression",
        "pixelate",
        "color_quant",
    ]
    sheet_path = tmp_path / "sheet.png"
    save_file(tmp_path / "in/a.png", IMAGE)
    run_corrupt(tmp_path / "in", tmp_path / "out", "--sheet", sheet_path)
    tiles = np.array(Image.open(sheet_path)).reshape(len(names), 160, 6, 200, 3)
    caption_height = 30
    for row, name in enumerate(names):
        images = [UNIT_IMAGE, *(read_corrupted(name, index) for index in range(5))]
        for column, image in enumerate(images):
            expected = cv2.resize(255 * image, (200, 160), interpolation=cv2.INTER_AREA)
            difference = np.abs(tiles[row, :, column] - expected)
            assert difference[caption_height:].max() < 1, (name, column)
            assert difference[:caption_height].max() > 100, (name, column)


def test_output_depends_only_on_seed_and_run_is_resumable(tmp_path):
    def read_outputs(name):
        return {
            path.relative_to(tmp_path / name): path.read_bytes()
            for path in (tmp_path / name).rglob("*.png")
        }

    for i in range(3):
        save_file(tmp_path / f"in/s/{i}.bmp", make_image(i))
    arguments, single_cpu = [tmp_path / "in", "--size", "32x24"], {min(os.sched_getaffinity(0))}
    assert "243 files" in run_corrupt(*arguments, tmp_path / "a").stdout
    run_corrupt(
        *arguments,
        tmp_path / "b",
        "--corruptions",
        "smoke",
        preexec_fn=lambda: os.sched_setaffinity(0, single_cpu),
    )
    (tmp_path / "b/smoke/2/s/1.png").write_bytes(b"")
    assert "226 files" in run_corrupt(*arguments, tmp_path / "b").stdout
    run_corrupt(*arguments, tmp_path / "c", "--seed", 1)
    assert read_outputs("a") == read_outputs("b") != read_outputs("c")
    assert (
        "was created with --seed 0"
        in run_corrupt(*arguments, tmp_path / "a", "--seed", 1, exit_code=2).stderr
    )
    save_file(tmp_path / "in/s/0.bmp", make_image(7))
    assert "81 files" in run_corrupt(*arguments, tmp_path / "a").stdout


def test_corruption_strength_scales_with_image_size(read_corrupted, tmp_path):
    save_file(tmp_path / "in/a.png", IMAGE.repeat(2, 0).repeat(2, 1))
    names = ["gaussian_blur", "motion_blur", "gaussian_noise", "pixelate", "spatter"]
    run_corrupt(tmp_path / "in", tmp_path / "out", "--corruptions", ",".join(names))
    for name in names:
        full_size = np.array(Image.open(tmp_path / f"out/{name}/3/a.png")) / 255
        halved, expected = (
            full_size.reshape(256, 2, 320, 2, 3).mean((1, 3)),
            read_corrupted(name, 2),
        )
        assert np.abs(halved - expected).mean() < 0.1 * np.abs(UNIT_IMAGE - expected).mean(), name


def test_corrupt_reads_only_left_views_of_endoscope_1_from_release(tmp_path):
    run_corrupt(write_release(tmp_path / "in"), tmp_path / "out", "--corruptions", "contrast")
    names = {
        str(path.relative_to(tmp_path / "out/clean"))
        for path in tmp_path.glob("out/clean/**/*.png")
    }
    assert names == {
        f"{SCENE}/{name}/frame_{i:06}.png"
        for name in ("zoom", "tool_1")
        for i in range(FRAME_COUNT)
    }


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("1.png", make_depth(0).astype("u2")),
        ("1.png", np.dstack([make_depth(0).astype("u1")] * 3)),
        ("1.tif", make_depth(0)),
        ("Depth_1.png", make_image(0)),
        ("Right_Image.png", make_image(0)),
        ("masks/1.png", make_image(0)),
    ],
)
def test_corrupt_rejects_depth_maps_and_masks(name, values, tmp_path):
    save_file(tmp_path / "in/0_color.png", make_image(0))
    save_file(tmp_path / "in" / name, values)
    assert name in run_corrupt(tmp_path / "in", tmp_path / "out", exit_code=2).stderr
    assert not (tmp_path / "out").exists()
    flags = ["--glob", "*_color.png", "--corruptions", "contrast"]
    assert "6 files" in run_corrupt(tmp_path / "in", tmp_path / "out", *flags).stdout


def test_corrupted_frames_can_be_scored_on_robustness_benchmark(demo_directory, tmp_path):
    run_corrupt(
        demo_directory / "imed",
        tmp_path / "inputs",
        "--size",
        "40x32",
        "--corruptions",
        "smoke,dark",
    )
    for path in (tmp_path / "inputs").rglob("*.png"):  # Predicts depth from brightness.
        save_file(
            path.with_suffix(".npy"), 1 / np.sqrt(1.0 + np.array(Image.open(path).convert("L")))
        )
        path.unlink()
    with Server(tmp_path) as server:
        server.import_benchmark(
            "b", "imed-robustness", "--corruptions", "smoke,dark", demo_directory / "imed"
        )
        token = server.start().create_token("t")
        assert "ders" in server.submit_predictions(token, "b", tmp_path / "inputs")["metrics"]


OUTLIER_FRAMES, OCCLUDED_FRAMES, DEGRADED_FRAMES = {0, 20, 31, 32, 33}, {12, 13, 14}, range(50, 80)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cubes")
    marker_renderer.write_recording(
        directory, (512, 640), 80, OUTLIER_FRAMES, OCCLUDED_FRAMES, DEGRADED_FRAMES
    )
    return directory


def run_track(
    recording, sequence, output_directory, dictionary=marker_renderer.DICTIONARY_NAME, exit_code=0
):
    arguments = ["--calibration", recording / "calibration", "--dictionary", dictionary]
    return run_program(
        "endoeval-server", "track", sequence, output_directory, *arguments, exit_code=exit_code
    )


def test_tracking_recovers_trajectory_rejects_outliers_and_reports_uncertainty(recording, tmp_path):
    output_directory = tmp_path / "poses/cubes"
    run_track(recording, recording, output_directory)
    rows = {
        int(row["frame"]): row
        for row in csv.DictReader((output_directory / "frames.csv").read_text().splitlines())
    }
    assert rows[0]["kind"] == "lost"  # Rejected, with no earlier pose to interpolate from.
    rejected_frames = {frame for frame, row in rows.items() if row["kind"] == "rejected"}
    assert rejected_frames >= OUTLIER_FRAMES - {0}
    assert all(rows[frame]["kind"] == "filled" for frame in OCCLUDED_FRAMES)
    errors = marker_renderer.compute_position_errors(output_directory / "rig_pose.txt")
    assert np.mean(list(errors.values())) < 0.58
    clean_frames, degraded_frames = range(1, 43), range(58, 75)
    for get_value in (errors.get, lambda frame: float(rows[frame]["uncertainty_mm"])):
        assert np.mean([get_value(frame) for frame in degraded_frames]) > np.mean(
            [get_value(frame) for frame in clean_frames]
        )
    assert (
        "will not be overwritten"
        in run_track(recording, recording, output_directory, exit_code=2).stderr
    )

    # pose.txt is relative to the first pose, as in the iMED release. Alignment cancels the offset.
    reference_positions = [
        marker_renderer.compute_rig_transform(frame)[:3, 3] for frame in range(80)
    ]
    rig_poses, poses = (
        convert_to_matrices(np.loadtxt(output_directory / name))
        for name in ("rig_pose.txt", "pose.txt")
    )
    assert poses == pytest.approx(np.linalg.inv(rig_poses[0]) @ rig_poses, abs=1e-5)
    trajectory = np.column_stack([range(80), reference_positions, np.tile([0, 0, 0, 1], (80, 1))])
    with Server(tmp_path) as server:
        server.import_benchmark("pose", "imed-pose", output_directory.parent)
        assert (
            f"{len(errors)} frames"
            in server.import_benchmark("matching", "imed-matching", output_directory.parent).stdout
        )
        result = server.submit_predictions(
            server.start().create_token("t"), "pose", save_file(tmp_path / "p.txt", trajectory)
        )
        assert result["metrics"]["ate"] < 0.58


def test_undistorted_release_frames_are_not_undistorted_again(recording, tmp_path):
    sequence = tmp_path / "imed/session_001/liver/circular"
    for path in recording.glob("endoscope?/?/frame_00000[1-9].png"):
        save_file(sequence / path.relative_to(recording), path.read_bytes())

    def track_sequence(name, calibration):
        flags = ["--dictionary", marker_renderer.DICTIONARY_NAME, "--calibration", calibration]
        run_program("endoeval-server", "track", sequence, tmp_path / name, *flags)
        return (tmp_path / name / "rig_pose.txt").read_text()

    (tmp_path / "pinhole").mkdir()
    for path in (recording / "calibration").iterdir():
        original = cv2.FileStorage(str(path), cv2.FILE_STORAGE_READ)
        storage = cv2.FileStorage(str(tmp_path / "pinhole" / path.name), cv2.FILE_STORAGE_WRITE)
        storage.write("K", original.getNode("K").mat())
        storage.write("D", np.zeros((1, 5)))
        storage.release()
    without_distortion = track_sequence("a", tmp_path / "pinhole")
    assert track_sequence("b", recording / "calibration") != without_distortion
    save_file(tmp_path / "imed/dataset_metadata.json", b'{"pixels_undistorted": true}')
    assert track_sequence("c", recording / "calibration") == without_distortion


def test_tracking_accepts_videos_and_dictionary_file(recording, tmp_path):
    for endoscope in (1, 2):
        input_flags = [
            argument
            for side in "LR"
            for argument in ("-i", recording / f"endoscope{endoscope}/{side}/frame_%06d.png")
        ]
        encoding_flags = "-filter_complex vstack -frames:v 12 -pix_fmt yuv420p -crf 15"
        command = ["ffmpeg", "-v", "error", *input_flags, *encoding_flags.split()]
        subprocess.run([*command, tmp_path / f"endoscope{endoscope}_raw.mp4"], check=True)
    dictionary = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_6X6_250)
    bits = [
        "".join(map(str, (cv2.aruco.drawMarker(dictionary, i, 8)[1:7, 1:7] // 255).flat))
        for i in range(25)
    ]
    text = "%YAML:1.0\nnmarkers: 25\nmarkersize: 6\nmaxCorrectionBits: 5\n"
    text += "".join(f'marker_{i}: "{marker}"\n' for i, marker in enumerate(bits))
    run_track(recording, tmp_path, tmp_path / "out", save_file(tmp_path / "d.yaml", text.encode()))
    assert (
        max(marker_renderer.compute_position_errors(tmp_path / "out/rig_pose.txt").values()) < 0.58
    )

    completed = run_track(recording, tmp_path, tmp_path / "none", "DICT_4X4_50", exit_code=2)
    assert "in only 0 of 12 frames" in completed.stderr and not (tmp_path / "none").exists()
