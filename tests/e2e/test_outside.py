"""Programs that `record` launches and samples from outside."""

import os
import subprocess

import pytest
from attaching import WAYS, has_perf_events, need_perf_events, run, truth
from harness import PROGRAMS
from recording import cum, notes, own, program

MIB = 1 << 20
ways = pytest.mark.parametrize("how", WAYS.values(), ids=WAYS)


def build_go(pk, source, name):
    build = ["go", "build", "-ldflags=-s -w", "-o", pk.folder / name, source]
    subprocess.run(build, check=True, env=os.environ | {"GOCACHE": str(pk.folder.parent / "go-cache")})


def seconds(value, within=0.1):
    return pytest.approx(value * 1e9, abs=within * 1e9)


@ways
def test_threads_children_and_exec_are_followed_in_a_static_program(pk, how):
    run(pk, how, "--cpu=500", "--", truth("-static"), "family")
    time = cum(pk, "cpu")
    for name, spent in {"in_main": 0.4, "in_new_thread": 0.3, "in_child": 0.35, "after_exec": 0.25}.items():
        assert time[name] == seconds(spent, 0.15), name
    assert time["main"] >= time["in_main"] + time["in_child"] + time["after_exec"]
    assert "statically linked" in notes(pk)
    assert ("ptrace" in notes(pk)) != has_perf_events(how)


@ways
def test_time_in_the_kernel_is_there_and_the_total_is_the_kernels(pk, how):
    total, kernel = map(float, run(pk, how, "--outside", "--", truth(), "kernel_time").stdout.split()[:2])
    assert pk.top("--by=cpu")["total"] == pytest.approx(total * 1e9, rel=0.1)
    assert own(pk, "cpu", "--group=module")["[kernel.kallsyms]"] == seconds(kernel, 0.15)
    if "[kernel] is the time" not in notes(pk):
        assert cum(pk, "cpu")["read_zeros"] == seconds(0.4, 0.15)


@ways
def test_processes_too_short_for_a_sample_are_in_the_total(pk, how):
    total = float(run(pk, how, "--outside", "--", truth(), "short_children").stdout.split()[0])
    assert pk.top("--by=cpu")["total"] == pytest.approx(total * 1e9, rel=0.15)


def test_threads_that_are_shorter_than_the_period_are_sampled(pk):
    need_perf_events()
    run(pk, "nothing", "--outside", "--", truth(), "short_threads")
    time = cum(pk, "cpu")
    assert 0.3e9 < time["request"] < 0.7e9 and time["in_main"] == seconds(0.4, 0.15)


@pytest.mark.parametrize("how", ["nothing", "capabilities"])
@pytest.mark.parametrize("mode", ["--outside", "--faults"])
def test_touched_is_on_the_stacks_that_touch(pk, how, mode):
    need_perf_events(how)
    run(pk, how, mode, "--", truth(), "touches")
    touched, report = cum(pk, "touched"), pk.top("--by=touched")
    dropped = touched.get("[unseen]", 0) if "dropped" in notes(pk) else 0
    if mode == "--outside" or "dropped" not in notes(pk):
        assert touched["touch_much"] == pytest.approx(96 * MIB, abs=2 * MIB + dropped)
        assert touched["touch_less"] == pytest.approx(32 * MIB, abs=2 * MIB + dropped)
        assert report["total"] == pytest.approx(128 * MIB, abs=3 * MIB)
    if mode == "--faults":
        assert cum(pk, "bytes")["touches"] == pytest.approx(64 * MIB, rel=0.02)


def test_without_perf_events_touched_has_the_right_total_and_says_that_it_is_rough(pk):
    run(pk, "perf", "--outside", "--", truth(), "touches")
    assert pk.top("--by=touched")["total"] == pytest.approx(128 * MIB, abs=2 * MIB)
    assert "not the line" in notes(pk, "--by=touched")


def test_a_stack_larger_than_its_copy_is_whole_or_marked(pk):
    run(pk, "nothing", "--outside", "--", truth(), "big_frames")
    time = cum(pk, "cpu", "--focus=in_new_thread")
    assert time.get("main", 0) + time.get("[truncated]", 0) == time["in_new_thread"]
    assert time["main"] > time["in_new_thread"] / 3  # also after samples have been read in batches


def test_ptrace_shortens_and_interrupts_no_call(pk):
    assert run(pk, "perf", "--outside", "--cpu=5000", "--", truth(), "long_calls").stdout == "done\n"


def test_a_32_bit_program_is_sampled_but_never_stopped(pk):
    spinner = program("outside_32.c", "spinner", "-m32", "-nostdlib", "-static", "-Wl,-e,spin_and_exit")
    try:
        subprocess.run([spinner], check=True)
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    run(pk, "perf", "--cpu=1000", "--", spinner)
    assert "32-bit program was not sampled" in notes(pk) and "spin_and_exit" not in cum(pk, "cpu")
    if has_perf_events("nothing"):
        run(pk, "nothing", "--cpu=1000", "--", spinner)
        assert cum(pk, "cpu")["spin_and_exit"] > pk.top("--by=cpu")["total"] / 2


def test_ptrace_does_not_turn_an_ignored_sigchld_into_another_threads_eintr(pk):
    total, _, end = run(pk, "perf", "--outside", "--cpu=5000", "--", truth(), "busy_parent").stdout.split()
    assert end == "done" and "thread with child processes" in notes(pk)
    assert pk.top("--by=cpu")["total"] == pytest.approx(float(total) * 1e9, rel=0.15)


@ways
def test_a_stripped_go_program_is_recorded_without_being_asked(pk, how):
    build_go(pk, PROGRAMS / "outside_mill.go", "mill")
    assert run(pk, how, "--", "./mill").stdout == "done\n"
    time = cum(pk, "cpu")
    assert cum(pk, "cpu", "--focus=main.grind")["main.mill"] == time["main.grind"] > 0.3e9
    assert time["runtime.main"] >= time["main.mill"]
    assert "Go program" in notes(pk)


def test_a_go_program_with_c_code_gets_the_sampler_when_its_heap_is_asked_for(pk):
    source = pk.write(
        "cgo.go",
        'package main\n// #include <stdlib.h>\nimport "C"\nfunc main() { C.malloc(5000000); C.exit(0) }\n',
    )
    build_go(pk, source, "cgo")
    run(pk, "nothing", "--heap=exact", "--", "./cgo")
    assert pk.top("--by=bytes")["total"] == pytest.approx(5e6, rel=0.01)


def test_a_script_is_judged_by_its_interpreter_and_the_status_is_passed_on(pk):
    script = pk.write("script", f"#!{truth('-static')} no-such-scenario\n")
    script.chmod(0o755)
    run(pk, "nothing", "--", script, status=64)
    assert "statically linked" in notes(pk)


def test_outside_cannot_see_the_heap(pk):
    assert "cannot go with --heap" in pk.refuses("record", "--outside", "--heap", "--", "true")


def test_with_neither_perf_events_nor_ptrace_nothing_is_run(pk):
    pk.env["ASAN_OPTIONS"] += ":detect_leaks=0"  # which needs ptrace too
    said = run(pk, "perf,trace", "--outside", "--", "touch", "ran", status=2).stderr
    assert "SYS_PTRACE" in said or "ptrace_scope" in said
    assert "perf_event_paranoid" in said and not (pk.folder / "ran").exists()
