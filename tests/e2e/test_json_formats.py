"""V8's profiles and speedscope's. The real files' figures are rows of tests/fixtures/corpus/expected.tsv."""

import json

import pytest
from harness import FIXTURES

CORPUS = FIXTURES / "corpus"
REAL = ["v8/orchard.cpuprofile", "v8/orchard.heapprofile", "speedscope/tally.speedscope.json"]
MS = 10**6


def selves(pk, document, *args):
    path = pk.write("p.json", json.dumps(document))
    return {name: row["self"] for name, row in pk.top(path, *args)["rows"].items() if row["self"]}


def refusal(pk, document):
    return pk.refuses("top", pk.write("p.json", json.dumps(document)))


@pytest.mark.parametrize("name", REAL)
def test_keys_may_come_in_any_order_and_layout(pk, name):
    text = (CORPUS / name).read_text()
    backwards = json.loads(text, object_pairs_hook=lambda pairs: dict(reversed(pairs)))
    expected = pk.top(CORPUS / name, "--group=stack")["rows"]
    for form in (json.dumps(backwards), json.dumps(backwards, sort_keys=True, indent=1).encode("utf-16")):
        assert pk.top(pk.write("p", form), "--group=stack")["rows"] == expected


@pytest.mark.parametrize("name", REAL)
def test_cut_json_is_refused(pk, name):
    text = (CORPUS / name).read_text().rstrip()
    for length in (150, len(text) // 2, len(text) - 1):
        assert "truncated" in pk.refuses("top", pk.write("p", text[:length]))


def test_other_json_is_not_claimed(pk):
    assert "unknown format" in refusal(pk, {"nodes": [{"id": 1}], "profiles": [], "head": {}})


def test_endless_nesting_is_refused(pk):
    assert "limit" in pk.refuses("top", pk.write("p", '{"timeDeltas":[],"x":' + "[" * 10**6))


# V8


def call(name, url="", line=-1):
    return {"callFrame": {"functionName": name, "url": url, "lineNumber": line}}


def cpu_profile(**changes):
    nodes = [
        {"id": 1, "children": [20, 5, 6], **call("(root)")},
        {"id": 20, "children": [3], "hitCount": 1, **call("main", "file:///my%20app/a.js", 0)},
        {"id": 3, "hitCount": 3, **call("", "file:///my%20app/a.js", 6)},
        {"id": 5, **call("(garbage collector)")},
        {"id": 6, **call("(idle)")},
    ]
    times = {"startTime": 5000, "endTime": 25000, "samples": [20, 3, 5, 6], "timeDeltas": [1000, 2000, 3000, 4000]}
    return {"nodes": nodes} | times | changes


def test_a_v8_sample_lasts_until_the_next(pk):
    expected = {"main": 2 * MS, "(anonymous a.js:7)": 3 * MS, "(garbage collector)": 4 * MS, "(idle)": 10 * MS}
    assert selves(pk, cpu_profile(), "--by=wall") == expected
    assert selves(pk, cpu_profile()) | {"(idle)": 10 * MS} == expected and "(idle)" not in selves(pk, cpu_profile())
    report = pk.top("p.json")
    assert "(root)" not in report["rows"]
    assert selves(pk, cpu_profile(), "--from=3ms", "--to=6ms") == {"(anonymous a.js:7)": 3 * MS}
    assert selves(pk, cpu_profile(), "--group=state")["gc"] == 4 * MS
    assert selves(pk, cpu_profile(), "--group=file")["/my app/a.js"] == 5 * MS


def test_negative_deltas_put_samples_back_in_order(pk):
    profile = cpu_profile(samples=[20, 5, 3], timeDeltas=[1000, 4000, -1000])
    assert selves(pk, profile) == {"main": 3 * MS, "(anonymous a.js:7)": MS, "(garbage collector)": 15 * MS}


def test_hit_counts_serve_when_there_is_no_list_of_samples(pk):
    assert selves(pk, cpu_profile(samples=None, timeDeltas=None)) == {
        "main": 5 * MS,
        "(anonymous a.js:7)": 15 * MS,
    }


def test_nodes_may_name_their_parents(pk):
    nodes = [{"id": 2, "parent": 1, **call("leaf")}, {"id": 1, **call("main")}]
    path = pk.write("p", json.dumps(cpu_profile(nodes=nodes, samples=[2], timeDeltas=[0])))
    main = pk.top(path)["rows"]["main"]
    assert (main["self"], main["cum"]) == (0, 20 * MS)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"samples": [20, 3, 5, 99]}, "node 99"),
        ({"samples": [20]}, '1 "samples" but 4'),
        ({"samples": ["a"]}, 'an element of "samples" is not a whole number'),
        ({"timeDeltas": [1e18] * 4}, "overflow"),
        ({"nodes": [{"id": 1, "children": [1], **call("a")}]}, "its own ancestor"),
        ({"nodes": [{"id": 1, **call("a")}] * 2}, "two nodes"),
    ],
)
def test_a_broken_cpu_profile_is_refused(pk, changes, cause):
    assert cause in refusal(pk, cpu_profile(**changes))


def test_a_heap_profile_may_be_very_deep_or_empty(pk):
    node = '{"callFrame":{"functionName":"f"},"selfSize":8,"children":['
    assert pk.top(pk.write("p", '{"head":' + node * 100_000 + "]}" * 100_000 + "}"))["total"] == 800_000
    empty = {"head": {"selfSize": 0, "id": 1, "children": [], **call("(root)")}, "samples": []}
    assert selves(pk, empty) == {}


def test_a_heap_sample_without_a_size_does_not_take_the_previous_one(pk):
    head = {"selfSize": 4000, "id": 1, **call("f")}
    samples = [{"size": 1000, "nodeId": 1}, {"nodeId": 1}]
    report = pk.top(pk.write("p.json", json.dumps({"head": head, "samples": samples})))
    assert (report["samples"], report["margin"]) == (2, pytest.approx(1.96 * 1000))


# speedscope


def speedscope(*profiles):
    return {"shared": {"frames": [{"name": "a", "file": "x.rb", "line": 4}, {"name": "b"}]}, "profiles": profiles}


def sampled(unit, weights=(1.5, 2), **changes):
    profile = {"type": "sampled", "name": "one", "unit": unit, "startValue": 0, "samples": [[0], [0, 1]]}
    return profile | {"weights": weights} | changes


def evented(*events, name="two"):
    events = [{"type": kind, "frame": frame, "at": at} for kind, frame, at in events]
    return {"type": "evented", "name": name, "unit": "milliseconds", "startValue": 100, "events": events}


@pytest.mark.parametrize(
    ("unit", "measure", "factor"),
    [("nanoseconds", "cpu", 1), ("microseconds", "cpu", 1000), ("milliseconds", "cpu", MS), ("seconds", "cpu", 10**9)]
    + [("bytes", "bytes", 1), ("none", "samples", 1)],
)
def test_units_are_converted(pk, unit, measure, factor):
    assert selves(pk, speedscope(sampled(unit, [3, 4]))) == {"a": 3 * factor, "b": 4 * factor}
    assert pk.top("p.json")["measure"] == measure


def test_measure_says_what_the_weights_are(pk):
    path = pk.write("p", json.dumps(speedscope(sampled("seconds"))))
    pk("import", "--measure=wall", path)
    assert pk.top("--by=wall")["total"] == 3500 * MS
    assert "is in bytes" in pk.refuses("import", "--measure=live", path)


def test_an_export_comes_back_under_its_measure(pk):
    pk("export", "--format=speedscope", "-o", "out.json", CORPUS / "v8" / "orchard.heapprofile")
    report = pk.top("out.json")
    assert (report["measure"], report["total"]) == ("live", 5710912)


def test_time_between_events_belongs_to_the_open_stack(pk):
    events = [("O", 0, 110), ("O", 1, 120), ("C", 1, 150), ("C", 0, 155), ("O", 1, 200), ("C", 1, 200.5)]
    document = speedscope(evented(*events), evented(("O", 1, 100), ("C", 1, 102), name="three"))
    assert selves(pk, document) == {"a": 15 * MS, "b": 32.5 * MS}
    assert selves(pk, document, "--group=thread") == {"two": 45.5 * MS, "three": 2 * MS}
    assert selves(pk, document, "--from=15ms", "--to=30ms") == {"a": 5 * MS, "b": 10 * MS}


@pytest.mark.parametrize(
    ("profile", "cause"),
    [
        (sampled("seconds", [1]), "2 samples but 1 weights"),
        (sampled("seconds", [1, -1]), "negative"),
        (sampled("seconds", [1, 1e12]), "overflow"),
        (sampled("furlongs"), "no unit 'furlongs'"),
        (sampled("none", samples=[[0], [2]]), "frame 2"),
        (sampled("none", type="evented"), '"type"'),
        (evented(("O", 0, 1), ("C", 1, 2)), "not the innermost"),
        (evented(("O", 0, 2), ("C", 0, 1)), "earlier"),
        (evented(("O", 0, 1)), "truncated"),
    ],
)
def test_a_broken_speedscope_profile_is_refused(pk, profile, cause):
    assert cause in refusal(pk, speedscope(profile))
