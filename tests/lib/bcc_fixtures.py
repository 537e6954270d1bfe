"""Fixtures for the BCC tools' tests, which import them by name."""

import pytest
from bcc import Lab


@pytest.fixture(name="lab")
def lab_fixture():
    lab = Lab()
    with lab.exits:
        yield lab
