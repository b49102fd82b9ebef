"""Python's frames are those of its own `traceback`, on every version."""

import json
import re

import pytest
from harness import PROGRAMS
from pythons import each_python, stacks


@each_python
@pytest.mark.parametrize("heap", ["exact", "16K"])
def test_stacks_are_those_of_traceback(pk, python, heap):
    command = [python, PROGRAMS / "python_places.py"]
    expected = json.loads(pk("record", f"--heap={heap}", "--max-depth=1000", "--", *command).stdout)
    found = {
        str(int(size) // 1000 * 1000): [frame for frame in frames if re.search(r"(\.py|>):\d+$", frame)]
        for frames, size in stacks(pk, "bytes", "--group=line", "--min-size=900000")
    }
    assert len(expected) > 30
    assert {size: found.get(size) for size in expected} == expected
