"""At the writer's default rate of 1e-3, a sample stands for 1,000 words of 8 bytes."""

import random
from collections import Counter

import pytest
from harness import FIXTURES
from memtrace_writer import Trace, at, orders

SAMPLE = 8000


def samples(pk, *args):
    return {name: row["self"] / SAMPLE for name, row in pk.top(*args)["rows"].items() if row["self"]}


def test_the_fixture_is_what_the_writer_writes():
    assert (FIXTURES / "memtrace" / "orders.ctf").read_bytes() == orders()


@pytest.mark.parametrize("version", [1, 2, 3])
def test_each_version_feeds_the_heap_measures(pk, version):
    pk("import", pk.write("t.ctf", orders(version)))
    assert samples(pk, "--by=bytes") == {"Box.pack": 1, "Shop.order": 5, "Shop.stock": 300, "Shop.scan": 2}
    assert samples(pk, "--by=live") == {"Box.pack": 1, "Shop.scan": 2}
    assert samples(pk, "--by=promoted") == {"Box.pack": 1}
    assert samples(pk, "--by=peak") == {"Box.pack": 1, "Shop.order": 5, "Shop.stock": 300}
    assert samples(pk, "--by=live", "--at=5.5ms") == {"Box.pack": 1, "Shop.order": 5}
    assert samples(pk, "--by=bytes", "--from=2ms", "--to=4ms") == {"Shop.order": 5}
    assert samples(pk, "--by=bytes", "--group=source") == {"minor": 1, "major": 305, "external": 2}
    assert pk.top("--by=allocs")["total"] == 1000 / 4 + 1 + 4 + 1 + 1
    assert pk.top("--by=bytes")["rows"]["Shop.ship"]["cum"] == SAMPLE
    assert samples(pk, "--by=bytes", "--group=file") == {"box.ml": 1, "shop.ml": 307}


def test_the_rate_and_the_word_size_scale_the_bytes(pk):
    path = pk.write("t.ctf", orders(rate=1e-6, word_bits=32))
    assert pk.top(path, "--by=bytes")["total"] == 308 * 10**6 * 4


@pytest.mark.parametrize("seed", range(4))
def test_random_stacks_survive_both_codecs(pk, seed):
    """More files than the lists hold, with function names that they share, and more codes than cache slots."""
    rng = random.Random(seed)
    locations = [
        tuple((f"m{rng.randrange(40)}.ml", f"f{rng.randrange(40)}", 1 + i) for _ in range(rng.randrange(3)))
        for i in range(200)
    ]
    stacks = [[at("main"), *rng.choices(locations, k=rng.randrange(12))] for _ in range(60)]
    trace = Trace(3)
    domains = [trace.domains[0], trace.spawn()]
    for i, location in enumerate([at("main"), *locations, *locations[:50]]):
        domains[i % 2].define(0, location)
    functions, files = Counter(), Counter()
    for time_us in range(1500):
        if time_us % 100 == 0:
            for domain in domains:
                domain.flush()
        stack = rng.choice(stacks)
        rng.choice(domains).alloc(time_us, stack)
        frames = [frame for location in stack for frame in location]
        functions.update({function for _, function, _ in frames})
        files[frames[-1][0]] += 1
    path = pk.write("t.ctf", trace.finish())
    assert {name: row["cum"] / SAMPLE for name, row in pk.top(path)["rows"].items()} == functions
    assert samples(pk, path, "--group=file") == files


def test_domains_are_merged_by_time(pk):
    trace = Trace(3)
    main, other = trace.domains[0], trace.spawn()
    late = other.alloc(1_000, [at("other")], samples=2)
    other.alloc(9_000, [at("other")])
    other.flush()
    main.collect(3_000, main.alloc(2_000, [at("main")], samples=4))
    main.collect(10_000, late)
    path = pk.write("t.ctf", trace.finish())
    assert samples(pk, path, "--by=live", "--at=2.5ms") == {"other": 2, "main": 4}
    assert samples(pk, path, "--by=live") == {"other": 1}
    assert samples(pk, path, "--by=bytes", "--group=thread") == {"domain 0": 4, "domain 1": 3}


def test_a_huge_packet_does_not_widen_the_reordering_window(pk):
    """Only the last 2^18 events stay held back. An event from before them takes the time of the last one let go."""
    trace = Trace(3)
    main, other = trace.domains[0], trace.spawn()
    for time_us in (2_000, 4_000, 6_000):
        main.promote(time_us, main.alloc(time_us, [at("main")]), count=2**18 - 1)
    main.flush()
    other.alloc(3_000, [at("before")])
    other.alloc(5_000, [at("within")])
    pk("import", pk.write("t.ctf", trace.finish()))
    assert samples(pk, "--by=bytes", "--from=3.5ms", "--to=4.5ms") == {"main": 1, "before": 1}
    assert samples(pk, "--by=bytes", "--from=4.5ms", "--to=5.5ms") == {"within": 1}


def test_sharing_more_than_a_cut_backtrace_keeps_that_backtrace(pk):
    trace = Trace()
    trace.domains[0].alloc(1, [at("outer"), at("cut")])
    trace.domains[0].alloc(2, [at("lost")], shared=900)
    assert samples(pk, pk.write("t.ctf", trace.finish())) == {"cut": 2}


def test_packets_of_a_forked_child_are_left_out(pk):
    trace = Trace()
    trace.domains[0].alloc(1, [at("parent")])
    trace.domains[0].flush()
    trace.domains[0].alloc(2, [at("child")])
    trace.domains[0].flush(pid=78)
    report = pk.top(pk.write("t.ctf", trace.finish()))
    assert list(report["rows"]) == ["parent"]
    assert any("forked" in note for note in report["notes"])


def test_a_cut_trace_is_refused_with_a_way_to_read_the_rest(pk):
    data = orders()
    whole = data.rindex(b"\xc1\x1f\xfc\xc1")
    for length in (20, whole + 3, whole + 40, len(data) - 1):
        message = pk.refuses("top", pk.write("t.ctf", data[:length]))
        assert "truncated" in message
    assert f"head -c {whole} " in message
    assert pk.top(pk.write("t.ctf", data[:whole]))["total"] == 6 * SAMPLE


@pytest.mark.parametrize(("offset", "cause"), [(28, "format 4"), (44, "damaged"), (60, "damaged")])
def test_damage_in_a_header_is_refused(pk, offset, cause):
    data = bytearray(orders())
    data[data.rindex(b"\xc1\x1f\xfc\xc1") + offset] += 1
    assert cause in pk.refuses("top", pk.write("t.ctf", data))
