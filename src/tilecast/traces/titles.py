"""The names and units in column titles, however they are spelled."""

import re

TIME_NAMES = ("time", "timestamp", "t")
_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9, "ki": 2.0**10, "mi": 2.0**20, "gi": 2.0**30}
RATE_UNITS = {
    prefix + unit: bits * factor
    for unit, bits in (("bps", 1), ("byteps", 8))
    for prefix, factor in _PREFIXES.items()
}
_RATE = re.compile(
    r"(?i)(?<![a-z])(?P<prefix>[kmg]i?)?(?P<size>bits?|bytes?|b)"
    r"(?P<per>p|/|[ _]per[ _])s(?:ec(?:ond)?)?(?![a-z])"
)
_SPELLED_OUT = re.compile(r"(?i)(?<![a-z])(kilo|mega|giga)(?=bit|byte)")
_SPELLINGS = {
    "s": "secs?|seconds?",
    "ms": "msecs?|millis|milliseconds?",
    "us": "[µμ]s|usecs?|microseconds?",
    "ns": "nsecs?|nanoseconds?",
    "deg": "degrees?",
    "rad": "radians?",
    "bytes": "bytes?",
}
_ANY_UNIT = re.compile(r"[mun]s|minutes|deg|rad|[kmg]i?b|([kmg]i?)?(bits?|bytes?|bps|byteps)")


def name_and_unit(title: str) -> tuple[str, str]:
    """Both "Rate (Mbit/s)" and "rate_mbps" give ("rate", "mbps")."""
    name, *unit = _words(title) or [""]
    return name, "_".join(map(_short, unit))


def plain(title: str) -> str:
    """Both "User ID" and "user_id" give "user_id"."""
    return "_".join(_words(title))


def units_in(remark: str) -> set[str]:
    """The units that a comment names. One that follows a number, as in "every 500 ms", is none."""
    words = [_short(word) for word in _words(remark)]
    pairs = zip(["", *words], words, strict=False)
    return {word for before, word in pairs if _ANY_UNIT.fullmatch(word) and not before.isdigit()}


def _words(text: str) -> list[str]:
    short = _SPELLED_OUT.sub(lambda prefix: prefix[0][0], text)
    spelled = _RATE.sub(lambda rate: _rate_unit(rate, text.isupper()), short)
    return re.findall(r"[^\W_]+", spelled.lower().replace("°", " deg"))


def _rate_unit(rate: re.Match[str], is_all_capitals: bool) -> str:
    """B is a byte and b a bit, unless the B may be a capital for another reason."""
    prefix, size, per = rate["prefix"] or "", rate["size"], rate["per"]
    if size != "B":
        return prefix + ("byteps" if size.lower().startswith("byte") else "bps")
    if per == "P" and is_all_capitals:
        return prefix + "bps"
    if is_all_capitals or per == "P" or (per == "p" and not prefix):
        return f"{prefix}bps or {prefix}byteps"  # which is no unit, and so is refused
    return prefix + "byteps"


def _short(word: str) -> str:
    return next((unit for unit, long in _SPELLINGS.items() if re.fullmatch(long, word)), word)
