"""Tables, figures and comparisons of several results."""

import contextlib
import io
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Unpack

from endoeval._errors import InputError
from endoeval._options import GateOptions, PathLike, TableOptions, format_flags, normalize_options
from endoeval._programs import run_program
from endoeval._result import Result

if TYPE_CHECKING:
    import pandas

# A result or the path of its JSON, or several of them for repeated runs.
Runs = Result | PathLike | Sequence[Result | PathLike]


def _list_runs(runs: Runs) -> list[Result | PathLike]:
    run_list = [runs] if isinstance(runs, Result | str | os.PathLike) else list(runs)
    if not run_list:
        raise InputError("expected at least one result, got an empty list")
    return run_list


@contextlib.contextmanager
def _save_runs(named_runs: Mapping[str, Sequence[Result | PathLike]]) -> Iterator[list[str]]:
    """Yields NAME=PATH for each run. A Result is saved to a temporary file."""
    import tempfile

    with tempfile.TemporaryDirectory() as directory:
        arguments: list[str] = []
        for name, runs in named_runs.items():
            for run in runs:
                if isinstance(run, Result):
                    path = os.path.join(directory, f"result{len(arguments) + 1}.json")
                    with open(path, "w", encoding="utf-8") as file:
                        file.write(run.to_json())
                else:
                    path = os.path.abspath(run)
                arguments.append(f"{name}={path}")
        yield arguments


class Table:
    """Several methods side by side, as `endoeval table` shows them.

    Args:
        results: Maps each method's name to a Result or its file, or to a list of repeated runs.
        **options: The program's flags: `by="corruption"`, `metric=["psnr", "ssim"]`.

    Attributes:
        rows: The "rows" of the JSON, each with "name", "run_count", "metrics" and
            "standard_deviations".

    Raises:
        InputError: An option is invalid, or the results have different references.
    """

    def __init__(self, results: Mapping[str, Runs], **options: Unpack[TableOptions]) -> None:
        self._runs = {name: _list_runs(runs) for name, runs in results.items()}
        self._options = normalize_options(options, TableOptions.__annotations__)
        self.rows: list[dict[str, Any]] = json.loads(self.to_json())["rows"]

    def __str__(self) -> str:
        return self._run_command(format="table")

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def to_markdown(self) -> str:
        return self._run_command(format="markdown")

    def to_latex(self) -> str:
        """Returns a tabular environment, which needs the package booktabs."""
        return self._run_command(format="latex")

    def to_csv(self) -> str:
        """Returns the same columns, unrounded."""
        return self._run_command(format="csv")

    def to_json(self) -> str:
        """Returns the JSON of MethodTable, which comparison.proto documents."""
        return self._run_command(format="json")

    def to_dataframe(self) -> "pandas.DataFrame":
        """Returns the rows of to_csv(). Requires pandas."""
        import pandas

        return pandas.read_csv(
            io.StringIO(self.to_csv()), converters={"name": str}, float_precision="round_trip"
        )

    def save_plot(
        self, path: PathLike, kind: Literal["severity", "sequences", "frames"] | None = None
    ) -> None:
        """Writes a standalone SVG figure."""
        self._run_command(plot=path, plot_kind=kind)

    def _run_command(self, **options: Any) -> str:
        flags = format_flags(self._options | options)
        with _save_runs(self._runs) as arguments:
            return run_program("endoeval", ["table", *flags, "--", *arguments])


class Comparison:
    """The result of compare_results.

    Attributes:
        regressed: Whether the gate failed.
        metrics: The change of each overall metric, by its name.
    """

    def __init__(self, baseline: Runs, candidate: Runs, options: Mapping[str, Any]) -> None:
        self._runs = {"--baseline": _list_runs(baseline), "--candidate": _list_runs(candidate)}
        self._flags = format_flags(options)
        fields = self.to_dict()
        self.regressed: bool = fields["regressed"]
        self.metrics: dict[str, dict[str, Any]] = {row["name"]: row for row in fields["metrics"]}

    def __str__(self) -> str:
        return self._run_command("table")

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def to_markdown(self) -> str:
        return self._run_command("markdown")

    def to_junit(self) -> str:
        return self._run_command("junit")

    def to_dict(self) -> dict[str, Any]:
        """Returns the JSON of Comparison, which comparison.proto documents."""
        fields: dict[str, Any] = json.loads(self._run_command("json"))
        return fields

    def _run_command(self, output_format: str) -> str:
        with _save_runs(self._runs) as run_flags:
            arguments = ["compare", f"--format={output_format}", *self._flags, *run_flags]
            return run_program("endoeval", arguments, allow_regression=True)


def compare_results(baseline: Runs, candidate: Runs, **options: Unpack[GateOptions]) -> Comparison:
    """Compares results as `endoeval compare` does. A regression sets `regressed`, and is no error.

    Each side is a Result or its file, or a list of repeated runs. With several baseline runs, a
    metric fails only if it is worse by more than both its tolerance and their spread allows.
    """
    return Comparison(baseline, candidate, normalize_options(options, GateOptions.__annotations__))
