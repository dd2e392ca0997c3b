"""`endoeval-server apply`."""

import json
import shutil

import pytest

from tests.support.challenge import send_request, write_depth_phase
from tests.support.programs import Server

CHALLENGE_FILE = """name = "c"
title = "A challenge"
overview = "overview.md"
registration = "open"

[[tasks]]
name = "depth"
protocol = "scared-depth"
rank_by = ["abs_rel", "rmse"]
settings = { max_depth = 120.5 }

[[tasks.phases]]
name = "validation"
reference = "validation"
closes = 2099-08-01T12:00:00-12:00

[[tasks.phases]]
name = "test"
reference = "test"
feedback = "none"
total_quota = 3
"""


@pytest.fixture
def server(tmp_path):
    write_depth_phase(tmp_path / "validation", 1)
    write_depth_phase(tmp_path / "test", 2)
    (tmp_path / "overview.md").write_text("The overview.")
    with Server(tmp_path) as instance:
        yield instance


def apply_file(server, *flags, old="", new="", exit_code=0):
    """Applies CHALLENGE_FILE with `old` replaced by `new`, and returns its output or error."""
    assert old in CHALLENGE_FILE
    path = server.data_directory.parent / "challenge.toml"
    path.write_text(CHALLENGE_FILE.replace(old, new, 1))
    completed = server.run_admin("apply", path, *flags, exit_code=exit_code)
    return completed.stderr if exit_code else completed.stdout


def get_benchmarks(server):
    benchmarks = json.loads(server.run_admin("benchmarks", "--json").stdout)["benchmarks"]
    return {benchmark["name"]: benchmark for benchmark in benchmarks}


def take_snapshot(server):
    files = sorted((server.data_directory / "references").iterdir())
    return get_benchmarks(server), server.run_admin("audit").stdout, files


def test_creates_one_benchmark_per_phase_and_is_repeatable_without_the_sources(server, tmp_path):
    planned = apply_file(server, "--dry-run")
    assert "c-depth-test: new benchmark" in planned and not server.data_directory.exists()
    assert apply_file(server).splitlines()[:-1] == planned.splitlines()[:-1]
    test, validation = get_benchmarks(server).values()
    assert (validation["closes"], validation["private_sequences"]) == ("2099-08-02T00:00:00Z", 4)
    assert (test["feedback"], test["total_quota"], test["challenge"]) == ("FEEDBACK_NONE", 3, "c")
    assert test["ranking_metrics"] == ["abs_rel", "rmse"] and test["settings"]["max_depth"] == 120.5
    before = take_snapshot(server)
    shutil.rmtree(tmp_path / "test")
    assert apply_file(server) == "Nothing to change.\n" and take_snapshot(server) == before


def test_changed_reference_files_are_imported_again_until_there_are_entries(server, tmp_path):
    apply_file(server)
    write_depth_phase(tmp_path / "test", 2)
    assert apply_file(server) == "Nothing to change.\n"
    write_depth_phase(tmp_path / "test", 2, error=0.1)
    assert "c-depth-test: imported again" in apply_file(server)
    server.submit_predictions(server.start().create_token("t"), "c-depth-test", tmp_path / "test")
    write_depth_phase(tmp_path / "test", 2, error=0.2)
    assert "rescore --name c-depth-test" in apply_file(server, exit_code=2)
    server.run_admin("rescore", "--name", "c-depth-test")
    assert apply_file(server) == "Nothing to change.\n"


def test_file_with_byte_order_mark_and_crlf_gives_the_same_challenge(server, tmp_path):
    (tmp_path / "overview.md").write_text("One\n\ntwo")
    apply_file(server)
    for path in (tmp_path / "overview.md", tmp_path / "challenge.toml"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert server.run_admin("apply", tmp_path / "challenge.toml").stdout == "Nothing to change.\n"


INVALID_EDITS = [
    ('"A challenge"', '"A challenge', 2, "invalid TOML"),
    ("title", "été", 2, "invalid TOML"),
    ("title", "titel", 2, "unknown key 'titel'"),
    ('name = "c"', 'name = "c/d"', 1, "letters, digits"),
    ("overview.md", "absent.md", 3, "absent.md"),
    ('"open"', '"anyone"', 4, "open, approval or closed"),
    ('protocol = "scared-depth"', "", 6, "missing key 'protocol'"),
    ("scared-depth", "other", 8, "unknown protocol"),
    ('"rmse"', '"psnr"', 9, "rank_by psnr cannot rank"),
    ("max_depth", "max_dept", 10, "unknown key 'max_dept'"),
    ("120.5", '"far"', 10, "max_depth"),
    ("max_depth = 120.5", "downscale = 1", 10, "downscale"),
    ("12:00:00-12:00", "12:00:00", 15, "closes: expected a time with its zone"),
    ('name = "test"', 'name = "validation"', 18, "defined twice"),
    ('reference = "test"', 'reference = "absent"', 19, "absent"),
    ('"none"', '"blind"', 20, "feedback"),
    ("total_quota = 3", "total_quota = -3", 21, "must not be negative"),
    ("total_quota = 3", "total_quota = true", 21, "total_quota: expected"),
    ("total_quota = 3", 'private = ["s9"]', 21, "unknown sequence s9"),
]


def test_invalid_file_names_its_line_and_changes_nothing(server):
    def assert_all_rejected():
        for old, new, line, expected_text in INVALID_EDITS:
            error = apply_file(server, old=old, new=new, exit_code=2)
            assert f"challenge.toml:{line}: " in error and expected_text in error, error

    assert_all_rejected()
    assert not server.data_directory.exists()
    apply_file(server)
    server.run_admin("configure", "--name", "c-depth-validation", "--daily-quota", 7)
    before = take_snapshot(server)
    assert_all_rejected()
    assert take_snapshot(server) == before


def test_more_feedback_needs_force_and_dry_run_only_prints(server):
    apply_file(server)
    before, edit = take_snapshot(server), {"old": 'feedback = "none"', "new": "daily_quota = 2"}
    for flags in ([], ["--dry-run"]):
        assert "publish the overall scores" in apply_file(server, *flags, **edit, exit_code=2)
    changes = apply_file(server, "--dry-run", "--force", **edit)
    assert "c-depth-test: feedback summary; daily-quota 2" in changes
    assert take_snapshot(server) == before
    apply_file(server, "--force", **edit)
    assert get_benchmarks(server)["c-depth-test"]["feedback"] == "FEEDBACK_SUMMARY"


def test_validation_phase_on_the_frames_of_a_blind_phase_needs_force(server):
    edit = {"old": 'reference = "validation"', "new": 'reference = "test"'}
    assert "which c-depth-test holds out" in apply_file(server, **edit, exit_code=2)
    assert take_snapshot(server)[::2] == ({}, [])


def test_settings_change_freely_until_there_are_entries_and_then_need_rescore(server, tmp_path):
    apply_file(server)
    assert "imported again" in apply_file(server, old="120.5", new="90")
    assert len(take_snapshot(server)[2]) == 2
    predictions = write_depth_phase(tmp_path / "predictions", 2, 0.1)
    server.start().submit_predictions(server.create_token("t"), "c-depth-test", predictions)
    before = take_snapshot(server)
    assert "rescore --name c-depth-test" in apply_file(server, exit_code=2)
    assert take_snapshot(server) == before
    server.run_admin("rescore", "--name", "c-depth-test", "--max-depth", 120.5)
    assert "c-depth-test" not in apply_file(server)
    (tmp_path / "test").rename(tmp_path / "moved")
    moved = {"old": 'reference = "test"', "new": 'reference = "moved"'}
    assert apply_file(server, **moved) == "Nothing to change.\n"


def test_omitted_phase_keeps_its_benchmark_and_last_removal_deletes_the_challenge(server):
    apply_file(server)
    test_phase = CHALLENGE_FILE[CHALLENGE_FILE.rindex("[[") :]
    assert "no longer a phase" in apply_file(server, old=test_phase)
    assert get_benchmarks(server)["c-depth-test"]["challenge"] == ""
    assert "existing benchmark" in apply_file(server, exit_code=2)
    assert send_request(server.start(), "/c/c").status == 200
    server.run_admin("remove", "--name", "c-depth-validation")
    assert send_request(server, "/c/c").status == 404


def test_markdown_is_rendered_without_raw_html_or_script_links(server, tmp_path):
    markdown = "# Goal\n\n**bold** <b onclick='x'>a</b> [link](javascript:alert(1))\n\n"
    markdown += "<script>alert(1)</script>\n\n| a |\n| - |\n| <i>b</i> |\n"
    (tmp_path / "overview.md").write_text(markdown)
    apply_file(server)
    page = send_request(server.start(), "/c/c").text
    for expected_text in ("<h2>Goal</h2>", "<strong>bold</strong>", "<th>a</th>", "&lt;script&gt;"):
        assert expected_text in page
    for unexpected_text in ("<b ", "<i>", "javascript:", "<script>"):
        assert unexpected_text not in page
