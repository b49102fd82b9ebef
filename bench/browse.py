#!/usr/bin/env python3
"""How soon the terminal browser opens and answers keys on the large profile, beside one `top`."""

import os
import pty
import select
import statistics
import subprocess
import termios
import time
from pathlib import Path

from harness import PROFKIT, print_table, run, scratch, synthetic_profile, verdict

ROUNDS = 7
QUIET_S = 0.5
# In the order pressed. A pane's first visit builds its report.
KEYS = {
    "move": "j",
    "last row": "G",
    "search": "/_12\n",
    "sort": "s",
    "callers": "\n",
    "tree": "2",
    "search in the tree": "n",
    "inverted tree": "3",
    "icicle": "4",
    "table": "1",
    "focus": "f",
    "back": "u",
    "hide": "x",
    "group": "rj\n",
}


def last_output(terminal: int, start: float) -> float:
    """Seconds from `start` to the last byte before the screen rests."""
    last = start
    while select.select([terminal], [], [], QUIET_S)[0]:
        os.read(terminal, 1 << 16)
        last = time.perf_counter()
    return last - start


def session(store: Path) -> dict[str, float]:
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (24, 80))
    start = time.perf_counter()
    command = ["setsid", "--ctty", str(PROFKIT), "browse", f"--db={store}"]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, env=os.environ | {"TERM": "xterm"}) as child:
        times = {"open": last_output(ours, start)}
        for name, keys in KEYS.items():
            start = time.perf_counter()
            os.write(ours, keys.encode())
            times[name] = last_output(ours, start)
        os.write(ours, b"q")
    assert child.returncode == 0 and all(times.values()), times
    os.close(ours)
    os.close(theirs)
    return times


def main() -> None:
    with scratch() as folder:
        store = Path(folder) / "bench.db"
        run([PROFKIT, "import", synthetic_profile()[1], "--db", store])
        rounds = [{"top": run([PROFKIT, "top", "--db", store]).wall_s} | session(store) for _ in range(ROUNDS)]
    times = {name: statistics.median(one[name] for one in rounds) for name in rounds[0]}
    top, rows = times.pop("top"), []
    for name, seconds in times.items():
        most = 2 if name == "open" else 1
        rows.append(
            [name, f"{seconds * 1000:.0f} ms", f"{seconds / top:.2f}", f"{most}: {verdict(seconds <= most * top)}"]
        )
    print_table(["Step", "Time", f"Of `top` ({top * 1000:.0f} ms)", "Target"], rows)


if __name__ == "__main__":
    main()
