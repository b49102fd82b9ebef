"""Frames keep their names when the usual source of names is missing."""

import lzma
import os
import re
import shutil
import socket
import subprocess
import time
import urllib.request

import pytest
from addresses import addresses_of, build_id, output, profile_of, resolve, text_addresses
from harness import PROFKIT, PROGRAMS, compile_program
from recording import cum, notes, own, program

MILL = PROGRAMS / "symbols_mill.c"
# Without these capabilities /proc/PID/map_files is closed, as it is to an ordinary user.
AS_A_USER = ["setpriv", "--bounding-set=-sys_admin,-checkpoint_restore"] if os.geteuid() == 0 else []


def host():
    return program("names_host.c", "names_host")


def library(pk, name, *flags):
    return compile_program(PROGRAMS / "names_library.c", pk.folder / name, "-shared", "-fPIC", *flags)


def record_as_a_user(pk, *command):
    output(*AS_A_USER, PROFKIT, "record", "--cpu=500", "-o", "a.pkp", "--", *command, cwd=pk.folder, env=pk.env)
    pk("import", "a.pkp")


def share(weights, name):
    return weights.get(name, 0) / max(weights.values())


@pytest.mark.parametrize("hashes", ["gnu", "sysv"])
def test_a_library_deleted_at_once_has_its_exported_names_and_its_data_stays_private(pk, hashes):
    record_as_a_user(pk, host(), "delete", library(pk, "libmill.so", f"-Wl,--hash-style={hashes}"))
    assert share(cum(pk, "cpu"), "grind_flour") > 0.8
    assert "not found" not in notes(pk)
    # If the recorder was quick enough to open the file, it has all of it.
    assert "old_stone" in cum(pk, "cpu") or b"private data" not in (pk.folder / "a.pkp").read_bytes()


@pytest.mark.parametrize("identity", ["sha1", "none"])
def test_a_replaced_library_has_its_own_names_and_lines(pk, identity):
    old = library(pk, "libmill.so", f"-Wl,--build-id={identity}")
    record_as_a_user(pk, host(), "replace", old, library(pk, "new.so", f"-Wl,--build-id={identity}", "-DSTONE=new"))
    assert share(own(pk, "cpu"), "old_stone") == 1 and "new" not in cum(pk, "cpu")
    assert any(re.match(r"old_stone .*names_library.c:\d+", name) for name in own(pk, "cpu", "--group=line"))
    assert "libmill" not in notes(pk)


def test_a_program_that_is_deleted_after_it_has_run_has_its_names(pk):
    compile_program(MILL, pk.folder / "mill")
    record_as_a_user(pk, "sh", "-c", "./mill turn && rm mill")
    assert share(own(pk, "cpu"), "grind") == 1


def test_binaries_that_stay_are_not_copied(pk):
    record_as_a_user(pk, host(), "keep", library(pk, "libmill.so"))
    assert b"old_stone" not in (pk.folder / "a.pkp").read_bytes() and share(own(pk, "cpu"), "old_stone") == 1


def test_the_vdso_has_names_also_under_another_kernel(pk):
    pk("record", "--cpu=500", "-o", "a.pkp", "--", host())
    assert share(cum(pk, "cpu", "a.pkp"), "__vdso_clock_gettime") > 0.5
    content = (pk.folder / "a.pkp").read_bytes()
    identity = re.search(rb"\x14(.{20})\x06\[vdso\]", content, re.DOTALL)[1]
    pk.write("b.pkp", content.replace(identity, bytes(range(20))))
    assert share(cum(pk, "cpu", "b.pkp"), "__vdso_clock_gettime") > 0.5


def test_a_vdso_function_that_only_jumps_names_its_target(pk):
    source = """
        static __attribute__((used)) int inner(int *clock) { return *clock * 3; }
        __asm__(".globl __vdso_time; .type __vdso_time, @function; __vdso_time: .byte 0xe9; .long inner - . - 4;"
                ".size __vdso_time, 5");"""
    vdso = compile_program(pk.write("v.c", source), pk.folder / "v.so", "-shared", "-fPIC", "-g0")
    addresses = addresses_of(vdso, "inner")
    output("strip", vdso)
    assert {chain[0][0] for chain in resolve(pk, vdso, addresses).values()} == {"__vdso_time"}


def test_gnu_debugdata_names_what_is_not_exported(pk):
    mill = compile_program(MILL, pk.folder / "mill.so", "-shared", "-fPIC")
    pk.write("a.prof", profile_of(mill, addresses_of(mill, "main", "turn_wheel", "fill_sacks")))
    mini = pk.folder / "mini"
    output("objcopy", "--only-keep-debug", mill, mini)
    output("objcopy", "--strip-all", "--keep-symbol=turn_wheel", "--keep-symbol=fill_sacks", mini)
    packed = lzma.compress(mini.read_bytes())
    output("strip", mill)
    output("objcopy", f"--add-section=.gnu_debugdata={pk.write('mini.xz', packed)}", mill)
    report = pk.top("a.prof")
    assert set(report["rows"]) == {"main", "turn_wheel", "fill_sacks"} and "Stripped" not in str(report["notes"])

    output("objcopy", f"--update-section=.gnu_debugdata={pk.write('mini.xz', packed[:-40])}", mill)
    report = pk.top("a.prof")
    assert "main" in report["rows"] and "turn_wheel" not in report["rows"] and "Stripped" in str(report["notes"])


@pytest.fixture
def debuginfod(pk):
    """Starts a server on loopback for the files in a folder, and gives the environment that uses it."""
    servers = []

    def serve(folder, identity):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        quiet = {name: value for name, value in pk.env.items() if not name.startswith("DEBUGINFOD")}
        quiet["LD_PRELOAD"] = str(program("names_loopback.c", "loopback.so", "-shared", "-fPIC"))
        command = ["debuginfod", f"--port={port}", "--database=:memory:", "-F", folder]
        servers.append(subprocess.Popen(command, env=quiet, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        url, opener = f"http://127.0.0.1:{port}", urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for _ in range(1200):
            try:
                opener.open(f"{url}/buildid/{identity}/debuginfo").close()
                return servers[0], {"DEBUGINFOD_URLS": url, "no_proxy": "*"}
            except OSError:
                time.sleep(0.05)
        raise TimeoutError("debuginfod has not indexed the file")

    yield serve
    for server in servers:
        server.kill()
        server.wait()


def test_debuginfod_is_asked_only_when_its_variable_is_set(pk, debuginfod):
    mill = compile_program(MILL, pk.folder / "mill")
    pk.write("a.prof", profile_of(mill, addresses_of(mill, "turn_wheel")))
    (pk.folder / "served").mkdir()
    output("objcopy", "--only-keep-debug", mill, pk.folder / "served/mill.debug")
    output("strip", mill)
    server, variables = debuginfod(pk.folder / "served", build_id(mill))
    pk.env["DEBUGINFOD_CACHE_PATH"] = str(pk.folder / "cache")
    pk.env.pop("DEBUGINFOD_URLS", None)

    loaded = pk("top", "a.prof", env={"LD_DEBUG": "files"})
    assert "grind" not in loaded.stdout and "libelf" in loaded.stderr and "libdebuginfod" not in loaded.stderr
    pk.env |= variables
    assert set(pk.top("a.prof")["rows"]) == {"turn_wheel", "grind"}

    server.kill()
    server.wait()
    assert set(pk.top("a.prof")["rows"]) == {"turn_wheel", "grind"}
    shutil.rmtree(pk.folder / "cache")
    assert "could not be fetched from DEBUGINFOD_URLS: Connection refused" in notes(pk, "a.prof")


PARSER = """
    #include "shared.h"
    static ATTRIBUTE long parse(long n) {{ while (n-- > 0) sink = sink * {0} + fold(n); return sink; }}
    long read_{0}(long n) {{ return parse(n) + {0}; }}
"""
SHARED = """
    extern volatile long sink;
    static __attribute__((noinline, unused)) long fold(long n) { return n ^ sink; }
"""


def build_parsers(pk, files, *flags):
    pk.write("shared.h", SHARED)
    for number, name in enumerate(files, 3):
        (pk.folder / name).parent.mkdir(exist_ok=True)
        pk.write(name, PARSER.format(number) if "main" not in name else "long parse(long n) { return n * n + 1; }")
    compiler = "c++" if files[0].endswith(".cpp") else "cc"
    output(compiler, "-O2", "-I.", "-shared", "-fPIC", *flags, *files, "-o", "parsers.so", cwd=pk.folder)
    return pk.folder / "parsers.so"


APART, INLINED = "-DATTRIBUTE=__attribute__((noinline))", "-DATTRIBUTE=inline __attribute__((always_inline))"


@pytest.mark.parametrize(
    ("files", "flags", "expected"),
    [
        (["json.c", "xml.c"], ["-g", APART], {"parse (json.c)", "parse (xml.c)", "fold"}),
        (["json.c", "xml.c"], ["-g", INLINED], {"parse (json.c)", "parse (xml.c)", "fold"}),
        (["json.c", "xml.c"], ["-g", "-flto", APART], {"parse (json.c)", "parse (xml.c)", "fold"}),
        (["json.c", "xml.c"], ["-g", "-gsplit-dwarf", INLINED], {"parse (json.c)", "parse (xml.c)", "fold"}),
        (["json.c", "xml.c"], [APART], {"parse (json.c)", "parse (xml.c)", "fold (json.c)", "fold (xml.c)"}),
        (["a/io.c", "b/io.c"], ["-g", APART], {"parse (a/io.c)", "parse (b/io.c)", "fold"}),
        (["json.c", "main.c"], ["-g", APART], {"parse (json.c)", "parse", "fold"}),
        (["json.c", "main.c"], [APART], {"parse (json.c)", "parse", "fold"}),
        (["json.c"], ["-g", APART], {"parse", "fold"}),
        (["a.cpp", "b.cpp"], ["-g", APART], {"parse(long) (a.cpp)", "parse(long) (b.cpp)", "fold(long)"}),
    ],
    ids=lambda value: " ".join(sorted(value)),
)
def test_static_functions_of_one_name_stay_apart(pk, files, flags, expected):
    binary = build_parsers(pk, files, *flags)
    found = resolve(pk, binary, text_addresses(binary, 100000))
    assert {f[0] for chain in found.values() for f in chain if f[0].startswith(("parse", "fold"))} - {
        name for chain in found.values() for name, _, _ in chain if name.startswith("parsers.so")
    } == expected


def test_a_static_function_has_one_name_whichever_others_were_sampled(pk):
    binary = build_parsers(pk, ["json.c", "xml.c"], "-g", INLINED)
    pk.write("a.prof", profile_of(binary, addresses_of(binary, "read_3")))
    assert set(pk.top("a.prof")["rows"]) == {"read_3", "parse (json.c)"}


def test_a_truncated_binary_is_called_that(pk):
    mill = compile_program(MILL, pk.folder / "mill")
    addresses, whole = addresses_of(mill, "turn_wheel"), mill.read_bytes()
    pk.write("a.prof", profile_of(mill, addresses))
    for length in (0, 3, 20, 64, 700, 4096, 4500, len(whole) // 2, len(whole) - 1):
        mill.write_bytes(whole[:length])
        assert "--binary=mill is truncated" in pk.refuses("top", "a.prof", "--binary=mill")
        report = pk.top("a.prof", "--by=samples")
        assert report["total"] == len(addresses)
        assert "mill is truncated" in str(report["notes"]) and "Stripped" not in str(report["notes"])
    mill.write_text("#!/bin/sh\n" * 20)
    assert "--binary=mill is not an ELF file" in pk.refuses("import", "a.prof", "--binary=mill")
    assert "mill is not an ELF file" in notes(pk, "a.prof") and not pk.store.exists()


def test_a_binary_that_is_truncated_during_an_import_ends_it_with_an_error(pk):
    mill = compile_program(MILL, pk.folder / "mill")
    pk.write("1.prof", profile_of(mill, addresses_of(mill, "fill_sacks")))
    later = profile_of(mill, addresses_of(mill, "turn_wheel"))
    os.mkfifo(pk.folder / "2.prof")
    command = [PROFKIT, "import", "--name=both", "1.prof", "2.prof"]
    with subprocess.Popen(command, cwd=pk.folder, env=pk.env, stderr=subprocess.PIPE, text=True) as running:
        with (pk.folder / "2.prof").open("wb") as pipe:
            os.truncate(mill, 0)
            pipe.write(later)
        assert "mill was truncated while it was being read" in running.stderr.read() and running.wait() == 2
