"""Code from JIT compilers has the names of its functions, from files that the recording keeps."""

import os
import re
from pathlib import Path

import pytest
from addresses import output
from harness import PROGRAMS
from recording import cum, notes, own, program

NODE_FLAGS = ["--perf-basic-prof", "--interpreted-frames-native-stack"]
JAVA_FLAGS = ["-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"]
MILL = PROGRAMS / "language_mill.js"


def record_and_clean_up(pk, *command):
    """Imports the recording only when the runtime's own files are gone."""
    pid = int(pk("record", "--cpu=500", "-o", "a.pkp", "--", *command).stdout)
    Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    (pk.folder / f"jit-{pid}.dump").unlink(missing_ok=True)
    pk("import", "a.pkp")


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_an_address_that_is_reused_has_the_name_of_its_time(pk, kind):
    pk("record", "--cpu=1000", "--", program("jit_host.c", "jit_host"), kind)
    weights = own(pk, "cpu", "--group=line")
    for line, ms in enumerate([100, 200, 300], 1):
        assert weights[f"for{ms} /app/a.js:{line}"] == pytest.approx(ms * 1e6, rel=0.3)
    assert cum(pk, "cpu")["run"] >= 0.9 * sum(weights.values())


def test_the_map_of_an_earlier_process_with_that_pid_is_not_kept(pk):
    os.utime(pk.write("map", "0 7fffffffffff stale_name\n"), (1e9, 1e9))
    pk(
        "record",
        "-o",
        "a.pkp",
        "--",
        "sh",
        "-c",
        "cp -p map /tmp/$$.new; mv /tmp/$$.new /tmp/perf-$$.map; sleep 0.2; rm /tmp/perf-$$.map",
    )
    assert b"stale_name" not in (pk.folder / "a.pkp").read_bytes()


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node_functions_are_one_row_each_and_languages_add_up(pk, flag):
    record_and_clean_up(pk, "node", flag, NODE_FLAGS[1], MILL)
    weights = cum(pk, "cpu")
    assert [name for name in weights if "grind" in name] == ["grind"]
    assert weights["grind"] == pytest.approx(0.7e9, rel=0.3) and weights["seal"] == pytest.approx(0.3e9, rel=0.4)
    assert weights["(anonymous language_mill.js:1)"] >= weights["grind"] + weights["seal"]
    assert f"grind {MILL}:4" in cum(pk, "cpu", "--group=line")
    assert not [name for name in weights if re.match("JS:|LazyCompile:", name)] and "node with" not in notes(pk)

    report = pk.top("a.pkp", "--by=cpu", "--group=language")
    assert set(report["rows"]) == {"javascript", "native"}
    assert sum(row["self"] for row in report["rows"].values()) == report["total"]
    assert own(pk, "cpu", "a.pkp", "--group=language", "--focus=^seal$")["native"] > 0.8 * weights["seal"]
    assert report["rows"]["javascript"]["cum"] >= weights["grind"] + weights["seal"]

    def engine_frames(*options):
        return [
            name
            for name in cum(pk, "cpu", "a.pkp", "--focus=^grind$", *options)
            if name.startswith(("v8::", "Builtins_"))
        ]

    assert not engine_frames() and engine_frames("--native")


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_time_in_the_second_mapping_of_v8s_builtins_is_on_their_caller(pk, flag):
    code = "function file() { const m = new Map(); for (let i = 0; i < 1e7; i++) m.set(i & 1023, m.get(i & 511)) }"
    record_and_clean_up(pk, "node", flag, NODE_FLAGS[1], "-e", f"{code}; file(); console.log(process.pid)")
    assert own(pk, "cpu", "a.pkp")["file"] > 0.8 * cum(pk, "cpu", "a.pkp")["file"]
    assert [name for name in own(pk, "cpu", "a.pkp", "--native") if name.endswith("MapPrototypeSet")]


@pytest.mark.parametrize("given", [0, 1])
def test_the_note_gives_the_flags_that_node_lacks(pk, given):
    record_and_clean_up(pk, "node", *NODE_FLAGS[:given], MILL)
    assert f"Run node with {' '.join(NODE_FLAGS[given:])}" in notes(pk)


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    output("javac", "-d", folder, PROGRAMS / "LanguageMill.java")
    return folder


def test_java_methods_are_one_row_each(pk, classes):
    record_and_clean_up(pk, "java", *JAVA_FLAGS, "-cp", classes, "LanguageMill")
    weights = cum(pk, "cpu")
    assert [name for name in weights if "grind" in name] == ["LanguageMill.grind"]
    assert weights["LanguageMill.grind"] == pytest.approx(1e9, rel=0.3)
    assert own(pk, "cpu", "a.pkp", "--group=language")["java"] >= weights["LanguageMill.grind"] * 0.9
    assert "java with" not in notes(pk)


def test_the_note_gives_the_flags_that_java_lacks(pk, classes):
    record_and_clean_up(pk, "java", "-cp", classes, "LanguageMill")
    assert f"Run java with {' '.join(JAVA_FLAGS)}" in notes(pk)
