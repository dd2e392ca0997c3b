"""Challenge files, and the HTTP requests of a team's browser, for tests and benchmarks."""

import contextlib
import re
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage
from pathlib import Path
from urllib.parse import urlencode

from tests.support.programs import Server
from tests.support.synthetic import make_depth, save_file


@dataclass
class Response:
    status: int
    headers: HTTPMessage
    text: str


def send_request(
    server: Server, path: str, form: dict[str, str] | None = None, **headers: str
) -> Response:
    """Posts `form` if it is given. An underscore in a header's name becomes a hyphen."""
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    with contextlib.closing(HTTPConnection(server.http_url.split("//")[1])) as connection:
        if form is None:
            connection.request("GET", path, headers=headers)
        else:
            headers["Content-Type"] = "application/x-www-form-urlencoded"
            connection.request("POST", path, urlencode(form), headers)
        response = connection.getresponse()
        return Response(response.status, response.headers, response.read().decode())


def make_registration_form(team: str) -> dict[str, str]:
    return {
        "team": team,
        "affiliation": f"Institute of {team}",
        "email": "contact@example.org",
        "accept_terms": "on",
    }


def register_team(server: Server, team: str, challenge: str = "c") -> str:
    """Returns the team's token."""
    response = send_request(server, f"/c/{challenge}/register", make_registration_form(team))
    assert response.status == 200, response.text
    return str(re.findall(r"endoeval_[0-9a-f]+", response.text)[0])


def sign_in(server: Server, token: str) -> str:
    """Returns the value of the Cookie header for later requests."""
    response = send_request(server, "/sign-in", {"token": token})
    assert response.status == 303, response.text
    return str(response.headers["Set-Cookie"].split(";")[0])


def write_depth_phase(
    directory: Path, seed: int, error: float = 0, sequence_count: int = 8
) -> Path:
    """Writes one frame for each sequence. References with different seeds share no frame."""
    for i in range(sequence_count):
        save_file(directory / f"s{seed}_{i}/0.npy", make_depth(seed + i / 50, error=error))
    return directory
