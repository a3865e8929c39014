"""A long run of the real node: half of the frames in one activation, then half spread over lifecycle cycles.

PYTHONPATH=test:$PYTHONPATH python test/node/soak.py
"""

import argparse
from contextlib import closing
from typing import NamedTuple

import camera_messages
from rig import PERIOD, SCENE, NodeProcess, Rig

from hktrack_ros.node.main import run

WALK = [*range(24), *range(24, 0, -1)]  # there and back, so that it repeats without a jump
SETTINGS = {"buffer_megabytes": 8}  # full at once, so that the buffer's size does not follow the frame rate


class Sample(NamedTuple):
    frames: int
    tracked: int
    threads: int
    files: int
    megabytes: float


class Soak:
    def __init__(self, rig):
        self.rig, self.frames, self.tracked, self.changes = rig, 0, 0, 0
        self._images = [rig.image(camera_messages.image(SCENE.image(index))) for index in WALK]
        for subscription in list(rig.node.subscriptions):  # each message costs this process as much as the node
            if not subscription.topic_name.endswith("status"):
                rig.node.destroy_subscription(subscription)

    def one_activation(self, stretches, frames, changes):
        self.rig.start(**SETTINGS)
        for _ in range(stretches):
            yield self._stretch(frames, changes)
        self.rig.take_down()

    def cycles(self, count, frames, changes):
        for _ in range(count):
            yield from self.one_activation(1, frames, changes)

    def _stretch(self, frames, changes):
        for _ in range(changes):
            self._frame()
            self._change_targets()
            for _ in range(frames // changes - 1):
                self._frame()
        return Sample(self.frames, self.tracked, *self.rig.process.resources())

    def _frame(self):
        rig, image = self.rig, self._images[self.frames % len(WALK)]
        rig.now += PERIOD
        image.header = rig.header()
        rig.got.get("status", []).clear()
        rig.camera.publish(image)
        rig.wait_for(lambda: rig.at("status"), "a status")
        self.frames += 1
        self.tracked += any(target.state == "tracking" for target in rig.at("status").targets)

    def _change_targets(self):
        """In turn: replace all, restart under the same id, add another and clear it, clear all and select."""
        rig, index, turn = self.rig, WALK[(self.frames - 1) % len(WALK)], self.changes % 4
        if turn == 2:
            assert rig.clear(rig.select(SCENE.look_alike_box(index)).id).success
        elif turn == 3:
            assert rig.clear().success
        assert rig.select(SCENE.box(index), id="robot", replace_all=turn == 0).success
        self.changes += 1


def main(held):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cycles", type=int, default=500, help="each brings 400 frames and 4 target changes")
    cycles = parser.parse_args().cycles
    process = held.enter_context(closing(NodeProcess("-p", "autostart:=false")))
    soak = Soak(held.enter_context(closing(Rig(process))))
    for name, phase in (("one activation", soak.one_activation), ("cycles", soak.cycles)):
        for number, sample in enumerate(phase(cycles, 200, 2), 1):
            if number % max(cycles // 10, 1) == 0:
                print(f"{name} {number}: {sample}", flush=True)
    print(f"{soak.frames} frames, {cycles} cycles, {soak.changes} target changes; exit code {process.stop()}")
    print(f"{process.log().count('Traceback')} tracebacks in the node's log")


if __name__ == "__main__":
    run("__main__", camera=True)
