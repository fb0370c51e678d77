"""The reference's Markdown, and the resolution of names in the chapters' code."""

import doctest
import re

import pytest

from code_links import NameResolver
from reference import find_missing_sections, get_definitions, get_value, render_entry


def resolve_names(*blocks):
    resolver = NameResolver()
    return [sorted(resolver.resolve_names(block).values()) for block in blocks]


def test_types_follow_return_annotations_across_blocks():
    names = resolve_names("reports = signals.simulate(9).reports", "show(reports.count().total)")
    assert names == [
        ["signals.Simulation.reports", "signals.simulate"],
        ["show", "signals.Counts.total", "signals.Reports.count"],
    ]


@pytest.mark.parametrize(
    "block",
    [
        "counts = pd.Series()\ncounts.total",
        "for counts in tables:\n    counts.total",
        "def get_total(counts):\n    return counts.total",
        "[counts.total for counts in tables]",
        "'counts.total'  # signals.bcpnn",
    ],
)
def test_rebound_names_and_text_are_not_linked(block):
    assert resolve_names("counts = signals.Counts.from_matrix(matrix)", block)[1] == []


@pytest.mark.parametrize("name", ["decision.decide", "signals.Counts", "style.use"])
def test_published_example_runs_in_an_empty_namespace(name):
    text = render_entry(get_definitions()[name], get_value(name))
    source = re.search(r"```python\n(.*?)```", text, re.S)[1]
    results = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(source, {}, name, "", 0)
    )
    assert results.attempted > 1 and results.failed == 0


def test_entry_shows_default_values_and_merges_shared_descriptions():
    method = get_definitions()["signals.Counts"]["from_pairs"]
    text = render_entry(method, get_value("signals.Counts").from_pairs)
    assert "background=('Other'" in text and "**exposure, event, count**" in text
    assert find_missing_sections(method) == []
