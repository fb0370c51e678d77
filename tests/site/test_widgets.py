"""The widgets compute the same values as the package."""

import numpy as np
import pandas as pd
import pytest

from clinbayes import case_study, datasets, decision, ebm, signals
from environment import get_chapter_name
from widget_data import ORDER, REPORTED_PAIRS

pytestmark = pytest.mark.site


def open_widget(open_page, chapter):
    return open_page(f"chapters/{get_chapter_name(chapter)}.html").locator(".widget")


def read_values(widget, names):
    attributes = [widget.locator(f"[data-name='{name}']").get_attribute("value") for name in names]
    return [float(value) for value in attributes]


def test_stage_widget_matches_simulation_and_stage_probabilities(open_page):
    widget = open_widget(open_page, "ebm-generative")
    values = ebm.simulate(12, order=ORDER, stages=[0, 5] * 6, seed=1).data[ORDER]
    # With the distributions known, this sample size identifies the order.
    cohort = ebm.simulate(2000, order=ORDER, seed=1)
    known = ebm.default_parameters().loc[ORDER]
    fit = ebm.fit(cohort.data, diseased="diseased", known=known, seed=1)
    assert fit.order == ORDER
    for patient, name in [(0, "A"), (3, "D")]:
        widget.get_by_label("Simulated patient").select_option(name)
        normal, abnormal = values.iloc[2 * patient], values.iloc[2 * patient + 1]
        for stage in range(6):
            widget.get_by_role("slider").fill(str(stage))
            expected = pd.concat([abnormal[:stage], normal[stage:]])
            assert read_values(widget, ORDER) == pytest.approx(expected.tolist())
            probabilities = fit.stage_probabilities(expected.to_frame().T, prior=[1] * 6).iloc[0]
            displayed = read_values(widget, [f"stage-{k}" for k in range(6)])
            # The fit also has an outlier component, which the widget's model omits.
            assert displayed == pytest.approx(probabilities.tolist(), abs=0.01)


def test_stage_widget_responds_to_keyboard(open_page):
    widget = open_widget(open_page, "ebm-generative")
    widget.get_by_role("slider").press("Home")
    assert "Every biomarker is normal" in widget.get_by_role("status").inner_text()
    widget.get_by_role("slider").press("ArrowRight")
    assert ORDER[0] in widget.get_by_role("status").inner_text()


def check_shrinkage(widget, row):
    names = ["expected", "ic", "ic025", "ic975"]
    assert read_values(widget, names) == pytest.approx(row[names].tolist(), abs=1e-9)
    assert widget.locator("[data-name=signal]").inner_text() == (
        "a signal" if row["signal"] else "no signal"
    )


def test_shrinkage_matches_bcpnn_on_edited_tables(open_page):
    widget = open_widget(open_page, "bcpnn")
    random_tables = (10 ** np.random.default_rng(1).uniform(0, [3, 5, 5, 9], (10, 4))).astype(int)
    for cells in [[0, 100, 500, 99_400], [1, 0, 0, 5], [3, 97, 497, 99_403], *random_tables]:
        for i, cell in enumerate(cells):
            widget.locator(f"[name=cell-{i}]").fill(str(cell))
        table = pd.DataFrame(np.reshape(cells, (2, 2)), ["event", "Other"], ["drug", "Other"])
        ranking = signals.bcpnn(signals.Counts.from_matrix(table), min_count=0, min_margin=0)
        check_shrinkage(widget, ranking.iloc[0])


def test_shrinkage_examples_match_statin_counts(open_page):
    widget = open_widget(open_page, "bcpnn")
    ranking = signals.bcpnn(signals.Counts.from_matrix(datasets.faers("statins")))
    for index, pair in enumerate(REPORTED_PAIRS, 1):
        widget.get_by_label("Start from").select_option(index=index)
        check_shrinkage(widget, ranking.set_index(["exposure", "event"]).loc[pair])


@pytest.mark.parametrize(
    ("chapter", "invalid_inputs"),
    [("bcpnn", ["", "-1", "2.5"]), ("four-patients", ["", "1e99"])],
)
def test_invalid_input_shows_message_and_no_result(open_page, chapter, invalid_inputs):
    widget = open_widget(open_page, chapter)
    for text in invalid_inputs:
        widget.get_by_role("spinbutton").first.fill(text)
        assert "needs a" in widget.get_by_role("status").inner_text()
        assert widget.locator("data").count() == 0
    widget.get_by_role("spinbutton").first.fill("4")
    assert widget.locator("data").count() > 0


def check_decision(widget, utilities, probabilities):
    result = decision.decide(utilities, probabilities)
    assert read_values(widget, ["probability"]) == pytest.approx([probabilities["yes"]], abs=1e-12)
    assert read_values(widget, utilities.index) == pytest.approx(result.expected.tolist(), abs=1e-9)
    assert widget.locator("[data-name=best]").inner_text() == result.best


def test_calculator_defaults_match_published_results(open_page):
    widget = open_widget(open_page, "four-patients")
    for name, published in case_study.published().iterrows():
        widget.locator("select").select_option(name)
        check_decision(
            widget,
            case_study.utilities(name),
            {"no": 1 - published["final"], "yes": published["final"]},
        )
        assert widget.locator("[data-name=best]").inner_text() == published["best"]


def test_calculator_updates_with_prior_and_utilities(open_page):
    widget, rng = open_widget(open_page, "four-patients"), np.random.default_rng(1)
    published = case_study.published().loc["Curtis"]
    likelihood = {
        "no": (1 - published["final"]) / (1 - published["prior"]),
        "yes": published["final"] / published["prior"],
    }
    widget.locator("select").select_option("Curtis")
    for prior in [0, 0.05, 0.333, 0.9, 1]:
        utilities = case_study.utilities("Curtis") + rng.normal(0, 5, (4, 2)).round(2)
        widget.get_by_role("slider").fill(str(prior))
        for (i, j), utility in np.ndenumerate(utilities):
            widget.locator(f"[name=utility-{i}-{j}]").fill(str(utility))
        check_decision(
            widget, utilities, decision.update({"no": 1 - prior, "yes": prior}, likelihood)
        )


def test_calculator_shows_a_tie(open_page):
    widget = open_widget(open_page, "four-patients")
    widget.locator("[name=utility-2-0]").fill("9")
    widget.locator("[name=utility-2-1]").fill("3")
    assert widget.locator("[data-name=best]").inner_text() == "beta and gamma"


def test_calculator_controls_match_results_after_history_navigation(open_page):
    page = open_page(f"chapters/{get_chapter_name('four-patients')}.html")
    widget = page.locator(".widget")
    widget.locator("select").select_option("Curtis")
    page.locator(".nav-page-next a").click()
    page.wait_for_url(lambda url: "four-patients" not in url)
    page.go_back()
    name = widget.locator("select").input_value()
    final = case_study.published().loc[name, "final"]
    check_decision(widget, case_study.utilities(name), {"no": 1 - final, "yes": final})


def test_calculator_reads_decimal_comma_labels_prior_and_resets(open_page):
    widget = open_widget(open_page, "four-patients")
    utility = widget.get_by_role("spinbutton").first
    utility.fill("")
    widget.get_by_role("slider").fill("0.25")
    assert widget.locator(".slider strong").inner_text() == "25.0%"
    utility.press_sequentially("7,5")
    assert utility.input_value() == "7.5"
    widget.get_by_role("button", name="Reset").click()
    final = case_study.published().loc["Olivia", "final"]
    check_decision(widget, case_study.utilities("Olivia"), {"no": 1 - final, "yes": final})
