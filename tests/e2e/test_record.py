"""The `record` command."""

import os
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest
from harness import PROFKIT
from recording import PRELOAD, notes, own, program, record, truth


def profiles(pk):
    return {run["name"]: (run["kind"], run["profiles"]) for run in pk.json("runs")["runs"]}


class Server:
    """A recorded program that allocates on request."""

    def __init__(self, pk, *options):
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        command = [PROFKIT, "record", "--heap=exact", *options, truth(), "serves"]
        self.process = subprocess.Popen(command, cwd=pk.folder, env=pk.env, bufsize=0, **pipes)

    def ask(self, requests):
        for request in requests.encode():
            self.process.stdin.write(bytes([request]))
            assert self.process.stdout.read(1) == bytes([request])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate(timeout=60)


def test_the_default_is_cpu_and_heap_and_leaves_no_file(pk):
    (pk.folder / "tmp").mkdir()
    for _ in range(2):
        record(pk, truth(), "resident", env={"TMPDIR": str(pk.folder / "tmp")})
    assert len(profiles(pk)) == 2 and profiles(pk)["truth"] == ("repeats", 1)
    assert pk.top()["measure"] == "cpu"
    assert own(pk, "bytes")["resident"] == 64 << 20
    assert not list((pk.folder / "tmp").iterdir())


def test_a_run_too_short_for_a_sample_still_has_time(pk):
    pk("record", "--paused", "--", "true")
    assert pk.top("--by=cpu", "--from=0")["total"] == 0
    assert "<svg" in pk("timeline", "--by=cpu").stdout


def test_output_only_writes_the_file(pk):
    record(pk, "--heap=exact", "--repeat=2", "-o", "a.pkp", truth(), "family")
    assert sorted(path.name for path in pk.folder.iterdir()) == ["a.1.pkp", "a.2.pkp"]
    pk("import", "--name=both", "a.1.pkp", "a.2.pkp")
    assert own(pk, "bytes")["leak"] == 14000


def test_repeats_rewind_a_file_and_show_the_mean(pk):
    with open(pk.write("requests", "aab")) as requests:
        done = pk("record", "--heap=exact", "--repeat=3", truth(), "serves", stdin=requests)
    assert done.stdout == "aabdone\n" * 3
    assert profiles(pk) == {"truth": ("repeats", 3)}
    assert own(pk, "bytes")["by_malloc"] == 2002


def test_repeats_warn_about_a_pipe(pk):
    assert "cannot be rewound" in pk("record", "--repeat=2", "cat", input="x").stderr


def test_repeats_stop_at_a_failing_one(pk):
    done = pk(
        "record", "--name=r", "--repeat=5", "sh", "-c", "echo >> log; test $(wc -l < log) -lt 3 || exit 9", status=9
    )
    assert "repeat 3 of 5 ended with status 9" in done.stderr
    assert profiles(pk) == {"r": ("repeats", 2)}


def test_a_server_is_paused_resumed_and_read_while_it_runs(pk):
    with Server(pk, "--paused", "-o", "s.pkp") as server:
        server.ask("aaa")
        pk("record", "--resume=s.pkp")
        server.ask("bb")
        assert own(pk, "allocs", "s.pkp") == {"by_calloc": 2}
        assert "still running" in notes(pk, "s.pkp")
        pk("record", "--pause=s.pkp")
        server.ask("ab")
    assert own(pk, "allocs", "s.pkp") == {"by_calloc": 2}
    assert "paused" in notes(pk, "s.pkp")
    assert "has ended" in pk.refuses("record", "--resume=s.pkp")


def test_duration_stores_the_run_and_lets_the_program_go_on(pk):
    with Server(pk, "--duration=2s") as server:
        server.ask("a")
        assert any(b"runs on" in line for line in server.process.stderr)
        server.ask("b")
        assert own(pk, "allocs") == {"by_malloc": 1}
    assert server.process.returncode == 0
    assert "first 2" in notes(pk)


def test_nothing_is_written_after_the_duration(pk):
    record(pk, "--duration=100ms", "--cpu=1000", "-o", "d.pkp", truth(), "cpu", 1, 0.4)
    assert pk.top("d.pkp")["total"] <= 0.101e9


@pytest.mark.parametrize("signo", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_goes_to_the_program_and_the_run_is_kept(pk, signo):
    if signal.getsignal(signo) == signal.SIG_IGN:
        pytest.skip("the signal is ignored here")
    with Server(pk) as server:
        server.ask("c")
        server.process.send_signal(signo)
        assert server.process.wait(timeout=60) == 128 + signo
    assert own(pk, "live") == {"leak": 7000}
    assert f"killed by signal {signo}" in notes(pk)


@pytest.mark.parametrize("signo", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_during_compares_import_leaves_no_scratch_file(pk, signo):
    def has_store_open(pid):
        with suppress(FileNotFoundError):
            return any(link.readlink() == pk.store for link in Path(f"/proc/{pid}/fd").iterdir())

    pk("import", pk.write("a.folded", "main 1\n"))
    scratch = pk.folder / "tmp"
    scratch.mkdir()
    with closing(sqlite3.connect(pk.store, isolation_level=None)) as writer:
        writer.execute("BEGIN IMMEDIATE")  # so the import cannot end
        child = subprocess.Popen(
            [PROFKIT, "compare", "--repeat=1", "true", "true"],
            cwd=pk.folder,
            env=pk.env | {"TMPDIR": str(scratch)},
            stdin=subprocess.DEVNULL,
            preexec_fn=lambda: signal.signal(signo, signal.SIG_DFL),
        )
        while not (len(list(scratch.glob("*/*.pkp"))) == 2 and has_store_open(child.pid)):
            assert child.poll() is None
            time.sleep(0.01)
        child.send_signal(signo)
        assert child.wait(timeout=60) == -signo
    assert list(scratch.iterdir()) == []
    assert list(profiles(pk)) == ["a"]


def test_the_program_gets_the_signal_dispositions_that_profkit_got(pk):
    command = ["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"]
    assert pk("record", *command).stdout == subprocess.check_output(command, text=True)


def test_recording_nothing_leaves_the_output_as_it_was(pk):
    unloadable = program("sampler_truth.c", "unloadable", "-Wl,--dynamic-linker=/bin/true")
    garbage = pk.folder / "garbage"
    garbage.write_text("#!/no/such/interpreter\n")
    garbage.chmod(0o755)
    pk("record", "-o", "new.pkp", unloadable, "family", status=None)
    pk("record", "-o", "old.pkp", truth(), "family")
    before = (pk.folder / "old.pkp").read_bytes()
    for command in (unloadable, garbage, "./absent"):
        assert pk("record", "-o", "old.pkp", command, "family", status=None).returncode != 0
        assert (pk.folder / "old.pkp").read_bytes() == before
    assert sorted(os.listdir(pk.folder)) == ["garbage", "old.pkp"]


def test_a_setuid_program_is_explained(pk):
    if os.geteuid() != 0 or os.statvfs(pk.folder).f_flag & os.ST_NOSUID:
        pytest.skip("cannot make a setuid program here")
    copy = shutil.copy(truth(), pk.folder / "setuid")
    os.chown(copy, 65534, 65534)
    os.chmod(copy, 0o4755)
    assert "setuid or setgid" in pk.refuses("record", copy, "family")


def test_an_executable_with_its_own_malloc_is_noted(pk):
    source = pk.write(
        "own.c", "void *__libc_malloc(long); void *malloc(long n) { return __libc_malloc(n); } int main() {}"
    )
    pk("record", program(source, "own", "-w"))
    assert "its own malloc" in notes(pk, "--by=bytes")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "needs a command"),
        (["no-such-program"], "cannot run no-such-program"),
        (["--heap", "exact", "--", "true"], "as in --heap=exact"),
        (["--cpu=0", "true"], "--cpu=0"),
        (["--wall=fast", "true"], "--wall=fast"),
        (["--heap=0", "true"], "--heap"),
        (["--duration=5", "true"], "--duration"),
        (["--repeat=0", "true"], "--repeat"),
        (["--max-depth=5000", "true"], "4096"),
        (["-o", "no/folder/a.pkp", "true"], "cannot create no/folder/a.pkp"),
        (["-o", "fifo", "true"], "regular file"),
        (["-o", "a.pkp", "--name=x", "true"], "stores no run"),
        (["--pause=fifo"], "not a .pkp"),
    ],
)
def test_mistakes_are_refused(pk, arguments, message):
    os.mkfifo(pk.folder / "fifo")
    assert message in pk.refuses("record", *arguments)
    assert [path.name for path in pk.folder.iterdir()] == ["fifo"]


def test_a_name_in_use_is_refused_before_the_program_runs(pk):
    pk("record", "--name=taken", "true")
    pk.refuses("record", "--name=taken", "touch", "ran")
    assert not (pk.folder / "ran").exists()


def test_preloading_by_hand_follows_children(pk):
    variables = {"LD_PRELOAD": str(PRELOAD), "PROFKIT_OUTPUT": "hand.pkp", "PROFKIT_HEAP": "exact"}
    command = ["bash", "-c", f"cd / && {truth()} family; {truth()} family"]
    subprocess.run(command, cwd=pk.folder, env=pk.env | variables, check=True)
    assert own(pk, "bytes", "hand.pkp")["leak"] == 14000
    subprocess.run([truth(), "family"], cwd=pk.folder, env=variables | {"PROFKIT_HEAP": "16K"}, check=True)
    assert (pk.folder / "hand.pkp").read_bytes()[56:64] == (16384).to_bytes(8, "little")
    done = subprocess.run([truth(), "family"], env=variables | {"PROFKIT_CPU": "x"}, capture_output=True, text=True)
    assert done.returncode == 0 and "PROFKIT_CPU" in done.stderr


@pytest.mark.parametrize("folder", ["lib", "lib64/profkit"])
def test_the_sampler_is_found_under_any_prefix(pk, folder):
    prefix = pk.folder / "odd: prefix"
    for name in ("bin", folder):
        (prefix / name).mkdir(parents=True)
    command = [shutil.copy(PROFKIT, prefix / "bin"), "record", "--heap=exact", truth(), "family"]
    assert b"cannot find libprofkit-preload" in subprocess.run(command, cwd=pk.folder, capture_output=True).stderr
    shutil.copy(PRELOAD, prefix / folder / "libprofkit-preload.so.0")
    subprocess.run(command, cwd=pk.folder, env=pk.env, check=True)
    assert own(pk, "bytes")["leak"] == 7000
