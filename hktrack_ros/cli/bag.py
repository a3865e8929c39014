"""hktrack bag"""

from __future__ import annotations

import argparse
import math
import shutil
from pathlib import Path
from typing import Any

import cv2
from tqdm import tqdm

from hktrack_ros.cli import datasets
from hktrack_ros.cli.safety import uninterrupted
from hktrack_ros.evaluation.datasets import find_sequences
from hktrack_ros.media.bags.records import COMPRESSED_IMAGE, known_types
from hktrack_ros.media.bags.writer import STORAGES, BagWriter
from hktrack_ros.media.messages import Messages
from hktrack_ros.media.outputs import image_message
from hktrack_ros.tracking import Box, InputError, Result, State
from hktrack_ros.tracking.frame import Pixels

_IMAGES, _LABELS = "/image", "/labels"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sequence", type=Path, metavar="SEQUENCE", help="a labelled video, folder of images or bag")
    parser.add_argument("output", type=Path, metavar="OUTPUT", help="a new .mcap file, .db3 file or folder")
    parser.add_argument("--storage", choices=STORAGES, default="mcap", help="of a folder (default: mcap)")
    parser.add_argument(
        "--encoding", choices=("bgr8", "png", "jpeg"), default="bgr8", help="default: bgr8, raw; only jpeg loses detail"
    )
    datasets.add_reading(parser)


def run(arguments: argparse.Namespace) -> None:
    sequence, *others = find_sequences(arguments.sequence, reading=datasets.reading_from(arguments))
    if others:
        raise InputError(f"{arguments.sequence} holds {len(others) + 1} sequences; name one, or give its --labels")
    messages = Messages(known_types().types.__getitem__)
    topic = _IMAGES if arguments.encoding == "bgr8" else f"{_IMAGES}/compressed"
    bag, boxes = BagWriter(arguments.output, arguments.storage), []
    try:
        with bag:
            for shot, box in tqdm(sequence.labelled_shots(), total=sequence.frames.count(), unit="frame", disable=None):
                if shot.damaged:
                    continue
                stamp = sequence.frames.epoch + shot.nanoseconds
                header = messages.header(stamp, shot.frame_id)
                labels = [] if math.isnan(box[0]) else [_as_result(Box(*box))]
                image = _image(header, shot.pixels(), arguments.encoding)
                with uninterrupted():  # the label first: a bag cut short then has one for each of its frames
                    bag.write(_LABELS, stamp, messages.detections(header, labels))
                    bag.write(topic, stamp, image)
                boxes.append(box)
    except InputError:  # its labels would be on the wrong frames
        shutil.rmtree(bag.path) if bag.path.is_dir() else bag.path.unlink()
        raise
    print(f"{bag.path}: {len(boxes)} frames on {topic}, their boxes on {_LABELS}")
    if boxes and not math.isnan(boxes[0][0]):
        print("first box:", ",".join(f"{value:.10g}" for value in boxes[0]))


def _as_result(box: Box) -> Result:
    return Result("1", "", box, 1.0, State.TRACKING, velocity=(0.0, 0.0), prediction=box.centre, spread=0.0)


def _image(header: Any, pixels: Pixels, encoding: str) -> Any:
    if encoding == "bgr8":
        return image_message(header, pixels)
    data = cv2.imencode(f".{encoding}", pixels)[1].ravel()
    return known_types().types[COMPRESSED_IMAGE](header, f"bgr8; {encoding} compressed bgr8", data)
