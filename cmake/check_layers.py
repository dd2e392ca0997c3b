"""Checks that each directory includes headers only from the directories that it may depend on."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# The direct dependencies of each directory. Their dependencies are allowed too.
DEPENDENCIES = {
    "base": [],
    "proto": ["base"],
    "kernels": ["base"],
    "metrics": ["kernels", "proto"],
    "scoring": ["metrics"],
    "io": ["metrics"],
    "datasets": ["io", "scoring"],
    "report": ["datasets"],
    "authoring": ["report"],
    "client": ["report"],
    "server/store": ["datasets"],
    "server/common": ["server/store"],
    "server/queue": ["server/common"],
    "server/submission": ["server/queue"],
    "server/leaderboard": ["server/common"],
    "server/admin": ["server/queue"],
    "server/rpc": ["server/leaderboard", "server/submission"],
    "server/web": ["report", "server/leaderboard", "server/submission"],
    "python": ["report"],
    "tools": ["authoring", "server/admin", "server/rpc", "server/web"],
}


def get_allowed_layers(layer: str) -> set[str]:
    return {layer}.union(*map(get_allowed_layers, DEPENDENCIES[layer]))


def find_layer(header: str) -> str | None:
    """Returns the directory of DEPENDENCIES that contains `header`, or None for a library's."""
    if header.startswith("endoeval/v1/"):
        return "proto"
    return next((layer for layer in DEPENDENCIES if header.startswith(layer + "/")), None)


def find_violations(root: Path) -> Iterator[str]:
    for layer in DEPENDENCIES:
        allowed_layers = get_allowed_layers(layer)
        for path in sorted((root / layer).rglob("*")):
            if path.suffix not in (".cc", ".h", ".cu", ".cuh"):
                continue
            for header in re.findall(r'^#include ["<](.+)[">]', path.read_text(), re.MULTILINE):
                dependency = find_layer(header)
                is_outside = header.startswith(("../", "bench/", "tests/"))
                if is_outside or (dependency and dependency not in allowed_layers):
                    yield f"{path.relative_to(root)}: {layer} must not include {header}"


if __name__ == "__main__":
    sys.exit("\n".join(find_violations(ROOT)) or 0)
