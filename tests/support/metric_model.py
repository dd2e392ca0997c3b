"""A float64 model of the metrics in docs/protocols.md, which shares no code with the scorer."""

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation

DEPTH_ERRORS = ("abs_rel", "sq_rel", "rmse", "rmse_log")
ACCURACY_WEIGHTS = {"a1": 0.5, "a2": 0.3, "a3": 0.2}


def average_metrics(rows):
    """Returns each metric's mean over those of `rows` that have it."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: np.mean([row[name] for row in rows if name in row]) for name in names}


def aggregate_frames(sequences, average):
    """`sequences` holds a list of per-frame metrics for each sequence. `average` is --average."""
    if average == "frames":
        return average_metrics([frame for frames in sequences for frame in frames])
    return average_metrics([average_metrics(frames) for frames in sequences])


def resize_bilinear(values, shape):
    """Aligns pixel centres and replicates the border, as cv::resize does with INTER_LINEAR."""
    zoom = np.divide(shape, values.shape)
    return ndimage.zoom(values, zoom, order=1, mode="nearest", grid_mode=True)


def compute_depth_metrics(
    reference, prediction, valid_range, clamp_range, align="median", is_inverse=False
):
    """`reference` is in the protocol's unit. `prediction` must be finite and positive."""
    reference = reference.astype("f4")
    min_depth, max_depth = np.float32(valid_range)
    is_valid = (reference > min_depth) & (reference < max_depth)
    # g and p are named as in docs/protocols.md.
    g = reference[is_valid].astype("f8")
    p = resize_bilinear(prediction.astype("f8"), reference.shape)[is_valid]
    if align == "scale-shift":
        p = np.polyval(np.polyfit(p, 1 / g if is_inverse else g, 1), p)
    if is_inverse:
        p = 1 / p
    if align == "median":
        p *= np.median(g) / np.median(p)
    p = p.clip(*clamp_range)
    ratio = np.maximum(p / g, g / p)
    return {
        "abs_rel": np.mean(np.abs(p - g) / g),
        "sq_rel": np.mean((p - g) ** 2 / g),
        "rmse": np.sqrt(np.mean((p - g) ** 2)),
        "rmse_log": np.sqrt(np.mean((np.log(p) - np.log(g)) ** 2)),
    } | {f"a{power}": np.mean(ratio < 1.25**power) for power in (1, 2, 3)}


def compute_corruption_metrics(clean, severities):
    """`clean` and each of the five `severities` are aggregated depth metrics."""
    corrupted, combined = average_metrics(severities), average_metrics([clean, *severities])
    error = sum(corrupted[name] / clean[name] for name in DEPTH_ERRORS)
    accuracy = sum(weight * combined[name] for name, weight in ACCURACY_WEIGHTS.items())
    deviations = np.array([[row[name] - clean[name] for name in clean] for row in severities])
    robustness = np.sqrt(np.mean(deviations**2, axis=0)).mean()
    return {
        "error": error,
        "accuracy": accuracy,
        "robustness": robustness,
        "ders": error / accuracy * np.exp(-robustness),
        "ders_script": error / accuracy * np.exp(-deviations.std(axis=0).mean()),
        "corrupted_abs_rel": corrupted["abs_rel"],
    }


def halve_image(image):
    height, width = image.shape[:2]
    return np.array(Image.fromarray(image).resize((width // 2, height // 2), Image.BILINEAR))


def compute_view_metrics(reference, prediction, mask, ssim_variant):
    """The images are 8-bit RGB of the shape of the boolean `mask`. `ssim_variant` is --ssim."""

    def apply_window(values):
        """Convolves with the 11x11 Gaussian, with zero padding."""
        return ndimage.gaussian_filter(values, (1.5, 1.5, 0), mode="constant", truncate=5 / 1.5)

    x, y = reference / 255, prediction / 255
    mean_x, mean_y = apply_window(x), apply_window(y)
    variance_sum = apply_window(x * x) - mean_x**2 + apply_window(y * y) - mean_y**2
    covariance = apply_window(x * y) - mean_x * mean_y
    numerator = (2 * mean_x * mean_y + 0.01**2) * (2 * covariance + 0.03**2)
    denominator = (mean_x**2 + mean_y**2 + 0.01**2) * (variance_sum + 0.03**2)
    ssim_map = numerator / (denominator + (1e-8 if ssim_variant == "imed" else 0))
    region = np.s_[5:-5, 5:-5] if ssim_variant == "wang" else np.s_[:, :]
    return {
        "psnr": -10 * np.log10(np.mean((x - y)[mask] ** 2) + 1e-8),
        "ssim": ssim_map[region][mask[region]].mean(),
    }


def compute_overlap_mask(depth, intrinsics, one_to_two, overlap):
    """Projects Endoscope 2's `depth` into Endoscope 1, and returns a mask of the same shape.

    `depth` has half the size to which the `intrinsics` of both cameras refer. `one_to_two` is a 4x4
    transform, and `overlap` is --overlap.
    """
    if overlap == "geometric":
        intrinsics, canvas_shape = np.diag([0.5, 0.5, 1]) @ intrinsics, depth.shape
    else:
        # The baseline script takes the image size to be twice the principal point.
        canvas_shape = tuple(round(2 * centre) for centre in intrinsics[[1, 0], 2])
    rows, columns = np.nonzero(depth > 0)
    rays = np.linalg.solve(intrinsics, [columns, rows, np.ones(len(rows))])
    points = np.linalg.solve(one_to_two, [*(rays * depth[rows, columns]), np.ones(len(rows))])[:3]
    x, y = np.rint((intrinsics @ points)[:2] / points[2]).astype(int)
    is_visible = (points[2] > 0) & (x >= 0) & (x < canvas_shape[1])
    is_visible &= (y >= 0) & (y < canvas_shape[0])
    mask = np.zeros(canvas_shape, bool)
    mask[y[is_visible], x[is_visible]] = True
    mask = ndimage.binary_dilation(mask, np.ones((5, 5)))
    mask = ndimage.binary_fill_holes(ndimage.binary_closing(mask, np.ones((21, 21))))
    nearest = [
        np.arange(new) * old // new for new, old in zip(depth.shape, mask.shape, strict=True)
    ]
    return mask[np.ix_(*nearest)]


def align_positions(source, target):
    """Returns `source` mapped onto `target` by Umeyama's similarity fit, and the fit's rotation."""
    centred_source, centred_target = source - source.mean(0), target - target.mean(0)
    rotation = Rotation.align_vectors(centred_target, centred_source)[0]
    rotated = rotation.apply(centred_source)
    scale = np.sum(rotated * centred_target) / np.sum(rotated**2)
    return scale * rotated + target.mean(0), rotation


def compute_relative_motions(positions, orientations, step):
    """Returns the translation and the rotation from each pose i to pose i + `step`, in camera i."""
    inverses = orientations[:-step].inv()
    return inverses.apply(positions[step:] - positions[:-step]), inverses * orientations[step:]


def compute_pose_metrics(reference, prediction):
    """Both arguments are rows of frame tx ty tz qx qy qz qw, sorted by frame."""
    is_registered = np.isin(reference[:, 0], prediction[:, 0])
    filled = prediction[np.maximum(np.cumsum(is_registered) - 1, 0)]
    target = reference[:, 1:4]
    aligned, rotation = align_positions(filled[:, 1:4], target)
    distances = np.linalg.norm(aligned - target, axis=1)
    aligned_registered, _ = align_positions(prediction[:, 1:4], target[is_registered])
    metrics = {
        "ate": distances.mean(),
        "ate_rmse": np.sqrt(np.mean(distances**2)),
        "registered": is_registered.mean(),
        "ate_registered": np.linalg.norm(aligned_registered - target[is_registered], axis=1).mean(),
    }
    for step in (step for step in (1, 10, 20, 40) if step < len(reference)):
        expected = compute_relative_motions(target, Rotation.from_quat(reference[:, 4:]), step)
        actual = compute_relative_motions(
            aligned, rotation * Rotation.from_quat(filled[:, 4:]), step
        )
        metrics[f"rpe_trans_{step}"] = np.linalg.norm(actual[0] - expected[0], axis=1).mean()
        metrics[f"rpe_rot_{step}"] = np.degrees((expected[1].inv() * actual[1]).magnitude()).mean()
    return metrics


def compute_matching_metrics(reference_rotation, rotations, inlier_counts, match_count):
    """Returns the metrics of one sequence, without running an estimator.

    In frame i, `inlier_counts[i]` of the `match_count` matches must be exact for `rotations[i]`,
    and the others far from their epipolar lines. Any correct estimator then recovers both values.
    """
    errors = np.degrees((reference_rotation.inv() * rotations).magnitude())
    return {
        "rot_err": errors.mean(),
        "rot_err_std": errors.std(),
        "drift": np.degrees((rotations.mean().inv() * rotations).magnitude()).mean(),
        "inliers": np.mean(inlier_counts),
        "inlier_rate": np.mean(inlier_counts) / match_count,
    }
