"""Why a field went wrong, told more exactly than by its code, from what a problem or a warning says of it."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from .._base.display import Path, fold_name, is_field, is_named, shorten, show
from .._base.spelling import suggestions
from .._monitoring.log import MAX_ENTRIES
from .._monitoring.tally import MADE_UP_KEY, Kind, field_key
from .._rules.scalars import fold_member

# These read `_base/wording`, as it is now and as it is in the logs of earlier releases.
_VALUE = re.compile(r"the (?:string|integer|number|boolean) (.+)|(null|an array of .*|an object.*)")
_MEANT = re.compile(r'(?:Did you mean|this undeclared key is close to) (".*?")(?:\?|$| or )')
_JSON_TEXT = re.compile(r'"[\[{]')


class Told(NamedTuple):
    """A finding, with what was said of it. A log without values says nothing."""

    kind: Kind
    path: Path
    reason: str
    received: str = ""
    hint: str = ""


class Sample(NamedTuple):
    """`sent` is the value or the made-up key, and `meant` the member or key that is close to it. Either may be ""."""

    key: str
    kind: Kind
    cause: str  # a rule, a code, or one of the finer causes below
    sent: str = ""
    meant: str = ""


def samples_of(findings: Sequence[Told], shows_values: bool) -> set[Sample]:
    """One call's. A conversion gives none, since its rule is its cause, unless it dropped a made-up key."""
    sampled = [each for each in findings if each.kind != "converted" or each.reason in MADE_UP_KEY][:MAX_ENTRIES]
    return {_sample(each, sampled, shows_values) for each in sampled} if sampled else set()


def _sample(finding: Told, findings: Sequence[Told], shows_values: bool) -> Sample:
    """A secret gives no `sent`, since its problem quotes no value and its path no key."""
    cause, sent = finding.reason, ""
    meant = shorten(found[1]) if (found := _MEANT.match(finding.hint)) else ""
    if cause in MADE_UP_KEY and finding.path:
        cause, sent, meant = _of_key(finding, meant, findings, shows_values)
    elif cause == "missing" and any(
        _is_slip(key, finding.path[-1]) for key in _beside(finding, findings, *MADE_UP_KEY)
    ):
        cause = "misnamed"  # The advice is given for the key that was sent in its place.
    elif found := _VALUE.fullmatch(finding.received):
        value = found[1] or found[2]
        cause, sent = _of_value(finding, value, meant), value if shows_values else ""
    return Sample(field_key(finding.path), finding.kind, cause, sent and shorten(sent, 100), meant)


def _of_key(finding: Told, meant: str, findings: Sequence[Told], shows_values: bool) -> tuple[str, str, str]:
    key = finding.path[-1]
    sent = show(key) if (is_named if shows_values else is_field)(key) else ""
    # A key that only looks alike, as `unlock` and `lock` do, must not be advised as a rename.
    close = (each for each in (meant[1:-1], *_beside(finding, findings, "missing")) if _is_slip(key, each))
    meant = next(map(show, close), "")
    if finding.reason == "flattened_key" or not meant:
        return finding.reason, sent, ""
    return "key_case" if fold_name(sent) == fold_name(meant) else "key_slip", sent, meant


def _of_value(finding: Told, sent: str, meant: str) -> str:
    if finding.reason == "enum":
        if not meant:
            return "enum_absent"
        return "enum_case" if fold_member(sent[1:-1]) == fold_member(meant[1:-1]) else "enum_slip"
    if finding.reason != "type":
        return finding.reason
    if finding.hint.endswith(("without quotes.", "as JSON and not as a string.")) and finding.hint.startswith("Send"):
        return "text_to_container" if _JSON_TEXT.match(sent) else "quoted"
    return "null" if sent == "null" else "unreadable"


def _is_slip(sent: object, declared: object) -> bool:
    return is_field(sent) and is_field(declared) and _are_close(sent[:200], declared[:200])


@lru_cache(maxsize=1024)
def _are_close(sent: str, declared: str) -> bool:
    return bool(suggestions(sent, [declared]))


def _beside(finding: Told, findings: Sequence[Told], *reasons: str) -> list[str | int]:
    """The other keys of the same object that have one of these reasons."""
    parent = finding.path[:-1] if finding.path else None
    return [each.path[-1] for each in findings if each.reason in reasons and each.path and each.path[:-1] == parent]
