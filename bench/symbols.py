"""Resolving addresses beside addr2line, and a gperftools profile to `top` beside google-pprof.

Needs libc6-dbg, binutils, google-perftools and sqlite3.
"""

import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

from harness import PROFKIT, ROOT, Command, Cost, alternate, print_table, run, scratch, verdict

ADDRESSES = 10_000
ROUNDS = 31  # runs this short vary by a quarter on a shared host
BASE = 0x7F0000000000


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def library(name: str) -> Path:
    return Path(output("cc", f"-print-file-name={name}").strip()).resolve()


def row(work: str, peer: str, costs: dict[str, Cost], target: float) -> list[str]:
    ratio = costs["peer"].wall_s / costs["profkit"].wall_s
    times = [f"{costs[name].wall_s * 1000:.0f} ms" for name in ("profkit", "peer")]
    return [work, times[0], f"{peer}: {times[1]}", f"{ratio:.1f}x", f"{target:g}x", verdict(ratio >= target)]


def libc_addresses(folder: Path) -> list[str]:
    """Addresses spread over all of libc, so that nearly every unit is read. profkit also rolls them up."""
    libc = library("libc.so.6")
    text = re.search(r"\.text +\w+ +(\w+) (\w+) (\w+)", output("readelf", "-SW", libc))
    assert text
    start, offset, size = (int(field, 16) for field in text.groups())
    addresses = [start + size * n // ADDRESSES for n in range(ADDRESSES)]
    words = [0, 3, 0, 10_000, 0, *(word for address in addresses for word in (1, 1, BASE + address)), 0, 1, 0]
    maps = f"{BASE + start:x}-{BASE + start + size:x} r-xp {offset:x} 00:00 1 {libc}\n"
    profile, listing = folder / "libc.prof", folder / "addresses.txt"
    profile.write_bytes(struct.pack(f"={len(words)}Q", *words) + maps.encode())
    listing.write_text("".join(f"{address:#x}\n" for address in addresses))
    if "malloc.c" not in output(PROFKIT, "top", profile, "--group=file", "--limit=0"):
        sys.exit("libc has no debug information: install libc6-dbg")
    costs = alternate(
        {
            "profkit": lambda: run([PROFKIT, "top", profile]),
            "peer": lambda: run(["addr2line", "-fi", "-e", libc], stdin=listing),
        },
        ROUNDS,
    )
    return row(f"{ADDRESSES:,} addresses in libc", "addr2line -fi", costs, 1)


def gperftools_top(folder: Path, work: str, command: Command, stdin: Path | None = None) -> list[str]:
    profile = folder / "cpu.prof"
    run(["env", f"LD_PRELOAD={library('libprofiler.so.0')}", f"CPUPROFILE={profile}", *command], stdin=stdin)
    costs = alternate(
        {
            "profkit": lambda: run([PROFKIT, "top", profile]),
            "peer": lambda: run(["google-pprof", "--text", command[0], profile]),
        },
        ROUNDS,
    )
    return row(f"gperftools profile of {work} to `top`", "google-pprof --text", costs, 10)


def main() -> None:
    inputs = ROOT / "bench" / "inputs"
    with scratch() as name:
        folder = Path(name)
        run(["cc", "-O2", "-g", "-pthread", inputs / "churn.c", "-o", folder / "churn"])
        sqlite = shutil.which("sqlite3") or sys.exit("sqlite3 is not installed")
        rows = [
            libc_addresses(folder),
            gperftools_top(folder, "sqlite3", [sqlite, ":memory:"], inputs / "workload.sql"),
            gperftools_top(folder, "churn", [folder / "churn", "2", "10"]),
        ]
    print_table(["Work", "profkit", "Peer", "Faster by", "Target", ""], rows)


if __name__ == "__main__":
    main()
