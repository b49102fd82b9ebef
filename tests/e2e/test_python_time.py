"""Time is on the Python lines that spend it, with native frames in their places."""

import pytest
from addresses import output
from pythons import SYSTEM, WORK, each_python, line_of, pythons, stacks
from recording import PRELOAD, cum, notes, own, record


def in_order(frames, *wanted):
    rest = iter(frames)
    return all(any(frame.startswith(name) for frame in rest) for name in wanted)


@each_python
def test_threads_and_libraries_stand_under_their_python_callers(pk, python):
    record(pk, "--cpu=500", "--", python, WORK, "cpu")
    weights, lines = cum(pk, "cpu"), cum(pk, "cpu", "--group=line", "--focus=^deflate$")
    for name, seconds in [("heavy", 0.3), ("Thread.run", 0.3), ("light", 0.1), ("squeeze", 0.22)]:
        assert weights[name] == pytest.approx(seconds * 1e9, rel=0.35, abs=0.05e9)
    assert lines[f"squeeze {line_of('zlib.compress(text')}"] == max(lines.values()) > 0.1e9
    assert {frames[0] for frames, _ in stacks(pk, "cpu", "--focus=^spin$")} == {"<module>", "Thread._bootstrap"}
    assert own(pk, "cpu", "--focus=^heavy$")["spin"] > 0.4 * weights["heavy"]
    assert not [name for name in cum(pk, "cpu", "--focus=^heavy$") if "Py" in name or "tls_get" in name]
    assert cum(pk, "cpu", "--focus=^heavy$", "--native")["_PyEval_EvalFrameDefault"] == weights["heavy"]
    assert cum(pk, "cpu", "--group=language")["python"] >= weights["heavy"] + weights["cpu"]


@each_python
def test_python_that_c_calls_is_inside_it(pk, python):
    record(pk, "--cpu=500", "--", python, WORK, "callback")
    found = stacks(pk, "cpu", "--focus=^heavy$")
    right = sum(weight for frames, weight in found if in_order(frames, "<module>", "callback", "sqlite3_step", "heavy"))
    assert right > 0.95 * sum(weight for _, weight in found) > 0


def test_numpy_stands_under_the_line_that_calls_it_and_list_shows_the_source(pk):
    record(pk, "--cpu=500", "--", SYSTEM, WORK, "multiply")
    modules = own(pk, "cpu", "--group=module", "--focus=^sort$")
    assert sum(weight for name, weight in modules.items() if "_multiarray_umath" in name) > 0.2e9
    assert cum(pk, "cpu", "--group=line")[f"multiply {line_of('numpy.sort')}"] > 0.2e9
    assert "numpy.sort(numbers)" in pk("list", "multiply", "--by=cpu").stdout


@pythons(9, 14)
def test_multiprocessing_is_followed_by_fork_and_by_spawn(pk, python):
    record(pk, "--cpu=500", "--", python, WORK, "processes")
    weights = cum(pk, "cpu")
    assert weights["heavy"] == pytest.approx(0.3e9, rel=0.35) and weights["light"] == pytest.approx(0.1e9, rel=0.5)


@each_python
def test_blocked_threads_have_python_frames(pk, python):
    record(pk, "--wall", "--", python, WORK, "waits")
    weights = cum(pk, "wall", "--group=line")
    assert weights[f"nap {line_of('sleep(0.4)')}"] > 0.2e9 and weights[f"listen {line_of('inbox.get()')}"] > 0.2e9
    assert not cum(pk, "wall", "--focus=^nap$").keys() & {"listen", "Queue.get"}
    assert "Queue.get" in cum(pk, "wall", "--focus=^listen$")


@pythons(9, 14)
def test_blocked_threads_have_them_without_record_too(pk, python):
    settings = {"LD_PRELOAD": str(PRELOAD), "PROFKIT_OUTPUT": "a.pkp", "PROFKIT_WALL": "100"}
    output(python, WORK, "waits", cwd=pk.folder, env=pk.env | settings)
    weights = cum(pk, "wall", "a.pkp", "--group=line")
    assert weights[f"nap {line_of('sleep(0.4)')}"] > 0.2e9 and weights[f"listen {line_of('inbox.get()')}"] > 0.2e9


@pythons(9, 14)
def test_a_deep_stack_keeps_its_innermost_calls(pk, python):
    record(pk, "--cpu=500", "--max-depth=100", "--", python, WORK, "deep")
    for frames, _ in stacks(pk, "cpu", "--focus=^spin$"):
        assert frames[0] == "[truncated]" and in_order(frames, "deep", "light", "spin") and frames.count("deep") >= 97
    record(pk, "--cpu=500", "--max-depth=700", "--", python, WORK, "deep")
    assert {frames.count("deep") for frames, _ in stacks(pk, "cpu", "--focus=^spin$")} == {601}


@each_python
def test_waiting_for_a_lock_is_not_idle(pk, python):
    record(pk, "--wall", "--locks", "--", python, WORK, "contend")
    for function, kind in ("want", "lock"), ("idle", "condition"):
        assert own(pk, "wall", "--group=wait", f"--focus={function}$")[kind] > 0.3e9
    assert "Python's own locks are not seen" in notes(pk, "--by=lock-wait")
