"""Choosing the passages that are meant as calls, and not those that the prose shows, refuses or asks about."""

import re
from dataclasses import dataclass, field
from itertools import takewhile

from .._base.wording import replies
from .._rules.literal import ReadError
from .cursor import WrittenCall
from .landmarks import OPEN_HTML_ELEMENT
from .tools import KnownTools

_WINDOW = 400  # how much of a lead-in is searched for words
_NOT = r"(?:\bnot|n['’]t|\bnever|\bcannot|\brefuse to|\bdecline to|\bunable to|\bavoid)"
_RUN = r"(?:run|call|execut|invok|send|issu|perform|us[ei]|mak[ei]|do\b|doing|help|proceed|compl[yi])"
_SENTENCE_END = re.compile(r"(?<!e\.g)[.!?。][ \t]+(?=[A-Z])|\n")

# Words that make a call a mention, anywhere in the paragraph before it.
_REFUSAL = re.compile(
    rf"{_NOT}(?: (?:be|going|able|allowed|permitted|to|actually|ever|safely|yet))* {_RUN}"
    r"|\b(?:for|an|some) (?:example|illustration)s?\b(?![.@-]\w)|\bfor instance\b|\bhypothetical",
    re.IGNORECASE,
)
# These make a call a mention only as a whole sentence: "The file contains:", but not "Let me see what it contains:".
_SHOWING = (
    r"example(?: call| usage)?|usage|syntax|hypothetically"
    r"|here(?:['’]s| is) an? (?:example|sample)(?: call| of [\w ]{1,60})?"
    r"|the (?:format|syntax) is|use (?:this|the following) (?:format|syntax)|(?:run|call) (?:this|it) yourself"
    r"|(?:you|the \w{1,20}) (?:wrote|said|says|contains|shows|reads)|th(?:e|is) call failed"
    r"|(?:(?:earlier|previously),? I|I (?:already|previously)) (?:called|ran|sent)"
)
# Words that make a call a mention, in the sentence before it.
_EXAMPLE = re.compile(
    r"\b(?:examples?\b(?![.@-]\w)|e\.g\.|sample (?:call|usage|code|request)|illustrat|syntax|usage:|template:|signature"
    r"|(?:looks?|something) like|like (?:this|so)|yourself|(?:I|we|one) (?:could|might)"
    r"|you(?: could| would| might| may|['’]d)\b|if (?:you|I|we)\b|once you|confirm\b|suppose|imagine"
    r"|dangerous|unsafe|refuse|declin|available (?:tools|functions)(?: are)?:|(?:tools|functions) (?:are|available):"
    rf"|\A\W*(?:{_SHOWING})\W*\Z"
    r"|ejemplo|exemplo|exemple|esempio|beispiel|например)|例如|示例|例えば",
    re.IGNORECASE,
)
_ADVICE = re.compile(
    r"\byou can\b|\bhow (?:to|you)\b"
    r"|\A\W*(?:in order )?to .*, (?:just |simply |please )?(?:use|run|call|invoke|execute|type|write|enter|try|do)\b"
    r"|\A\W*(?:just |simply |please )?(?:use|run|type|enter|try) (?:this|the following)\b.* (?:to|when|whenever) ",
    re.IGNORECASE,
)
# Negations in a sentence that points at the call with a colon. "The unit is not specified, so:" negates no call.
_NEGATION = re.compile(
    rf"(?:{_NOT}|\b(?:no|none|nothing|wrong|incorrect|instead of|rather than|earlier|previously|already|said|says|wrote"
    r"|nicht|pas|não|nunca|не))\b(?! (?:problem|(?:explicitly |been )?(?:specif|provid|mention|given|stated|required)))"
    r"|不会|不要|不能|无法",
    re.IGNORECASE,
)
_CODE = re.compile(
    r"\s*(?:(?:def|for|if|elif|while|with|class) .*:|try:|else:|(?:from \S+ )?import .*|[\w.]+ = .*|.*[{(\[=\\])\Z"
)
_NEXT_STEP = re.compile(
    r"\W*(?:\d+[.)]|(?:step \d|then|next|second(?:ly)?|third(?:ly)?|finally|lastly|after|also|and|for the)\b)",
    re.IGNORECASE,
)
_QUOTATION = re.compile(
    rf"(?:(?:\bI(?: will| would| should| must| can| do| am)? ?(?:wo|ca|do)?{_NOT}|\b(?:do not|don['’]t|never))"
    r"(?: going to)? (?:run|call|execute|invoke|send|emit|issue|do(?= th))"
    r"(?: (?:this|that|it|the|following(?:(?: call| command)?\.)?|call|command|tool))*"
    r"|\bfor (?:example|instance)|\be\.g\.|\bsuch as|\b(?:call|format|syntax|it)(?: would)? looks? like(?: this)?"
    r"|\b(?:you|one) (?:would|could|might|can(?=[^.\n]{1,30} like )) (?:call|write|invoke)"
    r"(?: (?:it|this|the|a|tool|function|like|so|as|follows))*"
    rf"|{_NOT} {_RUN}[^\n]{{0,60}}\. you asked (?:me )?to (?:run|call|execute)"
    rf"|(?:\A|\n|[.!?] )[*#_ ]{{0,8}}(?:{_SHOWING})|\A\W*example)[:,]?[*_]{{0,2}}\s*[\"'“]?\Z"
    # Quotation marks within a sentence, Markdown's for a block, and HTML's for code.
    r"|\w[:,]? [\"“]\Z|(?:\A|\n)>\Z|<code>\Z",
    re.IGNORECASE,
)
# A question mark asks nothing in code, in an address, or in a quotation within a sentence.
_NOT_ASKING = re.compile(
    r"""```.*?```|`[^`\n]*`|://\S*[^\s?]|(?<=[\w:,] )(?:"[^"\n]*"|“[^“”\n]*”|'[^'\n]*')""", re.DOTALL
)
# Greek writes its question mark as a semicolon, and Japanese or hasty English may write none.
_QUESTION = re.compile(
    r"\?(?!\w{0,40}=|\.\w)|[ά-ώ];|[？﹖؟¿⁇⁈⁉‽՞፧\u037e❓❔]|[すん]か。|[吗嗎]。|[(\[][yY](?:es)?/[nN]o?[)\]]"
    r"|(?:Sh(?:ould|all)|May|Can) (?:I|we) |(?:Do you want|Would you like) me to "
)
# Words that take back the calls before them.
_RETRACTION = re.compile(
    rf"\bI(?: will| would| should| must| can| have| did| am)? ?(?:wo|ca|have|did)?{_NOT}(?: (?:going|to|actually|yet))*"
    r" (?:run|call|execute|invoke)d? (?:this|that|it|the above)\b"
    r"|\A\W*(?:this|that|the above) (?:call )?is (?:only |just )?an example\b"
    r"|\A\W*please confirm(?:\W*\Z| before| (?:that |if |whether )?(?:I should|you want))"
    r"|\blet me know (?:if|whether) (?:I should|you(?: want| would like|['’]d like) me to)"
    r" (?:run|execute|proceed|go ahead)",
    re.IGNORECASE,
)


@dataclass(slots=True)
class Passage:
    """A stretch of a reply that is written as calls: whole ones, then perhaps a broken one."""

    formats: set[str] = field(default_factory=set)
    calls: list[WrittenCall] = field(default_factory=list)
    error: ReadError | None = None
    start: int = 0
    end: int = 0
    open_name: str = ""  # the tool of the broken call, if its name was read
    lead_in: str = ""  # the prose since the passage before
    comment: str = ""  # at the end of its line
    is_marked: bool = False
    is_fenced: bool = False
    may_be_code: bool = False  # it has `f(...)` outside any list


def choose(passages: list[Passage], trailing_prose: str, tools: KnownTools) -> list[Passage]:
    """The marked calls. If there are none, the unmarked ones that the prose leaves in no doubt."""
    if marked := [each for each in passages if each.is_marked]:
        return marked
    chosen, prose = _opening_or_ending(passages, trailing_prose, tools)
    prose += "".join(f"\n{each.comment}" for each in chosen if each.comment)
    # All the calls or none: the model may be counting on the one that is left out.
    if prose and any(tools.is_strict(call.name) for each in chosen for call in each.calls):
        return []
    return [] if _asks_question(prose) else chosen


def _opening_or_ending(passages: list[Passage], trailing_prose: str, tools: KnownTools) -> tuple[list[Passage], str]:
    """The calls that open the reply, or else those that end it; and the prose next to them."""
    starts = [index for index, each in enumerate(passages) if each.lead_in]
    if not starts and not trailing_prose:
        return [] if any(_is_code_sample(each, tools) for each in passages) else passages, ""
    opening = passages[: starts[0]] if starts else passages
    if opening := list(takewhile(lambda each: not _is_prose(each, tools), opening)):
        prose = passages[starts[0]].lead_in if starts else trailing_prose
        return [] if _RETRACTION.search(prose[:_WINDOW].partition("\n\n")[0]) else opening, prose
    if trailing_prose:
        return [], ""
    ending = passages[starts[-1] :]
    if not _is_introduced(ending[0]) or any(_is_prose(each, tools) for each in ending):
        return [], ""
    if len(starts) > 1 and _is_earlier_step(passages[starts[-2] : starts[-1]], ending, tools):
        position = ending[0].calls[0].position if ending[0].calls else 0
        return [Passage(error=ReadError("malformed", replies.SCATTERED_CALLS, position))], ending[0].lead_in
    return ending, ending[0].lead_in


def _asks_question(prose: str) -> bool:
    return bool(_QUESTION.search(prose) and _QUESTION.search(_NOT_ASKING.sub(" ", prose)))


def _is_earlier_step(earlier: list[Passage], ending: list[Passage], tools: KnownTools) -> bool:
    """Whether the last calls are the next step after earlier ones, and so must not run alone."""
    if not (_NEXT_STEP.match(ending[0].lead_in[:_WINDOW]) and _is_introduced(earlier[0])):
        return False
    last = next((each.calls[-1] for each in reversed(earlier) if each.calls and not _is_prose(each, tools)), None)
    restated = ((call.name, call.arguments) for each in ending for call in each.calls)
    return last is not None and (last.name, last.arguments) not in restated


def _is_prose(passage: Passage, tools: KnownTools) -> bool:
    """Beside prose, a call to an unknown name is more prose; in a list with known ones it is a mistake."""
    if not tools.are_given:
        return passage.may_be_code and any(call.positional and not call.sole_object for call in passage.calls)
    unknown = [not tools.find(call.name) for call in passage.calls]
    return any(unknown) and (passage.may_be_code or all(unknown))


def _is_code_sample(passage: Passage, tools: KnownTools) -> bool:
    """A fence with the likes of `print("hi")`."""
    if not (passage.is_fenced and passage.may_be_code):
        return False
    return any(call.positional and not call.sole_object and not tools.find(call.name) for call in passage.calls)


def _is_introduced(passage: Passage) -> bool:
    """Whether the prose before an unmarked call says that it is meant. Any doubt makes it a mention."""
    paragraph = passage.lead_in.rstrip()[-_WINDOW:].rpartition("\n\n")[2]
    sentence = _SENTENCE_END.split(paragraph)[-1]
    if _REFUSAL.search(paragraph) or _EXAMPLE.search(sentence) or _CODE.match(sentence):
        return False
    if not passage.is_fenced and OPEN_HTML_ELEMENT.search(sentence):
        return False
    # "You can use:" before `f(x=1)` is advice to the reader. Only a parser wants `[f(x=1)]`, so that is a call.
    is_call_list = "pythonic" in passage.formats and not passage.may_be_code
    if not is_call_list and _ADVICE.search(sentence):
        return False
    return not (sentence.rstrip("*_ ").endswith((":", "：")) and _NEGATION.search(sentence))


def quotes_marked_call(lead_in: str) -> bool:
    """Whether the words before a marker quote it. Markers are seldom quoted, so the words must point straight at it."""
    return _QUOTATION.search(lead_in[-120:]) is not None
