"""Reports hold the facts, need no network, and keep names as text."""

import json
import re

import pytest
from toys import rows


def test_scan_reports_hold_the_facts_and_keep_names_as_text(ok, world, trained, tmp_path):
    (tmp_path / "t.yaml").write_text(world.yaml.read_text().replace("name: open", "name: '<script>$\\x$'"))
    scan = (
        "crmscan",
        "genome",
        "--tracks",
        tmp_path / "t.yaml",
        "--model",
        trained("crm"),
        "--region",
        "chr10",
        "--report",
    )
    calls = rows(ok(*scan, tmp_path / "r.json").out)
    facts = json.loads((tmp_path / "r.json").read_text())
    assert facts["totals"] == {"windows": 1876, "bases": 60_001, "calls": len(calls)}
    assert sum(facts["density"][0]["calls"]) == len(calls)
    assert facts["top"][0]["probability"] == pytest.approx(max(float(row[9]) for row in calls), rel=1e-5)
    ok(*scan, tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}


def test_model_reports(ok, world, trained, tmp_path):
    ok(
        "tfscan",
        "evaluate",
        "--model",
        trained("tf"),
        "--peaks",
        world.peaks,
        "--genome",
        world.fasta,
        "--report",
        tmp_path / "r.html",
    )
    assert (tmp_path / "r.html").read_text().count("<img") == 6
