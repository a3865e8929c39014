from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hktrack_ros.configuration import read_config
from hktrack_ros.tracking import InputError, Settings
from hktrack_ros.tracking.settings import TRACKERS

CONFIG = Path(__file__).parents[2] / "config"


@pytest.mark.parametrize("value", [1, 1.0, "1", " 1.0 ", "1e0"])
def test_a_number_may_be_written_in_any_usual_way(value):
    settings = Settings.from_values({"lambda": value, "kernel_size": value})
    assert (repr(settings.lambda_), repr(settings.kernel_size)) == ("1.0", "1")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"lamda": 1}, "did you mean 'lambda'"),
        ({"lambda": 0}, "between 0.01 and 100"),
        ({"lambda": True}, "must be a number"),
        ({"lambda": "nan"}, "must be a number"),
        ({"kernel_size": 8}, "must be odd"),
        ({"kernel_size": 2.5}, "whole number"),
        ({"use_colour": "maybe"}, "true or false"),
        ({"tracker": "kcf"}, "one of"),
    ],
)
def test_a_bad_setting_is_refused_with_its_cause(values, cause):
    with pytest.raises(InputError, match=cause):
        Settings.from_values(values)


@given(st.sampled_from(list(Settings.rows())), st.none() | st.booleans() | st.integers() | st.floats() | st.text())
def test_any_value_is_taken_in_the_settings_type_or_refused_by_name(name, value):
    try:
        taken = Settings.from_values({name: value}).values()[name]
    except InputError as error:
        assert name in str(error)
    else:
        assert type(taken) is type(Settings.row(name).default)


def test_only_live_settings_change():
    settings = Settings.from_values({})
    assert settings.changed({"lambda": 3, "threads": settings.threads}).lambda_ == 3
    with pytest.raises(InputError, match="threads cannot change"):
        settings.changed({"lambda": 3, "threads": 7})


@pytest.mark.parametrize("tracker", TRACKERS)
def test_each_trackers_file_in_config_holds_its_defaults(tracker):
    assert Settings.from_values(read_config(CONFIG / f"{tracker}.yaml")) == Settings.from_values({"tracker": tracker})
