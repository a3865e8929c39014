import json
import shutil

import pytest

from hktrack_ros.configuration import read_config

OUT = ("--report", "out", "--jobs", "1")
SEARCH = ("--set", "max_rate=1", "--search", "max_rate=0,3")


def test_the_best_is_a_node_file_and_is_scored_on_unseen_sequences(hktrack, clips, tmp_path):
    (tmp_path / "robot.yaml").write_text("/**:\n  ros__parameters:\n    autostart: false\n")
    result = hktrack("sweep", clips, *OUT, "--config", "robot.yaml", *SEARCH)
    sweep, best = json.loads((tmp_path / "out/sweep.json").read_text()), read_config(tmp_path / "out/best.yaml")
    assert (best["max_rate"], best["autostart"]) == (0.0, False)
    assert (sweep["tuned_on"], sweep["checked_on"]) == (["clips/a", "clips/c"], ["clips/b", "clips/d"])
    assert sweep["check"]["gain"]["mean"] > 0.1 and f"{sweep['check']['best']:.3f}" in result.out
    hktrack("evaluate", clips, "--half", "check", "--config", "out/best.yaml", "--report", "again", "--jobs", "1")
    (figures,) = json.loads((tmp_path / "again/scores.json").read_text()).values()
    assert figures["auc"] == pytest.approx(sweep["check"]["best"])
    assert "is an input" in hktrack("sweep", clips, *OUT, "--config", "out/best.yaml", code=2).err


def test_the_default_search_resumes_and_survives_a_bad_sequence(hktrack, clips, tmp_path):
    shutil.copytree(clips, tmp_path / "clips")
    (tmp_path / "clips/a/groundtruth.txt").write_text("1,2,3\n")

    def sweep():
        assert "groundtruth.txt, line 1" in hktrack("sweep", "clips", *OUT, "--trials", "4", code=1).err
        runs = {file: file.stat().st_mtime_ns for file in (tmp_path / "out/cache").iterdir()}
        return json.loads((tmp_path / "out/sweep.json").read_text()), runs

    first = sweep()
    assert first == sweep()
    assert len(first[0]["trials"]) == 5 and first[0]["tuned_on"] == ["clips/c"]
    assert {"lambda", "kernel_size", "template_update_rate"} < read_config(tmp_path / "out/best.yaml").keys()


def test_a_single_bag_is_split_in_time(hktrack, clips):
    hktrack("bag", clips / "a", "a.mcap")
    result = hktrack("sweep", "a.mcap", *OUT, *SEARCH)
    assert "later half in time" in result.out
    assert result.scores["best"]["frames"] == 10 and result.scores["best"]["auc"] > 0.6
