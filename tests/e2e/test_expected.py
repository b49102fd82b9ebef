"""The figures that each format's own tool gives for the fixtures. expected.tsv names the tool and its command."""

import csv
import re
from collections import defaultdict

import pytest
from harness import FIXTURES

# Names in these come from an executable, and none is committed. test_symbols.py builds its own.
NEEDS_BINARY = re.compile(r"^(gperftools|jemalloc)/")


def expectations():
    rows = defaultdict(list)
    for folder in ("cases", "corpus", "misread"):
        with open(FIXTURES / folder / "expected.tsv", encoding="utf-8", newline="") as table:
            for row in csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE):
                if row["kind"] == "total" or not NEEDS_BINARY.match(row["file"]):
                    rows[f"{folder}/{row['file']}"].append(row)
    return [pytest.param(name, found, id=name) for name, found in rows.items()]


@pytest.mark.parametrize("name, rows", expectations())
def test_figures_equal_those_of_the_formats_own_tool(pk, name, rows):
    if rows[0]["kind"] == "refuse":
        assert rows[0]["name"] in pk.refuses("import", FIXTURES / name)
        assert not pk.store.exists()
        return
    pk("import", FIXTURES / name)
    reports = {measure: pk.top(f"--by={measure}") for measure in {row["measure"] for row in rows}}
    for row in rows:
        report = reports[row["measure"]]
        got = report["total"] if row["kind"] == "total" else report["rows"][row["name"]][row["kind"]]
        assert abs(got - int(row["value"])) <= float(row["tolerance"]) * int(row["value"]), row
    for report in reports.values():
        assert sum(row["self"] for row in report["rows"].values()) == report["total"]
