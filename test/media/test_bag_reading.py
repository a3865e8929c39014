import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from hktrack_ros.media.bags.images import BagImages
from hktrack_ros.media.bags.plain_mcap import is_plain
from hktrack_ros.media.bags.reader import Bag
from hktrack_ros.media.bags.records import IMAGE, known_types
from hktrack_ros.media.bags.writer import BagWriter
from hktrack_ros.media.inputs import open_source
from hktrack_ros.media.messages import Messages
from hktrack_ros.media.outputs import image_message
from hktrack_ros.tracking import InputError

COUNT, START, DELAY = 24, 1_700_000_000_123_456_789, 5_000_000
PICTURES = np.random.default_rng(0).integers(1, 255, (COUNT, 200, 240, 3), np.uint8)
STAMPS = [START + index * 33_333_333 for index in range(COUNT)]
KINDS = (
    "mcap",
    "mcap-storage",
    "mcap-file",
    "sqlite3",
    "sqlite3-message",
    "sqlite3-file",
    "ros1",
    "ros1-lz4",
    "ros1-bz2",
)


def message(index, stamp=None):
    header = Messages(known_types().types.__getitem__).header(STAMPS[index] if stamp is None else stamp, "eye")
    return image_message(header, PICTURES[index])


def record(path, kind, indices=range(COUNT)):
    """Write with rosbags itself, and return the bag and its storage file."""
    storage, _, compression = kind.partition("-")
    if storage == "ros1":
        writer, types = rosbag1.Writer(path := path.with_suffix(".bag")), get_typestore(Stores.ROS1_NOETIC)
        if compression:
            writer.set_compression(writer.CompressionFormat[compression.upper()])
    else:
        writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
        writer.set_compression(rosbag2.CompressionMode[compression.upper() or "NONE"], rosbag2.CompressionFormat.ZSTD)
        types = known_types()
    with writer:
        connection = writer.add_connection("/camera", IMAGE, typestore=types)
        for index in indices:
            data = known_types().serialize_cdr(message(index), IMAGE)
            data = known_types().cdr_to_ros1(data, IMAGE) if storage == "ros1" else data
            writer.write(connection, STAMPS[index] + DELAY, data)
    return path, path if path.is_file() else next(path.glob(f"{path.name}.*"))


def frames_read(path):
    """How many frames a bag gives, each checked against what was recorded."""
    shots = list(open_source(path))
    assert [shot.nanoseconds for shot in shots] == STAMPS[: len(shots)]
    assert all((shot.pixels() == picture).all() for shot, picture in zip(shots, PICTURES, strict=False))
    return len(shots)


@pytest.mark.parametrize("kind", KINDS)
def test_whole_and_cut_short(tmp_path, caplog, kind):
    bag, file = record(tmp_path / "run", kind)
    assert frames_read(bag) == COUNT
    assert not caplog.text
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 3 // 4])
    if bag.is_dir():
        (bag / "metadata.yaml").unlink()
        file.rename(file.with_name(file.name.replace("run", "run_0")))
    assert 15 <= frames_read(bag) <= 18
    assert "cut short" in caplog.text


@pytest.fixture(scope="module", params=["mcap", "sqlite3", "ros1"])
def small_file(request, tmp_path_factory):
    file = record(tmp_path_factory.mktemp("bag") / "run", request.param, range(3))[1]
    return file, shutil.copy(file, file.with_name("whole"))


@given(share=st.integers(0, 9999))
def test_a_cut_anywhere_gives_whole_frames_or_an_error(small_file, share):
    file, content = small_file[0], small_file[1].read_bytes()
    file.write_bytes(content[: len(content) * share // 10000])
    try:
        assert frames_read(file) >= 1
    except InputError as error:
        assert file.name in str(error) and share < 7000


@pytest.mark.parametrize("kind", ["mcap", "sqlite3", "ros1"])
def test_a_split_bag_is_read_in_the_order_of_its_numbers(tmp_path, kind):
    (tmp_path / "run").mkdir()
    for part in range(12):
        file = record(tmp_path / f"part{part}", kind, range(2 * part, 2 * part + 2))[1]
        file.rename(tmp_path / "run" / f"run_{part}{file.suffix}")
    assert frames_read(tmp_path / "run") == COUNT


def test_a_missing_part_is_named(tmp_path, caplog):
    bag, _ = record(tmp_path / "run", "mcap")
    metadata = bag / "metadata.yaml"
    metadata.write_text(metadata.read_text().replace("  - run.mcap", "  - gone.mcap\n  - run.mcap"))
    assert not Bag(bag).only_lacks_its_end
    assert "lacks gone.mcap" in caplog.text


def test_messages_left_in_a_write_ahead_log_are_read_and_the_bag_is_untouched(tmp_path):
    _, file = record(tmp_path / "run", "sqlite3", range(2))
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA journal_mode=WAL")
        data = bytes(known_types().serialize_cdr(message(2), IMAGE))
        database.execute("INSERT INTO messages (topic_id, timestamp, data) VALUES (1, ?, ?)", (STAMPS[2] + DELAY, data))
        database.commit()
        crashed = shutil.copytree(file.parent, tmp_path / "crashed")
    before = {path: path.read_bytes() for path in crashed.iterdir()}
    assert frames_read(crashed) == 3
    assert before == {path: path.read_bytes() for path in crashed.iterdir()}


def test_several_image_topics_are_listed(tmp_path):
    with BagWriter(tmp_path / "two.mcap") as bag:
        bag.write("/left", START, message(0))
        bag.write("/right", START, message(1))
    with pytest.raises(InputError, match=r"(?s)--topic.*/left .*1 messages.*/right"):
        list(BagImages(bag.path))
    assert [shot.nanoseconds for shot in BagImages(bag.path, "right")] == [STAMPS[1]]


def test_a_malformed_frame_keeps_its_place_and_an_empty_header_takes_the_time_of_recording(tmp_path, caplog):
    broken = message(1)
    broken.data = broken.data[:100]
    with BagWriter(tmp_path / "bad.db3") as bag:
        for stamp, image in zip(STAMPS, (message(0), broken, message(2, stamp=0)), strict=False):
            bag.write("/camera", stamp, image)
    assert [(shot.nanoseconds, shot.damaged) for shot in BagImages(bag.path)] == [
        (STAMPS[0], False),
        (STAMPS[1], True),
        (STAMPS[2], False),
    ]
    assert "frame 1 of /camera" in caplog.text


def test_a_ros1_message_becomes_what_a_ros2_publisher_sends(tmp_path):
    (only,) = Bag(record(tmp_path / "old", "ros1", [0])[0]).records()
    assert only.cdr() == bytes(known_types().serialize_cdr(message(0), IMAGE))
    assert only.nanoseconds == STAMPS[0] + DELAY


def test_a_real_robots_bags_decode_and_agree(data):
    raw, compressed = (Bag(data / "bags" / f"cras_{kind}.bag") for kind in ("raw", "compressed"))
    cameras = [name for name in raw.topics if "depth" not in name]
    assert len(cameras) == 3
    for name in raw.topics:
        (shot,) = BagImages(raw.path, name)
        assert shot.pixels().std() > 5
        if name in cameras:
            (packed,) = BagImages(compressed.path, f"{name}/compressed")
            errors = packed.pixels().astype(int) - shot.pixels()
            assert np.abs(errors).mean() < 6 and np.abs(errors.mean(axis=(0, 1))).max() < 1  # JPEG, but no swap


def test_an_uncompressed_mcap_file_is_read_as_rosbags_reads_it(tmp_path):
    with BagWriter(tmp_path / "shuffled.mcap") as bag:
        for index in np.random.default_rng(0).permutation(COUNT):
            bag.write(f"/eye_{index % 3}", STAMPS[index], message(index))
    with rosbag2.Reader(bag.path) as reader:
        assert len(reader.storage.chunks) > 1 and is_plain(bag.path, reader.storage.chunks)
        expected = [(connection.topic, time, data) for connection, time, data in reader.messages()]
    found = [(one.topic.name, one.nanoseconds, one.data) for one in Bag(bag.path).records(["/eye_0", "/eye_2"])]
    assert found == [row for row in expected if row[0] != "/eye_1"] and len(found) == 2 * COUNT // 3
