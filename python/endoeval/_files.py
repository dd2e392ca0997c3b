"""Scoring of files."""

import os
from collections.abc import Mapping, Sequence
from typing import Unpack

from endoeval._errors import InputError
from endoeval._options import PathLike, ScoreFilesOptions, format_flags, normalize_options
from endoeval._programs import run_program
from endoeval._result import Result, parse_result


def score_files(
    protocol: str, reference: PathLike, predictions: PathLike, **options: Unpack[ScoreFilesOptions]
) -> Result:
    """Scores prediction files against reference files, as endoeval-score does.

    The package's copy of that program does the work, so a decoder that crashes on a damaged file
    cannot end the calling process.

    Args:
        protocol: A protocol's name, such as "scared-depth".
        reference: A directory in any layout, or one stack.
        predictions: A directory, a stack or a .zip file.
        **options: The program's flags, with "_" for "-": `kind="inverse-depth"`. A flag that may be
            repeated takes a list or a mapping.

    Raises:
        InputError: An option or a file is invalid.
        RegressionError: `baseline` is set, and a metric is worse than there.
    """
    flags = format_flags(
        {"protocol": protocol, **normalize_options(options, ScoreFilesOptions.__annotations__)}
    )
    paths = [os.fspath(reference), os.fspath(predictions)]
    return parse_result(run_program("endoeval-score", ["--json", *flags, "--", *paths]))


def score_methods(
    protocol: str,
    reference: PathLike,
    predictions: Mapping[str, PathLike | Sequence[PathLike]],
    **options: Unpack[ScoreFilesOptions],
) -> dict[str, list[Result]]:
    """Scores several methods in one pass over the reference, and returns each one's results.

    `predictions` maps a method's name to its path, or to the paths of repeated runs. The other
    arguments are those of score_files, without `baseline` and `results`.
    """
    import tempfile

    names = set(ScoreFilesOptions.__annotations__) - {"baseline", "results"}
    flags = format_flags({"protocol": protocol, **normalize_options(options, names)})
    paths = [
        f"{name}={os.path.abspath(path)}"
        for name, runs in predictions.items()
        for path in ([runs] if isinstance(runs, str | os.PathLike) else runs)
    ]
    if not paths:
        raise InputError("predictions is empty")
    results: dict[str, list[Result]] = {name: [] for name in predictions}
    with tempfile.TemporaryDirectory() as directory:
        arguments = [*flags, f"--results={directory}", "--", os.fspath(reference), *paths]
        run_program("endoeval-score", arguments)
        # Runs are NAME.json, NAME.2.json and so on.
        for file_name in sorted(os.listdir(directory), key=lambda name: (len(name), name)):
            with open(os.path.join(directory, file_name), encoding="utf-8") as file:
                result = parse_result(file.read())
            results[result.labels["method"]].append(result)
    return results
