import numpy as np
import pandas as pd
import pytest

from clinbayes import signals

MATRIX = pd.DataFrame({"$a^$": [5, 0, 20], "_b": [0, 9, 300]}, ["x", "<y>", "z"])
COUNTS = signals.Counts.from_matrix(MATRIX)


@pytest.mark.parametrize("name", ["bcpnn", "prr"])
def test_plot_ranking_handles_special_characters_and_zero_cells(name):
    ranking = getattr(signals, name)(COUNTS, min_count=0)
    ax = signals.plot_ranking(ranking)
    ax.figure.canvas.draw()
    assert ax.get_yticklabels()[0].get_text() == r"\$a^\$: x (5)"
    assert ax.collections[0].get_segments()[0][0, 0] == ranking.iloc[0, 5]
    assert sum(len(points.get_offsets()) for points in ax.collections[1:]) == 6


def test_plot_measures_joins_on_pair():
    first, second = signals.bcpnn(COUNTS), signals.ror(COUNTS)
    ax = signals.plot_measures(first, second[::-1].replace({"event": {"z": "z "}}))
    drawn = np.concatenate([line.get_xydata() for line in ax.lines[:-2]])
    joined = first.merge(second, on=["exposure", "event"])[["ic025", "ror025"]]
    assert sorted(drawn.tolist()) == sorted(joined.to_numpy().tolist())
    with pytest.raises(ValueError, match="no intervals"):
        signals.plot_measures(first, signals.fisher(COUNTS))


def test_plot_history_marks_first_alert():
    result = signals.scan(signals.simulate(3000, seed=1).reports)
    first = result.alerts.iloc[0]
    ax = signals.plot_history(result.history(first["exposure"], first["event"]))
    assert ax.lines[-1].get_xdata()[0] == first["first_alert"]
