"""Whether a reply ended at one of the caller's stop strings, which may have fallen inside a call."""

import re
from collections.abc import Sequence
from typing import Any

from .._rules.argument_text import END_TOKEN
from .wire import field

# The tags and special tokens that end a whole call or a turn, such as `</tool_call>` and `<|im_end|>`. One that ends
# only a value, such as `</parameter>`, may leave later arguments unsent.
_END_MARK = re.compile(
    rf"{END_TOKEN}|</s>|<\|im_start\|>|</?tool_response>"
    r"|</(?:\W?\w+[:|｜])?(?:tool_(?:calls?|use)|function(?:_calls?)?|invoke)>",
    re.IGNORECASE,
)
# Anthropic, vLLM and SGLang each name the string in a field of their own. A number there is the id of an end token.
_NAMING_KEYS = frozenset({"stop_sequence", "stop_reason", "matched_stop"})
_UNNAMED = re.compile(r"stop.?(?:sequence|string)", re.IGNORECASE)  # a reason that does not say which string it was


def met_stop_string(places: Sequence[Any], reasons: Sequence[Any]) -> bool:
    """Whether the response ended at a stop string. One that ends a whole call or turn does not count."""
    extras = [field(place, "provider_specific_fields") for place in places]  # where LiteLLM moves a server's fields
    holders = [
        each for each in (*places, *extras) if each and not (type(each) is dict and _NAMING_KEYS.isdisjoint(each))
    ]
    named = [field(holder, key) for holder in holders for key in _NAMING_KEYS]
    strings = [each for each in named if isinstance(each, str) and each and each not in reasons]
    if strings:
        return not all(_END_MARK.fullmatch(each.strip()) for each in strings)
    return any(_UNNAMED.search(str(reason)) for reason in reasons)
