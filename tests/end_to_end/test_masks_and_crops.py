"""Masks, crops and units of the reference."""

import numpy as np
import pytest
from PIL import Image

from tests.support.programs import run_expecting_error, run_scorer
from tests.support.synthetic import (
    SMALL_SHAPE,
    make_depth,
    make_image,
    make_surface,
    save_file,
    write_rig,
)

IS_SET = make_surface(3, SMALL_SHAPE) > 0
MASK_LEVELS = 255 * IS_SET.astype("u1")
WHITE = np.full(SMALL_SHAPE, 255, "u1")


@pytest.fixture
def arguments(tmp_path):
    """Scorer arguments for a frame whose relative error is 1 where IS_SET, and 3 elsewhere."""
    prediction = make_depth(1) * np.where(IS_SET, 2, 4)
    paths = [
        save_file(tmp_path / "gt.npy", make_depth(1)),
        save_file(tmp_path / "out.npy", prediction),
    ]
    return ["depth", "--align", "none", *paths]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("grey.jpg", MASK_LEVELS),
        ("rgb.jpg", np.dstack([MASK_LEVELS] * 3)),
        ("opaque.png", np.dstack([MASK_LEVELS] * 3 + [WHITE])),
        ("alpha.png", np.dstack([WHITE, 0 * WHITE, 0 * WHITE, MASK_LEVELS])),
        ("grey_alpha.png", np.dstack([0 * WHITE, MASK_LEVELS])),
    ],
)
def test_mask_selects_same_pixels_in_any_format(name, values, arguments, tmp_path):
    result = run_scorer(*arguments, "--masks", save_file(tmp_path / name, values))
    assert result["metrics"]["abs_rel"] == pytest.approx(1)


def test_colour_mask_is_rejected(arguments, tmp_path):
    mask = save_file(tmp_path / "classes.png", np.dstack([MASK_LEVELS, WHITE, 0 * WHITE]))
    assert "classes.png: expected a grey mask" in run_expecting_error(*arguments, "--masks", mask)


def test_crop_applies_to_reference_and_masks(tmp_path):
    region = np.s_[4:44, 6:56]
    prediction = save_file(tmp_path / "out.png", make_image(1, error=0.1)[region])
    results = [
        run_scorer(
            "nvs",
            *[
                "--downscale",
                2,
                "--masks",
                save_file(tmp_path / "mask.png", MASK_LEVELS[window]),
                *flags,
            ],
            *[save_file(tmp_path / "gt.png", make_image(1)[window]), prediction],
        )
        for window, flags in [(region, []), (np.s_[:], ["--crop", "6,4,50,40"])]
    ]
    assert results[0]["metrics"] == results[1]["metrics"]
    assert results[1]["settings"]["crop"] == "6,4,50,40"
    paths = [tmp_path / "gt.png", prediction]
    assert "frame size 64x48" in run_expecting_error("nvs", "--crop", "20,4,50,40", *paths)
    assert "LEFT,TOP,WIDTH,HEIGHT" in run_expecting_error("nvs", "--crop", "50x40", *paths)


def test_crop_applies_to_overlap_mask(tmp_path):
    shape, reference = (96, 128), tmp_path / "gt"
    write_rig(reference, shape)
    save_file(reference / "endoscope2/depthL/0.npy", make_depth(2, shape))
    save_file(reference / "endoscope1/L/0.png", make_image(1, shape))
    prediction, outside_mask = make_image(1, shape, error=0.1), np.ones(shape, "u1")
    outside_mask[10:80, 30:] = 0
    flags = ["imed-nvs", "--downscale", 1, reference]
    exclude_flags = ["--exclude-masks", save_file(tmp_path / "outside.png", outside_mask)]
    expected = run_scorer(*flags, save_file(tmp_path / "whole.png", prediction), *exclude_flags)
    cropped = save_file(tmp_path / "part.png", prediction[10:80, 30:])
    assert (
        run_scorer(*flags, cropped, "--crop", "30,10,98,70")["metrics"]["psnr"]
        == expected["metrics"]["psnr"]
    )


def test_aspect_ratio_mismatch_warns_except_for_square_prediction(tmp_path):
    reference = save_file(tmp_path / "gt.npy", make_depth(1, (40, 50)))
    square, wide = (
        save_file(tmp_path / f"w{width}.npy", make_depth(1, (40, width))) for width in (40, 70)
    )
    assert run_scorer("depth", reference, square)["warnings"] == []
    assert "--crop" in run_scorer("depth", reference, wide)["warnings"][0]


def test_reference_in_metres_requires_reference_scale(tmp_path):
    paths = [save_file(tmp_path / name, make_depth(1) / 1000) for name in ("gt.npy", "out.npy")]
    assert "--reference-scale: 1000 for metres" in run_expecting_error("scared-depth", *paths)
    assert run_scorer("scared-depth", "--reference-scale", 1, *paths)["metrics"]["rmse"] == 0


def test_three_float_channels_must_be_xyz_point_map(tmp_path):
    z = make_depth(1)
    y, x = np.indices(z.shape)
    points, prediction = (
        np.dstack([(x - 32) * z / 50, (y - 24) * z / 50, z]),
        save_file(tmp_path / "z.npy", z),
    )
    assert (
        run_scorer("depth", save_file(tmp_path / "xyz.npy", points), prediction)["metrics"]["rmse"]
        == 0
    )
    for values in (points[..., ::-1], make_image(1) / 255):
        assert "colour picture" in run_expecting_error(
            "depth", save_file(tmp_path / "gt.npy", values), prediction
        )


def test_jpeg_compressed_tiff_mask_uses_jpeg_threshold(tmp_path):
    mask = Image.fromarray((make_surface(1, SMALL_SHAPE) > 0).astype("u1") * 255)
    mask.save(tmp_path / "exact.png"), mask.save(tmp_path / "lossy.tif", compression="jpeg")
    frames = [save_file(tmp_path / f"{i}.npy", make_depth(0, error=i)) for i in (0, 0.3)]
    exact, lossy = (
        run_scorer("depth", *frames, "--masks", tmp_path / name)
        for name in ("exact.png", "lossy.tif")
    )
    assert lossy["metrics"] == exact["metrics"]
