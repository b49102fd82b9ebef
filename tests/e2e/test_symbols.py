"""Addresses become functions, lines and inlined calls. The oracle is llvm-addr2line."""

import os
import re
import shutil
from pathlib import Path

import pytest
from addresses import (
    build_id,
    cpu_profile,
    output,
    places,
    pprof_of,
    profile_of,
    resolve,
    resolve_with_llvm,
    symbols,
    text_addresses,
)
from harness import PROGRAMS, compile_program

MILL = PROGRAMS / "symbols_mill.c"
SHAPES = PROGRAMS / "symbols_shapes.cpp"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Compiles each combination of compiler and flags once."""
    folder, known = tmp_path_factory.mktemp("built"), {}

    def build(*command):
        if command not in known:
            known[command] = folder / f"program{len(known)}"
            output(*command, "-O2", "-g", "-Wl,--build-id", "-o", known[command], cwd=folder)
        return known[command]

    return build


@pytest.fixture
def mill(pk, built):
    return Path(shutil.copy(built("gcc", MILL), pk.folder / "mill"))


def function_addresses(binary, name):
    start, size = symbols(binary)[name]
    return range(start, start + size)


def names(frames):
    return {name for chain in frames.values() for name, _, _ in chain}


def notes(report):
    return " ".join(report["notes"])


@pytest.mark.parametrize(
    "command",
    [
        ("g++", SHAPES),
        ("g++", SHAPES, "-gdwarf-4", "-no-pie", "-ffunction-sections", "-Wl,--gc-sections"),
        ("clang++", SHAPES),
        ("clang", MILL, "-gdwarf-4", "-ffunction-sections"),
        ("gcc", MILL, "-gz=zlib"),
        ("gcc", MILL, "-gz=zlib-gnu"),
        ("gcc", MILL, "-gdwarf64"),
        ("gcc", MILL, "-gdwarf-3"),
        ("gcc", MILL, "-flto"),
        ("g++", MILL, SHAPES, "-gsplit-dwarf", "-Wl,--allow-multiple-definition"),
        ("clang++", SHAPES, "-gsplit-dwarf", "-fdebug-types-section"),
        ("gcc", MILL, "-gsplit-dwarf", "-gz=zlib"),
    ],
    ids=lambda command: " ".join(word for word in command if isinstance(word, str)),
)
def test_lines_and_inlining_match_llvm(pk, built, command):
    binary = built(*command)
    addresses = text_addresses(binary, 3000)
    expected = resolve_with_llvm(binary, addresses)
    assert max(map(len, expected.values())) > 1
    assert places(resolve(pk, binary, addresses)) == places(expected)


def test_libc_matches_llvm(pk):
    libc = Path(output("cc", "-print-file-name=libc.so.6").strip()).resolve()
    identity = build_id(libc)
    debug = Path(f"/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug")
    if not debug.exists():
        pytest.skip("libc6-dbg is not installed")
    addresses = text_addresses(libc, 10000)
    expected, found = resolve_with_llvm(debug, addresses), resolve(pk, libc, addresses)
    assert sum(len(chain) > 1 for chain in expected.values()) > 1000
    assert places(found) == places(expected)
    assert {"malloc", "_int_malloc"} <= names(found)
    short = resolve_with_llvm(debug, addresses, "--functions=short")
    inlined = {(ours[0], theirs[0]) for a in addresses for ours, theirs in zip(found[a][:-1], short[a], strict=False)}
    # For some, LLVM gives glibc's internal assembler alias.
    assert not [pair for pair in inlined if pair[0].split(" (")[0] != pair[1].removeprefix("__GI_")]


@pytest.mark.parametrize("options", [(), ("-gsplit-dwarf",)], ids=["whole", "split"])
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cxx_names_keep_scopes_and_overloads(pk, built, compiler, options):
    binary = built(compiler, SHAPES, *options)
    found = names(resolve(pk, binary, text_addresses(binary, 100000)))
    assert found >= {
        "main",
        "plain_c",
        "local_helper(long)",
        "geometry::scale(int)",
        "geometry::scale(double)",
        "geometry::twice<long>(long)",
        "geometry::(anonymous namespace)::nudge(geometry::Point const&, unsigned long)",
        "geometry::(anonymous namespace)::nudge(char const*)",
        "geometry::(anonymous namespace)::Counter::bump() const",
    }
    assert any(re.match(r"main::(\{lambda#1\}|\$_0)::operator\(\)\(long, long\) const", name) for name in found)
    assert not [name for name in found if name.startswith(("_Z", "operator()")) or "[clone" in name]


def test_rust_names_and_compiler_suffixes(pk):
    expected = {
        "_ZN4core3fmt5write17h0123456789abcdefE": "core::fmt::write",
        "_ZN5alloc3vec12Vec$LT$T$GT$4push17hfedcba9876543210E.llvm.123": "alloc::vec::Vec<T>::push",
        "_RNvNtCs1234_7mycrate3foo3bar": "mycrate::foo::bar",
        "_RNvCsFG1234_7mycrate8DGRAM_fd": "mycrate::DGRAM_fd",
        "_RINvC1a1bFG0_EuE": "a::b::<for<'a, 'b> fn()>",
        "_Z4worki.constprop.0.cold": "work(int)",
        "parse.part.0": "parse",
        "main.coldStart": "main.coldStart",
        "_Znot_mangled": "_Znot_mangled",
    }
    source = "".join(
        f'int f{i}(void) __asm__("{s}"); int f{i}(void) {{ return {i}; }}\n' for i, s in enumerate(expected)
    )
    binary = compile_program(pk.write("names.c", source), pk.folder / "names.so", "-g0", "-shared", "-fPIC")
    starts = {name: start for name, (start, _) in symbols(binary).items()}
    found = resolve(pk, binary, [starts[name] for name in expected])
    assert {name: found[starts[name]][0][0] for name in expected} == expected


def test_zstd_sections(pk, mill):
    addresses = text_addresses(mill, 500)
    expected = resolve(pk, mill, addresses)
    output("objcopy", "--compress-debug-sections=zstd", mill)
    assert "ZSTD" in output("readelf", "-St", mill)
    assert "grind" in names(expected) and resolve(pk, mill, addresses) == expected


@pytest.mark.parametrize("place", ["link", "link/.debug", "build-id", "debug-dir", "debug-dir/.dbg", "binary"])
def test_separate_debug_files(pk, mill, place):
    addresses = function_addresses(mill, "turn_wheel")
    expected = resolve(pk, mill, addresses)
    identity, folder = build_id(mill), pk.folder
    debug, options = {
        "link": (folder / "mill.dbg", []),
        "link/.debug": (folder / ".debug/mill.dbg", []),
        "build-id": (folder / f"dbg/.build-id/{identity[:2]}/{identity[2:]}.debug", ["--debug-dir=dbg"]),
        "debug-dir": (folder / "dbg/mill.debug", ["--debug-dir=dbg"]),
        "debug-dir/.dbg": (folder / "dbg/mill.dbg", ["--debug-dir=dbg"]),
        "binary": (folder / "dbg/anything", ["--binary=dbg/anything"]),
    }[place]
    debug.parent.mkdir(parents=True, exist_ok=True)
    output("objcopy", "--only-keep-debug", "--compress-debug-sections", mill, debug)
    output("objcopy", "--strip-all", *([f"--add-gnu-debuglink={debug}"] if place.startswith("link") else []), mill)
    assert "grind" in names(expected) and resolve(pk, mill, addresses, *options) == expected


def test_a_debug_link_without_build_id_goes_by_its_checksum(pk):
    mill = compile_program(MILL, pk.folder / "mill", "-Wl,--build-id=none")
    addresses, debug = function_addresses(mill, "turn_wheel"), pk.folder / "mill.dbg"
    output("objcopy", "--only-keep-debug", mill, debug)
    output("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", mill)
    assert "grind" in names(resolve(pk, mill, addresses))
    debug.write_bytes(debug.read_bytes() + b"changed")
    assert "grind" not in names(resolve(pk, mill, addresses))


@pytest.mark.skipif(not shutil.which("dwz"), reason="dwz is not installed")
def test_dwz_supplement(pk, built):
    one, two = (Path(shutil.copy(built("g++", SHAPES), pk.folder / name)) for name in ("one", "two"))
    addresses = text_addresses(one, 3000)
    expected = resolve(pk, one, addresses)
    output("dwz", "-m", pk.folder / "common.debug", one, two)
    assert ".gnu_debugaltlink" in output("readelf", "-SW", one)
    assert resolve(pk, one, addresses) == expected


def test_a_dwo_file_is_looked_for_and_must_be_of_the_same_build(pk):
    (pk.folder / "objects").mkdir()
    (pk.folder / "dbg").mkdir()
    command = ["gcc", "-g", "-gsplit-dwarf", "-c", MILL, "-o", "objects/mill.o"]
    output(*command, "-O2", cwd=pk.folder)
    mill = compile_program(pk.folder / "objects/mill.o", pk.folder / "mill")
    pk.write("a.prof", profile_of(mill, function_addresses(mill, "turn_wheel")))
    assert set(pk.top("a.prof")["rows"]) == {"turn_wheel", "grind"}

    dwo = (pk.folder / "objects/mill.dwo").rename(pk.folder / "dbg/mill.dwo")
    output(*command, "-O1", cwd=pk.folder)
    report = pk.top("a.prof")
    assert set(report["rows"]) == {"turn_wheel"} and "inlined calls may be missing" in notes(report)
    report = pk.top("a.prof", "--debug-dir=dbg")
    assert "grind" in report["rows"] and "may be missing" not in notes(report)
    dwo.rename(pk.folder / "mill.dwo")
    assert "grind" in pk.top("a.prof")["rows"]


def test_repeats_share_the_note_on_stripped_code(pk):
    first = compile_program(MILL, pk.folder / "liba.so", "-shared", "-fPIC")
    offset = symbols(first)["fill_sacks"][0]
    output("strip", first)
    second = shutil.copy(first, pk.folder / "libb.so")
    stacks = [(1, [0x10000 + offset]), (1, [0x20000 + offset])]
    for name, (low, high) in {"1.prof": (second, first), "2.prof": (first, second), "3.prof": (first, first)}.items():
        pk.write(name, cpu_profile(stacks, f"10000-20000 r-xp 0 00:00 1 {low}\n20000-30000 r-xp 0 00:00 1 {high}\n"))
    pk("import", "--name=both", "--as=repeats", "1.prof", "2.prof", "3.prof")
    assert re.findall(r"Stripped code in (.*?) is", notes(pk.top())) == ["liba.so, libb.so"]


def test_a_stripped_library_is_noted_once_whatever_its_name_or_place_in_the_list(pk):
    library = compile_program(MILL, pk.folder / "mill.so", "-shared", "-fPIC")
    offset = symbols(library)["fill_sacks"][0]
    output("strip", library)
    copies = {n << 16: shutil.copy(library, pk.folder / f"lib {n}.so") for n in range(1, 7)}
    maps = "".join(f"{start:x}-{start + 0x10000:x} r-xp 0 00:00 1 {path}\n" for start, path in copies.items())
    pk.write("a.prof", cpu_profile([(1, [start + offset]) for start in copies], maps))
    pk("import", "--name=all", "a.prof", "a.prof")
    pk("import", "--name=all", "--append", "a.prof")
    said = [row["note"] for row in pk.json("sql", "SELECT note FROM notes")["rows"]]
    assert re.findall(r"Stripped code in (.*?) is", str(said)) == ["lib 1.so, lib 2.so, lib 3.so, lib 4.so and 2 more"]


def test_a_stripped_library_and_a_link_to_it_are_noted_as_one(pk):
    library = compile_program(MILL, pk.folder / "libmill.so.1.0", "-shared", "-fPIC")
    offset = symbols(library)["fill_sacks"][0]
    output("strip", library)
    (link := pk.folder / "libmill.so.1").symlink_to(library)
    maps = f"10000-20000 r-xp 0 00:00 1 {link}\n20000-30000 r-xp 0 00:00 1 {library}\n"
    pk.write("a.prof", cpu_profile([(1, [0x10000 + offset]), (1, [0x20000 + offset])], maps))
    assert re.findall(r"Stripped code in (.*?) is", notes(pk.top("a.prof"))) == ["libmill.so.1"]


def test_stripped_code_is_grouped_by_unwind_entry(pk):
    library = compile_program(MILL, pk.folder / "libmill.so.0", "-shared", "-fPIC")
    functions = {name: function_addresses(library, name) for name in ("main", "turn_wheel", "fill_sacks")}
    output("strip", library)
    pk.write("a.prof", profile_of(library, [a for addresses in functions.values() for a in addresses]))
    report = pk.top("a.prof", "--by=samples")
    assert {name: row["self"] for name, row in report["rows"].items()} == {
        name if name == "main" else f"libmill.so.0+{addresses[0]:#x}": len(addresses)
        for name, addresses in functions.items()
    }
    assert re.search("Stripped code in libmill.so.0 .*--debug-dir", notes(report))


def test_a_missing_binary_is_named_and_can_be_supplied(pk, mill):
    addresses = function_addresses(mill, "fill_sacks")
    (pk.folder / "profiles").mkdir()
    pk.write("profiles/a.prof", profile_of(mill, addresses, "/gone/server"))
    report = pk.top("profiles/a.prof")
    assert all(name.startswith("server+0x") for name in report["rows"])
    assert re.search("/gone/server was not found.*--binary", notes(report))
    assert set(pk.top("profiles/a.prof", "--binary=mill")["rows"]) == {"fill_sacks"}
    assert "--binary=typo" in pk.refuses("top", "profiles/a.prof", "--binary=typo")

    (pk.folder / "root/gone").mkdir(parents=True)
    mill = mill.rename(pk.folder / "root/gone/server")
    assert set(pk.top("profiles/a.prof", "--binary=root")["rows"]) == {"fill_sacks"}
    mill.rename(pk.folder / "profiles/server")
    assert set(pk.top("profiles/a.prof")["rows"]) == {"fill_sacks"}


def test_a_binary_of_another_build_is_not_used(pk, mill, built):
    pk.write("a.pb", pprof_of(mill, function_addresses(mill, "fill_sacks"), mill))
    assert set(pk.top("a.pb")["rows"]) == {"fill_sacks"}
    identity = build_id(mill)
    (pk.folder / "dbg").mkdir()
    output("objcopy", "--only-keep-debug", mill, pk.folder / "dbg/mill.debug")
    mill.rename(pk.folder / "original")
    shutil.copy(built("gcc", MILL, "-gdwarf-3"), mill)

    report = pk.top("a.pb")
    assert all(name.startswith("mill+0x") for name in report["rows"])
    assert all(part in notes(report) for part in ("mill was not used", identity, build_id(mill)))
    assert set(pk.top("a.pb", "--binary=original")["rows"]) == {"fill_sacks"}
    assert set(pk.top("a.pb", "--debug-dir=dbg")["rows"]) == {"fill_sacks"}


def test_a_binary_newer_than_a_profile_without_build_ids_is_doubted(pk, mill):
    profile = pk.write("a.prof", profile_of(mill, function_addresses(mill, "fill_sacks")))
    assert "newer" not in notes(pk.top(profile))
    os.utime(profile, (1e9, 1e9))
    assert "mill is newer than the profile" in notes(pk.top(profile))


def test_a_binary_of_another_size_is_doubted(pk, mill, built):
    pk.write("a.prof", profile_of(mill, function_addresses(mill, "fill_sacks")))
    assert "does not fit" not in notes(pk.top("a.prof"))
    assert "does not fit" in notes(pk.top("a.prof", "--binary", built("g++", SHAPES)))


def test_a_module_that_is_a_pipe_is_not_opened(pk):
    os.mkfifo(pk.folder / "pipe")
    pk.write("a.prof", cpu_profile([(1, [0x1010])], f"1000-2000 r-xp 0 00:00 1 {pk.folder}/pipe\n"))
    assert set(pk.top("a.prof")["rows"]) == {"pipe+0x10"}
