import pytest

from clinbayes._core.numbers import PLAIN_NUMBER, is_number, parse_number


@pytest.mark.parametrize(
    ("text", "expected", "is_plain"),
    [
        ("5.", 5, True),
        ("−.5e1", -5, True),
        ("1.234", 1.234, True),
        ("１２", 12, True),
        ("1,234", 1234, False),
        ("0,125", 0.125, False),
        ("1.234,5", 1234.5, False),
        ("1’234\xa0567.5", 1234567.5, False),
    ],
)
def test_number_is_parsed(text, expected, is_plain):
    assert is_number(text)
    assert parse_number(text) == expected
    assert bool(PLAIN_NUMBER.fullmatch(text)) == is_plain


@pytest.mark.parametrize("text", ["", ".", "inf", "nan", "1_000", "1,2,3", "<5", "5%", "1e"])
def test_other_text_is_not_a_number(text):
    assert not is_number(text)
