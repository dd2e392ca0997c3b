"""Runs clang-tidy on every translation unit of a finished build, except unchanged ones that passed.

Several checks see only the main file, so the sources of a unity batch are concatenated instead of
included. The .cu files are checked as the tests compile them, with the simulator's headers.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCE_DIRECTORY = Path(__file__).resolve().parent.parent
CONFIG_PATH = SOURCE_DIRECTORY / ".clang-tidy"


def read_project_dependencies(build_directory: Path) -> dict[str, list[Path]]:
    """Maps each object file to its dependencies inside SOURCE_DIRECTORY."""
    listing = subprocess.check_output(["ninja", "-C", build_directory, "-t", "deps"], text=True)
    dependencies = {}
    for block in listing.strip().split("\n\n"):
        header, *names = block.splitlines()
        paths = [Path(os.path.normpath(build_directory / name.strip())) for name in names]
        dependencies[header.split(":")[0]] = [
            path for path in paths if SOURCE_DIRECTORY in path.parents
        ]
    return dependencies


@functools.cache
def find_gcc_directory(compiler: str) -> Path:
    """Returns the GCC installation of `compiler`. Clang defaults to the system's libstdc++."""
    libgcc = subprocess.check_output([compiler, "-print-libgcc-file-name"], text=True)
    return Path(libgcc.strip()).resolve().parent


def list_sources(path: Path) -> list[str]:
    if path.parent.name != "Unity":
        return [str(path)]
    return re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE)


def concatenate_sources(names: list[str], output_path: Path) -> list[str]:
    """Returns the original location of each line of `output_path`."""
    lines, locations = [], []
    for name in names:
        # An #undef resets the list of readability-duplicate-include.
        source_lines = ["#undef ENDOEVAL_NEXT_SOURCE", *Path(name).read_text().splitlines()]
        lines += source_lines
        locations += [f"{name}:{line_number}" for line_number in range(len(source_lines))]
    output_path.write_text("\n".join(lines) + "\n")
    return locations


def check_translation_unit(
    entry: dict[str, str], dependencies: dict[str, list[Path]], cache_directory: Path
) -> bool:
    """Returns whether clang-tidy passes. Successes are cached by a hash of the inputs."""
    # CMake ends each command with "-o OBJECT -c SOURCE".
    compiler, *flags, _, object_name, _, source_name = shlex.split(entry["command"])
    digest = hashlib.sha256(entry["command"].encode())
    for path in [CONFIG_PATH, *dependencies[object_name]]:
        digest.update(path.read_bytes())
    stamp_path = cache_directory / digest.hexdigest()
    if stamp_path.exists():
        return True

    names = list_sources(Path(source_name))
    source_path, locations = Path(names[0]), []
    if len(names) > 1:
        source_path = stamp_path.with_suffix(".cc")
        locations = concatenate_sources(names, source_path)
    command = ["clang-tidy-22", "--quiet", f"--config-file={CONFIG_PATH}", str(source_path), "--"]
    command += [*flags, "-Wno-unknown-warning-option"]
    command += [f"--gcc-install-dir={find_gcc_directory(compiler)}"]
    completed = subprocess.run(command, capture_output=True, text=True, cwd=entry["directory"])
    output = completed.stdout or completed.stderr
    if locations:
        source_path.unlink()
        pattern = rf"{re.escape(str(source_path))}:(\d+)"
        output = re.sub(pattern, lambda match: locations[int(match[1]) - 1], output)
    if completed.returncode != 0:
        print(output, flush=True)
        return False
    stamp_path.touch()
    return True


def main() -> int:
    build_directory = Path(sys.argv[1]).resolve()
    entries = [
        entry
        for entry in json.loads((build_directory / "compile_commands.json").read_text())
        if build_directory not in Path(list_sources(Path(entry["file"]))[0]).parents
        and "nvcc" not in entry["command"].split()[0]
    ]
    cache_directory = build_directory / "tidy"
    cache_directory.mkdir(exist_ok=True)
    check_entry = functools.partial(
        check_translation_unit,
        dependencies=read_project_dependencies(build_directory),
        cache_directory=cache_directory,
    )
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check_entry, entries))
    print(f"clang-tidy: {results.count(True)} of {len(results)} translation units are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
