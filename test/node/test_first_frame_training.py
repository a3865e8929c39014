"""TFnet's real training inside the node."""

import pytest
from rig import SCENE, ids, on_target

from hktrack_ros.media.messages import box_of


@pytest.fixture
def training(unconfigured):
    """A rig whose only target has minutes of training ahead."""
    unconfigured.start(tracker="tfnet", training_steps=10000, initial_box=list(SCENE.box(0)))
    unconfigured.send(SCENE.image(0))
    unconfigured.wait_for(lambda: unconfigured.at("status"), "a status")
    return unconfigured


def test_the_status_shows_it_and_clearing_cancels_it(training):
    rig = training
    rig.send(SCENE.image(1))
    assert [target.state for target in rig.status().targets] == ["initializing"] and not rig.got["detection"]
    rig.set_parameters({"training_steps": 20})
    assert rig.clear().success
    id = rig.pick(2)  # targets train one after another, so this one starts only if the first has stopped
    assert on_target(rig.follow([3]), [3]) and ids(rig.at("status")) == [id]


def test_transitions_go_through_meanwhile(training):
    rig = training
    rig.take_down()
    rig.start(training_steps=20)
    assert on_target(rig.follow(range(3)), range(3))


def test_it_then_catches_up_with_the_frames_that_came(unconfigured):
    rig = unconfigured
    rig.start(tracker="tfnet", training_steps=200, initial_box=list(SCENE.box(0)))
    for index in range(20):
        rig.send(SCENE.image(index))
        rig.pause(0.01)
    target = rig.status(lambda status: status.targets[0].state != "initializing").targets[0]
    assert target.state == "tracking" and on_target([box_of(target.bbox)], [19])
    assert SCENE.box(0).iou(SCENE.box(19)) == 0


def test_ctrl_c_ends_it_cleanly(new_rig):
    rig = new_rig("-p", "tracker:=tfnet", "-p", "training_steps:=10000")
    rig.attach()
    rig.select(SCENE.box(0))
    rig.send(SCENE.image(0))
    rig.wait_for(lambda: rig.at("status"), "a status")
    assert rig.process.stop() == 0 and "Traceback" not in rig.log()
