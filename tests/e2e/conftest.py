import pytest
from harness import Profkit


@pytest.fixture
def pk(tmp_path):
    return Profkit(tmp_path)
