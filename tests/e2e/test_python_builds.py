"""No build of Python, and nothing that it does, makes the sampler harm it or guess."""

import pytest
from harness import compile_program
from pythons import SYSTEM, WORK, each_python, find_python
from recording import cum, looks_asked, notes, program, record

IMITATION = """
    #include <stdio.h>
    #include <time.h>
    {}
    static long thread[64], frame[64];
    long PyCode_Type[64], _PyRuntime[64];
    int _Py_IsFinalizing(void) {{ return 0; }}
    void *PyGILState_GetThisThreadState(void) {{ return thread; }}
    int main(void) {{
        long wild[] = {{8, -8, 1L << 46, (long)frame, (long)frame + 1, (long)thread, (long)PyCode_Type, 0x2424242424}};
        for (unsigned long turn = 1; clock() < CLOCKS_PER_SEC / 5;)
            for (int i = 0; i < 64; i++) {{
                turn = turn * 6364136223846793005 + 1;
                ((volatile long *)thread)[i] = ((volatile long *)frame)[turn >> 58] = wild[turn >> 40 & 7];
            }}
        puts("done");
    }}"""


def record_imitation(pk, exports, *options):
    source = pk.write("imitation.c", IMITATION.format(exports))
    record(pk, *options, "--", compile_program(source, pk.folder / "imitation", "-rdynamic"))


@pytest.mark.parametrize(
    ("exports", "which"),
    [
        ("", "older than 3.9"),
        ("long Py_Version = 0x030f00f0;", "version 3.15"),
        ("long Py_Version = 0x030e00a1;", "a preview of 3.14"),
        ("long Py_Version = 0x030b02f0; void _Py_NegativeRefcount(void) {}", "a debug build of 3.11"),
        ("long Py_Version = 0x030d00f0; void _Py_MergeZeroLocalRefcount(void) {}", "a free-threaded build of 3.13"),
    ],
)
def test_an_unknown_build_gets_native_stacks_and_a_note(pk, exports, which):
    record_imitation(pk, exports, "--cpu=500")
    assert f"where Python is {which}." in notes(pk) and cum(pk, "cpu")["main"] > 0.1e9


@pytest.mark.parametrize(
    "exports", ["void Py_NewRef(void) {}", "long Py_Version = 0x030b02f0;", "long Py_Version = 0x030c02f0;"]
)
def test_wild_pointers_are_not_followed(pk, exports):
    record_imitation(pk, exports, "--cpu=10000")
    assert "Python" not in notes(pk) and cum(pk, "cpu")["main"] > 0.1e9


@each_python
def test_the_highest_rates_do_no_harm(pk, python):
    record(pk, "--cpu=10000", "--wall=1000", "--heap=exact", "--", python, WORK, "churn")
    found = cum(pk, "cpu", "--focus=^churn", "--show=^(churn|compress|deflate$)")
    assert {"churn", "churn.<locals>.turn"} <= found.keys()


@each_python
def test_threads_do_not_run_on_for_a_look_once_the_interpreter_is_gone(pk, python):
    for ending, looks in [("daemon=True, args=[60]", 0), ("args=[0]", 1)]:
        code = f"import threading, time; threading.Thread(target=time.sleep, {ending}).start(); time.sleep(0.05)"
        record(pk, "--cpu", "-o", "run.pkp", "--", python, "-c", code + "; print('done')")
        assert looks_asked(pk.folder / "run.pkp") == looks


@pytest.mark.parametrize("python", [find_python("3.12")])
def test_python_as_a_plugin(pk, python):
    code = "def grind():\n for i in range(5000000): pass\ngrind()"
    (library,) = python.parents[1].glob("lib/libpython3.*.so.1.0")
    host = program("python_host.c", "python_host")
    record(pk, "--cpu=1000", "--heap", "--", host, library, code, env={"PYTHONHOME": str(python.parents[1])})
    assert cum(pk, "cpu")["grind"] > 0.01e9 and "PYTHONMALLOC=malloc" in notes(pk, "--by=bytes")
    for _ in range(20):  # a tick often comes just as the library has been unmapped
        record(pk, "--cpu=1000", "-o", "a.pkp", host, library, "pass", env={"PYTHONHOME": str(python.parents[1])})


def test_a_program_can_still_use_tracemalloc(pk):
    assert "python_work.py" in record(pk, "--heap=exact", "--", SYSTEM, WORK, "traced").stdout
