"""Writes the weights file for --lpips-weights from the publishers' own releases.

python -m endoeval.lpips_weights alex|vgg FILE
"""

import argparse
import hashlib
import http.client
import io
import sys
import urllib.request
import zipfile
from pathlib import Path
from typing import NamedTuple

from endoeval._checkpoint import format_safetensors, read_tensors
from endoeval._errors import Error, InputError, InternalError


class Release(NamedTuple):
    url: str
    sha256: str


# torchvision's ImageNet weights. The VGG-16 file is timm's copy of them.
BACKBONES = {
    "alex": Release(
        "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth",
        "7be5be791159472b1fbf3c69796f7cb30dca7ad8466c2df70058c37116cdee02",
    ),
    "vgg": Release(
        "https://huggingface.co/timm/vgg16.tv_in1k/resolve/main/model.safetensors",
        "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    ),
}
# The authors' package, which contains the linear layers.
LPIPS_WHEEL = Release(
    "https://files.pythonhosted.org/packages/9b/13/"
    "1df50c7925d9d2746702719f40e864f51ed66f307b20ad32392f1ad2bb87/lpips-0.1.4-py3-none-any.whl",
    "fd537af5828b69d2e6ffc0a397bd506dbc28ca183543617690844c08e102ec5e",
)


def _read_release(release: Release, local_path: Path | None) -> bytes:
    try:
        if local_path:
            data = local_path.read_bytes()
        else:
            print(f"downloading {release.url}", file=sys.stderr)
            with urllib.request.urlopen(release.url, timeout=60) as response:
                data = response.read()
    except (OSError, http.client.HTTPException) as error:
        error_type = InputError if local_path else InternalError
        raise error_type(f"cannot read {local_path or release.url}: {error}") from None
    digest = hashlib.sha256(data).hexdigest()
    if digest != release.sha256:
        raise InputError(
            f"{local_path or release.url}: expected SHA-256 {release.sha256}, got {digest}"
        )
    return data


def write_weights(
    network: str, path: Path, backbone: Path | None = None, lpips_wheel: Path | None = None
) -> str:
    """Writes the weights of `network` to `path`, and returns their SHA-256.

    `backbone` and `lpips_wheel` are local copies of the releases, which are otherwise downloaded.
    """
    with zipfile.ZipFile(io.BytesIO(_read_release(LPIPS_WHEEL, lpips_wheel))) as wheel:
        tensors = dict(read_tensors(wheel.read(f"lpips/weights/v0.1/{network}.pth")))
    backbone_tensors = read_tensors(_read_release(BACKBONES[network], backbone))
    tensors |= {
        name: tensor for name, tensor in backbone_tensors.items() if name.startswith("features.")
    }
    data = format_safetensors(tensors)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return hashlib.sha256(data).hexdigest()


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m endoeval.lpips_weights", description=__doc__.splitlines()[0]
    )
    parser.add_argument("network", choices=BACKBONES)
    parser.add_argument("file", type=Path, help="the output, a safetensors file")
    parser.add_argument("--backbone", type=Path, help="a local copy of the backbone's release")
    parser.add_argument("--lpips-wheel", type=Path, help="a local copy of the wheel of lpips 0.1.4")
    arguments = parser.parse_args()
    try:
        digest = write_weights(
            arguments.network, arguments.file, arguments.backbone, arguments.lpips_wheel
        )
    except (Error, OSError) as error:
        print(f"lpips_weights: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 3
    print(f"{digest}  {arguments.file}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
