"""Tables and figures of several methods, from `endoeval table` and endoeval-score."""

import csv
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.support.charts import parse_charts
from tests.support.programs import (
    BUILD_DIRECTORY,
    ENVIRONMENT,
    SOURCE_DIRECTORY,
    run_expecting_error,
    run_program,
    run_scorer,
)
from tests.support.synthetic import make_depth, save_file, write_depth_set
from tests.support.tables import compile_latex, parse_markdown_tables

METHODS = ["blurry", "quick", "sharp", "steady"]
CORRUPTIONS = ["--corruptions", "smoke,dark"]


@pytest.fixture(scope="module")
def results(demo_directory, tmp_path_factory):
    """Maps (task, method) to the path of the result of a separate command."""
    directory, paths = tmp_path_factory.mktemp("results"), {}
    for task, protocol, source, flags in [
        ("depth", "imed-depth", "depth", []),
        ("unscaled", "imed-depth", "depth", ["--align", "none"]),
        ("robustness", "imed-robustness", "robustness", CORRUPTIONS),
    ]:
        (directory / task).mkdir()
        for method in METHODS:
            predictions = demo_directory / "methods" / method / source
            result = run_scorer(protocol, demo_directory / "imed", predictions, *flags)
            paths[task, method] = directory / task / f"{method}.json"
            paths[task, method].write_text(json.dumps(result))
    return paths


def read_json(path):
    return json.loads(path.read_text())


def run_table(*arguments, output_format="markdown"):
    text = run_program("endoeval", "table", "--format", output_format, *arguments).stdout
    if output_format == "markdown":
        return parse_markdown_tables(text)[0]
    return json.loads(text)["rows"] if output_format == "json" else text


def test_documented_commands_run_and_their_latex_compiles(demo_directory, tmp_path):
    for name in ("imed", "imed-pose", "methods"):
        (tmp_path / name).symlink_to(demo_directory / name)
    page = (SOURCE_DIRECTORY / "docs/tables.md").read_text()
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    environment = ENVIRONMENT | {"PATH": f"{BUILD_DIRECTORY / 'bin'}:{ENVIRONMENT['PATH']}"}
    output = subprocess.check_output(
        ["bash", "-ec", script], cwd=tmp_path, env=environment, text=True
    )
    tables = re.findall(r"\\begin\{tabular\}.*?\\end\{tabular\}\n", output, re.DOTALL)
    assert len(tables) == 4 and r"fps $\uparrow$" in tables[0] and r"\textbf{140}" in tables[0]
    assert r"\multicolumn{8}{c}{Abs Rel $\downarrow$ by severity}" in tables[3]
    compile_latex("\n".join(tables), tmp_path)
    for name in ("severity", "frames", "trajectories"):
        root = ElementTree.parse(tmp_path / f"{name}.svg").getroot()
        assert root.tag == "{http://www.w3.org/2000/svg}svg"
    assert (tmp_path / "trajectories.svg").stat().st_mode & 0o777 == 0o600


def test_runs_give_mean_and_standard_deviation_in_every_format(results):
    paths = [results["depth", method] for method in METHODS]
    arguments = [*(f"a={path}" for path in paths[:3]), paths[3]]
    values = [read_json(path)["metrics"]["abs_rel"] for path in paths]
    mean, deviation = np.mean(values[:3]), np.std(values[:3], ddof=1)
    repeated, single = run_table(*arguments, output_format="json")
    assert [(row["name"], row["run_count"]) for row in (repeated, single)] == [
        ("a", 3),
        ("steady", 1),
    ]
    assert repeated["metrics"]["abs_rel"] == pytest.approx(mean, rel=1e-12)
    assert repeated["standard_deviations"]["abs_rel"] == pytest.approx(deviation, rel=1e-12)
    assert single["standard_deviations"] == {}
    cells = [row["Abs Rel ↓"] for row in run_table(*arguments)]
    assert cells == [f"{mean:.4f} ± {deviation:.4f}", f"**{values[3]:.4f}**"]
    row = next(csv.DictReader(run_table(*arguments, output_format="csv").splitlines()))
    assert float(row["abs_rel_std"]) == repeated["standard_deviations"]["abs_rel"]


def test_differing_settings_are_a_column_and_never_averaged(results):
    paths = [results[task, method] for task in ("depth", "unscaled") for method in METHODS[1:3]]
    arguments = [f"{path.stem}={path}" for path in paths]
    rows = run_table(*arguments)
    assert [row["align"] for row in rows] == ["median", "median", "none", "none"]
    assert [row["RMSE (m) ↓"].startswith("**") for row in rows] == [False, True, False, False]
    grouped_rows = run_table(*arguments, "--by", "align")
    assert [row["Align"] for row in grouped_rows] == ["median", "", "none", ""]
    assert sum(row["RMSE (m) ↓"].startswith("**") for row in grouped_rows) == 2


def test_sequence_label_groups_equal_scores_of_selected_sequences(tmp_path):
    for root, error in [("ref", 0), ("out", 0.2)]:
        for seed, name in enumerate(["a/0", "b/0", "b/1", "b/2", "c/0"]):
            save_file(tmp_path / root / f"{name}.npy", make_depth(seed, error=error * (1 + seed)))
    (tmp_path / "labels.csv").write_text("sequence,organ\na,liver\nb,liver\nc,colon\n")
    arguments = [tmp_path / "ref", tmp_path / "out", "--labels", tmp_path / "labels.csv"]
    (tmp_path / "result.json").write_text(json.dumps(run_scorer("depth", *arguments)))
    flags = ["--by", "organ", "--spread", "sequences"]
    (row,) = run_table(tmp_path / "result.json", *flags, output_format="json")
    expected = run_scorer("depth", *arguments, "--select", "organ=liver")
    assert [group["name"] for group in row["groups"]] == ["colon", "liver"]
    assert row["groups"][1]["metrics"] == pytest.approx(expected["metrics"], rel=1e-12)
    values = [sequence["metrics"]["rmse"] for sequence in expected["sequences"]]
    assert row["groups"][1]["standard_deviations"]["rmse"] == pytest.approx(np.std(values, ddof=1))
    assert [row["Organ"] for row in run_table(tmp_path / "result.json", *flags)] == [
        "colon",
        "liver",
        "Overall",
    ]


def test_corruption_and_severity_tables_have_the_results_values(results):
    paths = [results["robustness", method] for method in METHODS]
    result = read_json(paths[1])
    row = run_table(*paths, "--by", "corruption")[1]
    for corruption in result["corruptions"]:
        assert row[corruption["name"] + " ↓"] == f"{corruption['metrics']['ders']:.3f}"
    assert list(row)[-3:] == ["Overall DERS ↓", "Abs Rel, clean ↓", "Abs Rel, corrupted ↓"]
    text = run_table(*paths, "--by", "severity", "--metric", "rmse", output_format="csv")
    row = list(csv.DictReader(text.splitlines()))[5]
    corruption = result["corruptions"][1]
    assert (row["corruption"], row["name"]) == (corruption["name"], "quick")
    for severity in corruption["severities"]:
        assert float(row[f"rmse/{severity['level']}"]) == severity["metrics"]["rmse"]


def test_user_text_stays_text(results, tmp_path):
    name = r"=\input{x} & 5%_λ² $#~^ <b>|[*"
    arguments = [f"{name}={results['depth', 'sharp']}", results["depth", "quick"]]
    arguments += ["--label", f"quick:{name[1:]}={name}", "--plot", tmp_path / "plot.svg"]
    compile_latex(run_table(*arguments, output_format="latex"), tmp_path)
    rows = list(csv.reader(run_table(*arguments, output_format="csv").splitlines()))
    assert (rows[0][-1], rows[1][0], rows[2][-1]) == (name[1:], "'" + name, "'" + name)
    assert name in "".join(ElementTree.parse(tmp_path / "plot.svg").getroot().itertext())


def test_numeric_labels_are_averaged_over_runs_except_identifiers(demo_directory, tmp_path):
    arguments = []
    for seed, fps in [(1, "30"), (2, "31.5")]:
        paths = [demo_directory / "imed", demo_directory / "methods/sharp/depth"]
        result = run_scorer("imed-depth", *paths, f"--label=seed={seed}", f"--label=fps={fps}")
        (tmp_path / f"{seed}.json").write_text(json.dumps(result))
        arguments.append(f"ours={tmp_path / f'{seed}.json'}")
    (row,) = run_table(*arguments)
    assert (row["fps ↑"], row["seed"]) == ("30.8", "1, 2")
    assert "seed" not in run_table(*arguments, "--hide", "seed")[0]
    assert [row["Seed"] for row in run_table(*arguments, "--by", "seed")] == ["1", "2"]


@pytest.mark.parametrize(
    ("flags", "expected_message"),
    [
        (["--by", "corruption"], "can be grouped by motion, "),
        (["--metric", "psnr"], "expected one of abs_rel, "),
        (["--by", "sequence", "--spread", "sequences"], "cannot be combined"),
        (["--label", "other:fps=1"], "NAME is one of sharp"),
        (["--plot", "plot.png"], "expected FILE.svg"),
        (["--plot", "plot.svg", "--plot-kind", "severity"], "no scores by severity"),
        (["--decimals", "-1"], "[0, 17]"),
        (["--hide", "fps"], "--hide fps"),
    ],
)
def test_invalid_flag_is_rejected(results, tmp_path, flags, expected_message):
    arguments = ["table", results["depth", "sharp"], *flags]
    completed = run_program("endoeval", *arguments, exit_code=2, cwd=tmp_path)
    assert expected_message in completed.stderr and not list(tmp_path.iterdir())


def test_results_of_different_references_are_rejected(results, tmp_path):
    other = read_json(results["depth", "quick"]) | {"reference_digest": "0"}
    (tmp_path / "other.json").write_text(json.dumps(other))
    arguments = ["table", results["depth", "sharp"], tmp_path / "other.json"]
    assert "different references" in run_program("endoeval", *arguments, exit_code=2).stderr


@pytest.mark.parametrize(
    ("protocol", "reference", "task"),
    [
        ("imed-depth", "imed", "depth"),
        ("imed-nvs", "imed", "views"),
        ("imed-pose", "imed-pose", "pose"),
        ("imed-matching", "imed", "matching"),
    ],
)
def test_one_command_equals_separate_commands(demo_directory, tmp_path, protocol, reference, task):
    paths = [demo_directory / "methods" / method / task for method in METHODS]
    flags = ["--results", tmp_path, "--report", tmp_path / "report.html"]
    rows = run_scorer(protocol, demo_directory / reference, *paths, *flags)["rows"]
    for method, path, row in zip(METHODS, paths, rows, strict=True):
        expected = run_scorer(protocol, demo_directory / reference, path)
        assert read_json(tmp_path / f"{method}.json") == expected | {"labels": {"method": method}}
        assert (row["name"], row["metrics"]) == (method, expected["metrics"])


def test_compressed_stacks_are_scored_over_several_steps(tmp_path):
    # The reference exceeds the 32 MiB of one step.
    reference = np.stack([make_depth(seed, (512, 640)) for seed in range(3)] * 10)
    np.savez_compressed(tmp_path / "ref.npz", data=reference.round())
    for name, stride in [("a", 8), ("b", 16)]:
        np.savez_compressed(tmp_path / f"{name}.npz", data=reference[:, ::stride, ::stride])
    paths = [tmp_path / f"{name}.npz" for name in ("ref", "a", "b")]
    flags = ["--results", tmp_path, "--report", tmp_path / "r.html", "--csv", tmp_path / "f.csv"]
    run_scorer("depth", *paths, *flags)
    for path in paths[1:]:
        assert read_json(path.with_suffix(".json")) | {"labels": {}} == run_scorer(
            "depth", paths[0], path
        )
    rows = list(csv.DictReader((tmp_path / "f.csv").read_text().splitlines()))
    assert [row["method"] for row in rows] == ["a"] * 30 + ["b"] * 30


def test_paths_with_equals_signs_keep_their_names_and_errors_name_the_method(tmp_path):
    reference = write_depth_set(tmp_path / "ref")
    first, second = (write_depth_set(tmp_path / f"lr={rate}/out", rate) for rate in (0.1, 0.2))
    rows = run_scorer("depth", reference, first, second, f"a=b={first}")["rows"]
    assert [row["name"] for row in rows] == ["lr=0.1", "lr=0.2", "a=b"]
    shutil.rmtree(second / "s1")
    assert f"{second}: " in run_expecting_error("depth", reference, first, second)


def read_panels(path):
    """Returns the charts of a standalone figure."""
    groups = re.findall(r"<g [^>]*>(.*?)</g>", path.read_text())
    return parse_charts("".join(f"<svg>{group}</svg>" for group in groups))


def test_figures_plot_the_results_values(results, tmp_path):
    plot = tmp_path / "plot.svg"
    run_table(*(results["robustness", method] for method in METHODS), "--plot", plot)
    corruptions = read_json(results["robustness", "quick"])["corruptions"]
    for chart, corruption in zip(read_panels(plot), corruptions, strict=True):
        expected = [[row["level"], row["metrics"]["abs_rel"]] for row in corruption["severities"]]
        assert chart.get_curves()["quick"] == pytest.approx(np.array(expected), abs=2e-3)

    path = results["depth", "sharp"]
    values = {
        sequence["name"]: [frame["metrics"]["abs_rel"] for frame in sequence["frames"]]
        for sequence in read_json(path)["sequences"]
    }
    run_table(path, "--plot", plot, "--plot-kind", "frames")
    for chart, expected in zip(read_panels(plot), values.values(), strict=True):
        assert chart.get_curves()["sharp"][:, 1] == pytest.approx(expected, abs=1e-4)
    run_table(path, "--plot", plot)
    medians = {f"sharp, {name}": np.median(frames) for name, frames in values.items()}
    assert read_panels(plot)[0].get_dot_values() == pytest.approx(medians, abs=1e-4)


def test_table_of_submissions_has_their_methods_and_frame_rates(server, predictions):
    token = server.start().create_token("lab")
    result = server.submit_predictions(token, "b", predictions, "--rendering-fps", 30)
    (row,) = server.query_json(token, "table", 1)["rows"]
    assert (row["name"], row["labels"]) == ("m", {"rendering_fps": "30"})
    assert row["metrics"] == result["metrics"]


@pytest.mark.parametrize("flag", ["--metric=absrel", "--by=sesion", "--csv=imed"])
def test_invalid_output_flag_does_not_discard_scores(demo_directory, results, monkeypatch, flag):
    monkeypatch.chdir(demo_directory)
    arguments = ["--protocol=imed-depth", "imed", "methods/sharp/depth", "methods/quick/depth"]
    completed = run_program("endoeval-score", *arguments, flag, exit_code=2)
    expected = read_json(results["depth", "quick"])["metrics"]["abs_rel"]
    assert re.search(rf"^quick +{expected:.4f} ", completed.stderr, re.MULTILINE)
    assert flag.partition("=")[2] in completed.stderr.splitlines()[-1] and not completed.stdout
