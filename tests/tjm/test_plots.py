import numpy as np

from clinbayes import tjm


def test_plots_match_results(model):
    curve = model.distribution("marker")
    np.testing.assert_array_equal(tjm.plot_curve(curve).lines[0].get_ydata(), curve.value)
    ticks = tjm.plot_curve(model.distribution("grade"), lines=3).get_xticklabels()
    assert [tick.get_text() for tick in ticks] == ["mild", "fair", "severe"]
    p = model.probability({"ill": "yes"})
    assert tjm.plot_frequency(p).lines[0].get_xdata()[0] == p.value


def test_trace_plot_shows_requested_quantity(model):
    lines = tjm.plot_traces(model, model.diagnostics().index[3]).lines
    np.testing.assert_array_equal([line.get_ydata() for line in lines], model.traces[:, :, 3])
