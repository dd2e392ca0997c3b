"""Registration, sign-in, support and export of a challenge, over HTTP and the programs."""

import contextlib
import csv
import io
import json
import re
import sqlite3
from urllib.parse import urlparse

import numpy as np
import pytest
from scipy import stats

from tests.support.challenge import (
    make_registration_form,
    register_team,
    send_request,
    sign_in,
    write_depth_phase,
)
from tests.support.programs import Server, wait_until
from tests.support.synthetic import make_depth, save_file

TASK = """
[[tasks]]
name = "{name}"
protocol = "scared-depth"

[[tasks.phases]]
name = "validation"
reference = "ref{seed}"
daily_quota = 3

[[tasks.phases]]
name = "test"
reference = "ref{seed}0"
feedback = "none"
"""


def apply_challenge(server, settings, name="c", seeds=(1, 2)):
    """Tasks are named a, b and so on. A task's phases have the seeds S and 10 * S."""
    directory, text = server.data_directory.parent, f'name = "{name}"\n{settings}\n'
    for task, seed in zip("abc", seeds, strict=False):
        text += TASK.format(name=task, seed=seed)
        for phase_seed in (seed, 10 * seed):
            write_depth_phase(directory / f"ref{phase_seed}", phase_seed)
    (directory / f"{name}.toml").write_text(text)
    server.run_admin("apply", directory / f"{name}.toml")


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path) as instance:
        apply_challenge(instance, 'registration = "open"')
        yield instance.start()


def submit_error(server, token, benchmark, error, *flags, exit_code=0):
    """Submits predictions whose Abs Rel grows with `error`."""
    _, task, phase = benchmark.split("-")
    seed = (1 + "ab".index(task)) * (10 if phase == "test" else 1)
    predictions = write_depth_phase(
        server.data_directory.parent / f"out/{seed}/{error}", seed, error
    )
    arguments = ["submit", benchmark, predictions, "--method", "m", *flags]
    return server.run_client(token, *arguments, exit_code=exit_code)


def post_registration(server, team, headers=None, **fields):
    form = make_registration_form(team) | fields
    return send_request(server, "/c/c/register", form, **headers or {})


def get_overall_ranking(server):
    challenge = json.loads(send_request(server, "/c/c.json").text)
    assert challenge == server.query_json("", "challenge", "c")
    return [(row["rank"], row["team"], row["mean_rank"]) for row in challenge["overall"]]


def test_token_works_only_after_approval_and_pending_teams_are_capped(server):
    apply_challenge(server, 'registration = "approval"\nmax_pending_teams = 2')
    token, rejected_token = register_team(server, "Early"), register_team(server, "Spam")
    assert post_registration(server, "Third").status == 429
    assert "awaits" in submit_error(server, token, "c-a-validation", 0.1, exit_code=4).stderr
    assert "awaits" in send_request(server, "/sign-in", {"token": token}).text
    rows = csv.DictReader(
        io.StringIO(server.run_admin("teams", "--pending", "--format", "csv").stdout)
    )
    assert [(row["Team"], row["Email"]) for row in rows] == [
        ("Early", "contact@example.org"),
        ("Spam", "contact@example.org"),
    ]
    server.run_admin("approve", "--team", "early")
    server.run_admin("reject", "--team", "Spam")
    submit_error(server, token, "c-a-validation", 0.1)
    assert "unknown" in server.run_client(rejected_token, "status", exit_code=4).stderr
    assert post_registration(server, "Spam").status == 200
    apply_challenge(server, 'registration = "closed"')
    assert post_registration(server, "Late").status == 403


def test_invalid_registration_keeps_the_fields_and_creates_no_team(server):
    register_team(server, "Équipe Vision")
    server.run_admin("configure", "--name", "c-b-test", "--member", "Reserved")
    for team, fields, status in [
        ("éQUIPE  vision ", {}, 409),
        ("E\u0301quipeVision\u200b", {}, 409),
        ("reserved", {}, 409),
        ("\u200b", {}, 400),
        ("a\nb", {}, 400),
        ("x" * 201, {}, 400),
        ("New", {"email": "nobody"}, 400),
        ("New", {"affiliation": " "}, 400),
        ("New", {"accept_terms": ""}, 400),
        ("New", {"affiliation": "x" * 9000}, 413),
    ]:
        assert post_registration(server, team, **fields).status == status, (team, fields)
    page = post_registration(server, '"><b>', email="").text
    assert 'value="&quot;&gt;&lt;b&gt;"' in page and "The email address is empty." in page
    assert len(server.run_admin("teams").stdout.splitlines()) == 2


def test_forms_reject_other_origins_and_are_rate_limited_by_network(server):
    server.stop()
    token = register_team(server.start("--form-rate", 3), "First")
    for headers in (
        {"Origin": "https://example.org"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert post_registration(server, "Second", headers).status == 403
        for path in ("/sign-in", "/sign-out"):
            assert send_request(server, path, {"token": token}, **headers).status == 403
    assert post_registration(server, "Second", {"Origin": server.http_url}).status == 200
    assert send_request(server, "/sign-in", {"token": "unknown"}).status == 403
    limited = post_registration(server, "Third")
    assert limited.status == 429 and 0 < int(limited.headers["Retry-After"]) <= 3601
    assert send_request(server, "/sign-in", {"token": "unknown"}).status == 429
    statuses = [send_request(server, "/sign-in", {"token": token}).status for _ in range(4)]
    assert statuses == [303, 303, 303, 429]
    # Documentation addresses, as a proxy would report them. Only the last one of a list counts.
    statuses = [
        post_registration(
            server, f"T{i}", {"X-Forwarded-For": f"192.0.2.{i}, 2001:db8::{i}"}
        ).status
        for i in range(4)
    ]
    assert statuses == [200, 200, 200, 429]


def test_session_is_not_the_token_and_ends_with_sign_out_or_token_replacement(server):
    receipt = post_registration(server, "Vision Lab")
    (token,) = re.findall(r"endoeval_[0-9a-f]+", receipt.text)
    assert receipt.headers["Cache-Control"] == "no-store"
    assert "form-action 'self'" in receipt.headers["Content-Security-Policy"]
    header = send_request(server, "/sign-in", {"token": token + "\n"}).headers["Set-Cookie"]
    assert "HttpOnly" in header and "SameSite=Lax" in header and token[9:] not in header

    def is_signed_in(cookie):
        return "Vision Lab" in send_request(server, "/team", Cookie=cookie).text

    first, second = header.split(";")[0], sign_in(server, token)
    assert send_request(server, "/team", Cookie=first).headers["Cache-Control"] == "no-store"
    assert "Set-Cookie" not in send_request(server, f"/sign-in?token={token}").headers
    send_request(server, "/sign-out", {}, Cookie=first)
    assert (is_signed_in(first), is_signed_in(second)) == (False, True)
    new_token = server.run_admin("token", "--team", "vision lab", "--replace").stdout.strip()
    assert not is_signed_in(second) and is_signed_in(sign_in(server, new_token))
    assert send_request(server, "/sign-in", {"token": token}).status == 403
    server.run_admin("token", "--team", "unknown", "--replace", exit_code=2)
    server.stop()
    stored = b"".join(path.read_bytes() for path in server.data_directory.glob("endoeval.sqlite*"))
    for secret in (token, new_token, second.split("=")[1]):
        assert secret not in server.log_path.read_text() and secret.encode() not in stored
    # The server prints its public URL, which start() would otherwise use for later requests.
    listen_url = server.http_url
    server.start("--public-url", listen_url.replace("http:", "https:")).http_url = listen_url
    assert "Secure" in send_request(server, "/sign-in", {"token": new_token}).headers["Set-Cookie"]


def test_registered_team_submits_only_to_its_challenges(server, tmp_path):
    apply_challenge(server, 'registration = "open"', "d", seeds=[3])
    server.import_benchmark("other", "scared-depth", write_depth_phase(tmp_path / "other", 3, 0.3))
    token, predictions = register_team(server, "t"), write_depth_phase(tmp_path / "p", 3, 0.1)
    for benchmark, expected_text in [("other", "invited"), ("d-a-validation", "challenge d")]:
        completed = server.run_client(
            token, "submit", benchmark, predictions, "--check", exit_code=4
        )
        assert expected_text in completed.stderr
    assert server.run_client(token, "benchmarks").stdout.count("not eligible") == 3
    form, cookie = make_registration_form("ignored"), sign_in(server, token)
    assert "t is registered" in send_request(server, "/c/d/register", form, Cookie=cookie).text
    server.submit_predictions(token, "d-a-validation", predictions)
    server.submit_predictions(server.create_token("invited"), "other", predictions)


def test_overall_ranking_follows_the_latest_visible_phase(server):
    tokens = {team: register_team(server, team) for team in "xyz"}
    baseline = server.run_admin("token", "--team", "Organisers", "--baseline").stdout.strip()
    submit_error(server, baseline, "c-a-validation", 0.01)
    for team, benchmark, error in [
        ("x", "c-a-validation", 0.1),
        ("y", "c-a-validation", 0.2),
        ("z", "c-a-validation", 0.3),
        ("y", "c-b-validation", 0.1),
        ("z", "c-a-test", 0.1),
        ("x", "c-a-test", 0.2),
        ("z", "c-b-test", 0.2),
    ]:
        submit_error(server, tokens[team], benchmark, error)
    assert get_overall_ranking(server) == [(1, "y", 1.5), (2, "x", 2), (3, "z", 3)]
    preview = server.run_admin(
        "leaderboard", "--challenge", "c", "--final", "--format", "csv"
    ).stdout
    assert "Unpublished" in server.run_admin("leaderboard", "--challenge", "c", "--final").stdout
    assert "still open" in server.run_admin("reveal", "--challenge", "c", exit_code=2).stderr
    server.run_admin("reveal", "--challenge", "c", "--close-now")
    assert get_overall_ranking(server) == [(1, "z", 1), (2, "x", 2)]
    assert send_request(server, "/c/c.csv").text.splitlines() == preview.splitlines()
    assert preview.splitlines() == [
        "rank,team,affiliation,mean_rank,a/test,b/test",
        "1,z,Institute of z,1,1,1",
        "2,x,Institute of x,2,2,",
    ]


def test_ranking_without_a_members_only_last_phase_is_not_final(server):
    token = register_team(server, "t")
    server.run_admin("configure", "--name", "c-b-test", "--member", "t")
    submit_error(server, token, "c-a-test", 0.1)
    server.run_admin("reveal", "--challenge", "c", "--close-now")
    assert server.query_json(token, "challenge", "c")["final"]
    assert not server.query_json("", "challenge", "c")["final"]


@pytest.mark.parametrize("damaged_part", ["reference", "result"])
def test_damaged_phase_withholds_the_ranking_but_not_the_page(damaged_part, server):
    token = register_team(server, "t")
    for benchmark in ("c-a-validation", "c-b-validation"):
        submit_error(server, token, benchmark, 0.1)
    server.stop()
    database_path = server.data_directory / "endoeval.sqlite"
    with contextlib.closing(sqlite3.connect(database_path)) as database, database:
        if damaged_part == "result":
            database.execute("UPDATE results SET summary = x'00' WHERE submission = 1")
        else:
            query = "SELECT file FROM editions WHERE benchmark = 'c-a-validation'"
            (server.data_directory / "references" / database.execute(query).fetchone()[0]).unlink()
    page = send_request(server.start(), "/c/c")
    assert page.status == 200 and "ranking is unavailable" in page.text
    assert "/b/c-b-validation" in page.text and "Mean rank" not in page.text
    assert send_request(server, "/c/c.json").status == 503
    assert send_request(server, "/b/c-b-validation").status == 200


def test_entry_page_follows_every_change_and_differs_by_viewer(server, tmp_path):
    token = register_team(server, "t")
    cookie, predictions = sign_in(server, token), write_depth_phase(tmp_path / "p", 10, 0.1)
    save_file(predictions / "s10_0/0.npy", make_depth(0) * np.nan)
    arguments = ["submit", "c-a-test", predictions, "--method", "m"]
    assert "Abs Rel" not in server.run_client(token, *arguments).stdout

    def assert_pages_contain(text, for_owner, for_anonymous_user):
        for _ in range(2):
            assert (text in send_request(server, "/e/1", Cookie=cookie).text) == for_owner
            assert (text in send_request(server, "/e/1").text) == for_anonymous_user

    assert_pages_contain("NaN", True, False)
    assert_pages_contain("Abs Rel", False, False)
    server.run_admin("reveal", "--name", "c-a-test", "--close-now")
    assert_pages_contain("Abs Rel", True, True)
    server.run_client(token, "edit", 1, "--description", "EDITED")
    assert_pages_contain("EDITED", True, True)
    server.run_admin("rename", "--team", "t", "--to", "RENAMED")
    assert_pages_contain("RENAMED", True, True)
    server.run_admin("rescore", "--name", "c-a-test", "--max-depth", 90, "--force")
    assert_pages_contain("--max-depth 90", True, True)
    server.run_admin("hide", 1, "--reason", "HIDDEN")
    assert_pages_contain("HIDDEN", True, False)
    assert_pages_contain("Abs Rel", True, False)


def test_large_rankings_follow_entries_after_a_delay_and_rules_immediately(server, tmp_path):
    predictions = write_depth_phase(tmp_path / "p", 1, 0.1)
    for i in range(101):
        token = server.create_token(f"t{i}")
        server.submit_predictions(token, "c-a-validation", predictions)

    def count_pages_with(team, **headers):
        pages = [send_request(server, path, **headers) for path in ("/b/c-a-validation", "/c/c")]
        return sum(f">{team}<" in page.text for page in pages)

    assert count_pages_with("t0") == 2
    server.run_admin("hide", 1)
    for path in ("/b/c-a-validation.csv", "/c/c.csv"):
        assert ",t0," not in send_request(server, path).text
    wait_until(lambda: count_pages_with("t0") == 0)
    assert count_pages_with("t1") == 2
    server.run_admin("configure", "--name", "c-a-validation", "--feedback", "none")
    assert count_pages_with("t1") == 0
    server.run_admin("configure", "--name", "c-a-validation", "--feedback", "summary", "--force")
    assert count_pages_with("t1") == 2
    server.run_admin("configure", "--name", "c-a-validation", "--member", "t100")
    assert count_pages_with("t1", Cookie=sign_in(server, token)) == 2
    assert count_pages_with("t1") == 0


def test_registration_fields_stay_text_in_every_output(server, tmp_path):
    text = '=1+1,"<b>|\\input{x}'
    receipt = post_registration(server, text, affiliation=text, email=f"{text}@example.org").text
    (token,) = re.findall(r"endoeval_[0-9a-f]+", receipt)
    submit_error(server, token, "c-a-validation", 0.1)
    server.run_client(token, "submit", text, tmp_path / "ref1", "--method", "m", exit_code=2)
    server.run_admin("export", tmp_path / "export")
    cookie = sign_in(server, token)
    pages = [send_request(server, path, Cookie=cookie).text for path in ("/c/c", "/team")]
    pages += [receipt, (tmp_path / "export/stability/c+overall/index.html").read_text()]
    assert all("&lt;b&gt;" in page and "<b>" not in page for page in pages)
    tables = [server.run_admin("teams", "--format", "csv").stdout]
    tables += [path.read_text() for path in (tmp_path / "export").rglob("*.csv")]
    cells = [cell for table in tables for row in csv.reader(io.StringIO(table)) for cell in row]
    assert {cell for cell in cells if "1+1" in cell} == {f"'{text}", f"'{text}@example.org"}
    assert "\\input" not in send_request(server, "/c/c.tex").text
    assert [event["team"] for event in server.read_events("registered")] == [text]
    assert post_registration(server, b"\xff\x00").status == 400


def test_refusals_reach_the_team_the_organiser_and_the_metrics(server, tmp_path):
    token, other_token = register_team(server, "t"), register_team(server, "other")
    for error in (0.1, 0.2):
        submit_error(server, token, "c-a-validation", error)
    assert "1 of 3 left today" in server.run_client(token, "status").stdout
    page = send_request(server, "/b/c-a-validation/submit", Cookie=sign_in(server, token)).text
    height, width = make_depth(0).shape
    for expected_text in ("1 of 3 left today", f"{width}×{height} (8 frames)", "--max-depth 150"):
        assert expected_text in page
    # The header is intact, so only a worker detects the damage.
    invalid = write_depth_phase(tmp_path / "invalid", 1, 0.3)
    (invalid / "s1_0/0.npy").unlink()
    save_file(invalid / "s1_0/0.png", make_depth(0).astype("u2"))
    contents = (invalid / "s1_0/0.png").read_bytes()
    (invalid / "s1_0/0.png").write_bytes(contents[:100] + bytes(50) + contents[150:])
    server.run_client(token, "submit", "c-a-validation", invalid, "--method", "m", exit_code=2)
    server.run_client(token, "submit", "absent", invalid, "--method", "m", exit_code=2)
    submit_error(server, token, "c-a-validation", 0.3)
    submit_error(server, token, "c-a-validation", 0.4, exit_code=4)
    extension = server.run_admin("extend", "--name", "c-a-validation", "--team", "t", "--by", 1)
    assert "1 of 4 left today" in extension.stdout
    server.run_admin("configure", "--name", "c-a-validation", "--closes", "now")
    submit_error(server, token, "c-a-validation", 0.5, exit_code=4)
    server.run_admin("disqualify", "--team", "t", "--reason", "two accounts")
    assert "two accounts" in submit_error(server, token, "c-a-test", 0.1, exit_code=4).stderr

    refusals = server.query_json(token, "status")["refusals"]
    causes = ["INPUT", "BENCHMARK", "QUOTA", "DEADLINE", "ELIGIBILITY"]
    assert [refusal["cause"] for refusal in refusals] == causes
    assert refusals[0]["submission"] == 3 and "s1_0/0.png" in refusals[0]["message"]
    assert (
        json.loads(server.run_admin("refusals", "--team", "t", "--json").stdout)["refusals"]
        == refusals
    )
    assert server.query_json(other_token, "status")["refusals"] == []
    metrics = send_request(server, "/metrics").text
    for cause in causes:
        assert f'endoeval_refusals_total{{cause="{cause.lower()}"}} 1\n' in metrics


def test_only_the_organiser_learns_of_identical_files(server):
    first, second = register_team(server, "first"), register_team(server, "second")
    submit_error(server, first, "c-a-test", 0.1)
    submit_error(server, second, "c-a-test", 0.2)
    submit_error(server, second, "c-a-test", 0.1, "--scale", 2)
    listing = json.loads(server.run_admin("submissions", "--team", "second", "--json").stdout)
    assert [row["identical_to"] for row in listing["submissions"]] == [[], [1]]
    assert "submission 3 of second has files identical" in server.run_admin("audit").stdout
    assert [event["other_team"] for event in server.read_events("identical_files")] == ["first"]
    assert [row["identical_to"] for row in server.query_json(second, "status")["submissions"]] == [
        [],
        [],
    ]


def read_csv(path):
    return list(csv.DictReader(io.StringIO(path.read_text())))


def test_static_site_has_working_links_and_only_public_data(server, tmp_path):
    token = register_team(server, "t")
    server.run_admin("configure", "--name", "c-b-validation", "--member", "t")
    submit_error(server, token, "c-a-validation", 0.1, "--description", 'href="/e/2" <!--live-->')
    submit_error(server, token, "c-a-validation", 0.2, "--private", "--description", "SECRET")
    submit_error(server, token, "c-b-validation", 0.1, "--description", "SECRET")
    server.run_admin("export", tmp_path / "export", "--challenge", "c", "--team", "t")
    assert "empty" in server.run_admin("export", tmp_path / "export", exit_code=2).stderr
    site = tmp_path / "export/site"
    assert sorted(path.name for path in (site / "e").iterdir()) == ["1", "1.html"]
    assert "href=&quot;/e/2&quot;" in (site / "e/1.html").read_text()
    for path in site.rglob("*.*"):
        assert not re.search("SECRET|contact@|c-b-validation|<form", path.read_text()), path
    for path in site.rglob("*.html"):
        for link in re.findall(r'(?:href|src)="([^"#]+)', path.read_text()):
            assert urlparse(link).scheme or (path.parent / link).is_file(), (path, link)
    assert (site / "b/c-a-validation.csv").read_bytes() == server.fetch_page(
        "/b/c-a-validation.csv"
    )[1]
    assert read_csv(tmp_path / "export/tables/c+overall.csv")[0]["team"] == "t"

    def read_tree(root):
        return {path.relative_to(root): path.read_bytes() for path in root.rglob("*.npy")}

    exported = tmp_path / "export/predictions/c-a-validation/2"
    assert read_tree(exported) == read_tree(tmp_path / "out/1/0.2") != {}
    assert json.loads(exported.with_suffix(".json").read_text())["submission"]["team"] == "t"


def test_export_omits_damaged_predictions(server, tmp_path):
    submit_error(server, register_team(server, "t"), "c-a-validation", 0.1)
    pack = next((server.data_directory / "uploads").iterdir())
    pack.write_bytes(bytes(pack.stat().st_size))
    assert "damaged" in server.run_admin("export", tmp_path / "export", "--team", "t").stderr
    assert list((tmp_path / "export").rglob("*.npy")) == []


def test_stability_report_agrees_with_scipy(server, tmp_path):
    rng = np.random.default_rng(0)
    for team in range(6):
        for sequence, error in enumerate(0.1 + 0.03 * team + 0.09 * rng.random(8) ** 3):
            prediction = make_depth(1 + sequence / 50, error=error)
            save_file(tmp_path / f"p/s1_{sequence}/0.npy", prediction)
        server.submit_predictions(
            register_team(server, f"t{team}"), "c-a-validation", tmp_path / "p"
        )
    server.run_admin("export", tmp_path / "export")
    values = {}
    cases = server.run_admin("leaderboard", "--name", "c-a-validation", "--format", "cases").stdout
    for row in csv.DictReader(io.StringIO(cases)):
        if row["task"] == "abs_rel":
            values.setdefault(row["algorithm"], []).append(float(row["value"]))
    report, matrix = tmp_path / "export/stability/c-a-validation", np.array(list(values.values()))

    pairs, win_counts = read_csv(report / "abs_rel-pairs.csv"), dict.fromkeys(values, 0)
    assert len(pairs) == 15
    for pair in pairs:
        expected = stats.wilcoxon(values[pair["team"]], values[pair["other_team"]]).pvalue
        assert float(pair["p_value"]) == pytest.approx(expected)
        win_counts[pair["team"]] += expected < 0.05
    methods = {
        "mean": matrix.mean(axis=1),
        "median": np.median(matrix, axis=1),
        "mean_rank": stats.rankdata(matrix, "min", axis=0).mean(axis=1),
        "significant_wins": [-count for count in win_counts.values()],
    }
    rankings = read_csv(report / "abs_rel-methods.csv")
    agreement = read_csv(report / "abs_rel-agreement.csv")
    for method, scores in methods.items():
        assert [int(row[method]) for row in rankings] == list(stats.rankdata(scores, "min"))
        expected = [stats.kendalltau(scores, other)[0] for other in methods.values()]
        assert [float(row[method]) for row in agreement] == pytest.approx(expected)

    means = matrix[:, rng.integers(8, size=(20_000, 8))].mean(axis=2)
    ranks = stats.rankdata(means, "min", axis=0)
    for path in (report, tmp_path / "export/stability/c+overall"):
        rows = read_csv(path / "bootstrap.csv")
        fractions = [float(row["first_fraction"]) for row in rows]
        assert fractions == pytest.approx((ranks == 1).mean(axis=1), abs=0.07)
        assert [float(row["median_rank"]) for row in rows] == list(np.median(ranks, axis=1))
