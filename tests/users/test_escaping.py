"""Names with quotes, $, | or < are escaped in SQL, tables, plots and saved files."""

import io

import matplotlib.pyplot as plt
import pytest

from clinbayes import ebm, read_table, show, signals, tjm
from clinbayes._core.display import escape
from users import study

pytestmark = pytest.mark.filterwarnings(study.IGNORE_CONVERGENCE_WARNING)


def add_special_characters(name):
    # matplotlib fails on the unknown command if it parses the text between the $ signs as mathtext.
    return f"""_<b>|$\\nosuch$'"; {{0}}%s {name}"""


@pytest.fixture
def table(tmp_path):
    table = study.create_cohort()
    for name in ("diagnosis", "sex", "drug", "event"):
        table[name] = table[name].map(add_special_characters, na_action="ignore")
    table.rename(columns=add_special_characters).to_csv(tmp_path / "a.csv", index=False)
    return read_table(tmp_path / "a.csv")


def assert_escaped_in_markdown(*results):
    for result in results:
        text = result._repr_markdown_()
        assert escape("<b>|$\\nosuch$") in text
        assert "<b>" not in text


def assert_escaped_in_plots(*plots):
    for plot in plots:
        figure = plot(ax=plt.subplots(figsize=(12, 4))[1]).figure
        with plt.rc_context({"svg.fonttype": "none"}):
            figure.savefig(svg := io.StringIO(), format="svg")
        assert "|$\\nosuch$" in svg.getvalue()


def test_ebm_escapes_names(table, tmp_path):
    markers = [add_special_characters(name) for name in study.MARKERS]
    roles = {
        "biomarkers": markers,
        "diseased": add_special_characters("diagnosis"),
        "healthy": add_special_characters("Control"),
    }
    fit = ebm.fit(table, **roles, **study.SHORT_RUN_OPTIONS)
    subtypes = ebm.fit_subtypes(table, 2, **roles, **study.SHORT_RUN_OPTIONS)
    fit.save(tmp_path / "fit")
    assert sorted(ebm.load(tmp_path / "fit").order) == markers
    assert_escaped_in_markdown(fit, subtypes, show(fit.precedence))
    assert_escaped_in_plots(
        lambda ax: ebm.plot_positions(fit, ax=ax),
        lambda ax: ebm.plot_distributions(fit, markers[0], ax=ax),
        lambda ax: ebm.plot_stages(
            fit.stage(table), table[add_special_characters("diagnosis")], ax=ax
        ),
    )


def test_tjm_escapes_names(table, tmp_path):
    model = tjm.learn(
        table[[add_special_characters(name) for name in study.VARIATES]], **study.SHORT_RUN_OPTIONS
    )
    model.save(tmp_path / "model")
    curve = tjm.load(tmp_path / "model").distribution(
        add_special_characters("drug"), {add_special_characters("sex"): add_special_characters("F")}
    )
    assert add_special_characters("Placebo") in curve.value.index
    assert_escaped_in_markdown(curve, show(model.variates), show(model.diagnostics()))
    assert_escaped_in_plots(
        lambda ax: tjm.plot_curve(curve, ax),
        lambda ax: tjm.plot_curve(model.distribution(add_special_characters("tau")), ax),
        lambda ax: tjm.plot_traces(model, model.diagnostics().index[-1], ax),
    )


def test_signals_escapes_names(table):
    roles = {"report": "id", "exposure": "drug", "event": "event"}
    reports = signals.read_reports(
        table,
        details=[add_special_characters("sex")],
        **{role: add_special_characters(name) for role, name in roles.items()},
    )
    selected = (
        reports.select(where={add_special_characters("sex"): add_special_characters("F")})
        .exclude(exposures=[add_special_characters("Placebo")])
        .group(
            events={
                add_special_characters("Either"): [
                    add_special_characters("Rash"),
                    add_special_characters("Nausea"),
                ]
            }
        )
    )
    expected_rows = table[
        (table[add_special_characters("sex")] == add_special_characters("F"))
        & (table[add_special_characters("drug")] != add_special_characters("Placebo"))
    ]
    assert selected.count().total == len(expected_rows)
    assert set(selected.count().events) == {
        add_special_characters("Either"),
        add_special_characters("Vertigo"),
    }

    pair = add_special_characters("Memantine"), add_special_characters("Rash")
    ranking = signals.bcpnn(reports.count(strata=[add_special_characters("sex")]))
    assert_escaped_in_markdown(
        show(ranking), signals.explain(reports, *pair, strata=[add_special_characters("sex")])
    )
    assert_escaped_in_plots(
        lambda ax: signals.plot_ranking(ranking, ax=ax),
    )
