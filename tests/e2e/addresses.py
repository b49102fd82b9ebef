"""For the tests of symbols: profiles that hold chosen addresses, and what profkit and LLVM make of them."""

import gzip
import re
import struct
import subprocess
from collections import defaultdict
from pathlib import Path

from pprof_writer import varint

BASE = 0x7F0000000000


def output(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True, **options).stdout


def build_id(binary):
    return re.search(r"Build ID: (\w+)", output("readelf", "-n", binary))[1]


def symbols(binary):
    """Start and size by name."""
    rows = (line.split() for line in output("nm", "-S", "--defined-only", binary).splitlines())
    return {row[3]: (int(row[0], 16), int(row[1], 16)) for row in rows if len(row) == 4}


def text_addresses(binary, count):
    """About `count` link-time addresses, spread over .text."""
    section = re.search(r"\.text +\w+ +(\w+) \w+ (\w+)", output("readelf", "-SW", binary))
    start, size = int(section[1], 16), int(section[2], 16)
    return range(start, start + size, max(1, size // count))


def cpu_profile(stacks, maps="", word="<Q", period_us=10000, trailer=True):
    """A gperftools CPU profile of (ticks, addresses) pairs."""
    words = [0, 3, 0, period_us, 0]
    for ticks, addresses in stacks:
        words += [ticks, len(addresses), *addresses]
    words += [0, 1, 0] if trailer else []
    return struct.pack(f"{word[0]}{len(words)}{word[1]}", *words) + maps.encode()


def code_mapping(binary):
    """The load bias, and the start, end and file offset of the code, as a loader would map it."""
    headers = output("readelf", "-lW", binary)
    bias = 0 if "file type is EXEC" in headers else BASE
    offset, address, size = (int(n, 16) for n in re.search(r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) R E", headers).groups())
    return bias, (bias + address) & ~4095, (bias + address + size + 4095) & ~4095, offset & ~4095


def profile_of(binary, addresses, recorded_path=None):
    """One tick at each link-time address."""
    bias, start, end, offset = code_mapping(binary)
    maps = f"{start:x}-{end:x} r-xp {offset:08x} 00:00 1 {recorded_path or binary}\n"
    return cpu_profile([(1, [bias + address]) for address in addresses], maps)


def message(*fields):
    """A protobuf message of (number, integer or bytes) pairs."""
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields
    )


def pprof_of(binary, addresses, recorded_path):
    """The same as a pprof file without symbols, which has a build id."""
    bias, start, end, offset = code_mapping(binary)
    strings = ["", "samples", "count", str(recorded_path), build_id(binary)]
    fields = [(1, message((1, 1), (2, 2))), (3, message((1, 1), (2, start), (3, end), (4, offset), (5, 3), (6, 4)))]
    for number, address in enumerate(addresses, 1):
        fields += [(2, message((1, number), (2, 1))), (4, message((1, number), (2, 1), (3, bias + address)))]
    return message(*fields, *((6, string.encode()) for string in strings))


def parse_message(data):
    fields, at = defaultdict(list), 0

    def take_varint():
        nonlocal at
        value = shift = 0
        while data[at] > 127:
            value, shift, at = value | (data[at] & 127) << shift, shift + 7, at + 1
        at += 1
        return value | data[at - 1] << shift

    while at < len(data):
        tag, value = take_varint(), take_varint()
        if tag & 7 == 2:
            value, at = data[at : at + value], at + value
        fields[tag >> 3].append(value)
    return fields


def resolve(pk, binary, addresses, *options):
    """By address, its (function, file's base name, line) frames, innermost first."""
    pk.write("addresses.prof", profile_of(binary, addresses))
    exported = pk("export", "addresses.prof", "--format=pprof", *options, text=False).stdout
    profile = parse_message(gzip.decompress(exported))
    strings = [string.decode() for string in profile[6]]
    functions = {f[1][0]: (strings[f[2][0]], Path(strings[sum(f[4])]).name) for f in map(parse_message, profile[5])}
    return {
        location[3][0]: [(*functions[line[1][0]], sum(line[2])) for line in map(parse_message, location[4])]
        for location in map(parse_message, profile[4])
    }


def resolve_with_llvm(binary, addresses, *options):
    """The same from llvm-addr2line."""
    text = output("llvm-addr2line", "-afi", *options, "-e", binary, input="".join(f"{a:#x}\n" for a in addresses))
    frames = {}
    lines = iter(text.splitlines())
    for line in lines:
        if line.startswith("0x"):
            chain = frames[int(line, 16)] = []
        else:
            file, number = next(lines).split(" (discriminator")[0].rsplit(":", 1)
            chain.append((line, "" if file == "??" else Path(file).name, int(number)))
    return frames


def places(frames):
    """Without names. Where there is no line, LLVM guesses a file from the symbol table."""
    return {address: [(file, line) if line else None for _, file, line in chain] for address, chain in frames.items()}


def addresses_of(binary, *functions):
    known = symbols(binary)
    return [address for name in functions for address in range(known[name][0], sum(known[name]))]
