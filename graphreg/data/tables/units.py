"""Telling a number from the unit that is written beside it."""

import pyarrow as pa
import pyarrow.compute as pc

# Only a currency stands before its number. Any other word there makes a name, as in "SKU 12" or "iOS 14.2".
_CURRENCIES = (
    "usd|eur|gbp|jpy|cny|rmb|chf|cad|aud|nzd|hkd|sgd|twd|krw|inr|idr|myr|thb|vnd|pkr|sek|nok|dkk|pln|czk|huf|ron|rub|"
    r"uah|try|ils|aed|sar|egp|zar|ngn|kes|brl|mxn|ars|clp|cop|rs\.?|rp|kr\.?|fr\."
)
_BEFORE = rf"[a-z]{{0,3}}\p{{Sc}}|{_CURRENCIES}"
# Arrow compiles a pattern at each call, and with Unicode's own class of letters that takes 25 ms.
_LETTERS = r"a-zµ\x{e0}-\x{f6}\x{f8}-\x{1fff}\x{3041}-\x{d7ff}"
_AFTER = rf"\p{{Sc}}|[%‰]|(?:[ckm]?m|ft)[23]|[{_LETTERS}°/][{_LETTERS}°²³/.]{{0,11}}(?: [{_LETTERS}]{{1,8}})?"
_PER = rf" ?/ ?[0-9]{{0,4}} ?[{_LETTERS}]{{1,8}}[23²³]?"  # as in €/m² and l/100km
_DRESSED = r"[0-9][.,]*[^0-9.,]|[^0-9.,+-].*[0-9]"
_SPACE = r"[\s\x{a0}\x{202f}]*"
_AMOUNT = (
    rf"^(?P<sign>[+-]?)(?P<before>{_BEFORE})?{_SPACE}(?P<number>[+-]?[.,]?[0-9][0-9.,]*){_SPACE}"
    rf"(?P<after>(?:{_AFTER})(?:{_PER})?)?$"
)
_ORDINALS = ("st", "nd", "rd", "th")


def split_units(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Return lower-case cells without their units, and those units, in the singular and empty where there is none.

    >>> [part.to_pylist() for part in split_units(pa.array(["-$5", "2 days", "12%", "7", "3rd", "q1"]))]
    [['-5', '2', '12', '7', '3rd', 'q1'], ['$', 'day', '%', '', '', '']]
    """
    text = text.cast(pa.string())
    if not pc.match_substring_regex(text, _DRESSED).true_count:
        return text, pa.repeat("", len(text))
    sign, before, number, after = pc.extract_regex(text, _AMOUNT).flatten()
    units = pc.replace_substring_regex(pc.binary_join_element_wise(before, after, ""), r"([^/.°²³ ]{2})s$", r"\1")
    units = pc.if_else(pc.is_in(units, pa.array(_ORDINALS)), "", units).fill_null("")
    return pc.if_else(pc.equal(units, ""), text, pc.binary_join_element_wise(sign, number, "")), units
