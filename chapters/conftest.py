import pytest

from refresh import get_skip_reason


def pytest_itemcollected(item):
    if reason := get_skip_reason(item.path):
        item.add_marker(pytest.mark.skip(reason=reason))
