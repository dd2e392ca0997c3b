"""Defaults and validation that prevent the disclosure of held-out data."""

import json
import shutil
import stat

import numpy as np
import pytest

from tests.support.programs import Server, run_program, run_scorer
from tests.support.synthetic import (
    SMALL_SHAPE,
    make_image,
    make_matches,
    save_file,
    write_depth_set,
    write_rig,
)

DEADLINE_FLAGS = ("--closes", "2099-01-01T00:00Z")


def get_private_sequences(server, name):
    lines = server.run_admin("configure", "--name", name).stdout.splitlines()
    names = next(line for line in lines if line.startswith("private")).split(None, 1)[1]
    return set(names.strip().split(", ")) - {"none"}


def import_expecting_error(server, protocol, *arguments):
    references_before = sorted(server.data_directory.glob("references/*"))
    completed = server.run_admin(
        "import", "--name", "rejected", "--protocol", protocol, *arguments, exit_code=2
    )
    assert sorted(server.data_directory.glob("references/*")) == references_before
    return completed.stderr


def write_rigs(root, degrees):
    for index, angle in enumerate(degrees):
        write_rig(root / f"s{index}", SMALL_SHAPE, angle)
        save_file(root / f"s{index}/endoscope1/L/0.png", make_image(0))
    return root


def test_increasing_disclosure_requires_force(server):
    def run_configure(*arguments, exit_code=0):
        return server.run_admin("configure", "--name", "b", *arguments, exit_code=exit_code).stderr

    assert "scores of each frame" in run_configure("--feedback", "frames", exit_code=2)
    run_configure("--feedback", "none", "--member", "a")
    assert "overall scores" in run_configure("--feedback", "summary", exit_code=2)
    assert "members-only" in run_configure("--public", exit_code=2)
    run_configure("--public", "--feedback", "frames", "--force")
    assert "by --force" in server.run_admin("audit").stdout


def test_reimporting_held_out_frames_with_more_disclosure_requires_force(tmp_path):
    reference = write_depth_set(tmp_path / "reference", sequence_count=4)
    copy = shutil.copytree(reference / "s1", tmp_path / "copy/renamed")
    server = Server(tmp_path)
    server.import_benchmark("b", "depth", reference, "--private", "s1")
    assert "which b holds out" in import_expecting_error(
        server, "depth", copy, "--feedback", "sequences"
    )
    assert "which b keeps private" in import_expecting_error(server, "depth", copy)
    assert "keeps private" in import_expecting_error(
        server, "depth", reference, "--reference-scale", 2
    )
    assert "a subset of" in import_expecting_error(server, "depth", reference / "s0")
    server.import_benchmark("same", "depth", reference, "--private", "s1")
    server.run_admin("configure", "--name", "same", "--private", "none", exit_code=2)
    assert (
        "keeps private"
        in server.run_admin("reveal", "--name", "same", "--close-now", exit_code=2).stderr
    )
    members_reference = write_depth_set(tmp_path / "members", 0.1)
    server.import_benchmark("members", "depth", members_reference, "--member", "a")
    assert "members-only" in import_expecting_error(server, "depth", members_reference)
    server.import_benchmark(
        "other", "depth", write_depth_set(tmp_path / "other", 0.3), "--feedback", "frames"
    )
    server.import_benchmark("forced", "depth", reference, "--feedback", "frames", "--force")
    assert "forced already publishes" in server.run_admin("configure", "--name", "b").stderr


def test_half_of_sequences_are_private_by_default(tmp_path):
    server = Server(tmp_path)
    cases = [
        (DEADLINE_FLAGS, 6, 3),
        ((*DEADLINE_FLAGS, "--feedback", "none"), 5, 2),
        (DEADLINE_FLAGS, 3, 0),
        ((), 6, 0),
        ((*DEADLINE_FLAGS, "--private", "none"), 6, 0),
        ((*DEADLINE_FLAGS, "--feedback", "frames"), 6, 0),
    ]
    for index, (flags, sequence_count, expected) in enumerate(cases):
        reference = write_depth_set(tmp_path / f"r{index}", index / 10, sequence_count)
        server.import_benchmark(f"b{index}", "depth", reference, *flags)
        assert len(get_private_sequences(server, f"b{index}")) == expected, flags
    server.run_admin("configure", "--name", "b3", *DEADLINE_FLAGS)
    assert len(get_private_sequences(server, "b3")) == 3
    server.import_benchmark("robustness", "scared-robustness", tmp_path / "r0", *DEADLINE_FLAGS)
    assert get_private_sequences(server, "robustness") == get_private_sequences(server, "b0")


def test_static_rig_requires_no_feedback_or_distinct_private_rig(tmp_path):
    server, rigs = Server(tmp_path), write_rigs(tmp_path / "rigs", [10, 10.8, 14, 14.1])
    assert "static rig" in import_expecting_error(server, "imed-matching", rigs)
    assert "static rig" in import_expecting_error(server, "imed-matching", rigs, "--private", "s1")
    server.import_benchmark("b", "imed-matching", rigs, *DEADLINE_FLAGS)
    assert get_private_sequences(server, "b") in ({"s0", "s1"}, {"s2", "s3"})
    server.run_admin("configure", "--name", "b", "--private", "s0,s2", exit_code=2)
    server.import_benchmark("none", "imed-matching", rigs, "--feedback", "none")


@pytest.mark.parametrize("degenerate_matches", [np.zeros((0, 4)), np.full((5, 4), 10.0)])
def test_empty_match_files_cannot_isolate_held_out_sequence(degenerate_matches, tmp_path):
    with Server(tmp_path) as server:
        server.import_benchmark(
            "b", "imed-matching", write_rigs(tmp_path / "r", [10, 12, 14]), "--private", "s2"
        )
        token = server.start().create_token("t")
        for index in range(3):
            save_file(tmp_path / f"out/s{index}/0.npy", make_matches(40, 10, SMALL_SHAPE))
        assert server.submit_predictions(token, "b", tmp_path / "out")["metrics"][
            "rot_err"
        ] == pytest.approx(1)
        save_file(tmp_path / "out/s1/0.npy", degenerate_matches)
        completed = server.run_client(
            token, "submit", "b", tmp_path / "out", "--method", "m", exit_code=2
        )
    assert "s1 have no matches" in completed.stderr


def test_feedback_none_withholds_all_scores_until_reveal(server, predictions):
    server.run_admin("configure", "--name", "b", "--feedback", "none")
    token = server.start().create_token("t")
    assert (
        "withheld" in server.run_client(token, "submit", "b", predictions, "--method", "m").stderr
    )
    server.run_admin("rescore", "--name", "b", "--align", "none")
    final_leaderboard = json.loads(
        server.run_admin("leaderboard", "--name", "b", "--final", "--json").stdout
    )
    value = str(final_leaderboard["entries"][0]["metrics"]["abs_rel"])
    commands = [["status"], ["status", 1], ["history", "b"], ["leaderboard", "b"]]

    def collect_output():
        texts = [
            server.run_client(token, *command, *format_flags).stdout
            for command in commands
            for format_flags in ([], ["--json"])
        ]
        for path in ("/b/b", "/b/b.json", "/b/b.csv", "/b/b.tex", "/e/1", "/e/1/history"):
            status, page = server.fetch_page(path)
            assert status == 200, path
            texts.append(page.decode())
        return texts

    assert not any(value in text for text in collect_output())
    assert server.query_json(token, "leaderboard", "b")["entries"] == []
    server.run_admin("reveal", "--name", "b", "--close-now")
    assert all(value in text for text in collect_output())


def test_report_and_cache_have_mode_0600_and_corrupt_cache_is_rebuilt(tmp_path, predictions):
    report, cache = tmp_path / "report.html", tmp_path / "cache"
    arguments = [write_depth_set(tmp_path / "reference"), predictions, "--cache", cache]
    run_program("endoeval-score", "--protocol", "depth", *arguments, "--report", report, umask=0)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (report, cache)] == [0o600, 0o600]
    expected, corrupted = run_scorer("depth", *arguments), bytearray(cache.read_bytes())
    corrupted[4096 + 403] ^= 8
    cache.write_bytes(corrupted)
    assert run_scorer("depth", *arguments) == expected
