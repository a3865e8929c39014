from contextlib import closing

import cv2
import numpy as np
import pytest

from hktrack_ros.media.inputs import open_source
from hktrack_ros.media.video import VideoWriter
from hktrack_ros.tracking import InputError


def grey(level):
    return np.full((48, 64, 3), level, np.uint8)


@pytest.mark.parametrize("names", [("f2", "f10", "f11"), ("17.25", "17.5", "100.0")])
def test_images_come_in_the_order_of_their_numbers(tmp_path, names):
    for level, name in enumerate(names):
        cv2.imwrite(str(tmp_path / f"{name}.png"), grey(level))
    (tmp_path / "._f1.png").write_text("macOS leaves these")
    shots = list(open_source(tmp_path, rate=10))
    assert [(shot.image[0, 0, 0], shot.stamp) for shot in shots] == [(0, 0.0), (1, 0.1), (2, 0.2)]


@pytest.mark.parametrize("suffix", [".mp4", ".avi"])
def test_a_video_has_its_own_frame_rate(tmp_path, suffix):
    with closing(VideoWriter(tmp_path / f"clip{suffix}", 10)) as writer:
        for level in range(0, 250, 50):
            writer.write(grey(level))
    shots = list(open_source(tmp_path))
    assert [shot.stamp for shot in shots] == pytest.approx([0, 0.1, 0.2, 0.3, 0.4])
    assert [shot.image.mean() for shot in shots] == pytest.approx(list(range(0, 250, 50)), abs=6)


def test_a_video_that_was_cut_says_so(tmp_path, caplog):
    path, random = tmp_path / "clip.avi", np.random.default_rng(0)
    with closing(VideoWriter(path, 10)) as writer:
        for _ in range(20):
            writer.write(random.integers(0, 255, (96, 128, 3), np.uint8))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert 5 < len(list(open_source(path))) < 15
    assert "announces 20 frames" in caplog.text


@pytest.mark.parametrize(("name", "cause"), [("1.png", "1.png is not an image"), ("1.mp4", "1.mp4 is not a video")])
def test_a_file_that_cannot_be_decoded_is_named(tmp_path, name, cause):
    (tmp_path / name).write_text("words")
    with pytest.raises(InputError, match=cause):
        list(open_source(tmp_path))
