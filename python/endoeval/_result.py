"""The scores of one set of predictions."""

import json
import warnings
from typing import TYPE_CHECKING, Any, Literal

from endoeval._errors import InputError, ScoringWarning, replace_flags

if TYPE_CHECKING:
    import pandas


class Result:
    """A result, as the programs print it with --json.

    Attributes:
        protocol: The protocol's name.
        metrics: The overall scores by name. A metric that is undefined is absent.
        sequences: Each sequence's scores, by the sequence's name.
        labels: The values of `label`, which a Table shows as columns.
        warnings: Properties of the inputs that may indicate an error.
    """

    def __init__(self, text: str) -> None:
        """Parses the JSON that to_json() returns."""
        self._text = text
        fields = self.to_dict()
        self.protocol: str = fields["protocol"]
        names = [metric["name"] for metric in fields["metric_descriptions"]]
        self.metrics: dict[str, float] = {
            name: float(fields["metrics"][name]) for name in names if name in fields["metrics"]
        }
        self.sequences: dict[str, dict[str, float]] = {
            sequence["name"]: sequence["metrics"] for sequence in fields["sequences"]
        }
        self.labels: dict[str, str] = fields.get("labels", {})
        self.warnings: list[str] = [replace_flags(warning) for warning in fields["warnings"]]

    def __repr__(self) -> str:
        scores = "".join(f", {name}={value:.5g}" for name, value in self.metrics.items())
        return f"Result({self.protocol!r}{scores})"

    def to_json(self) -> str:
        """Returns the text of --json, which `endoeval compare` and `baseline` read."""
        return self._text

    def to_dict(self) -> dict[str, Any]:
        """Returns that JSON as a new dictionary. result.proto documents its keys."""
        fields: dict[str, Any] = json.loads(self._text)
        return fields

    def to_dataframe(
        self, by: Literal["frame", "sequence", "corruption", "severity"] | None = None
    ) -> "pandas.DataFrame":
        """Returns a row for each frame, sequence, corruption or severity. Requires pandas.

        By default, the rows are the frames; or the sequences, if the result lists no frames.
        """
        import pandas

        fields = self.to_dict()
        sequences, corruptions = fields["sequences"], fields["corruptions"]
        rows = {
            "frame": [
                {"sequence": sequence["name"], "frame": frame["name"], **frame["metrics"]}
                for sequence in sequences
                for frame in sequence["frames"]
            ],
            "sequence": [{"sequence": item["name"], **item["metrics"]} for item in sequences],
            "corruption": [{"corruption": item["name"], **item["metrics"]} for item in corruptions],
            "severity": [
                {"corruption": item["name"], "severity": severity["level"], **severity["metrics"]}
                for item in corruptions
                for severity in item["severities"]
            ],
        }
        if by is not None and by not in rows:
            raise InputError(f"by must be one of {', '.join(rows)}; got {by!r}")
        table = pandas.DataFrame(rows[by] if by else rows["frame"] or rows["sequence"])
        return table.astype({name: float for name in table if name not in rows})


def parse_result(text: str) -> Result:
    """Returns the Result in `text`, and attributes its warnings to the caller's caller."""
    result = Result(text)
    for warning in result.warnings:
        warnings.warn(warning, ScoringWarning, stacklevel=3)
    return result
