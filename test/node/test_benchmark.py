import json
import subprocess

import pytest
from rig import executable


@pytest.mark.parametrize("with_nano", [False, True])
def test_the_node_is_timed_beside_its_baselines(ros, tmp_path, request, with_nano):
    options = ["--through=node", "--tracker=fusion", "--frames=3", "--output=speed.json", "--cases", "jpeg", "lost"]
    options += ["yuyv", f"--peer-weights={request.getfixturevalue('data')}/peers"] if with_nano else ["debug", "others"]
    command = [executable("tracker_node").parents[2] / "bin/hktrack", "benchmark", *options]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False, cwd=tmp_path)
    assert ended.returncode == 0 and "Traceback" not in ended.stderr, ended.stderr
    figures = json.loads((tmp_path / "speed.json").read_text())["node"]
    assert {name: row["tracked"] for name, row in figures["jpeg"].items()} == dict.fromkeys(
        ["echo", "fusion", *["nano"] * with_nano], 1
    )
    assert figures["lost"]["fusion"]["tracked"] == 0
    assert 0 < figures["jpeg"]["fusion"]["step_ms"] < figures["jpeg"]["fusion"]["median_ms"]
    assert with_nano or (figures["overload"]["fusion"]["load"] > 0 and "core_percent" in figures["idle"]["fusion"])
