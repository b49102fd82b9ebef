"""Each allocation counts once and each free is seen, whoever provides them."""

import pytest
from recording import cum, notes, own, program, record

THREE = ["jemalloc", "tcmalloc_minimal", "mimalloc"]


def host(*libraries):
    name = "allocators" + "".join(libraries).replace("/", "")[-40:]
    return program("allocators_host.c", name, "-fno-builtin", "-Wl,--no-as-needed,-rpath,$ORIGIN", *libraries)


def plugin(name, *flags):
    return program("allocators_plugin.cpp", f"lib{name}.so", "-shared", "-fPIC", "-fno-builtin", *flags)


def layered():
    return str(program("allocators_layered.c", "liblayered.so", "-shared", "-fPIC", "-fno-builtin"))


def figures(pk, function):
    return tuple(cum(pk, measure).get(function, 0) for measure in ("allocs", "bytes", "leaked"))


def check_plugin(pk):
    assert figures(pk, "plugin_loads") == (1, 1100, 1100)
    assert figures(pk, "plugin_works") == (22, 56010, 6000)


@pytest.mark.parametrize("scenario", ["plugin", "deep_plugin"])
@pytest.mark.parametrize("flags", [(), ("-DOWN_NEW",)])
def test_a_plugin_keeps_its_operators_and_shares_blocks_with_its_host(pk, scenario, flags):
    record(pk, "--heap=exact", host(), scenario, plugin(f"plugin{len(flags)}", *flags))
    check_plugin(pk)
    assert figures(pk, "made_by_host") == (30, 21000, 0)
    assert figures(pk, "made_by_plugin") == (1, 333, 0)


@pytest.mark.parametrize("allocator", THREE)
def test_a_deeply_bound_plugin_keeps_libcs_allocator_beside_the_hosts(pk, allocator):
    record(pk, "--heap=exact", host(f"-l{allocator}"), "deep_plugin_apart", plugin("plugin0"))
    check_plugin(pk)


@pytest.mark.parametrize("allocator", THREE)
def test_a_plugin_that_is_loaded_later_reaches_the_hosts_allocator(pk, allocator):
    record(pk, "--heap=exact", host(f"-l{allocator}"), "plugin", plugin("plugin0"))
    check_plugin(pk)


def test_dlopen_searches_the_path_of_its_caller(pk):
    record(pk, "--heap=exact", host(), "deep_plugin", plugin("plugin0").name)
    check_plugin(pk)


def test_a_program_finds_no_allocator_that_it_does_not_have(pk):
    record(pk, host(), "probes")


def test_functions_that_are_built_on_each_other_count_once(pk):
    record(pk, "--heap=exact", host(layered()), "layered", 50)
    assert figures(pk, "layered") == (150, 300000, 0)
    assert "allocated again" not in notes(pk, "--by=bytes")
    record(pk, "--heap=64K", host(layered()), "layered", 50000)
    assert cum(pk, "bytes")["layered"] == pytest.approx(300e6, rel=0.08)


def test_the_sized_frees_of_c23_are_seen(pk):
    record(pk, "--heap=exact", host(layered()), "sized")
    assert own(pk, "bytes")["sized"] == 1540
    assert "sized" not in own(pk, "leaked")


@pytest.mark.parametrize("binding", ["now", "lazy"])
@pytest.mark.parametrize("first", range(3))
def test_the_extended_calls_count_once_whichever_allocator_has_malloc(pk, first, binding):
    libraries = [f"-l{name}" for name in THREE[first:] + THREE[:first]]
    extended = program("allocators_extended.c", f"extended{first}{binding}", f"-Wl,-z,{binding}", *libraries)
    for scenario, calls in (("with_jemalloc", 6), ("with_tcmalloc", 6), ("with_mimalloc", 7)):
        record(pk, "--heap=exact", extended, scenario)
        assert [own(pk, measure)[scenario] for measure in ("allocs", "bytes", "leaked")] == [calls, 42387, 77]


def test_a_realloc_that_fails_frees_nothing(pk):
    record(pk, "--heap=exact", host(), "failed_realloc")
    assert figures(pk, "failed_realloc") == (2, 5300, 5000)


def test_frees_by_another_thread_keep_their_order(pk):
    record(pk, "--heap=exact", host(), "crosswise")
    assert figures(pk, "hand_over") == (400000, 200000 * 88, 0)
