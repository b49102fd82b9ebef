"""Flame graphs as files: what they show with scripts off."""

import math
import re
import time

import pytest
from harness import FIXTURES
from pictures import SVG, Flame, Png, pdf_text

CASES = FIXTURES / "cases"
PPROF = FIXTURES / "corpus" / "pprof"
BEFORE, AFTER = (CASES / f"diff-gone-and-new.{side}.folded" for side in ("before", "after"))
SPAN = 1180
GREY, ORANGE, BLUE = "#dddddd", "#f07842", "#4f9de0"


def flame(pk, *args):
    return Flame(pk("flame", *args).stdout)


def warmth(colour):
    return int(colour[1:3], 16) - int(colour[5:7], 16)


def test_boxes_are_as_wide_as_their_weight_and_in_order_of_name(pk):
    graph = flame(pk, BEFORE, "--width=1020")
    assert {box.name: (box.x - 10, box.width) for box in graph.boxes} == {
        "all": (0, 1000),
        "main": (0, 1000),
        "build": (0, 350),
        "hash_rows": (0, 150),
        "sort_rows": (150, 200),
        "old_cache": (350, 400),
        "report": (750, 250),
    }
    assert graph["all"].y > graph["main"].y > graph["build"].y > graph["sort_rows"].y
    assert graph["old_cache"].tooltip == "old_cache (40 samples, 40.00%)\nself 40 samples"
    assert graph["old_cache"].label == "old_cache"


def test_inverted_merges_leaves_at_the_top(pk):
    graph = flame(pk, pk.write("a.folded", "m;a;copy 3\nm;b;copy 1\nm;b 4\n"), "--inverted")
    assert graph["copy"].width == SPAN / 2
    assert graph["a"].width == SPAN * 3 / 8
    assert graph["all"].y < graph["copy"].y < graph["a"].y


@pytest.mark.parametrize(
    "name, columns, label",
    [
        ("example.com/mail.(*Desk).stampLetter", 20, "(*Desk).stampLetter"),
        ("example.com/mail.(*Desk).stampLetter", 12, "stampLetter"),
        ("mill::Loom<double, 256>::weave(int)", 24, "mill::Loom<…>::weave(…)"),
        ("mill::Loom<double, 256>::weave(int)", 12, "Loom::weave"),
        ("core::ptr::drop_in_place::h0123456789abcdef", 8, "drop_in…"),
        ("libc.so.6+0x2724a", 12, "libc+0x2724a"),
        ("_json.cpython-311-x86_64-linux-gnu.so+0x1f0", 14, "_json+0x1f0"),
        ("alloc::vec::Vec<T,A>::reserve", 13, "Vec::reserve"),
        ("<alloc::vec::Vec<T> as core::clone::Clone>::clone", 11, "Vec::clone"),
        ("core::ptr::copy_nonoverlapping::<alloc::alloc::Global>", 20, "copy_nonoverlapping"),
        ("core::slice::cmp::<impl core::cmp::PartialEq<[U]> for [T]>::eq", 8, "cmp::eq"),
        ("std::vector<int> shop::Cart::operator()(int) const", 17, "Cart::operator()"),
        ("java.util.concurrent.ConcurrentHashMap.putVal", 25, "ConcurrentHashMap.putVal"),
        ("A.__init__.<locals>.<listcomp>", 26, "A.__init__.<listcomp>"),
        ("load (/srv/app/cache.py:12)", 8, "load"),
        ("処理を開始する", 8, "処理を…"),
    ],
)
def test_a_short_label_keeps_the_start_of_the_function(pk, name, columns, label):
    graph = flame(pk, pk.write("a.folded", f"{name} 1\n"), f"--width={round(28 + columns * 6.63)}")
    assert graph[name].label == label


def test_huge_weights_keep_their_shares(pk):
    graph = flame(pk, CASES / "huge-weights.folded")
    assert "75.00%" in graph["wait_event"].tooltip and "25.00%" in graph["wait_lock"].tooltip
    assert graph["wait_lock"].width == SPAN / 4


def test_markup_in_names_stays_text_at_any_width(pk):
    source = CASES / "svg-markup-names.folded"
    names = {line.rpartition(" ")[0].split(";")[1] for line in source.read_text().splitlines()}
    for width in [32, *range(100, 700, 13)]:
        graph = flame(pk, source, f"--width={width}", "--title=<a> & ]]>")
        assert set(graph.names) == names | {"all", "main"}
        assert all(len(box.label) * 6.6 <= box.width for box in graph.boxes)


@pytest.mark.parametrize("kind", ["svg", "png", "pdf"])
def test_odd_bytes_and_endless_names_are_drawn(pk, kind):
    odd = b"m;\x1b[0m\xff\xef\xbf\xbe\xef\xb7\x90 5\n" + b"".join(b"c%d;%s 1\n" % (i, b"x" * 100000) for i in range(20))
    picture = pk("flame", pk.write("odd.folded", odd), f"--format={kind}", text=False).stdout
    assert 1000 < len(picture) < 200000
    if kind == "svg":
        assert any(name.startswith(r"\x1b[0m\xff") for name in Flame(picture).names)


def test_a_semicolon_does_not_split_a_frame(pk):
    source = CASES / "semicolon-in-name.perf"
    names = set(flame(pk, source).names)
    assert names == set(pk.top(source)["rows"]) | {"all"}
    assert any(";" in name for name in names)


def test_tooltips_use_the_unit_of_the_measure(pk):
    source = CASES / "inlined-frames.pb.gz"
    assert flame(pk, source, "--by=cpu")["all"].tooltip == "all (110 ms, 100.00%)"
    assert flame(pk, pk.write("a.folded", "m 3072\n"), "--measure=bytes")["all"].tooltip == "all (3.00 KiB, 100.00%)"


def test_inlined_frames_are_told_apart(pk):
    graph = flame(pk, CASES / "inlined-frames.pb.gz")
    assert "inlined" in graph["dot3"].classes and "\ninlined" in graph["dot3"].tooltip
    assert "inlined" not in graph["render"].classes
    assert "inlined" in graph.captions


def test_a_name_keeps_its_colour_between_runs(pk):
    before, after = flame(pk, BEFORE), flame(pk, AFTER)
    for name in ("main", "build", "sort_rows", "report"):
        assert before[name].fill == after[name].fill
    assert len({box.fill for box in before.boxes}) > 3


def test_min_width_leaves_out_narrow_frames(pk):
    source = pk.write("a.folded", "m;big 99899\nm;small 100\nm;tiny 1\n")
    assert flame(pk, source, "--min-width=0").names == ["all", "m", "big", "small", "tiny"]
    assert flame(pk, source).names == ["all", "m", "big", "small"]
    assert flame(pk, source, "--min-width=2").names == ["all", "m", "big"]


def test_a_very_deep_stack_keeps_both_ends(pk):
    source = pk.write("deep.folded", "main;" + "even;odd;" * 49999 + "leaf 7\n")
    for options in ([], ["--inverted"]):
        graph = flame(pk, source, *options)
        (folded,) = [box for box in graph.boxes if "folded" in box.classes]
        assert int(re.sub(r"\D", "", folded.name)) + len(graph.boxes) - 2 == 100000
        assert graph["leaf"].width == graph["main"].width == SPAN
        assert float(graph.root.get("height")) < 1500
        assert "100,000 frames deep" in graph.notes
    assert Png(pk("flame", source, "--format=png", text=False).stdout).height < 3000


@pytest.mark.parametrize("columns, label", [(14, "… 194 frames …"), (13, "… 194 …"), (7, "… 194 …"), (6, "…")])
def test_a_narrow_fold_shows_all_of_its_number_or_none(pk, columns, label):
    source = pk.write("deep.folded", "f;" * 198 + "leaf 1\n")
    graph = flame(pk, source, "--max-depth=8", f"--width={round(28 + columns * 6.63)}")
    assert graph["… 194 frames …"].label == label


def test_negative_weights_are_drawn_as_shrinkage(pk):
    first = pk.write("1.folded", "m;cache 100\nm;queue 400\n")
    second = pk.write("2.folded", "m;cache 400\nm;queue 100\n")
    pk("import", "--name=dumps", "--as=series", "--measure=live", first, second)
    graph = flame(pk, "--by=growth")
    assert (graph["cache"].width, graph["cache"].fill) == (SPAN / 2, ORANGE)
    assert (graph["queue"].width, graph["queue"].fill) == (SPAN / 2, BLUE)
    assert graph["queue"].tooltip.startswith("queue (-300 B)")
    assert graph["m"].colour == GREY


def test_an_empty_selection_says_so(pk):
    graph = flame(pk, BEFORE, "--focus=nothing_has_this_name")
    assert graph.names == ["all"] and "nothing to draw" in graph.captions


def test_a_callee_does_not_read_as_its_caller(pk):
    outer, inner = (
        f"core::ptr::drop_in_place<alloc::{kind}<ledger::Payment, alloc::Global>>" for kind in ("Vec", "Box")
    )
    graph = flame(pk, pk.write("a.folded", f"{outer};{inner} 15\nrest 85\n"))
    assert (graph[outer].label, graph[inner].label) == ("core::ptr::drop_in_place", "ptr::drop_in_place ‹Box›")


def test_names_that_part_late_in_a_word_show_where(pk):
    names = [f"__futex_abstimed_wait_common_cancellable{bits}" for bits in (32, 64)]
    graph = flame(pk, pk.write("a.folded", f"{names[0]} 15\n{names[1]} 15\nrest 70\n"))
    assert [graph[name].label.split()[-1] for name in names] == ["‹…able32›", "‹…able64›"]


def test_notes_are_in_the_picture(pk):
    source = CASES / "inlined-frames.pb.gz"
    notes = pk.top(source)["notes"]
    graph = flame(pk, source)
    assert notes and all(note in graph.notes for note in notes)
    assert graph.note_lines == [f"Note: {notes[0]}"]


def test_the_height_follows_what_is_wide_enough_to_see(pk):
    tower = ";".join(f"f{i}" for i in range(150))
    source = pk.write("a.folded", f"main;wide 995\nmain;{tower} 5\n")
    graph = flame(pk, source)
    assert float(graph.root.get("height")) < 400 and "--max-depth=151 draws all" in graph.notes
    assert "beyond" in graph["f149"].classes
    assert "beyond" not in flame(pk, source, "--max-depth=151")["f149"].classes


def test_colour_tells_the_program_from_libraries_the_runtime_and_the_kernel(pk):
    graph = flame(pk, pk.write("a.folded", "shop::pay;std::sort;__memcpy_avx;do_page_fault_[k] 1\n"))
    assert graph.captions.endswith("program libraries runtime kernel")
    swatches = [rect.get("fill") for rect in graph.root.findall(f"{SVG}rect")[1:]]

    def nearest(fill):
        return min(swatches, key=lambda swatch: math.dist(bytes.fromhex(swatch[1:]), bytes.fromhex(fill[1:])))

    assert [nearest(box.fill) for box in graph.boxes[1:]] == swatches


def test_a_comparison_shows_growth_shrinkage_and_what_vanished(pk):
    graph = flame(pk, AFTER, f"--base={BEFORE}", "--width=1520")
    assert graph["all"].tooltip.startswith("all (+10 samples, +10.00%)")
    assert graph["old_cache"].tooltip.startswith("old_cache (-40 samples, gone)")
    assert graph["new_index"].tooltip.startswith("new_index (+10 samples, new)")
    assert (graph["old_cache"].width, graph["new_index"].width, graph["build"].width) == (400, 100, 750)
    assert "gone" in graph["old_cache"].classes and warmth(graph["old_cache"].colour) < 0
    assert graph["build"].coloured_width == 400 and warmth(graph["build"].colour) > 0
    assert graph["report"].colour == GREY
    assert not {box.colour for box in graph.boxes} & {ORANGE, BLUE}
    assert "untested" in graph.captions


def test_only_significant_changes_are_coloured(pk):
    for run, hot, noisy in (("old", 1000, [900, 1100, 1000, 950, 1050]), ("new", 3000, [1150, 900, 1050, 950, 1100])):
        files = [pk.write(f"{i}.folded", f"m;hot {hot + i}\nm;noisy {weight}\n") for i, weight in enumerate(noisy)]
        pk("import", f"--name={run}", "--as=repeats", *files)
    graph = flame(pk, "new", "--base=old")
    assert graph["hot"].colour == ORANGE and "significant" in graph["hot"].tooltip
    assert graph["noisy"].colour == GREY and "(+30 samples" in graph["noisy"].tooltip
    assert flame(pk, "old", "--base=new")["hot"].colour == BLUE


def test_normalize_compares_shares(pk):
    small, large = pk.write("s.folded", "m;a 10\nm;b 30\n"), pk.write("l.folded", "m;a 100\nm;b 300\n")
    assert {box.colour for box in flame(pk, large, f"--base={small}", "--normalize").boxes} == {GREY}
    assert "--base" in pk.refuses("flame", large, "--normalize")


def test_the_planted_regression_of_a_real_profile_stands_out(pk):
    before, after = (PPROF / f"postroom-heap.{side}.pb.gz" for side in ("before", "after"))
    for options in ([], ["--inverted"]):
        box = flame(pk, after, f"--base={before}", "--by=bytes", *options)["main.printLabels"]
        assert "(+6.84 MiB" in box.tooltip and box.colour == ORANGE


def test_png_and_pdf_have_the_layout_of_the_svg(pk):
    graph = flame(pk, BEFORE, "--width=420")
    png = Png(pk("flame", BEFORE, "--width=420", "--format=png", text=False).stdout)
    assert png.width == 840
    for box in graph.boxes:
        y = png.height - 2 * round(10 + 9 + graph["all"].y - box.y)
        assert png.colour(2 * round(box.x + box.width) - 4, y) == box.fill
    pk("flame", BEFORE, "--title=Before the change", "-o", "a.pdf")
    text = pdf_text(pk.folder / "a.pdf")
    assert all(word in text for word in ("Before the change", *graph.names))


def test_the_same_input_gives_the_same_bytes(pk):
    def pictures():
        source = PPROF / "postroom-cpu.pb.gz"
        return [pk("flame", source, f"--format={kind}", text=False).stdout for kind in ("svg", "png", "pdf")]

    first = pictures()
    time.sleep(1.1)  # so that a date in the file would differ
    assert pictures() == first
    assert set(re.findall(rb"https?://[^\"]*", first[0])) <= {
        b"http://www.w3.org/2000/svg",
        b"http://www.w3.org/1999/xhtml",
    }


@pytest.mark.parametrize("option", ["--width=5", "--width=99999", "--max-depth=1", "--min-width=-1"])
def test_sizes_out_of_range_are_refused(pk, option):
    assert option.partition("=")[0] in pk.refuses("flame", BEFORE, option)
