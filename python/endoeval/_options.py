"""Keyword arguments, as the core's options and as the programs' flags."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from endoeval._errors import InputError

PathLike = str | os.PathLike[str]
PoseConvention = Literal["camera-to-world", "world-to-camera", "relative"]
QuaternionOrder = Literal["xyzw", "wxyz"]


class Settings(TypedDict, total=False):
    """Overrides of a protocol's settings, as docs/protocols.md defines them."""

    min_depth: float
    max_depth: float
    clamp_min: float
    clamp_max: float
    reference_scale: float
    align: Literal["median", "none", "scale-shift"]
    average: Literal["sequences", "frames"]
    corruptions: str | Sequence[str]
    downscale: Literal[1, 2]
    overlap: Literal["geometric", "baseline", "none"]
    ssim: Literal["3dgs", "imed", "wang"]
    crop: str | tuple[int, int, int, int]
    lpips_range: Literal["signed", "unit"]


class PredictionOptions(TypedDict, total=False):
    """What the predictions hold."""

    kind: Literal["depth", "inverse-depth"]
    scale: float
    allow_missing: bool
    pose_convention: PoseConvention
    quaternion_order: QuaternionOrder
    image_size: str | tuple[int, int]


class EvaluatorOptions(Settings, PredictionOptions, total=False):
    """The keyword arguments of Evaluator."""

    lpips_weights: PathLike
    rank_by: str
    reference_pose_convention: PoseConvention
    reference_quaternion_order: QuaternionOrder


class GateOptions(TypedDict, total=False):
    """The limits of a regression check, as docs/regression.md defines them."""

    tolerance: str | Sequence[str] | Mapping[str, float | str]
    sequence_tolerance: str | Sequence[str] | Mapping[str, float | str]
    confidence: float


class FileOptions(PredictionOptions, GateOptions, total=False):
    """The keyword arguments that describe prediction files, or compare their result."""

    prediction_glob: str
    frame_order: Literal["natural", "lexicographic"]
    baseline: PathLike | int | Sequence[PathLike | int]


class TableOptions(TypedDict, total=False):
    """The columns and rows of a table, as docs/tables.md defines them."""

    by: str
    metric: str | Sequence[str]
    spread: Literal["runs", "sequences", "none"]
    decimals: int
    label: str | Sequence[str] | Mapping[str, float | str]
    hide: str | Sequence[str]


class ScoreFilesOptions(EvaluatorOptions, FileOptions, TableOptions, total=False):
    """The keyword arguments of score_files and score_methods."""

    backend: Literal["auto", "cpu", "cuda"]
    masks: PathLike
    exclude_masks: PathLike
    mask_threshold: float
    reference_glob: str
    labels: PathLike
    select: str | Sequence[str] | Mapping[str, str]
    cache: PathLike
    csv: PathLike
    results: PathLike
    report: PathLike
    frame: str | Sequence[str]
    worst_frames: int
    images: PathLike
    plot: PathLike
    plot_kind: Literal["severity", "sequences", "frames", "trajectories"]


_NUMBERS = ("min_depth", "max_depth", "clamp_min", "clamp_max", "reference_scale", "scale")
_DEFAULTS = {"kind": "depth", "scale": 1, "allow_missing": False}
_SEPARATORS = {"crop": ",", "corruptions": ",", "image_size": "x"}
_CHOICES: dict[str, tuple[object, ...]] = {
    "kind": ("depth", "inverse-depth"),
    "downscale": (1, 2),
    "allow_missing": (False, True),
    "pose_convention": ("camera-to-world", "world-to-camera", "relative"),
    "reference_pose_convention": ("camera-to-world", "world-to-camera", "relative"),
    "quaternion_order": ("xyzw", "wxyz"),
    "reference_quaternion_order": ("xyzw", "wxyz"),
}


def normalize_options(options: Mapping[str, Any], known_names: Iterable[str]) -> dict[str, Any]:
    """Returns `options` without None, with numbers as floats and tuples as the flags' text."""
    names, normalized = sorted(known_names), {}
    for name, value in options.items():
        if name not in names:
            raise InputError(f"unknown keyword {name!r}; expected one of {', '.join(names)}")
        if value is None and name in ("align", "overlap"):
            raise InputError(f'{name}=None is ambiguous; use "none", or omit it for the default')
        if value is None:
            continue
        if name in _CHOICES:
            if value not in _CHOICES[name]:
                raise InputError(f"{name} must be one of {_CHOICES[name]}, got {value!r}")
            value = _CHOICES[name][_CHOICES[name].index(value)]
        elif name in _NUMBERS:
            try:
                value = float(value)
            except (TypeError, ValueError):
                raise InputError(f"{name} must be a number, got {value!r}") from None
        elif isinstance(value, os.PathLike):
            value = os.fspath(value)
        elif name in _SEPARATORS and isinstance(value, Iterable) and not isinstance(value, str):
            value = _SEPARATORS[name].join(map(str, value))
        if _DEFAULTS.get(name) != value:
            normalized[name] = value
    return normalized


def format_core_options(options: Mapping[str, Any]) -> tuple[str, str]:
    """Returns normalised `options` as the JSON of v1.Settings and v1.PredictionOptions."""

    def select_fields(names: Iterable[str]) -> dict[str, Any]:
        # As text, because JSON has no literal for a number that is not finite.
        special_values = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
        texts = {name: str(options[name]) for name in names if name in options}
        return {name: special_values.get(text, text) for name, text in texts.items()}

    settings = select_fields(Settings.__annotations__)
    if "corruptions" in settings:
        settings["corruptions"] = settings["corruptions"].split(",")
    prediction = select_fields(PredictionOptions.__annotations__)
    prediction["inverse_depth"] = prediction.pop("kind", None) == "inverse-depth"
    prediction["allow_missing"] = options.get("allow_missing", False)
    return json.dumps(settings), json.dumps(prediction)


def format_flags(options: Mapping[str, Any]) -> list[str]:
    """Returns `options` as arguments. A list or a mapping repeats its flag."""
    flags = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is None or isinstance(value, bool):
            flags += [flag] if value else []
            continue
        if isinstance(value, Mapping):
            value = [f"{key}={item}" for key, item in value.items()]
        for item in value if isinstance(value, list | tuple) else [value]:
            text = os.fspath(item) if isinstance(item, os.PathLike) else str(item)
            # Joined by "=", so that a value that starts with "-" is not parsed as a flag.
            flags += [f"{flag}={text}"] if text else [flag, ""]
    return flags
