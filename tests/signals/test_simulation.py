import pandas as pd

from clinbayes import signals


def test_planted_signals_are_detected_and_stratification_removes_confounding():
    simulation = signals.simulate(60_000, exposures=8, events=40, planted=8, seed=1)
    crude, adjusted = (
        signals.bcpnn(simulation.reports.count(strata)).merge(simulation.truth)
        for strata in (None, ["age"])
    )
    assert adjusted.query("planted")["signal"].all()
    assert crude.query("confounded and not planted")["signal"].mean() > 0.7
    assert adjusted.query("confounded and not planted")["signal"].mean() < 0.1
    pd.testing.assert_frame_equal(*(signals.simulate(50, seed=1).events for _ in range(2)))
