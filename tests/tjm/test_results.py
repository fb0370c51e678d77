import copy
import pickle

import pandas as pd


def test_results_survive_pickle_and_deepcopy(each_model, table):
    for result in (
        each_model.probability({"ill": "yes"}, {"age": 75}),
        each_model.probability({"ill": "yes"}, prior={"yes": 0.3, "no": 0.7}),
        each_model.probability({"ill": "yes"}, table[:30]),
        each_model.mean("age"),
        each_model.mutual_information("ill", "marker", samples=100),
        each_model.survival("marker", [1, 2]),
    ):
        copied, serialized = copy.deepcopy(result), pickle.dumps(result)
        assert len(serialized) < 100_000
        for restored in (copied, pickle.loads(pickle.dumps(pickle.loads(serialized)))):
            for mass in (0.5, 0.89, 0.95, 0.999):
                pd.testing.assert_frame_equal(
                    restored.table(mass), result.table(mass), check_exact=True
                )
    expected = each_model.predict("ill", table[:3])
    for restored in (copy.deepcopy(each_model), pickle.loads(pickle.dumps(each_model))):
        pd.testing.assert_frame_equal(restored.predict("ill", table[:3]), expected)
