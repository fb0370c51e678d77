"""The grammar of numbers written as text."""

import re

_GROUP_SEPARATORS = ".,'’ \xa0\u202f"


def _compile_pattern(decimal_separator: str, allow_groups: bool) -> re.Pattern[str]:
    integer = r"\d+"
    if allow_groups:
        group_separators = _GROUP_SEPARATORS.replace(decimal_separator, "")
        integer += rf"|[1-9]\d{{0,2}}(?:[{group_separators}]\d{{3}})+"
    mantissa = rf"(?:{integer})(?:[{decimal_separator}]\d*)?|[{decimal_separator}]\d+"
    return re.compile(rf"[-+−]?(?:{mantissa})(?:[eE][-+]?\d+)?")


# A decimal point and no thousands separator, so the value does not depend on the locale.
PLAIN_NUMBER = _compile_pattern(".", allow_groups=False)
# Keyed by decimal separator. "1,234" matches both, with different values.
LOCALIZED_NUMBERS = {
    separator: _compile_pattern(separator, allow_groups=True) for separator in ".,"
}


def is_number(text: str) -> bool:
    """Return whether `text` is a number with either decimal separator."""
    return any(pattern.fullmatch(text) for pattern in LOCALIZED_NUMBERS.values())


def normalize_number(text: str, decimal_separator: str) -> str:
    """Return `text` with a decimal point, an ASCII minus sign and no thousands separators."""
    for separator in _GROUP_SEPARATORS.replace(decimal_separator, ""):
        text = text.replace(separator, "")
    return text.replace(decimal_separator, ".").replace("−", "-")


def parse_number(text: str) -> float:
    """Return the value of a `text` that satisfies `is_number`, preferring a decimal point."""
    return float(normalize_number(text, "." if LOCALIZED_NUMBERS["."].fullmatch(text) else ","))
