"""Every metric of every protocol on fixed synthetic inputs, against tests/testdata/golden.json.

The golden values come from the float64 model in tests/support/metric_model.py, never from the
scorer. After changing that model or tests/support/golden_cases.py, regenerate them with:

    /usr/bin/python3 -B -m tests.support.golden_cases > tests/testdata/golden.json
"""

import json
import os
import re

import numpy as np
import pytest

from tests.support.golden_cases import CASES, compute_golden_table, write_inputs
from tests.support.programs import SOURCE_DIRECTORY, Server, run_program, run_scorer
from tests.support.synthetic import make_depth, save_file

GOLDEN_VALUES = json.loads((SOURCE_DIRECTORY / "tests/testdata/golden.json").read_text())
RELATIVE_TOLERANCE = 2e-5
# In float32, a pixel can fall on the other side of an accuracy threshold. The angles, in degrees,
# come from an iterative estimator.
ABSOLUTE_TOLERANCES = dict.fromkeys(["a1", "a2", "a3"], 5e-5)
ABSOLUTE_TOLERANCES |= dict.fromkeys(["rot_err", "rot_err_std", "drift"], 2e-3)

for_each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("golden")
    write_inputs(directory)
    return directory


def flatten_metrics(result):
    """Returns the overall, per-corruption and per-severity metrics, named as in GOLDEN_VALUES."""
    values = dict(result["metrics"])
    for corruption in result["corruptions"]:
        prefix = corruption["name"]
        values |= {f"{prefix}/{name}": value for name, value in corruption["metrics"].items()}
        for severity in corruption["severities"]:
            level, metrics = severity["level"], severity["metrics"]
            values |= {f"{prefix}/{level}/{name}": value for name, value in metrics.items()}
    return values


def assert_matches_golden(values, golden_values):
    assert values == {
        name: pytest.approx(
            value, rel=RELATIVE_TOLERANCE, abs=ABSOLUTE_TOLERANCES.get(name.split("/")[-1], 0)
        )
        for name, value in golden_values.items()
    }


def test_golden_values_match_model():
    table = compute_golden_table()
    assert table.keys() == GOLDEN_VALUES.keys()
    for name, values in table.items():
        assert values == pytest.approx(GOLDEN_VALUES[name], rel=1e-6), name


def test_every_protocol_has_golden_case():
    listing = run_program("endoeval-score", "--list").stdout
    assert {case.protocol for case in CASES} == set(re.findall(r"^(\S+):", listing, re.MULTILINE))


@for_each_case
def test_offline_and_server_results_are_identical_and_match_golden_values(
    case, input_directory, tmp_path
):
    reference_arguments = case.get_reference_arguments(input_directory)
    prediction_arguments = case.get_prediction_arguments(input_directory)
    offline_result = run_scorer(*reference_arguments, *prediction_arguments)
    golden_values = GOLDEN_VALUES[case.name]
    assert {metric["name"] for metric in offline_result["metric_descriptions"]} <= set(
        golden_values
    )
    assert_matches_golden(flatten_metrics(offline_result), golden_values)
    with Server(tmp_path) as server:
        server.import_benchmark("b", *reference_arguments, "--feedback", "frames")
        token = server.start("--backend", "cpu").create_token("t")
        assert server.submit_predictions(token, "b", *prediction_arguments) == offline_result


@for_each_case
def test_result_is_bit_identical_for_any_cpu_count(case, input_directory):
    command = ["endoeval-score", "--json", "--protocol"]
    command += case.get_reference_arguments(input_directory)
    command += case.get_prediction_arguments(input_directory)
    single_cpu = {min(os.sched_getaffinity(0))}
    pinned = run_program(*command, preexec_fn=lambda: os.sched_setaffinity(0, single_cpu))
    assert pinned.stdout == run_program(*command).stdout
    assert json.loads(pinned.stdout)["reference_digest"]


def test_ders_is_omitted_if_clean_error_is_zero(tmp_path):
    stack = np.stack([make_depth(seed) for seed in range(2)])
    for condition in ["clean", *(f"dark/{severity}" for severity in range(1, 6))]:
        save_file(tmp_path / f"out/{condition}.npz", stack)
    reference = save_file(tmp_path / "gt.npy", stack)
    result = run_scorer("scared-robustness", "--corruptions", "dark", reference, tmp_path / "out")
    assert result["metrics"] == {"clean_abs_rel": 0, "corrupted_abs_rel": 0}
    assert "DERS is undefined" in result["warnings"][0]
