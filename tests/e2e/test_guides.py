"""The commands of docs/guide-*.md, run as printed, name the culprit that each example program was given."""

import contextlib
import os
import re
import signal
import subprocess

from harness import BUILD, ROOT


def follow(pk, guide):
    """Runs a guide's `sh` blocks in one shell. Returns a function that gives the output of the block with some text."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / guide).read_text(), re.DOTALL)
    script = "".join(f"{{\n{block}}} >block-{i}.txt\n" for i, block in enumerate(blocks)) + "wait\n"
    (pk.folder / "tests").symlink_to(ROOT / "tests")
    env = pk.env | {"PATH": f"{BUILD}:{os.environ['PATH']}"}
    with subprocess.Popen(
        ["sh", "-eu", "-c", script], cwd=pk.folder, env=env, stdin=subprocess.DEVNULL, start_new_session=True
    ) as shell:
        try:
            assert shell.wait(timeout=240) == 0
        finally:
            # A step that fails must not leave the server running.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)

    def output(text):
        (index,) = (i for i, block in enumerate(blocks) if text in block)
        return (pk.folder / f"block-{index}.txt").read_text()

    return output


def rows(table):
    """The last column of the rows that show a share."""
    return [line.split()[-1] for line in table.splitlines() if re.search(r"\d%  ", line)]


def test_the_leak_guide_finds_the_lost_sessions_and_not_the_larger_table(pk):
    output = follow(pk, "guide-leak.md")
    assert rows(output("--group=memory"))[:2] == ["mapping", "heap"]
    assert rows(output("--limit=4"))[:2] == ["build_index", "load_routes"]
    assert "open_session" in (pk.folder / "memory.svg").read_text()
    assert rows(output("--limit=1")) == ["open_session"]
    assert rows(output("callers"))[0] == "serve_login"
    assert rows(output("list")) == ["open_session();"]
    printed = re.search(r"977 KiB +100.00% +\d+ +void \*session", (ROOT / "docs" / "guide-leak.md").read_text())
    assert printed[0] in output("list")
    info = pk.json("info", "server")
    assert any("wrappers" in note and "checked_alloc" in note for note in info["notes"])
    assert "checked_alloc" in pk("info", "server", "--keep-wrappers").stdout.split("Note")[0]
    (rising,) = (section for section in info["sections"] if section["id"] == "rising")
    assert rising["rows"][0]["name"] == "open_session"


def test_the_slowdown_guide_finds_the_long_chains(pk):
    output = follow(pk, "guide-slowdown.md")
    verdict, where, path = output("--name=indexer ").splitlines()[:3]
    assert verdict.startswith("Regressed: CPU time rose")
    assert where.startswith("Where: find_entry, called from count_word")
    assert path == "Call path: main > count_word > find_entry"
    assert re.search(r"\d%  +\d+ +while \(chain", output("list"))
    assert "find_entry" in (pk.folder / "change.svg").read_text()
    assert output("--heap=exact").startswith("Unchanged")
