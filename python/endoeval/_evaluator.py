"""Scoring of arrays and tensors in memory."""

import math
import operator
import os
import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, Unpack

from endoeval import _arrays, _core
from endoeval._errors import InputError
from endoeval._options import EvaluatorOptions, format_core_options, normalize_options
from endoeval._result import Result, parse_result

if TYPE_CHECKING:
    from endoeval._core import _PairRow

# The arguments of add_batch that only some kinds of frame take.
_OPTIONAL_ARGUMENTS = {
    "depth": {"masks", "exclude_masks", "frame_indices"},
    "image": {"masks", "exclude_masks", "overlap_masks", "frame_indices"},
    "trajectory": set(),
    "matches": {"intrinsics", "reference_size", "is_static", "frame_indices"},
}


def _parse_integers(argument: str, values: Any, limit: int) -> list[int]:
    try:
        integers = [
            operator.index(value)
            for value in (values.tolist() if hasattr(values, "tolist") else values)
        ]
    except TypeError:
        raise InputError(f"{argument} must be a sequence of integers") from None
    if not all(0 <= value < limit for value in integers):
        raise InputError(f"{argument} must be in [0, {limit}), got {integers}")
    return integers


def _remove_duplicates(rows: "list[_PairRow]", existing_rows: "list[_PairRow]") -> "list[_PairRow]":
    """Returns the `rows` whose pair is not among `existing_rows`. Fails if one's scores differ."""
    existing_scores = {row[:3]: row[5] for row in existing_rows}
    for row in rows:
        # The first value of the first metric is continuous, unlike a count of pixels or inliers.
        values = [scores[0][0][:1] for scores in (row[5], existing_scores.get(row[:3], row[5]))]
        for a, b in zip(*values, strict=False):
            if not row[3] and not math.isclose(a, b, rel_tol=0.01, abs_tol=1e-6):
                raise InputError(
                    f"frame {row[0]}/{row[2]} has different scores in two evaluators, {a:.5g} and "
                    f"{b:.5g}; frame_indices must be unique across them"
                )
    return [row for row in rows if row[:3] not in existing_scores]


class Evaluator:
    """Accumulates the scores of arrays, with the same values as for those arrays saved as files.

    An evaluator retains each frame's scores, but no pixels. It is thread-safe and can be pickled.

    Args:
        protocol: A protocol's name, such as "scared-depth" or "nvs".
        backend: "auto" scores tensors on the device that holds them. "cuda" also copies host arrays
            to the current GPU. "cpu" refuses GPU tensors.
        **options: The settings and prediction options of endoeval-score, with "_" for "-":
            `align="none"`, `kind="inverse-depth"`, `crop=(180, 0, 410, 288)`.

    Raises:
        InputError: The protocol is unknown, or an option is invalid or does not apply to it.
        InternalError: `backend` is "cuda", and there is no working GPU.
    """

    def __init__(
        self,
        protocol: str,
        *,
        backend: Literal["auto", "cpu", "cuda"] = "auto",
        **options: Unpack[EvaluatorOptions],
    ) -> None:
        if backend not in ("auto", "cpu", "cuda"):
            raise InputError(f"backend must be auto, cpu or cuda; got {backend!r}")
        self._configure_session(
            protocol, backend, normalize_options(options, EvaluatorOptions.__annotations__)
        )
        if backend == "cuda":
            _core.check_gpu()

    def __repr__(self) -> str:
        options = "".join(f", {name}={value!r}" for name, value in self._options.items())
        return f"Evaluator({self._protocol!r}, backend={self._backend!r}{options})"

    @property
    def conditions(self) -> list[str]:
        """For robustness, the conditions that each frame needs: "clean", "smoke/1" and so on."""
        return [condition for condition in self._session.conditions if condition]

    def add_batch(
        self,
        predictions: Any,
        references: Any,
        masks: Any = None,
        *,
        sequence: str = "default",
        condition: str | None = None,
        frame_indices: Iterable[int] | None = None,
        exclude_masks: Any = None,
        overlap_masks: Any = None,
        intrinsics: Any = None,
        reference_size: tuple[int, int] | None = None,
        is_static: bool | None = None,
    ) -> None:
        """Scores a batch on all cores, or on the GPU that holds it, without the GIL.

        Depth and images are anything with DLPack or the buffer protocol, with any strides: NxHxW,
        NxHxWxC or NxCxHxW; one frame; or a list of frames. Floating-point images are in [0, 1].

        Args:
            predictions: For pose, a whole trajectory: rows of `[frame] tx ty tz qx qy qz qw`, or
                Nx4x4 matrices. For matching, one Mx4 array of `x1 y1 x2 y2`, or a list of them.
                None is a missing prediction, under `allow_missing`.
            references: Of the same kind. For matching, the rotation or transform from Endoscope 1
                to Endoscope 2: one matrix for all frames, or one for each.
            masks: Pixels are scored where this is positive. One for all frames, or one for each.
            sequence: The name of the frames' sequence.
            condition: For robustness, one of `conditions`.
            frame_indices: The frames' indices within the sequence. By default they count from 0,
                for each sequence and condition. An evaluator uses one of these two methods.
            exclude_masks: As `masks`, but pixels are not scored where this is positive.
            overlap_masks: As `masks`, at the scored size. Required for images unless the setting
                `overlap` is "none".
            intrinsics: For matching, the 3x3 camera matrices of Endoscopes 1 and 2.
            reference_size: For matching, the (width, height) to which `intrinsics` refer.
            is_static: For matching, whether the rotation is constant throughout the sequence, which
                defines the metric `drift`.

        Raises:
            InputError: An argument is invalid. After any exception, KeyboardInterrupt included, the
                evaluator has either none of the batch or all of it.
        """
        arguments = {
            "masks": masks,
            "exclude_masks": exclude_masks,
            "overlap_masks": overlap_masks,
            "frame_indices": frame_indices,
            "intrinsics": intrinsics,
            "reference_size": reference_size,
            "is_static": is_static,
        }
        for name, value in arguments.items():
            if value is not None and name not in _OPTIONAL_ARGUMENTS[self._frame_kind]:
                raise InputError(f"{name} does not apply to {self._protocol}")
        if not isinstance(sequence, str) or not sequence or not sequence.isprintable():
            raise InputError(f"sequence must be a printable, non-empty string, got {sequence!r}")
        if not isinstance(condition or "", str) or (condition or "") not in self._condition_indices:
            expected = (
                f"one of {self.conditions}" if self.conditions else f"None for {self._protocol}"
            )
            raise InputError(f"condition must be {expected}, got {condition!r}")
        if references is None or (predictions is None and not self._options.get("allow_missing")):
            raise InputError(
                "references is required, and so is predictions unless allow_missing=True"
            )
        batch = self._make_batch(predictions, references, arguments)
        with self._lock:
            has_indices = frame_indices is not None
            self._check_numbering(has_indices)
            key = (sequence, self._condition_indices[condition or ""])
            first_index = self._frame_counts.get(key, 0)
            if self._frame_kind == "trajectory" and first_index > 0:
                raise InputError(
                    f"sequence {sequence!r} was already added; add each trajectory whole"
                )
            indices = (
                _parse_integers("frame_indices", frame_indices, 2**63)
                if has_indices
                else range(first_index, first_index + len(batch))
            )
            try:
                self._session.add_batch(batch, sequence, condition or "", indices, self._backend)
                self._frame_counts[key], self._has_indices = first_index + len(batch), has_indices
                self._batch_ids.add(os.urandom(12))
            except KeyboardInterrupt:  # It may arrive just after the session has taken the batch.
                self._count_frames(self._session.get_state()[0], has_indices)
                raise

    def compute_result(self) -> Result:
        """Returns the scores of all frames added so far, and issues each of its warnings.

        Raises:
            InputError: No frame has anything to score, or a frame lacks a condition.
        """
        return parse_result(self._session.compute_json())

    def reset_state(self) -> None:
        """Removes all frames."""
        with self._lock:
            self._session: _core.Session = self._session.create_empty_copy()
            # By sequence and condition index.
            self._frame_counts: dict[tuple[str, int], int] = {}
            self._has_indices = False
            # Random, and one for each call that added frames: they identify copies in a merge.
            self._batch_ids: set[bytes] = set()

    def merge_state(self, *others: "Evaluator | Iterable[Evaluator]") -> None:
        """Adds the frames of evaluators with the same protocol and options, such as other ranks'.

        Frames that were numbered by default follow this evaluator's. A frame with `frame_indices`
        that occurs twice with scores within 1%, as a distributed sampler repeats them, counts once.
        So does a copy of an evaluator, such as this one's among those of all ranks.

        Raises:
            InputError: The evaluators do not match, or have different scores for one frame. This
                evaluator is unchanged.
        """
        evaluators = [
            item for other in others for item in (other if isinstance(other, Iterable) else [other])
        ]
        for other in evaluators:
            if not isinstance(other, Evaluator) or (other._protocol, other._options) != (
                self._protocol,
                self._options,
            ):
                raise InputError(f"cannot merge {other!r} into {self!r}")
        snapshots = [other.__getstate__() for other in evaluators]
        with self._lock:
            merged = Evaluator.__new__(Evaluator)
            merged._configure_session(self._protocol, self._backend, self._options, self._session)
            for snapshot in [self.__getstate__(), *snapshots]:
                merged._append_state(snapshot)
            self._session, self._frame_counts = merged._session, merged._frame_counts
            self._has_indices, self._batch_ids = merged._has_indices, merged._batch_ids

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return {
                "version": _core.VERSION,
                "arguments": (self._protocol, self._backend, self._options),
                "settings": self._session.settings,
                "state": self._session.get_state(),
                "has_indices": self._has_indices,
                "batch_ids": sorted(self._batch_ids),
            }

    def __setstate__(self, fields: dict[str, Any]) -> None:
        if fields["version"] != _core.VERSION:
            raise InputError(
                f"the evaluator was pickled by endoeval {fields['version']}, not {_core.VERSION}"
            )
        self._configure_session(*fields["arguments"])
        self._append_state(fields)

    def _configure_session(
        self,
        protocol: str,
        backend: str,
        options: dict[str, Any],
        session: _core.Session | None = None,
    ) -> None:
        """`session`, if given, has these options, and spares reading the LPIPS weights again."""
        self._protocol, self._backend, self._options = str(protocol), backend, options
        self._lock = threading.RLock()
        self._session = session or _core.Session(
            self._protocol,
            *format_core_options(options),
            str(options.get("rank_by", "")),
            str(options.get("lpips_weights", "")),
        )
        self.reset_state()
        self._frame_kind = self._session.frame_kind
        self._condition_indices = {name: i for i, name in enumerate(self._session.conditions)}
        for name in ("reference_pose_convention", "reference_quaternion_order"):
            if name in options and self._frame_kind != "trajectory":
                raise InputError(f"{name} does not apply to {protocol}")

    def _check_numbering(self, has_indices: bool) -> None:
        if any(self._frame_counts.values()) and has_indices != self._has_indices:
            raise InputError("frame_indices must be given for all batches, or for none")

    def _count_frames(self, rows: "list[_PairRow]", has_indices: bool) -> None:
        self._frame_counts = {}
        for row in rows:
            self._frame_counts[row[:2]] = self._frame_counts.get(row[:2], 0) + 1
        self._has_indices = has_indices

    def _append_state(self, snapshot: dict[str, Any]) -> None:
        """Adds the frames of what __getstate__ returned."""
        rows, counters, used_gpu = snapshot["state"]
        has_indices, batch_ids = snapshot["has_indices"], set(snapshot["batch_ids"])
        if snapshot["settings"] != self._session.settings:
            raise InputError("lpips_weights has changed since an evaluator read it")
        if not rows or (batch_ids and batch_ids <= self._batch_ids):
            return
        self._check_numbering(has_indices)
        existing_rows = self._session.get_state()[0]
        if has_indices or self._frame_kind == "trajectory":
            rows = _remove_duplicates(rows, existing_rows)
        elif batch_ids & self._batch_ids:
            raise InputError("the evaluators share some batches; merge only their latest states")
        else:
            rows = [
                (*row[:2], row[2] + self._frame_counts.get(row[:2], 0), *row[3:]) for row in rows
            ]
        self._session.merge_state((rows, counters, used_gpu))
        self._count_frames(existing_rows + rows, has_indices)
        self._batch_ids |= batch_ids

    def _make_batch(
        self, predictions: Any, references: Any, arguments: dict[str, Any]
    ) -> _core.Batch:
        if self._frame_kind == "trajectory":
            return _core.Batch.from_trajectory(
                self._session,
                _arrays.serialize_table(
                    _arrays.copy_to_host("predictions", [] if predictions is None else predictions)
                ),
                _arrays.serialize_table(_arrays.copy_to_host("references", references)),
                self._options.get("reference_pose_convention", ""),
                self._options.get("reference_quaternion_order", ""),
            )
        if self._frame_kind == "matches":
            return _make_match_batch(predictions, references, arguments)
        return _core.Batch.from_pixels(
            self._session,
            _arrays.export_arrays("predictions", predictions),
            _arrays.export_arrays("references", references),
            _arrays.export_arrays("masks", arguments["masks"]),
            _arrays.export_arrays("exclude_masks", arguments["exclude_masks"]),
            _arrays.export_arrays("overlap_masks", arguments["overlap_masks"]),
        )


def _make_match_batch(predictions: Any, references: Any, arguments: dict[str, Any]) -> _core.Batch:
    if arguments["intrinsics"] is None:
        raise InputError("intrinsics is required for matching")
    intrinsics = _arrays.copy_to_host("intrinsics", arguments["intrinsics"])
    if intrinsics.shape != (2, 3, 3):
        raise InputError(f"intrinsics: expected two 3x3 matrices, got shape {intrinsics.shape}")
    size = (
        [0, 0]
        if arguments["reference_size"] is None
        else _parse_integers("reference_size", arguments["reference_size"], 2**16)
    )
    if len(size) != 2:
        raise InputError(f"reference_size: expected (width, height), got {size}")
    tables = []
    for item in predictions if _arrays.is_frame_list(predictions) else [predictions]:
        array = _arrays.copy_to_host("predictions", item)
        # NxMx4 is a batch, and Mx2x2 one frame.
        tables += list(array) if array.ndim == 3 and array.shape[2] >= 4 else [array]
    return _core.Batch.from_matches(
        [_arrays.serialize_table(table) for table in tables],
        _arrays.serialize_transforms("references", references),
        intrinsics.reshape(2, 9).tolist(),
        (size[0], size[1]),
        bool(arguments["is_static"]),
    )
