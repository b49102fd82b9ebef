"""The real files' figures are rows of tests/fixtures/corpus/expected.tsv."""

import pytest
from harness import FIXTURES

CPU = FIXTURES / "corpus" / "nim" / "beads-cpu.profile_results.txt"
MEMORY = FIXTURES / "corpus" / "nim" / "beads-mem.profile_results.txt"


def test_a_note_says_that_only_the_top_entries_are_listed(pk):
    text = CPU.read_text()
    listed = text.rpartition("[sum: ")[2].partition(";")[0]
    note = f"top entries: {text.count('Entry:')} of 21 stacks, with {listed} of 92 samples"
    assert note in " ".join(pk.top(CPU)["notes"])
    assert "memory profile" in " ".join(pk.top(MEMORY)["notes"])


def test_files_are_kept(pk):
    rows = pk.top(MEMORY, "--group=file")["rows"]
    assert (rows["/opt/demo/beads.nim"]["cum"], rows["/usr/lib/nim/lib/system/gc.nim"]["self"]) == (5216, 5256)


@pytest.mark.parametrize("path", [CPU, MEMORY])
def test_a_cut_file_is_refused(pk, path):
    text = path.read_text()
    last = text.rindex("Entry:")
    for length in (text.index("\n") + 1, last, last + 20, text.index("\n", last) + 1, len(text) - 3):
        assert "truncated" in pk.refuses("top", pk.write("p", text[:length]))


def test_text_reads_alike_however_it_was_saved(pk):
    text = CPU.read_text()
    for form in (text.replace("\n", "\r\n"), "\n" + text.replace("\n", "\n\n"), text.rstrip(), text.encode("utf-16")):
        assert pk.top(pk.write("p", form))["rows"] == pk.top(CPU)["rows"]
