"""The Python package within a process: imports, fork, signals and CUDA tensors."""

import shutil
import subprocess
import sys
import textwrap

import pytest

from tests.support.programs import BUILD_DIRECTORY, ENVIRONMENT, SOURCE_DIRECTORY


def run_python(package_directory, *arguments):
    environment = ENVIRONMENT | {"PYTHONPATH": f"{package_directory}:{SOURCE_DIRECTORY}"}
    return subprocess.check_output(
        [sys.executable, "-B", *arguments], env=environment, text=True, timeout=300
    )


def run_script(package_directory, script):
    return run_python(package_directory, "-c", textwrap.dedent(script))


def test_module_exports_only_its_entry_point(package_directory):
    (module,) = package_directory.glob("endoeval/_core.*so")
    symbols = subprocess.check_output(
        ["nm", "--dynamic", "--defined-only", "--format=just-symbols", module], text=True
    )
    assert symbols.split() == ["PyInit__core"]


@pytest.mark.parametrize(
    "modules",
    [
        "endoeval, torch, cv2, grpc, google.protobuf.any_pb2",
        "google.protobuf.any_pb2, grpc, cv2, torch, endoeval",
    ],
)
def test_imports_beside_other_libraries(package_directory, modules):
    script = f"""
        import {modules}
        evaluator = endoeval.Evaluator("nvs")
        evaluator.add_batch(torch.zeros(3, 20, 20), cv2.blur(torch.ones(20, 20, 3).numpy(), (3, 3)))
        print(round(evaluator.compute_result().metrics["psnr"]))
    """
    assert run_script(package_directory, script) == "0\n"


def test_console_script_runs_program(package_directory):
    script = "from endoeval import _programs; _programs.exec_scorer()"
    assert "scared-depth" in run_python(package_directory, "-c", script, "--list")


def test_evaluator_works_before_and_after_fork(package_directory):
    script = """
        import multiprocessing, numpy, endoeval
        evaluator, depths = endoeval.Evaluator("depth", align="none"), numpy.ones((8, 256, 320))
        def score_batch(scale):
            evaluator.add_batch(depths * scale, depths)
            return evaluator.compute_result().metrics["abs_rel"]
        score_batch(1)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply(score_batch, [2]), score_batch(3))
    """
    assert run_script(package_directory, script) == "0.5 1.0\n"


def test_interrupt_ends_batch_and_discards_it(package_directory):
    # The batch would take hours. The timer's thread runs only if the GIL is released.
    script = """
        import _thread, threading, numpy, endoeval
        image, evaluator = numpy.zeros((2000, 2000, 3), "u1"), endoeval.Evaluator("nvs")
        images = numpy.broadcast_to(image, (200_000, *image.shape))
        threading.Timer(1, _thread.interrupt_main).start()
        try:
            evaluator.add_batch(images, images)
        except KeyboardInterrupt:
            evaluator.add_batch(image, image)
            print(list(evaluator.compute_result().to_dataframe().frame))
    """
    assert run_script(package_directory, script) == "['0']\n"


def test_validation_loop_example_improves(package_directory):
    lines = run_python(
        package_directory, SOURCE_DIRECTORY / "examples/validation_loop.py"
    ).splitlines()
    first_error, _, last_error = (float(line.split()[-1]) for line in lines)
    assert last_error < 0.8 * first_error


def test_scores_cuda_tensors_in_simulator(package_directory, tmp_path):
    shutil.copytree(
        package_directory / "endoeval", tmp_path / "endoeval", ignore=shutil.ignore_patterns("bin")
    )
    shutil.copy(next(BUILD_DIRECTORY.glob("python/simulated/_core.*so")), tmp_path / "endoeval")
    script = """
        import numpy, pytest, endoeval
        from tests.support.simulated_tensor import SimulatedTensor
        from tests.support.synthetic import add_holes, make_depth, make_image
        reference = numpy.stack([add_holes(make_depth(i)) for i in (0, 1)])
        depths = [reference + make_depth(2), reference]
        images = [numpy.moveaxis(make_image(0, error=e) / 255, 2, 0).astype("f2") for e in (0.1, 0)]
        for protocol, arrays in (("depth", depths), ("nvs", images)):
            arrays.append((depths[1][0] > 50).astype("u1"))
            on_host, on_gpu = endoeval.Evaluator(protocol), endoeval.Evaluator(protocol)
            on_host.add_batch(*arrays)
            on_gpu.add_batch(*map(SimulatedTensor, arrays))
            result = on_gpu.compute_result()
            assert result.metrics == pytest.approx(on_host.compute_result().metrics, rel=4e-5)
            print(result.to_dict()["backend"])
        with pytest.raises(endoeval.InputError, match="needs backend"):
            endoeval.Evaluator("depth", backend="cpu").add_batch(*map(SimulatedTensor, depths))
    """
    assert run_script(tmp_path, script) == "cuda\ncuda\n"
