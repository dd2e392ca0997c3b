"""endoeval.Table, endoeval.compare_results and endoeval.score_methods."""

import numpy as np
import pytest

from tests.support.synthetic import make_depth, write_depth_set
from tests.support.tables import compile_latex


def test_methods_are_scored_tabulated_and_plotted(endoeval, tmp_path):
    reference = write_depth_set(tmp_path / "ref")
    paths = [write_depth_set(tmp_path / f"out{error}", error) for error in (0.12, 0.1, 0.3)]
    results = endoeval.score_methods(
        "depth", reference, {"a/ours": paths[:2], "1": paths[2]}, label={"1:fps": 30}
    )
    expected = [endoeval.score_files("depth", reference, path).metrics for path in paths]
    assert [result.metrics for runs in results.values() for result in runs] == expected
    table = endoeval.Table(results, metric=["rmse", "a1"])
    values = [metrics["rmse"] for metrics in expected]
    assert table.rows[0]["standard_deviations"]["rmse"] == pytest.approx(np.std(values[:2], ddof=1))
    frame = table.to_dataframe()
    assert list(frame) == ["name", "run_count", "rmse", "rmse_std", "a1", "a1_std", "fps"]
    assert list(frame.loc[1, ["name", "rmse", "fps"]]) == ["1", values[2], 30]
    assert "| a/ours | 2 | **" in table.to_markdown() and "a/ours" in str(table)
    compile_latex(table.to_latex(), tmp_path)
    table.save_plot(tmp_path / "plot.svg", kind="frames")
    assert "RMSE ↓" in (tmp_path / "plot.svg").read_text()
    with pytest.raises(endoeval.InputError, match="^metric: expected one of abs_rel"):
        endoeval.Table(results, metric="psnr")


def test_results_of_arrays_are_compared_with_noise_margin(endoeval):
    def score_arrays(error):
        evaluator = endoeval.Evaluator("depth")
        evaluator.add_batch(make_depth(0, error=error), make_depth(0))
        return evaluator.compute_result()

    baselines = [score_arrays(error) for error in (0.09, 0.1, 0.11, 0.095, 0.105)]
    assert endoeval.compare_results(baselines[0], baselines[2]).regressed
    assert not endoeval.compare_results(baselines, score_arrays(0.12)).regressed
    comparison = endoeval.compare_results(baselines, [score_arrays(0.2)], tolerance="rmse=500%")
    assert comparison.regressed and "WORSE" in str(comparison)
    assert not comparison.metrics["rmse"]["regressed"]
    assert 'tests="2" failures="1"' in comparison.to_junit()
