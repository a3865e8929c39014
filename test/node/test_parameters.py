import numpy as np
import pytest
from rig import SCENE

# isort: split
from rcl_interfaces.srv import DescribeParameters

from hktrack_ros.configuration import NodeSettings
from hktrack_ros.tracking import InputError

CHANGES = {
    "lambda": 8,
    "kernel_size": 101,
    "template_update_rate": 0.6,
    "object_update_rate": 0.9,
    "background_update_rate": 0.9,
}


def test_each_live_setting_changes_the_output(rig):
    def run(values):
        before = {name: rig.parameter(name) for name in values}
        rig.pick(20)
        rig.follow([21])
        rig.set_parameters(values)
        targets = [rig.show(SCENE.image(index)).targets[0] for index in range(22, 42)]
        rig.set_parameters(before)
        return np.array([(one.bbox.center.position.x, one.bbox.size_x, one.confidence) for one in targets])

    usual = run({})
    assert np.abs(run({}) - usual).max() < 1e-6
    for name, value in CHANGES.items():
        assert np.abs(run({name: value}) - usual).max() > 1e-4, name


def test_max_rate_skips_frames_by_their_stamps(rig):
    rig.set_parameters({"max_rate": 10})
    for index in range(31):
        rig.send(SCENE.image(index))
        rig.pause(0.01)
    rig.set_parameters({"max_rate": 0})
    status = rig.show(SCENE.image(31))
    assert 3 <= len(rig.got["detections"]) <= 13
    assert status.skipped_frames == status.received_frames - len(rig.got["detections"])


def test_a_bad_value_is_refused_with_the_reason_and_changes_nothing(rig):
    before = {name: rig.parameter(name) for name in NodeSettings.rows()}
    for values, reason in [
        ({"lambda": -1.0}, "lambda must be between"),
        ({"lambda": float("nan")}, "lambda must be a number"),
        ({"lambda": [1.0, 2.0]}, "lambda must be a number"),
        ({"lambda": None}, "lambda must be a number"),
        ({"lambda": 3.0, "kernel_size": 4}, "kernel_size must be odd"),
        ({"lamda": 3.0}, "did you mean 'lambda'"),
        ({"lambda_": 3.0}, "did you mean 'lambda'"),
        ({"threads": 2}, "clean the node up"),
    ]:
        with pytest.raises(InputError, match=reason):
            rig.set_parameters(values)
    assert {name: rig.parameter(name) for name in before} == before


def test_every_setting_is_a_described_parameter(unconfigured):
    rows = NodeSettings.rows()
    descriptors = unconfigured.call(DescribeParameters, "describe_parameters", names=list(rows)).descriptors
    assert [one.description for one in descriptors] == [row.description for row in rows.values()]
