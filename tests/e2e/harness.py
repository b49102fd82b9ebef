"""Runs the built command line in a scratch folder. PROFKIT_BUILD names the build tree (default: build/dev)."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
PROGRAMS = ROOT / "tests" / "programs"
BUILD = Path(os.environ.get("PROFKIT_BUILD", ROOT / "build" / "dev")).resolve()
PROFKIT = BUILD / "profkit"
SANITIZERS = os.environ.get("PROFKIT_SANITIZE", "")  # the value of -fsanitize=
SANITIZED = bool(SANITIZERS)


class Profkit:
    """Calling it runs one command in `folder`, which also holds the store, and checks the exit status."""

    def __init__(self, folder):
        self.folder = folder
        self.store = folder / "profkit.db"
        self.env = {k: v for k, v in os.environ.items() if k not in ("PROFKIT_DB", "COLUMNS", "NO_COLOR")}
        # A sanitizer's report must not pass for one of profkit's own exit statuses.
        self.env |= {"ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "exitcode=99:print_stacktrace=1"}

    def __call__(self, *args, status=0, text=True, env=None, timeout=120, **options):
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        done = subprocess.run(
            [PROFKIT, *map(str, args)],
            cwd=self.folder,
            env=self.env | (env or {}),
            capture_output=True,
            encoding="utf-8" if text else None,
            timeout=timeout,
            **options,
        )
        assert status is None or done.returncode == status, f"exit {done.returncode}: {done.stderr}"
        return done

    def json(self, command, *args, **options):
        return json.loads(self(command, "--json", *args, **options).stdout)

    def top(self, *args):
        """Every row of `top`, with `rows` keyed by name."""
        report = self.json("top", "--limit=0", *args)
        return report | {"rows": {row["name"]: row for row in report["rows"]}}

    def refuses(self, *args, **options):
        """The message of a command that must fail."""
        return self(*args, status=2, **options).stderr

    def write(self, name, content):
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path


def compile_program(source, output, *flags):
    """Builds a C or C++ program as distributions do, without frame pointers, and returns its path."""
    compiler = "c++" if str(source).endswith(".cpp") else "cc"
    subprocess.run([compiler, "-O2", "-g", "-pthread", "-D_GNU_SOURCE", source, "-o", output, *flags], check=True)
    return Path(output)
