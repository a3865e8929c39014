"""Input past each stated limit is refused, by a process that has no memory to take it in."""

import resource
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pytest

_CAP = 1 << 30


def png_claiming(width, height):
    data = cv2.imencode(".png", np.zeros((8, 8, 3), np.uint8))[1].tobytes()
    chunk = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:]


def sparse(path):
    with path.open("wb") as file:
        file.truncate(4 * _CAP)


@pytest.mark.parametrize(
    ("spoil", "words", "cause"),
    [
        (lambda at: (at / "1.png").write_bytes(png_claiming(30000, 30000)), "track . --box=0,0,4,4", "too large"),
        (lambda at: (at / "1.png").write_bytes(png_claiming(20000, 8)), "track . --box=0,0,4,4", "1 to 16384 px"),
        (lambda at: sparse(at / "big.yaml"), "track . --box=0,0,4,4 --config big.yaml", "at most 1048576 bytes"),
        (lambda at: sparse(at / "groundtruth.txt"), "bag . out.mcap", "that a label file may have"),
        (lambda at: None, "track . --box=0,0,4,4 --set max_targets=1000000", "between 1 and 64"),
        (lambda at: None, "track . --box=0,0,4,4 --set crop_size=160000", "between 96 and 512"),
    ],
    ids=["pixels", "side", "settings file", "label file", "targets", "crop"],
)
def test_it_is_refused_by_its_cause_under_a_memory_cap(tmp_path, spoil, words, cause):
    (tmp_path / "1.png").write_bytes(png_claiming(8, 8))
    spoil(tmp_path)
    done = subprocess.run(
        [sys.executable, "-m", "hktrack_ros.cli", *words.split()],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (_CAP, _CAP)),
    )
    assert done.returncode == 2 and cause in done.stderr and "Traceback" not in done.stderr, done.stderr
