"""A stripped Go binary has the names of its own table."""

import re

import pytest
from addresses import addresses_of, output, profile_of, resolve, resolve_with_llvm, text_addresses
from harness import PROGRAMS
from recording import notes


@pytest.mark.parametrize(
    "options", [[], ["-buildmode=pie"], ["-buildmode=pie", "-ldflags=-linkmode=external"]], ids=str
)
def test_stripped_go_has_the_functions_lines_and_inlined_calls_of_its_dwarf(pk, options):
    whole, stripped = pk.folder / "whole", pk.folder / "stripped"
    output("go", "build", *options, "-o", whole, PROGRAMS / "names_bakery.go", cwd=pk.folder)
    output("strip", "-o", stripped, whole)
    addresses = addresses_of(whole, "main.(*Oven).Bake", "main.main", "main.main.func1", "runtime.mallocgc")
    expected, found = resolve_with_llvm(whole, addresses), resolve(pk, stripped, addresses)
    assert ["main.double", "main.knead", "main.(*Oven).Bake"] in [[f[0] for f in chain] for chain in found.values()]
    assert found == expected
    assert not notes(pk, "addresses.prof").count("Stripped")


def test_a_damaged_go_table_loses_no_sample(pk):
    binary = pk.folder / "bakery"
    output("go", "build", "-ldflags=-s -w", "-o", binary, PROGRAMS / "names_bakery.go", cwd=pk.folder)
    addresses, intact = text_addresses(binary, 500), binary.read_bytes()
    pk.write("a.prof", profile_of(binary, addresses))
    start, size = (
        int(n, 16) for n in re.search(r"gopclntab +\w+ +\w+ (\w+) (\w+)", output("readelf", "-SW", binary)).groups()
    )
    for first, step in [(8, 1 << 30), (15, 8), (72, 3), (100, 37), (size // 2, 11)]:
        damaged = bytearray(intact)
        for at in range(start + first, start + size, step):
            damaged[at] ^= at % 251 + 1
        binary.write_bytes(damaged)
        assert pk.top("a.prof", "--by=samples")["total"] == len(addresses)
