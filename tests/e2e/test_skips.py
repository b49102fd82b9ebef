"""The guard in conftest.py, which keeps tests from being switched off unseen."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "body, in_ci, status",
    [
        ("def test_a(): pytest.skip('listed')", True, 0),
        ("def test_a(): pytest.skip('another reason')", True, 1),
        ("def test_b(): pytest.skip('listed')", True, 1),
        ("@pytest.mark.skipif(True, reason='no tool')\ndef test_a(): pass", True, 1),
        ("pytest.importorskip('no_such_module')", True, 2),
        ("def test_b(): pytest.skip('no tool')", False, 0),
    ],
)
def test_in_ci_only_a_listed_skip_passes(tmp_path, body, in_ci, status):
    (tmp_path / "harness.py").symlink_to(Path(__file__).with_name("harness.py"))
    shutil.copy(Path(__file__).with_name("conftest.py"), tmp_path)
    (tmp_path / "skips.tsv").write_text("test\tbuilds\treason\n*::test_a\tall\tlisted\n")
    (tmp_path / "test_x.py").write_text(f"import pytest\n{body}\n")
    env = os.environ | {"CI": "true" if in_ci else ""}
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == status, done.stdout
    assert ("skips.tsv does not list" in done.stdout) == bool(status)
