"""What to change about a field that often goes wrong, by the cause."""

from collections import Counter
from collections.abc import Mapping

from .._base.display import show
from .._monitoring.tally import MAX_NAME_LENGTH, VERBS, FieldTally, Kind, commonest_first
from .causes import Sample

MIN_HITS = 10
# A refusal costs a retry and a warning may hide a mistake, while a conversion costs nothing.
_MIN_SHARE: dict[Kind, float] = {"refused": 0.02, "converted": 0.3, "warned": 0.02}
# A model forms a value rightly now and then. Software that does not know the type never does.
_ALWAYS = 0.9
_PARSER = "the client or the server's tool-call parser"
_TEXT_RULES = ("text_to_container", "text_to_integer", "text_to_number", "text_to_boolean", "quoted")
_ALWAYS_TEXT = f"It always arrives as text, so no description will help: look at {_PARSER}, which ignores its type."

# `{such_as}` and `{meant}` come from the samples, and `{key}` is the field. An unlisted cause needs no change.
_REMEDIES = {
    cause: remedy
    for causes, remedy in {
        "enum_case": "Values differ from a member only in case or separators{such_as}: give fuzzy_enums=True"
        " (--enable fuzzy_enums).",
        "enum_slip": "Values are close to the member {meant}{such_as}: list the members in its description, or map"
        " these with a Rule.",
        "enum_absent": "The model wants values that the enum lacks{such_as}: add them as members, or say in its"
        " description what to send instead.",
        "enum": "If values differ from members only in case, give fuzzy_enums=True (--enable fuzzy_enums); if"
        " not, add the missing members. A log with values shows which.",
        "fuzzy_enums": "Write the members as the model does, or list them in its description.",
        "key_case": "It stands for {meant}: give rename={{{key}: {meant}}}, or rename=True (--enable rename).",
        "key_slip": "If it stands for {meant}, give rename={{{key}: {meant}}}, or give that parameter this name.",
        "near_key": "It looks like a declared key. If it means the same, give rename= with the two names;"
        " if not, declare it.",
        "unknown_key": "The tool does not declare it. Declare it, give rename= if it stands for another key,"
        " or say in the tool's description what to send instead.",
        "extra": "The tool runs without it: declare it, or say in the tool's description that there is no such key.",
        "rename": "The model prefers another name: give it that name, or keep the option rename.",
        "missing": "Say in its description that it is required and where its value comes from, or give defaults=.",
        "null omit_null": "It is sent as null: allow null, or say in its description what to do when it has no value.",
        "null_word": "Null arrives as text: say in its description to leave it out when it has no value.",
        "omit_blank": "Say in its description that it is left out when unused.",
        "text_to_container container_text": f"JSON arrives inside a string. If it always does, look at {_PARSER};"
        " otherwise show the array or object in its description.",
        "text_to_integer text_to_number text_to_boolean quoted quoted_value": "It arrives in quotes. If it always does,"
        f" look at {_PARSER}; otherwise take the quotes off the examples in its description.",
        "wrap_in_list comma_list object_to_list": "Say in its description that it is a JSON array, even of one item,"
        " and show one.",
        "only_item": "It arrives in a list: say in its description that it takes one value, or accept a list.",
        "boolean_word": "Say in its description that it is true or false.",
        "integer_to_text": "It arrives as a number: show it in quotes in its description, or accept an integer too.",
        "stringify": "It arrives as JSON and not as text: declare its real type.",
        "type": "It arrives in another type: state its type in its description, with an example.",
        "unreadable ambiguous": "Values have no one reading as its type{such_as}: state the type in its description,"
        " with an example, or read them with a Rule.",
        "range length": "Values break its limits{such_as}: state the limits in its description, or widen them.",
        "pattern invalid constraint": "Show a valid value in its description, and say what form it must have.",
        "format": "Show a valid value in its description. To have the model retry, give refuse={{'format'}}"
        " (--refuse format).",
        "escape": "Say in its description that each backslash is doubled, with an example.",
        "markup": f"A call's markup leaks into it: look at {_PARSER}, and at the chat template.",
        "envelope echoed_schema flattened_key unwrap_envelope add_wrapper nest_keys": "The arguments are nested"
        " wrongly: show a whole call in the tool's description, or flatten its parameters.",
        "truncated": "Calls are cut off: raise the model's token limit, or let the tool take less in one call.",
        "too_large": "Let the tool take less in one call, and say so in its description.",
        "malformed": "The JSON is broken: have the server constrain it, as with a provider's strict tools.",
        "tool_name": f"The tool's name arrives mangled: look at {_PARSER}, and at the names in the prompt.",
        "unknown_tool": "No tool has this name: look for it in the prompt and the descriptions, or add the tool.",
        "unchecked": "Mend the tool's schema, or the setting that nearly names it; the refusal says which.",
    }.items()
    for cause in causes.split()
}


def advice_for(key: str, field: FieldTally, calls: int, samples: Mapping[Sample, int]) -> str | None:
    """Sentences that follow the field's name, one for each rate that is high, each with its remedies."""
    sentences = []
    for kind, series in field.series.items():
        own = {sample: hits for sample, hits in samples.items() if sample.kind == kind}
        causes = Counter[str]()
        for sample, hits in own.items():
            causes[sample.cause] += hits
        if causes.total() < series.hits / 2:  # Conversions have no samples, and rare ones are forgotten.
            causes = Counter(series.reasons)
        curable = commonest_first({cause: hits for cause, hits in causes.items() if cause in _REMEDIES})
        if min(series.hits, sum(curable.values())) >= max(MIN_HITS, _MIN_SHARE[kind] * calls):
            main = [cause for cause, hits in curable.items() if hits >= max(curable.values()) / 3][:3]
            remedies = (_remedy(cause, key, own, curable[cause] / calls) for cause in main)
            rate = f"{VERBS[kind]} in {series.hits / calls:.0%} of calls."
            sentences.append(" ".join([rate, *dict.fromkeys(remedies)]))
    return " It ".join(sentences) or None


def _remedy(cause: str, key: str, samples: Mapping[Sample, int], share: float) -> str:
    if cause in _TEXT_RULES and share >= _ALWAYS:
        return _ALWAYS_TEXT
    own = [sample for sample in commonest_first(samples) if sample.cause == cause]
    meant = own[0].meant if own else ""
    sent = [each.sent for each in own if each.sent and each.meant == meant][:3]
    such_as = f", such as {' and '.join(sent)}" if sent else ""
    return _REMEDIES[cause].format(such_as=such_as, meant=meant, key=show(key, MAX_NAME_LENGTH))
