import pandas as pd
import pytest

from clinbayes import tjm


def test_censor_matches_flags_by_label():
    times, flags = pd.Series([1, 2, 3]), pd.Series([True, False, False])
    assert tjm.censor(times, right=flags[::-1]).tolist() == [tjm.above(1), 2, 3]
    assert tjm.censor([1, 2, 3], right=flags.to_numpy()).tolist() == [tjm.above(1), 2, 3]
    with pytest.raises(ValueError, match="right lacks the label 0"):
        tjm.censor(times, right=flags.set_axis([1, 2, 3]))
    with pytest.raises(ValueError, match="left has 2 entries for the 3 of values"):
        tjm.censor(times, left=[True, False])
