"""Writes a corpus of valid inputs for each fuzz target.

usage: seeds.py OUTPUT_DIRECTORY
"""

import io
import sys
import zlib
from pathlib import Path

import numpy as np
from PIL import Image


def serialize(write, *arguments, **options):
    """Returns the bytes that `write(file, *arguments, **options)` writes."""
    buffer = io.BytesIO()
    write(buffer, *arguments, **options)
    return buffer.getvalue()


stack = np.arange(60).reshape(3, 4, 5)
arrays = [stack.astype("<f4"), np.asfortranarray(stack.astype(">u2")), stack[0].astype("f2")]
SEEDS = {
    "frames": [b"\4" + serialize(np.save, array) for array in arrays]
    + [b"\4" + serialize(np.savez_compressed, data=array, k=array) for array in arrays]
    + [b"\1" + serialize(np.savez, stack.astype("u1"))]
    + [b"\1" + serialize(Image.fromarray(stack[0].astype("u1")).save, "png")]
    + [b"\1" + serialize(Image.fromarray(stack[0].astype("u1")).save, "bmp")]
    + [b"\0PF\n1 2\n-1.0\n" + bytes(24)],
    "png": [bytes([70, 70, pixel_format, 9, *range(200)]) for pixel_format in range(8)]
    + [b"\3\3\x08\x09" + zlib.compress(b"\4abcd" * 4, level) for level in (0, 9)],
    "tables": [
        b"frame,x,y,z,qw,qx,qy,qz\r\n2,1,2,3,1,0,0,0\r\n",
        b'1;0;0;"7,5";0;1;0;8;0;0;1;9\n',
        b"# K1_L\n9 0 4\n0 8 3\n0 0 1\n",
        serialize(np.save, np.ones((2, 8))),
    ],
    "names": [b"\3a/d/0.npy\na/d/1.png\nb.npy", b"\x0ac/f1.npy\nc/f2.npy\nx/1.npy", b"\0[::1]:80"],
    "prepared": [b"\1\x22\x0e\x0a\x01a\x12\x09\x0a\x01f\x38\x08\x40\x08\x50\x01"],
    "chunks": [bytes(400), b"\x28\xb5\x2f\xfd\x20\x08\x41\0\0abcdefgh"],
    "challenge": [
        b'name = "c"\nregistration = "open"\n[[tasks]]\nname = "t"\nprotocol = "imed-nvs"\n'
        b'rank_by = ["psnr", "ssim"]\nsettings = { downscale = 1 }\n[[tasks.phases]]\nname = "p"\n'
        b'reference = "r"\ncloses = 2027-08-01T00:00:00Z\nfeedback = "none"\ntotal_quota = 3\n',
        b"# A\n[b](javascript:c) <script> ~~d~~\n\n| e |\n| - |\n| f |\n",
    ],
    "results": [
        b'protocol: "p" rank_by: "m" metrics {key: "m" value: 1} labels {key: "fps" value: "3"} '
        b'metric_descriptions {name: "m" decimals: 3} severity_descriptions {name: "m"} '
        b'sequences {name: "s" metrics {key: "m" value: 2} frames {metrics {key: "m" value: 3}}} '
        b'sequences {name: "t" metrics {key: "m" value: 1e300} frames {metrics {key: "m"}}} '
        b'corruptions {name: "c" metrics {key: "m"} severities {level: 1 metrics {key: "m"}}} '
        b'| metrics {key: "m" value: 2} | metrics {key: "m" value: inf}' + b" " * padding
        for padding in range(8)
    ],
    "weights": [
        b'{"features.0.weight":{"dtype":"F32","shape":[64,3,11,11],"data_offsets":[0,92928]},'
        b'"features.0.bias":{"dtype":"BF16","shape":[64],"data_offsets":[1,129]}}'
    ],
}

for target, seeds in SEEDS.items():
    directory = Path(sys.argv[1]) / target
    directory.mkdir(parents=True, exist_ok=True)
    for i, seed in enumerate(seeds):
        (directory / f"seed-{i}").write_bytes(seed)
