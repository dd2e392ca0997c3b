"""LPIPS offline and on a server, with random weights."""

import hashlib
import os
import types

import numpy as np
import pytest

from tests.support.lpips_model import compute_lpips, make_weights, write_weights
from tests.support.programs import Server, run_expecting_error, run_program, run_scorer
from tests.support.synthetic import make_depth, make_image, save_file

SHAPE = (70, 54)
MASK = make_depth(0, SHAPE) > 55


@pytest.fixture
def inputs(tmp_path):
    pairs = [[make_image(i, SHAPE, error) for error in (0, 0.2)] for i in range(2)]
    for i, (reference, prediction) in enumerate(pairs):
        save_file(tmp_path / f"reference/{i}.png", reference)
        save_file(tmp_path / f"predictions/{i}.png", prediction)
    weights = make_weights("alex")
    return types.SimpleNamespace(
        pairs=np.array(pairs),
        weights=weights,
        weights_path=write_weights(tmp_path / "alex.safetensors", weights),
        paths=(tmp_path / "reference", tmp_path / "predictions"),
    )


@pytest.mark.parametrize(
    "network, protocol, flags, is_signed",
    [
        ("alex", "nvs", [], True),
        ("vgg", "nvs", ["--lpips-range", "unit"], False),
        ("alex", "imed-nvs-baseline", ["--overlap", "none", "--downscale", 1], False),
    ],
)
def test_matches_pytorch_with_masked_pixels_black(
    inputs, tmp_path, network, protocol, flags, is_signed
):
    weights = make_weights(network)
    path = write_weights(tmp_path / "weights", weights)
    result = run_scorer(
        protocol,
        *inputs.paths,
        *flags,
        "--lpips-weights",
        path,
        "--masks",
        save_file(tmp_path / "mask.png", MASK),
    )
    expected = [
        compute_lpips(network, weights, pair * MASK[..., None], is_signed) for pair in inputs.pairs
    ]
    assert [
        frame["metrics"]["lpips"] for frame in result["sequences"][0]["frames"]
    ] == pytest.approx(expected, abs=1e-6)
    assert result["settings"]["lpips_network"] == network
    assert result["settings"]["lpips_sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()


def test_is_absent_by_default_and_one_for_missing_frame(inputs):
    assert set(run_scorer("nvs", *inputs.paths)["metrics"]) == {"psnr", "ssim"}
    (inputs.paths[1] / "1.png").unlink()
    result = run_scorer(
        "nvs", *inputs.paths, "--lpips-weights", inputs.weights_path, "--allow-missing"
    )
    assert result["sequences"][0]["frames"][1]["metrics"] == {"psnr": 0, "ssim": 0, "lpips": 1}


def test_result_is_identical_on_one_core_and_from_cache(inputs, tmp_path):
    arguments = [
        "--json",
        "--protocol",
        "nvs",
        *inputs.paths,
        "--lpips-weights",
        inputs.weights_path,
    ]
    expected = run_program("endoeval-score", *arguments).stdout
    one_core = {min(os.sched_getaffinity(0))}
    assert (
        run_program(
            "endoeval-score", *arguments, preexec_fn=lambda: os.sched_setaffinity(0, one_core)
        ).stdout
        == expected
    )
    for _ in range(2):
        assert (
            run_program("endoeval-score", *arguments, "--cache", tmp_path / "cache").stdout
            == expected
        )


def test_gates_and_reports_only_with_same_weights(inputs, tmp_path):
    flags = ["--protocol", "nvs", "--lpips-weights", inputs.weights_path, "--rank-by", "lpips"]
    baseline = run_program("endoeval-score", "--json", *flags, inputs.paths[0], inputs.paths[0])
    flags += ["--baseline", save_file(tmp_path / "baseline.json", baseline.stdout.encode())]
    completed = run_program(
        "endoeval-score", *flags, *inputs.paths, "--report", tmp_path / "r.html", exit_code=1
    )
    assert "regression: lpips" in completed.stderr and "LPIPS" in (tmp_path / "r.html").read_text()
    write_weights(inputs.weights_path, make_weights("alex", seed=1))
    assert (
        "lpips_sha256" in run_program("endoeval-score", *flags, *inputs.paths, exit_code=2).stderr
    )


@pytest.mark.parametrize(
    "name, change, message",
    [
        (
            "features.3.weight",
            lambda array: array[:, :32],
            "features.3.weight: expected shape (192, 64, 5, 5), got (192, 32, 5, 5)",
        ),
        (
            "features.6.bias",
            lambda array: array * np.float32("nan"),
            "features.6.bias: a value is not finite",
        ),
        (
            "features.0.bias",
            lambda array: array.astype("i4"),
            "expected floating-point values, got I32",
        ),
        ("lin4.model.1.weight", lambda array: None, "missing tensor lin4.model.1.weight"),
    ],
)
def test_invalid_tensor_is_rejected(inputs, name, change, message):
    weights = inputs.weights | {name: change(inputs.weights[name])}
    path = write_weights(
        inputs.weights_path, {key: array for key, array in weights.items() if array is not None}
    )
    assert message in run_expecting_error("nvs", *inputs.paths, "--lpips-weights", path)


def test_invalid_file_size_or_flags_are_rejected(inputs, tmp_path):
    def get_error(*flags, protocol="nvs", path=inputs.weights_path):
        return run_expecting_error(protocol, *inputs.paths, "--lpips-weights", path, *flags)

    data = inputs.weights_path.read_bytes()
    for size in (50, len(data) - 1):
        assert "truncated file" in get_error(path=save_file(tmp_path / "short", data[:size]))
    assert "not a safetensors file" in get_error(path=inputs.paths[0] / "0.png")
    assert "needs sides of at least 31 pixels, got 27x35" in get_error("--downscale", 2)
    assert "--lpips-weights is not a setting of depth" in get_error(protocol="depth")
    assert "requires --lpips-weights" in run_expecting_error(
        "nvs", *inputs.paths, "--lpips-range", "unit"
    )


def test_rescore_adds_lpips_whose_weights_survive_backup(inputs, tmp_path):
    expected = np.mean([compute_lpips("alex", inputs.weights, pair) for pair in inputs.pairs])
    with Server(tmp_path / "first") as server, Server(tmp_path / "second") as restored:
        server.import_benchmark("b", "nvs", inputs.paths[0])
        token = server.start().create_token("t")
        assert "lpips" not in server.submit_predictions(token, "b", inputs.paths[1])["metrics"]
        server.run_admin("rescore", "--name", "b", "--lpips-weights", inputs.weights_path)
        (entry,) = server.query_json("", "leaderboard", "b")["entries"]
        assert entry["metrics"]["lpips"] == pytest.approx(expected, abs=1e-4)
        assert b"LPIPS" in server.fetch_page("/b/b")[1]

        inputs.weights_path.unlink()
        server.run_admin("backup", tmp_path / "backup")
        restored.run_admin("restore", tmp_path / "backup")
        assert (
            restored.start().submit_predictions(token, "b", inputs.paths[0])["metrics"]["lpips"]
            == 0
        )

        (prepared_path,) = (restored.data_directory / "references").iterdir()
        data = bytearray(prepared_path.read_bytes())
        data[len(data) // 2] ^= 1
        prepared_path.write_bytes(data)
        completed = restored.run_admin("verify", exit_code=3)
        assert "LPIPS weights do not match" in completed.stdout + completed.stderr
