"""How numbers are spelled. Python and PyArrow both read these patterns."""

import re

_EXPONENT = r"(?:[eE][-+]?[0-9]+)?"
NUMBER = rf"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+){_EXPONENT}|(?i:nan|inf|infinity))"
COMMA_NUMBER = rf"[-+]?[0-9]*,[0-9]+{_EXPONENT}"
MISSING = r"(?i:|na|n/a|#n/a|null|none|-|\.|\?)"
DOTTED_DATE = r"[0-9]{1,2}\.[0-9]{1,2}\.[0-9]{2}(?:[0-9]{2})?"

# Dressed-up numbers (12%, $5, 1,234.5) count, so that their column is refused, not ignored.
_SPACES = " \u00a0\u202f"
_DRESSED = (
    f"[-+\u2212(<>'$€£{_SPACES}]*[.,]?[0-9][0-9.,;'\u2019{_SPACES}]*(?:[eEdD][-+][0-9]+)?[-%€$£)]?"
)
NUMBER_LIKE = f"{NUMBER}|{COMMA_NUMBER}|{_DRESSED}"


def is_spelled(pattern: str, cell: str) -> bool:
    return bool(re.fullmatch(pattern, cell.strip()))
