"""A shell in a terminal of its own, through a private tmux server."""

import subprocess
import tempfile
import time


class Terminal:
    def __init__(self, folder, env, columns=80, rows=24):
        # A socket's path must be short.
        self.sockets = tempfile.TemporaryDirectory()
        self.env = env | {"LC_ALL": "C.UTF-8"}
        self.tmux("-u", "-f", "/dev/null", "new", "-d", "-x", columns, "-y", rows, "-c", folder, "dash", "-i")

    def tmux(self, *args):
        command = ["tmux", "-S", f"{self.sockets.name}/socket", *map(str, args)]
        return subprocess.run(command, env=self.env, capture_output=True, encoding="utf-8", check=True).stdout

    def close(self):
        self.tmux("kill-server")
        self.sockets.cleanup()

    def keys(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, line):
        self.keys("-l", line)
        self.keys("Enter")

    def mouse(self, row, column, release_column=None):
        last = column if release_column is None else release_column
        if self.state("mouse_sgr_flag") == "1":
            self.keys("-l", f"\x1b[<0;{column + 1};{row + 1}M\x1b[<0;{last + 1};{row + 1}m")
        else:
            self.keys(
                "-H", *(f"{byte:x}" for byte in (*b"\x1b[M ", column + 33, row + 33, *b"\x1b[M#", last + 33, row + 33))
            )

    def lines(self, *flags):
        return self.tmux("capture-pane", "-p", *flags).splitlines()

    def state(self, name):
        return self.tmux("display", "-p", f"#{{{name}}}").strip()

    def wait(self, *texts, that=lambda lines: True):
        """The screen, once it has all of the texts, where runs of blanks count as one."""
        deadline = time.monotonic() + 60
        while True:
            lines = self.lines()
            plain = "\n".join(" ".join(line.split()) for line in lines)
            if all(text in plain for text in texts) and that(lines):
                return lines
            assert time.monotonic() < deadline, f"waited for {texts} on:\n" + "\n".join(lines)
            time.sleep(0.02)

    def wait_chosen(self, name):
        """The row above the last names what is under the cursor."""
        return self.wait(that=lambda lines: lines[-2].strip() == name)
