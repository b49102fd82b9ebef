"""Shared by the tests that record programs."""

import functools
import struct
import subprocess
import tempfile
from pathlib import Path

from harness import BUILD, PROGRAMS, compile_program

PRELOAD = BUILD / "libprofkit-preload.so"
_built = tempfile.TemporaryDirectory()


@functools.cache
def program(source, name, *flags):
    """Builds one of tests/programs, once. Symbols are bound at load, since binding lazily takes much stack."""
    return compile_program(PROGRAMS / source, Path(_built.name) / name, "-Wl,-z,now", *flags)


def truth():
    return program("sampler_truth.c", "truth")


def record(pk, *args, **options):
    """Records a scenario, which must get to its end."""
    done = pk("record", *args, **options)
    assert done.stdout.endswith("done\n"), done.stderr
    return done


def cum(pk, measure, *args):
    return {name: row["cum"] for name, row in pk.top(f"--by={measure}", *args)["rows"].items()}


def own(pk, measure, *args):
    return {name: row["self"] for name, row in pk.top(f"--by={measure}", *args)["rows"].items() if row["self"]}


def notes(pk, *args):
    return " ".join(pk.top(*args)["notes"])


def looks_asked(path):
    """How often the program waited for `record`, which itself rings once to end its thread."""
    return struct.unpack_from("<I", path.read_bytes(), 144)[0] - 1


def symbols(library, *flags):
    listing = subprocess.run(["nm", "-D", *flags, library], capture_output=True, text=True, check=True).stdout
    return {line.split()[-1].split("@")[0] for line in listing.splitlines()}
