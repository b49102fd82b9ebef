"""A damaged binary costs names and lines, never a sample, and cannot make the work endless."""

import random
import re

import pytest
from addresses import output, profile_of, resolve, symbols, text_addresses
from harness import PROGRAMS, compile_program

MILL = PROGRAMS / "symbols_mill.c"
DAMAGED = "could not be read"

# DWARF 4 for 8,192 bytes of code. The abbreviations are each a code, a tag, "has children" and pairs of an attribute
# and its form.
ASSEMBLY = """
    .text
    .globl work
    .type work, @function
work: .fill 8192, 1, 0
    .size work, 8192
    .section .note.GNU-stack, "", @progbits
    .section .debug_abbrev
    .byte 1, 0x11, 1,  0x11, 0x01,  0x12, 0x06,  0x10, 0x17,  0, 0  # unit: low pc, size, line table
    .byte 2, 0x0b, 1,  0, 0                                         # block
    .byte 3, 0x0b, 1,  0x01, 0x13,  0, 0                            # block: sibling
    .byte 4, 0x2e, 0,  0x55, 0x17,  0, 0                            # function: ranges
    .byte 0
    .macro unit start, size
    .long 2f - 1f
1:  .short 4
    .long 0
    .byte 8, 1
    .quad \\start
    .long \\size, 0
    .endm
    .section .debug_line
    .long 2f - 1f
1:  .short 2
    .long 4f - 3f
3:  .byte 1, 1, 0, 1, 1, 0  # every opcode but 0 adds a row
    .asciz "a.c"
    .byte 0, 0, 0, 0
4:  .byte 0, 9, 2
    .quad work
    .fill 200000, 1, 2
    .byte 0, 1, 1
2:
    .section .debug_ranges
    .rept 20000
    .quad 0, 1
    .endr
    .quad 0, 0
    .section .debug_info
info:
"""

ENTRIES = {
    "intact": "unit work, 8192; .byte 2, 0, 0; 2:",
    "children as siblings": "unit work, 8192; .rept 64; .byte 3; .long . + 4 - info; .endr; .fill 65, 1, 0; 2:",
    "nested a million deep": "unit work, 8192; .fill 1000000, 1, 2; .fill 1000001, 1, 0; 2:",
    "one range list for all": "unit work, 8192; .rept 100000; .byte 4; .long 0; .endr; .byte 0; 2:",
    "one line table for all": "at = 0; .rept 8192; unit work+at, 1; .byte 0; 2: at = at + 1; .endr",
}


@pytest.mark.parametrize("kind", ENTRIES)
def test_entries_that_multiply_the_work_are_cut_short(pk, kind):
    source = pk.write("work.s", ASSEMBLY + ENTRIES[kind] + "\n")
    library = compile_program(source, pk.folder / "work.so", "-g0", "-shared", "-nostdlib")
    start, size = symbols(library)["work"]
    pk.write("a.prof", profile_of(library, range(start, start + size)))
    report = pk.top("a.prof", "--by=samples")
    assert report["rows"]["work"]["self"] == size
    assert (DAMAGED in " ".join(report["notes"])) == (kind != "intact")


ENDLESS_SYMBOLS = {
    "each parameter a pair of the last": "_Z1f1PIiiE"
    + "".join(f"S_IS{n}_S{n}_E" for n in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"),
    "countless lifetimes": "_RINvC1a1bFGzzzzzzzzzz_EuE",
    "countless lifetimes that are not printed": "_RNvMINtC1a1bFGzzzzzzzzzz_EuEu1c",
}


@pytest.mark.parametrize("kind", ENDLESS_SYMBOLS)
def test_a_symbol_that_demangles_without_end_stays_as_it_is(pk, kind):
    symbol = ENDLESS_SYMBOLS[kind]
    source = pk.write("f.c", f'int f(void) __asm__("{symbol}"); int f(void) {{ return 1; }}\n')
    library = compile_program(source, pk.folder / "f.so", "-g0", "-shared", "-fPIC")
    start, _ = symbols(library)[symbol]
    assert resolve(pk, library, [start])[start][0][0] == symbol


def test_a_symbol_longer_than_any_name_is_cut(pk):
    source = pk.write("f.c", f"int {'f' * (2 << 20)}(void) {{ return 1; }}\n")
    library = compile_program(source, pk.folder / "f.so", "-g0", "-shared", "-fPIC")
    pk.write("a.prof", profile_of(library, [symbols(library)["f" * (2 << 20)][0]]))
    assert [len(name) for name in pk.top("a.prof")["rows"]] == [1 << 20]


def test_what_comes_before_the_damage_in_a_compressed_section_is_kept(pk):
    mill = compile_program(MILL, pk.folder / "mill", "-gz=zlib")
    addresses, content = text_addresses(mill, 100), bytearray(mill.read_bytes())
    expected = resolve(pk, mill, addresses)
    offset, size = re.search(r"\.debug_info +\w+ +\w+ (\w+) (\w+)", output("readelf", "-SW", mill)).groups()
    content[int(offset, 16) + int(size, 16) - 1] ^= 1
    mill.write_bytes(content)
    assert max(map(len, expected.values())) > 1 and resolve(pk, mill, addresses) == expected


def test_random_damage_loses_no_sample(pk):
    mill = compile_program(MILL, pk.folder / "mill")
    addresses, intact = text_addresses(mill, 100), mill.read_bytes()
    pk.write("a.prof", profile_of(mill, addresses))
    debug_start = int(re.search(r"\.debug_aranges +\w+ +\w+ (\w+)", output("readelf", "-SW", mill))[1], 16)
    for seed in range(60):
        generator, damaged = random.Random(seed), bytearray(intact)
        for _ in range(12):
            damaged[generator.randrange(debug_start if seed % 3 else 0, len(damaged))] = generator.randrange(256)
        mill.write_bytes(damaged[: generator.randrange(len(damaged))] if seed % 10 == 0 else damaged)
        assert pk.top("a.prof", "--by=samples")["total"] == len(addresses), f"seed {seed}"
