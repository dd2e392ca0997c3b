"""Checks every RPC, page and export as an anonymous user, another team and the submitting team."""

import contextlib
import hashlib
import json
import re
import sqlite3
import types

import grpc
import numpy as np
import pytest
from google.protobuf import json_format

from tests.support.challenge import register_team, send_request, sign_in
from tests.support.charts import parse_charts
from tests.support.programs import Server, run_scorer
from tests.support.synthetic import SMALL_SHAPE, make_depth, save_file, write_depth_set

OPEN, MEMBERS = "c-open-test", "c-members-test"
CHALLENGE_FILE = """
name = "c"
registration = "open"
terms = "terms.md"

[[tasks]]
name = "open"
protocol = "scared-depth"
phases = [{{ name = "test", reference = "ref", private = "s8", feedback = "{feedback}" }}]

[[tasks]]
name = "members"
title = "MEMBERS-ONLY"
protocol = "depth"
phases = [{{ name = "test", reference = "members", members = ["owner"] }}]
"""


def create_deployment(directory, feedback, variant):
    """Starts a server with submissions. `variant`, 0 or 1, changes the private sequence and, if
    `feedback` is "none", every other sequence too."""
    reference = write_depth_set(directory / "ref", variant * (feedback == "none") * 0.45, 9)
    save_file(reference / "s8/frame_0.npy", make_depth(50 + variant))  # A private sequence.
    save_file(reference / f"s8/frame_{1 + variant}.npy", np.zeros(SMALL_SHAPE))
    if feedback == "none":
        save_file(reference / f"s{variant}/frame_0.npy", np.zeros(SMALL_SHAPE))
    write_depth_set(directory / "members", 0.05, 9)
    (directory / "terms.md").write_text("The terms.")
    (directory / "challenge.toml").write_text(CHALLENGE_FILE.format(feedback=feedback))
    server = Server(directory)
    server.run_admin("apply", directory / "challenge.toml")
    if variant:  # Copies variant 0's bootstrap seeds, so that intervals and charts are comparable.
        with contextlib.closing(sqlite3.connect(directory / "../0/data/endoeval.sqlite")) as source:
            stored_rules = source.execute("SELECT rules, name FROM benchmarks").fetchall()
        with (
            contextlib.closing(
                sqlite3.connect(server.data_directory / "endoeval.sqlite")
            ) as target,
            target,
        ):
            target.executemany("UPDATE benchmarks SET rules = ? WHERE name = ?", stored_rules)
    server.start()
    tokens = {
        "anonymous": "",
        "other": register_team(server, "other"),
        "owner": server.create_token("owner"),
    }
    for name, error, flags in [(OPEN, 0.3, []), (OPEN, 0.1, ["--private"]), (MEMBERS, 0.2, [])]:
        predictions = write_depth_set(directory / f"out{error}", error, 9)
        description = "PRIVATE-ENTRY" if flags else "public entry"
        server.submit_predictions(
            tokens["owner"], name, predictions, "--description", description, *flags
        )
    server.submit_predictions(
        server.create_token("competitor"), OPEN, write_depth_set(directory / "competitor", 0.4, 9)
    )
    incomplete = write_depth_set(directory / "incomplete", 0.2, 8)
    server.run_client(tokens["owner"], "submit", OPEN, incomplete, "--method", "m", exit_code=2)
    server.run_admin("hide", 2, "--reason", "HIDDEN-REASON")
    unredacted = run_scorer("scared-depth", reference, directory / "out0.3")
    return types.SimpleNamespace(
        server=server, tokens=tokens, unredacted=unredacted, directory=directory
    )


def collect_responses(deployment, principal, api):
    """Maps each RPC and URL path to the text of the response that `principal` receives."""
    stub, metadata, service = (
        api.create_stub(deployment.server),
        api.make_auth_metadata(deployment.tokens[principal]),
        api.service,
    )
    files = [
        {
            "name": str(path.relative_to(deployment.directory / "out0.3")),
            "size": path.stat().st_size,
            "sha256": hashlib.sha256(path.read_bytes()).digest(),
        }
        for path in sorted((deployment.directory / "out0.3").rglob("*.npy"))
    ]
    names, submission_ids = (OPEN, MEMBERS), (1, 2, 3)
    file_lists = [api.upload.FileList(benchmark=name, files=files) for name in names]
    leaderboard_queries = [
        {"benchmark": name, "filter": label_filter}
        for name in names
        for label_filter in ("", "session=1")
    ]
    requests = {
        "GetTeam": [service.GetTeamRequest()],
        "ListBenchmarks": [service.ListBenchmarksRequest()],
        "GetManifest": [service.GetManifestRequest(benchmark=name) for name in names],
        "GetLeaderboard": [service.GetLeaderboardRequest(**query) for query in leaderboard_queries],
        "GetChallenge": [service.GetChallengeRequest(challenge="c")],
        "ListRefusals": [service.ListRefusalsRequest()],
        "MatchFiles": [iter([file_list]) for file_list in file_lists],
        "BeginUpload": [iter([file_list]) for file_list in file_lists],
        "Upload": [iter([api.upload.Chunk(upload="0")])],
        "Submit": [service.SubmitRequest(upload="0")],
        "GetSubmission": [service.GetSubmissionRequest(id=i) for i in submission_ids],
        "ListSubmissions": [
            service.ListSubmissionsRequest(benchmark=name) for name in ("", *names)
        ],
        "CancelSubmission": [service.CancelSubmissionRequest(id=i) for i in submission_ids],
        "UpdateSubmission": [service.UpdateSubmissionRequest(id=i) for i in submission_ids],
    }
    assert set(requests) == set(service.DESCRIPTOR.services_by_name["Evaluation"].methods_by_name)
    responses = {}
    for method, messages in requests.items():
        for i, request in enumerate(messages):
            try:
                response = getattr(stub, method)(request, metadata=metadata)
                parts = [response] if hasattr(response, "DESCRIPTOR") else list(response)
                texts = [json_format.MessageToJson(part, sort_keys=True) for part in parts]
                responses[f"{method} {i}"] = "".join(texts)
            except grpc.RpcError as error:
                responses[f"{method} {i}"] = error.details()
    for i, flags in enumerate([["--check"], ["--method", "m", "--private"]] if metadata else []):
        arguments = [
            "submit",
            OPEN,
            deployment.directory / "out0.3",
            "--scale",
            2,
            "--json",
            *flags,
        ]
        completed = deployment.server.run_client(deployment.tokens[principal], *arguments)
        responses[f"valid upload {i}"] = completed.stdout + completed.stderr
    if metadata:  # Under --feedback none, s0/frame_0 has valid reference pixels in one variant.
        invalid = write_depth_set(deployment.directory / "invalid", 0.3, 9)
        save_file(invalid / "s0/frame_0.npy", np.full((20, 64), np.nan, "f4"))
        arguments = ["submit", OPEN, invalid, "--check", "--json"]
        completed = deployment.server.run_client(deployment.tokens[principal], *arguments)
        assert "1280 predicted values" in completed.stdout + completed.stderr
        responses["warnings"] = completed.stdout + completed.stderr
    paths = [
        f"/b/{name}{suffix}"
        for name in names
        for suffix in ("", ".json", ".csv", ".tex", "/submit")
    ]
    paths += ["/", "/team", "/metrics"]
    paths += [f"/c/c{suffix}" for suffix in ("", ".json", ".csv", ".tex", "/terms", "/register")]
    paths += [f"/e/{i}{suffix}" for i in submission_ids for suffix in ("", "/history")]
    token = deployment.tokens[principal]
    headers = {"Cookie": sign_in(deployment.server, token)} if token else {}
    for path in paths:
        responses[path] = send_request(deployment.server, path, **headers).text
    # These counters depend on the timing of the clients.
    responses["/metrics"] = re.sub(r"endoeval_calls.*", "", responses["/metrics"])
    if not token:
        export_directory = deployment.directory / "export"
        deployment.server.run_admin("export", export_directory)
        for path in (export_directory / "site").rglob("*.*"):
            responses[str(path.relative_to(export_directory))] = path.read_text()
    return responses


@pytest.mark.parametrize("principal", ["anonymous", "other", "owner"])
def test_held_out_benchmark_discloses_only_rounded_overall_scores(principal, tmp_path, api):
    deployment = create_deployment(tmp_path, "summary", 0)
    with deployment.server:
        responses = collect_responses(deployment, principal, api)
    assert '"abs_rel"' in responses["GetSubmission 0"]
    assert "competitor" in responses["GetChallenge 0"] and "competitor" in responses["/c/c"]
    for endpoint, text in responses.items():
        assert not re.search(r"\d\.\d{7}", re.sub(r"\d(\.\d+)?e-\d+", "", text)), endpoint
        assert "nothing to score" not in text and "contact@" not in text, endpoint
        if not endpoint.startswith(("GetManifest", "ListRefusals")) and not endpoint.endswith(
            "/submit"
        ):
            assert not re.search(r'frame_\d|: "s\d"|>s\d<', text), endpoint
        if principal != "owner":
            assert not re.search("PRIVATE-ENTRY|MEMBERS-ONLY|HIDDEN-REASON", text), endpoint
    for endpoint, expected_text in [
        ("GetSubmission 1", "PRIVATE-ENTRY"),
        ("/e/2", "HIDDEN-REASON"),
        ("ListBenchmarks 0", "MEMBERS-ONLY"),
        ("GetChallenge 0", "MEMBERS-ONLY"),
        (f"/b/{MEMBERS}", "MEMBERS-ONLY"),
        ("ListRefusals 0", "s8"),
        ("/team", "s8"),
    ]:
        assert (principal == "owner") == (expected_text in responses[endpoint]), endpoint


def assert_same_responses(first, second, ignored_pattern):
    def normalize_response(text, endpoint):
        """Removes nondeterministic content: timestamps, time charts, upload ids and ports."""
        if "/history" in endpoint:
            text = re.sub(r"<svg.*?</svg>", "", text, flags=re.S)
        text = re.sub(r"<svg[^>]*over time.*?</svg>", "", text, flags=re.S)
        return re.sub(rf"{ignored_pattern}|\d{{4}}-\d\d-\d\d[ T\d:]*|127.0.0.1:\d+", "", text)

    assert first.keys() == second.keys()
    for endpoint in first:
        texts = [normalize_response(responses[endpoint], endpoint) for responses in (first, second)]
        assert texts[0] == texts[1], endpoint


@pytest.mark.parametrize("feedback", ["summary", "frames"])
def test_responses_are_independent_of_private_sequences(feedback, tmp_path, api):
    deployments = [
        create_deployment(tmp_path / str(variant), feedback, variant) for variant in (0, 1)
    ]
    with deployments[0].server, deployments[1].server:
        assert deployments[0].unredacted["metrics"] != deployments[1].unredacted["metrics"]
        for principal in ("anonymous", "other", "owner"):
            first, second = (
                collect_responses(deployment, principal, api) for deployment in deployments
            )
            assert '"interval"' in first["GetLeaderboard 0"]
            entries = deployments[0].server.query_json("", "leaderboard", OPEN)["entries"]
            expected = {entry["team"]: entry["metrics"]["abs_rel"] for entry in entries}
            score_chart = parse_charts(first[f"/b/{OPEN}"])[0]
            assert score_chart.get_dot_values() == pytest.approx(expected, abs=1e-3)
            assert_same_responses(first, second, "[0-9a-f]{12,}")  # Also ignores the digests.


def test_responses_are_independent_of_reference_under_feedback_none(tmp_path, api):
    deployments = [
        create_deployment(tmp_path / str(variant), "none", variant) for variant in (0, 1)
    ]
    with deployments[0].server, deployments[1].server:
        winners = []
        for deployment in deployments:
            deployment.server.run_admin("rescore", "--name", OPEN, "--max-depth", 90)
            preview = deployment.server.run_admin("submissions", "--name", OPEN, "--json").stdout
            submissions = json.loads(preview)["submissions"]
            winners.append(min(submissions, key=lambda row: row["metrics"]["abs_rel"])["id"])
        assert winners == [2, 4]
        for principal in ("anonymous", "other", "owner"):
            first, second = (
                collect_responses(deployment, principal, api) for deployment in deployments
            )
            assert "withheld" in first["GetSubmission 0"] and "Rescored" in first[f"/b/{OPEN}"]
            assert_same_responses(first, second, '"upload": "[0-9a-f]+"')


def test_held_out_pose_benchmark_hides_ate_registered_and_rejects_allow_missing(
    demo_directory, tmp_path
):
    with Server(tmp_path) as server:
        server.import_benchmark("b", "imed-pose", demo_directory / "imed-pose")
        token, predictions = server.start().create_token("t"), demo_directory / "methods/sharp/pose"
        result = server.submit_predictions(token, "b", predictions)
        assert "ate" in result["metrics"] and "ate_registered" not in str(result)
        assert b"ate_registered" not in server.fetch_page("/b/b.csv")[1]
        completed = server.run_client(
            token, "submit", "b", predictions, "--method", "m", "--allow-missing", exit_code=2
        )
        assert "held out" in completed.stderr


def test_held_out_robustness_discloses_only_ders_per_corruption(demo_directory, tmp_path):
    with Server(tmp_path) as server:
        server.import_benchmark(
            "b", "imed-robustness", "--corruptions", "smoke", demo_directory / "imed"
        )
        result = server.submit_predictions(
            server.start().create_token("t"), "b", demo_directory / "methods/sharp/robustness"
        )
        expected_metrics = {"ders": result["metrics"]["ders"]}
        assert result["corruptions"] == [
            {"name": "smoke", "metrics": expected_metrics, "severities": []}
        ]
