"""The builds of CPython that the tests run. scripts/install-pythons fetches those that are missing."""

import os
from pathlib import Path

import pytest
from harness import PROGRAMS, ROOT

SYSTEM = "/usr/bin/python3"  # Debian's: stripped, and with no libpython
WORK = PROGRAMS / "python_work.py"
PYENV = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv")) / "versions"


def find_python(version):
    """A parameter for a test, which is skipped if that version is missing."""
    found = [*PYENV.glob(f"{version}.*[0-9]/bin/python"), *ROOT.glob(f"build/pythons/{version}/bin/python")]
    missing = pytest.mark.skipif(not found, reason="this version of Python is not installed")
    return pytest.param(found[0] if found else None, id=version, marks=missing)


def pythons(*minors):
    versions = [pytest.param(SYSTEM, id="system"), *(find_python(f"3.{minor}") for minor in minors)]
    return pytest.mark.parametrize("python", versions)


each_python = pythons(*range(9, 15))


def stacks(pk, measure, *options):
    """Pairs of a list of frames, outermost first, and a weight."""
    lines = pk("export", "--format=folded", f"--by={measure}", *options).stdout.splitlines()
    return [(line.rpartition(" ")[0].split(";"), float(line.rpartition(" ")[2])) for line in lines]


def line_of(text):
    """FILE:LINE of the line of python_work.py that holds `text`."""
    (number,) = [number for number, line in enumerate(WORK.read_text().splitlines(), 1) if text in line]
    return f"{WORK}:{number}"
