import os
import signal
from pathlib import Path

import cv2
import pytest
from hypothesis import settings

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("repeatable")
cv2.setNumThreads(1)
# A shell's background job ignores Ctrl-C, and would pass that on to the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data() -> Path:
    """The folder of labelled sequences, bags and peers' weights that HKTRACK_TEST_DATA names."""
    folder = os.environ.get("HKTRACK_TEST_DATA")
    if not folder:
        pytest.skip("HKTRACK_TEST_DATA does not name a folder of real data")
    assert Path(folder).is_dir(), f"HKTRACK_TEST_DATA names {folder}, which is not a folder"
    return Path(folder).resolve()
