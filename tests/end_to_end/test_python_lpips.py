"""LPIPS in the Python package, and the script that writes its weights."""

import hashlib
import importlib
import io
import pickle
import zipfile

import numpy as np
import pytest
import torch

from tests.support.lpips_model import compute_lpips, make_weights, write_weights
from tests.support.synthetic import make_image, save_file

PREDICTIONS, REFERENCES = (
    np.stack([make_image(i, error=error) for i in range(3)]) for error in (0.2, 0)
)


def test_any_batch_equals_files(endoeval, tmp_path):
    options = {
        "lpips_weights": write_weights(tmp_path / "weights", make_weights("alex")),
        "lpips_range": "unit",
    }
    paths = [
        save_file(tmp_path / name / "default.npy", array)
        for name, array in (("r", REFERENCES), ("p", PREDICTIONS))
    ]
    evaluator = endoeval.Evaluator("nvs", **options)
    evaluator.add_batch(PREDICTIONS[0], REFERENCES[0])
    evaluator = pickle.loads(pickle.dumps(evaluator))
    evaluator.add_batch(PREDICTIONS[1:], REFERENCES[1:])
    assert (
        evaluator.compute_result().to_dict()["sequences"]
        == endoeval.score_files("nvs", *paths, **options).to_dict()["sequences"]
    )
    with pytest.raises(endoeval.InputError, match="^lpips_weights: .*not a safetensors file"):
        endoeval.Evaluator("nvs", lpips_weights=paths[0])


@pytest.mark.parametrize("is_zip_format", [False, True])
def test_script_combines_verified_releases(endoeval, tmp_path, monkeypatch, is_zip_format):
    script, weights = importlib.import_module("endoeval.lpips_weights"), make_weights("alex")

    def save_checkpoint(prefix, **extra):
        tensors = {
            name: torch.tensor(array) for name, array in weights.items() if name.startswith(prefix)
        }
        torch.save(
            tensors | extra, buffer := io.BytesIO(), _use_new_zipfile_serialization=is_zip_format
        )
        return buffer.getvalue()

    def make_release(path):
        return script.Release(path.as_uri(), hashlib.sha256(path.read_bytes()).hexdigest())

    backbone = save_file(
        tmp_path / "alexnet.pth", save_checkpoint("features", classifier=torch.ones(9))
    )
    with zipfile.ZipFile(tmp_path / "lpips.whl", "w") as wheel:
        wheel.writestr("lpips/weights/v0.1/alex.pth", save_checkpoint("lin"))
    monkeypatch.setitem(script.BACKBONES, "alex", make_release(backbone))
    monkeypatch.setattr(script, "LPIPS_WHEEL", make_release(tmp_path / "lpips.whl"))
    digest = script.write_weights("alex", tmp_path / "alex.safetensors")

    evaluator = endoeval.Evaluator("nvs", lpips_weights=tmp_path / "alex.safetensors")
    evaluator.add_batch(PREDICTIONS[0], REFERENCES[0])
    result = evaluator.compute_result()
    assert result.metrics["lpips"] == pytest.approx(
        compute_lpips("alex", weights, [PREDICTIONS[0], REFERENCES[0]]), abs=1e-6
    )
    assert result.to_dict()["settings"]["lpips_sha256"] == digest

    backbone.write_bytes(backbone.read_bytes()[:-1])
    with pytest.raises(endoeval.InputError, match="expected SHA-256"):
        script.write_weights("alex", tmp_path / "other", backbone=backbone)
    assert not (tmp_path / "other").exists()
