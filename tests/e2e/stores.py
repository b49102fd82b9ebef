"""Helpers for the tests of the store as a file."""

import gzip
import os
import subprocess

from harness import FIXTURES, PROFKIT

RECURSION = FIXTURES / "cases/recursion.folded"
CPU = FIXTURES / "corpus/pprof/postroom-cpu.pb.gz"
HEAPTRACK = FIXTURES / "corpus/heaptrack/pantry.heaptrack.zst"
WIDE = "".join(f"main;group{i % 100};function{i} {i}\n" for i in range(20_000))
RELEASED = gzip.decompress((FIXTURES / "compat/v1.db.gz").read_bytes())
PAGE = 8192


def shell(pk, query, store=None):
    """The lines that the stock sqlite3 shell prints."""
    command = ["sqlite3", store or pk.store, query]
    return subprocess.run(command, cwd=pk.folder, capture_output=True, text=True, check=True).stdout.splitlines()


def start(pk, *args, **options):
    return subprocess.Popen(
        [PROFKIT, *map(str, args)], cwd=pk.folder, env=pk.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options
    )


def put(pk, content):
    """Makes the store hold just these bytes."""
    for file in pk.store.parent.glob("profkit.db*"):
        file.unlink()
    pk.store.write_bytes(content)


def names(pk, *args):
    return [run["name"] for run in pk.json("runs", *args)["runs"]]


def as_stranger():
    """Root may write anywhere, so it reads as nobody."""
    return {"user": 65534, "group": 65534} if os.geteuid() == 0 else {}
