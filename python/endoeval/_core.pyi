from collections.abc import Sequence

VERSION: str

# Sequence, condition index, frame index, is_empty, reference median, and each metric's scores.
_PairRow = tuple[str, int, int, bool, float, list[tuple[list[float], bool]]]
# Pairs, each metric's warning counters, and used_gpu.
_State = tuple[list[_PairRow], list[dict[str, int]], bool]

def check_gpu() -> None: ...

class Session:
    def __init__(
        self, protocol: str, settings: str, options: str, rank_by: str, lpips_weights: str, /
    ) -> None: ...
    @property
    def frame_kind(self) -> str: ...
    @property
    def conditions(self) -> list[str]: ...
    def add_batch(
        self,
        batch: Batch,
        sequence: str,
        condition: str,
        frame_indices: Sequence[int],
        backend: str,
        /,
    ) -> None: ...
    @property
    def settings(self) -> str: ...
    def create_empty_copy(self) -> Session: ...
    def compute_json(self) -> str: ...
    def get_state(self) -> _State: ...
    def merge_state(self, state: _State, /) -> None: ...

class Batch:
    def __len__(self) -> int: ...
    @staticmethod
    def from_pixels(
        session: Session,
        predictions: list[object],
        references: list[object],
        masks: list[object],
        exclude_masks: list[object],
        overlap_masks: list[object],
        /,
    ) -> Batch: ...
    @staticmethod
    def from_trajectory(
        session: Session,
        prediction: bytes,
        reference: bytes,
        convention: str,
        quaternion_order: str,
        /,
    ) -> Batch: ...
    @staticmethod
    def from_matches(
        predictions: list[bytes],
        transforms: bytes,
        intrinsics: list[list[float]],
        image_size: tuple[int, int],
        is_static: bool,
        /,
    ) -> Batch: ...
