"""The inputs of the golden tests, and their expected values according to metric_model.py.

Prints the table of golden values. To regenerate it, run in the source directory:

    /usr/bin/python3 -B -m tests.support.golden_cases > tests/testdata/golden.json
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

from tests.support import metric_model as model
from tests.support.synthetic import (
    SMALL_SHAPE,
    add_holes,
    make_depth,
    make_image,
    make_intrinsics,
    make_matches,
    make_rig_pose,
    make_surface,
    make_trajectory,
    save_file,
    write_rig,
)

FULL_SHAPE, HALF_SHAPE = (256, 320), (128, 160)
# The sequences differ in length, so that the two values of --average give different results.
SEQUENCE_SEEDS = {"one": [0, 1, 2], "two": [3]}
POSE_COUNTS = {"one": 50, "two": 15}
CORRUPTION_ERROR_STEPS = {"smoke": 0.05, "dark": 0.02}
RIG_DEGREES = 10
MATCH_COUNT = 60

# The presets of `endoeval-score --list`.
IMED = {"valid_range": (0.002, 0.2), "clamp_range": (1e-4, 10), "average": "sequences"}
IMED_MM = {"valid_range": (2, 200), "clamp_range": (0.1, 1e4), "average": "sequences"}
SCARED = {"valid_range": (1e-3, 150), "clamp_range": (1e-3, 150), "average": "frames"}
C3VD = {"valid_range": (1e-3, 100), "clamp_range": (1e-3, 100), "average": "frames"}
GENERIC = {"valid_range": (1e-3, 1e6), "clamp_range": (1e-3, 1e6), "average": "frames"}


def make_reference_depth(seed):
    """In mm, from 80 to 200, so that SCARED's maximum of 150 excludes some pixels."""
    return add_holes(2 * make_depth(seed, HALF_SHAPE))


def make_c3vd_levels(seed):
    """Includes both invalid levels, 0 and 65535."""
    return np.minimum(add_holes(800 * make_depth(seed, HALF_SHAPE)), 65535).astype("u2")


def make_predicted_depth(seed):
    """The error is large enough that a1, a2 and a3 are all below 1."""
    return make_depth(seed, SMALL_SHAPE, 0.9)


def make_inverse_depth(seed, error=0.3):
    return 1 / make_depth(seed, SMALL_SHAPE, error)


def make_corrupted_inverse_depth(seed, corruption, severity):
    return make_inverse_depth(seed, 0.3 + CORRUPTION_ERROR_STEPS[corruption] * severity)


def make_source_depth(seed):
    """Endoscope 2's depth, from which the overlap mask is computed."""
    return add_holes(make_depth(seed + 9, HALF_SHAPE))


def make_tool_mask(seed):
    return make_surface(seed + 1, FULL_SHAPE) > 0.7


def make_predicted_trajectory(pose_count):
    """Omits the first frame and an inner one, which are then unregistered."""
    return np.delete(make_trajectory(pose_count, 0.4), [0, 7], axis=0)


def get_match_degrees(seed):
    return RIG_DEGREES + seed


def get_outlier_count(seed):
    return 3 * seed


def make_predicted_matches(seed):
    matches = make_matches(MATCH_COUNT, get_match_degrees(seed), FULL_SHAPE)
    # The epipolar lines are nearly horizontal, so a vertical offset makes a match an outlier.
    matches[: get_outlier_count(seed), 3] += 40
    return matches


def write_inputs(root):
    """Writes the references and the predictions that CASES name, each as a directory in `root`."""
    for sequence, seeds in SEQUENCE_SEEDS.items():
        write_rig(root / "imed" / sequence, FULL_SHAPE, RIG_DEGREES)
        for seed in seeds:
            files = {
                "imed/{}/endoscope1/L/{}.png": make_image(seed, FULL_SHAPE),
                "imed/{}/endoscope1/toolL/{}.png": make_tool_mask(seed).astype("u1"),
                "imed/{}/endoscope1/depthL/{}.npy": make_reference_depth(seed),
                "imed/{}/endoscope2/depthL/{}.npy": make_source_depth(seed),
                "c3vd/{}/{}_depth.tiff": make_c3vd_levels(seed),
                "half_renders/{}/renders/{}.png": make_image(seed, HALF_SHAPE, 0.1),
                "full_renders/{}/{}.png": make_image(seed, FULL_SHAPE, 0.1),
                "depth/{}/{}.npy": make_predicted_depth(seed),
                "inverse_depth/{}/{}.npy": make_inverse_depth(seed),
                "matches/{}/{}.txt": make_predicted_matches(seed),
                "robustness/clean/{}/{}.npy": make_inverse_depth(seed),
            }
            for corruption in CORRUPTION_ERROR_STEPS:
                for severity in range(1, 6):
                    pattern = f"robustness/{corruption}/{severity}/{{}}/{{}}.npy"
                    files[pattern] = make_corrupted_inverse_depth(seed, corruption, severity)
            for pattern, values in files.items():
                save_file(root / pattern.format(sequence, f"frame_{2 + 3 * seed:06d}"), values)
    for sequence, pose_count in POSE_COUNTS.items():
        save_file(root / f"trajectories/{sequence}/pose.txt", make_trajectory(pose_count))
        save_file(root / f"poses/{sequence}/pose.txt", make_predicted_trajectory(pose_count))


def compute_depth_values(
    *,
    average,
    make_reference=make_reference_depth,
    make_prediction=make_predicted_depth,
    reference_scale=1,
    scale=1,
    **options,
):
    """`options` are passed to compute_depth_metrics()."""

    def score_frame(seed):
        reference = make_reference(seed).astype("f8") * reference_scale
        return model.compute_depth_metrics(reference, make_prediction(seed) * scale, **options)

    sequences = [[score_frame(seed) for seed in seeds] for seeds in SEQUENCE_SEEDS.values()]
    return model.aggregate_frames(sequences, average)


def compute_robustness_values(corruptions, **preset):
    """Also returns the values CORRUPTION/METRIC and CORRUPTION/SEVERITY/METRIC."""
    details, corruption_rows = {}, []
    for corruption in corruptions:
        severities = []
        for severity in range(6):
            make_prediction = partial(
                make_corrupted_inverse_depth, corruption=corruption, severity=severity
            )
            row = compute_depth_values(make_prediction=make_prediction, is_inverse=True, **preset)
            details |= {f"{corruption}/{severity}/{name}": value for name, value in row.items()}
            severities.append(row)
        row = model.compute_corruption_metrics(severities[0], severities[1:])
        details |= {f"{corruption}/{name}": value for name, value in row.items()}
        corruption_rows.append(row | {"clean_abs_rel": severities[0]["abs_rel"]})
    means = model.average_metrics(corruption_rows)
    overall_names = ("ders", "ders_script", "clean_abs_rel", "corrupted_abs_rel")
    return {name: means[name] for name in overall_names} | details


def compute_imed_view_values(prediction_shape, overlap):
    sequences = []
    one_to_two = np.eye(4)
    position, quaternion = np.split(make_rig_pose(RIG_DEGREES), [3])
    one_to_two[:3, :3], one_to_two[:3, 3] = Rotation.from_quat(quaternion).as_matrix(), position
    for seeds in SEQUENCE_SEEDS.values():
        overlap_mask = model.compute_overlap_mask(
            make_source_depth(seeds[0]), make_intrinsics(FULL_SHAPE), one_to_two, overlap
        )
        frames = []
        for seed in seeds:
            reference = model.halve_image(make_image(seed, FULL_SHAPE))
            prediction = make_image(seed, prediction_shape, 0.1)
            if prediction_shape == FULL_SHAPE:
                prediction = model.halve_image(prediction)
            mask = overlap_mask & ~make_tool_mask(seed)[1::2, 1::2]
            frames.append(model.compute_view_metrics(reference, prediction, mask, "imed"))
        sequences.append(frames)
    return model.aggregate_frames(sequences, "sequences")


def compute_full_view_values(ssim_variant):
    def score_frame(seed):
        images = make_image(seed, FULL_SHAPE), make_image(seed, FULL_SHAPE, 0.1)
        return model.compute_view_metrics(*images, ~make_tool_mask(seed), ssim_variant)

    sequences = [[score_frame(seed) for seed in seeds] for seeds in SEQUENCE_SEEDS.values()]
    return model.aggregate_frames(sequences, "frames")


def compute_pose_values():
    rows = [
        model.compute_pose_metrics(make_trajectory(count), make_predicted_trajectory(count))
        for count in POSE_COUNTS.values()
    ]
    return model.average_metrics(rows)


def compute_matching_values():
    reference_rotation, rows = Rotation.from_euler("y", RIG_DEGREES, degrees=True), []
    for seeds in SEQUENCE_SEEDS.values():
        angles = [[get_match_degrees(seed)] for seed in seeds]
        rotations = Rotation.from_euler("y", angles, degrees=True)
        inlier_counts = [MATCH_COUNT - get_outlier_count(seed) for seed in seeds]
        rows.append(
            model.compute_matching_metrics(
                reference_rotation, rotations, inlier_counts, MATCH_COUNT
            )
        )
    return model.average_metrics(rows)


@dataclass(frozen=True)
class Case:
    """`reference` and `predictions` each hold a directory of write_inputs(), and then flags."""

    protocol: str
    reference: str
    predictions: str
    compute_expected: Callable[[], dict[str, float]]

    @property
    def name(self):
        return f"{self.protocol} {self.reference} {self.predictions}"

    def get_reference_arguments(self, root):
        directory, *flags = self.reference.split()
        return [self.protocol, root / directory, *flags]

    def get_prediction_arguments(self, root):
        directory, *flags = self.predictions.split()
        return [root / directory, *flags]


CASES = [
    Case("imed-depth", "imed", "depth", lambda: compute_depth_values(reference_scale=1e-3, **IMED)),
    Case("scared-depth", "imed", "depth", lambda: compute_depth_values(**SCARED)),
    Case(
        "scared-depth",
        "imed --align scale-shift",
        "depth",
        lambda: compute_depth_values(align="scale-shift", **SCARED),
    ),
    Case(
        "scared-depth",
        "imed --align scale-shift",
        "inverse_depth --kind inverse-depth",
        lambda: compute_depth_values(
            make_prediction=make_inverse_depth, is_inverse=True, align="scale-shift", **SCARED
        ),
    ),
    Case(
        "c3vd-depth",
        "c3vd",
        "depth",
        lambda: compute_depth_values(
            make_reference=make_c3vd_levels, reference_scale=100 / 65535, **C3VD
        ),
    ),
    Case("depth", "imed", "depth", lambda: compute_depth_values(**GENERIC)),
    # In a preset whose valid range equals its clamp range, --max-depth also sets --clamp-max.
    Case(
        "depth",
        "imed --align none --max-depth 160",
        "depth --scale 2",
        lambda: compute_depth_values(
            valid_range=(1e-3, 160),
            clamp_range=(1e-3, 160),
            average="frames",
            align="none",
            scale=2,
        ),
    ),
    Case(
        "imed-robustness",
        "imed --corruptions smoke",
        "robustness --kind inverse-depth",
        lambda: compute_robustness_values(["smoke"], **IMED_MM),
    ),
    Case(
        "scared-robustness",
        "imed --corruptions smoke,dark",
        "robustness --kind inverse-depth",
        lambda: compute_robustness_values(["smoke", "dark"], **SCARED),
    ),
    Case(
        "imed-nvs",
        "imed",
        "half_renders",
        lambda: compute_imed_view_values(HALF_SHAPE, "geometric"),
    ),
    Case(
        "imed-nvs-baseline",
        "imed",
        "full_renders",
        lambda: compute_imed_view_values(FULL_SHAPE, "baseline"),
    ),
    Case("nvs", "imed", "full_renders", lambda: compute_full_view_values("3dgs")),
    Case("nvs", "imed --ssim wang", "full_renders", lambda: compute_full_view_values("wang")),
    Case("imed-pose", "trajectories", "poses", compute_pose_values),
    Case("pose", "trajectories", "poses", compute_pose_values),
    Case("imed-matching", "imed", "matches", compute_matching_values),
]


def compute_golden_table():
    """Maps each case's name to its expected values, rounded to 9 significant digits."""
    return {
        case.name: {name: float(f"{value:.9g}") for name, value in case.compute_expected().items()}
        for case in CASES
    }


if __name__ == "__main__":
    print(json.dumps(compute_golden_table(), indent=2))
