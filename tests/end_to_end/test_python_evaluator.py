"""endoeval.Evaluator on arrays, compared with endoeval-score on the same data in files."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from PIL import Image

from tests.support.programs import run_program, run_scorer
from tests.support.synthetic import (
    add_holes,
    make_depth,
    make_image,
    make_intrinsics,
    make_matches,
    make_trajectory,
    save_file,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

DEPTHS = np.stack([add_holes(make_depth(i)) for i in range(5)])
PREDICTED_DEPTHS = np.stack([make_depth(i, (30, 40), 0.2) for i in range(5)])
IMAGES = np.stack([make_image(i) for i in range(5)])
PREDICTED_IMAGES = np.stack([make_image(i, error=0.1) for i in range(5)])
MASKS = DEPTHS > 60


def score_arrays(endoeval, protocol, predictions, references, masks=None, **options):
    evaluator = endoeval.Evaluator(protocol, **options)
    evaluator.add_batch(predictions, references, masks)
    return evaluator.compute_result()


def score_saved_arrays(directory, protocol, predictions, references, *flags):
    paths = [
        save_file(directory / name / "default.npy", np.ascontiguousarray(array))
        for name, array in (("reference", references), ("predictions", predictions))
    ]
    return run_scorer(protocol, *paths, *flags)


def assert_same_scores(result, expected):
    actual = result.to_dict()
    assert actual["metrics"] == expected["metrics"]
    assert actual["sequences"] == expected["sequences"]
    assert actual["corruptions"] == expected["corruptions"]


@pytest.mark.parametrize(
    "dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", ">f4"]
)
def test_depth_equals_files_for_each_element_type(endoeval, tmp_path, dtype):
    arrays = PREDICTED_DEPTHS.astype(dtype), DEPTHS.astype(dtype)
    expected = score_saved_arrays(
        tmp_path, "scared-depth", *arrays, "--scale", 0.7, "--align", "none"
    )
    assert_same_scores(
        score_arrays(endoeval, "scared-depth", *arrays, scale=0.7, align="none"), expected
    )


@pytest.mark.parametrize(
    "dtype, scale",
    [("u1", 1), ("i8", 1), ("u2", 250), ("f2", 1 / 255), ("f4", 1 / 250), ("f8", 1 / 255)],
)
def test_images_equal_files_for_each_element_type(endoeval, tmp_path, dtype, scale):
    arrays = [(images.astype(float) * scale).astype(dtype) for images in (PREDICTED_IMAGES, IMAGES)]
    assert_same_scores(
        score_arrays(endoeval, "nvs", *arrays), score_saved_arrays(tmp_path, "nvs", *arrays)
    )


def make_unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


VIEWS = {
    "reversed": lambda array: array[::-1, ::-1, ::-1],
    "sliced": lambda array: array[::2, 2:-2, ::2],
    "fortran": np.asfortranarray,
    "broadcast": lambda array: np.broadcast_to(array[0], array.shape),
    "unaligned": make_unaligned,
    "channels_first": lambda array: np.moveaxis(array.reshape(*array.shape[:3], -1), 3, 1).copy(),
}


@pytest.mark.parametrize("view", VIEWS)
def test_strided_views_equal_files(endoeval, tmp_path, view):
    for protocol, arrays in (
        ("depth", (PREDICTED_DEPTHS, DEPTHS)),
        ("nvs", (PREDICTED_IMAGES / 255, IMAGES)),
    ):
        views = [VIEWS[view](array) for array in arrays]
        assert_same_scores(
            score_arrays(endoeval, protocol, *views), score_saved_arrays(tmp_path, protocol, *views)
        )


def test_masks_crop_and_downscale_equal_files(endoeval, tmp_path):
    mask_path, circle = save_file(tmp_path / "masks/default.npy", MASKS), DEPTHS[0] > 90
    flags = ["--masks", mask_path, "--exclude-masks", save_file(tmp_path / "one.png", circle)]
    flags += ["--crop", "2,4,60,40", "--overlap", "none", "--ssim", "wang"]
    predictions = PREDICTED_IMAGES[:, 4:44, 2:62]
    evaluator = endoeval.Evaluator("imed-nvs", crop=(2, 4, 60, 40), overlap="none", ssim="wang")
    evaluator.add_batch(predictions[0], IMAGES[0], MASKS[0], exclude_masks=circle)
    evaluator.add_batch(list(predictions[1:]), IMAGES[1:], MASKS[1:, None], exclude_masks=circle)
    assert_same_scores(
        evaluator.compute_result(),
        score_saved_arrays(tmp_path, "imed-nvs", predictions, IMAGES, *flags),
    )


def test_torch_tensors_equal_files(endoeval, tmp_path):
    predictions = (
        torch.tensor(PREDICTED_IMAGES / 255, requires_grad=True).permute(0, 3, 1, 2).bfloat16()
    )
    masks = torch.tensor(MASKS)
    expected = score_saved_arrays(
        tmp_path,
        "nvs",
        predictions.detach().float().numpy(),
        IMAGES,
        "--masks",
        save_file(tmp_path / "masks/default.npy", MASKS),
    )
    assert_same_scores(
        score_arrays(endoeval, "nvs", predictions, torch.tensor(IMAGES), masks), expected
    )


@pytest.mark.parametrize("frame_count", [1, 3, 4])
@pytest.mark.parametrize("channel_count", [1, 3, 4])
def test_batch_size_does_not_change_axes(endoeval, frame_count, channel_count):
    arrays = [
        np.concatenate([images, images], 3)[:frame_count, ..., :channel_count]
        for images in (PREDICTED_IMAGES, IMAGES)
    ]
    masks = np.broadcast_to(MASKS[:frame_count, None], (frame_count, 3, *MASKS.shape[1:]))
    expected = score_arrays(endoeval, "nvs", *arrays, masks[:, 0])
    assert len(expected.to_dataframe()) == frame_count
    planar_arrays = [np.moveaxis(array, 3, 1) for array in arrays]
    for batch in (planar_arrays, map(list, planar_arrays)):
        assert score_arrays(endoeval, "nvs", *batch, masks).to_json() == expected.to_json()


def test_rejects_depth_that_would_be_misread(endoeval):
    with pytest.raises(endoeval.InputError, match="Set reference_scale"):
        score_arrays(endoeval, "c3vd-depth", DEPTHS, DEPTHS)
    with pytest.raises(endoeval.InputError, match="between 0.002 and 0.2 m; check reference_scale"):
        score_arrays(endoeval, "imed-depth", DEPTHS, DEPTHS)
    with pytest.raises(endoeval.InputError, match="crop the prediction to 30x24"):
        score_arrays(endoeval, "depth", DEPTHS, DEPTHS, crop=(5, 4, 30, 24))


def test_robustness_equals_files(endoeval, tmp_path):
    evaluator = endoeval.Evaluator("scared-robustness", corruptions=["smoke", "dark"])
    assert evaluator.conditions[:3] == ["clean", "smoke/1", "smoke/2"]
    for i, condition in reversed(list(enumerate(evaluator.conditions))):
        predictions = PREDICTED_DEPTHS + 3 * i
        save_file(tmp_path / "predictions" / condition / "default.npy", predictions)
        evaluator.add_batch(predictions, DEPTHS, condition=condition)
    expected = run_scorer(
        "scared-robustness",
        save_file(tmp_path / "default.npy", DEPTHS),
        tmp_path / "predictions",
        "--corruptions",
        "smoke,dark",
    )
    result = evaluator.compute_result()
    assert_same_scores(result, expected)
    assert list(result.to_dataframe("severity").severity) == 2 * [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("convention", ["camera-to-world", "world-to-camera"])
def test_pose_equals_files(endoeval, tmp_path, convention):
    predictions, references = make_trajectory(50, 0.3)[:, 1:], make_trajectory(50)
    predictions[7] = np.nan
    expected = score_saved_arrays(
        tmp_path, "pose", predictions, references, "--pose-convention", convention
    )
    evaluator = endoeval.Evaluator("pose", pose_convention=convention)
    evaluator.add_batch(torch.tensor(predictions), references)
    assert_same_scores(evaluator.compute_result(), expected)
    with pytest.raises(endoeval.InputError, match="add each trajectory whole"):
        evaluator.add_batch(predictions, references)


def test_matching_recovers_planted_rotation_error(endoeval):
    shape, evaluator = (480, 640), endoeval.Evaluator("imed-matching")
    matches = [make_matches(80, 10, shape), make_matches(60, 14, shape), np.zeros((0, 4))]
    evaluator.add_batch(
        matches,
        np.eye(4),
        intrinsics=[make_intrinsics(shape)] * 2,
        reference_size=(640, 480),
        is_static=True,
    )
    result = evaluator.compute_result()
    assert list(result.to_dataframe().rot_err) == pytest.approx([10, 14, 180], abs=0.01)
    assert result.metrics["drift"] == pytest.approx(2, abs=0.01)


def test_result_has_json_of_programs(endoeval, tmp_path):
    result = score_arrays(
        endoeval, "depth", PREDICTED_DEPTHS, DEPTHS, reference_scale=1, rank_by="rmse"
    )
    expected = score_saved_arrays(tmp_path, "depth", PREDICTED_DEPTHS, DEPTHS, "--rank-by", "rmse")
    assert result.to_dict() == expected | {"reference_digest": ""}
    assert repr(result).startswith(
        f"Result('depth', abs_rel={expected['metrics']['abs_rel']:.5g}, sq_rel="
    )
    path = save_file(tmp_path / "result.json", result.to_json().encode())
    run_program("endoeval", "compare", path, path)


def test_missing_predictions_score_zero_only_if_allowed(endoeval):
    with pytest.raises(endoeval.InputError, match="allow_missing=True"):
        score_arrays(endoeval, "nvs", None, IMAGES)
    assert score_arrays(endoeval, "nvs", None, IMAGES, allow_missing=True).metrics == {
        "psnr": 0,
        "ssim": 0,
    }


def test_warnings_name_keywords(endoeval):
    with pytest.warns(endoeval.ScoringWarning, match='try kind="inverse-depth"'):
        score_arrays(endoeval, "depth", 1 / PREDICTED_DEPTHS, DEPTHS)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"alignment": "none"}, "unknown keyword 'alignment'"),
        ({"align": "mean"}, "^align must be one of"),
        ({"ssim": "wang"}, "^ssim is not a setting of depth"),
        ({"scale": float("nan")}, "^scale must be a positive number"),
        ({"max_depth": "far"}, "^max_depth must be a number"),
        ({"crop": (1, 2, 3)}, "^crop must be LEFT,TOP"),
        ({"align": None}, "^align=None is ambiguous"),
        ({"kind": "disparity"}, "^kind must be one of"),
        ({"rank_by": "psnr"}, '^rank_by="psnr" cannot rank'),
        ({"backend": "tpu"}, "^backend must be"),
    ],
)
def test_invalid_options_name_keywords(endoeval, options, message):
    with pytest.raises(ValueError, match=message):
        endoeval.Evaluator("depth", **options)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"references": IMAGES[:2]}, "references: expected 5 frames"),
        ({"masks": MASKS[:, :5]}, "masks: expected 64x48, got 64x5"),
        ({"masks": MASKS[:2]}, "masks: expected 5 frames"),
        ({"predictions": IMAGES.astype(float)}, "ambiguous value range"),
        (
            {"predictions": [*IMAGES[:4], IMAGES[4, :40]]},
            "prediction default/9: expected 64x48, got 64x40",
        ),
        ({"predictions": IMAGES.astype(complex)}, "predictions: expected an array of real numbers"),
        ({"predictions": "renders/"}, "predictions: expected an array"),
        ({"predictions": np.zeros(7)}, r"predictions: .* got shape \(7,\)"),
        ({"predictions": np.ma.masked_equal(IMAGES, 0)}, "masked arrays"),
        ({"condition": "smoke/1"}, "condition must be None for nvs"),
        ({"references": MASKS}, "references: expected numbers, got bool"),
        ({"predictions": IMAGES[..., 0]}, "expected NxCxHxW"),
        ({"predictions": [Image.fromarray(image).quantize() for image in IMAGES]}, "mode P"),
        ({"masks": []}, "masks: expected"),
        ({"sequence": 3}, "sequence must be"),
        ({"intrinsics": np.eye(3)}, "intrinsics does not apply"),
        ({"frame_indices": range(5, 10)}, "for all batches, or for none"),
    ],
)
def test_invalid_batch_leaves_evaluator_unchanged(endoeval, arguments, message):
    evaluator = endoeval.Evaluator("nvs")
    evaluator.add_batch(PREDICTED_IMAGES, IMAGES)
    expected = pickle.dumps(evaluator)
    with pytest.raises(endoeval.InputError, match=message):
        evaluator.add_batch(**{"predictions": PREDICTED_IMAGES, "references": IMAGES} | arguments)
    assert pickle.dumps(evaluator) == expected
    evaluator.add_batch(IMAGES[0], IMAGES[0])
    assert list(evaluator.compute_result().to_dataframe().frame) == list("012345")


def test_merged_ranks_equal_one_evaluator(endoeval):
    predictions = np.where(PREDICTED_DEPTHS > 100, np.nan, PREDICTED_DEPTHS)
    expected = score_arrays(endoeval, "depth", predictions, DEPTHS).to_json()
    ranks = [endoeval.Evaluator("depth") for _ in range(3)]
    ranks[0].add_batch(predictions[:2], DEPTHS[:2])
    ranks[2].add_batch(predictions[2:], DEPTHS[2:])
    ranks[0].merge_state(pickle.loads(pickle.dumps(ranks)))
    assert ranks[0].compute_result().to_json() == expected
    with pytest.raises(endoeval.InputError, match="cannot merge"):
        ranks[0].merge_state(endoeval.Evaluator("depth", align="none"))
    ranks[0].reset_state()
    with pytest.raises(endoeval.InputError, match="no frame was added"):
        ranks[0].compute_result()


def test_merge_counts_padded_frames_once_and_rejects_conflicts(endoeval):
    def score_frames(indices, offset=0):
        evaluator = endoeval.Evaluator("depth")
        evaluator.add_batch(
            PREDICTED_DEPTHS[indices] + offset, DEPTHS[indices], frame_indices=torch.tensor(indices)
        )
        return evaluator

    merged = score_frames([0, 2, 4])
    with pytest.raises(endoeval.InputError, match="default/0 has different scores"):
        merged.merge_state(score_frames([1, 3]), score_frames([0], offset=300))
    merged.merge_state(score_frames([1, 3]), score_frames([0], offset=1e-3))
    assert (
        merged.compute_result().to_json()
        == score_frames([0, 1, 2, 3, 4]).compute_result().to_json()
    )


def test_large_frame_alone_equals_frame_in_batch(endoeval):
    """A frame alone is divided among the cores."""
    pair = [make_image(0, (601, 703), error).astype("f4") / 256 for error in (0.1, 0)]
    batch_result = score_arrays(endoeval, "nvs", *([image] * 16 for image in pair))
    frames = batch_result.to_dict()["sequences"][0]["frames"]
    assert score_arrays(endoeval, "nvs", *pair).metrics == frames[0]["metrics"]


def test_concurrent_batches_are_all_counted(endoeval):
    evaluator = endoeval.Evaluator("depth")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: evaluator.add_batch(PREDICTED_DEPTHS, DEPTHS), range(20)))
    assert list(evaluator.compute_result().to_dataframe().frame) == [str(i) for i in range(100)]
