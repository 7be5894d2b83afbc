"""How values are spelled. Python and PyArrow both read these patterns."""

import re

_EXPONENT = r"(?:[eE][-+]?[0-9]+)?"
NUMBER = rf"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+){_EXPONENT}|(?i:nan|inf|infinity))"
COMMA_NUMBER = rf"[-+]?[0-9]*,[0-9]+{_EXPONENT}"
MISSING = r"(?i:|na|n/a|#n/a|null|none|-?nan|<na>|nat|-|\.|\?)"
BOOLEAN = r"(?i:true|false)"
_CLOCK = r"[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?(?:Z|[-+][0-9]{2}(?::?[0-9]{2})?)?"
ISO_DATE = rf"[0-9]{{4}}-(?:0[1-9]|1[0-2])-[0-3][0-9](?:{_CLOCK})?"
_YEAR = r"(?:[0-9]{2}){1,2}"  # One digit would make dates of versions such as 1.2.3.
_DAY = (
    rf"[0-9]{{1,2}}(?:[-/.][0-9]{{1,2}}[-/.]|[- ][A-Za-z]{{3,9}}[- ]){_YEAR}"
    r"|[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}"
)
DATE_LIKE = rf"(?:{_DAY}|[A-Za-z]{{3,9}} [0-9]{{1,2}}, [0-9]{{4}})(?: [0-9:]+(?: [AP]M)?)?"

_SPACES = " \u00a0\u202f"
_BEFORE = f"[-+\u2212(<>'$€£{_SPACES}]*"
_AFTER = f"(?:[eE][-+]?[0-9]+|[dD][-+][0-9]+)?[{_SPACES}]?[-%€$£)]?"
_GROUPED = f"[0-9]{{1,3}}(?:,[0-9]{{2}})*(?:[.,'\u2019{_SPACES}][0-9]{{3}})+"
# Dressed-up numbers (12%, $5, 1,234.5) count, so that their column is refused, not misread.
AMOUNT = f"{_BEFORE}(?:(?:{_GROUPED}|[0-9]+)(?:[.,][0-9]*)?|[.,][0-9]+){_AFTER}"
# Digits in any grouping, which make a row one of values rather than of names.
NUMBER_LIKE = f"{NUMBER}|{_BEFORE}[.,]?[0-9][0-9.,;'\u2019{_SPACES}]*{_AFTER}"


def is_spelled(pattern: str, cell: str) -> bool:
    return bool(re.fullmatch(pattern, cell.strip()))
