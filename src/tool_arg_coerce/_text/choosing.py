"""Choosing the passages that are meant as calls, and not those that the prose shows, refuses or asks about.

No list can hold every way to refuse a call, so an unmarked call counts only beside prose that is known to announce it.
Prose that is known to mention it makes a plain answer. Any other prose, in any language, makes an error.
"""

import re
from dataclasses import dataclass, field, replace

from .._base.wording import replies
from .._rules.literal import ReadError
from .cursor import WrittenCall
from .landmarks import OPEN_HTML_ELEMENT
from .placeholders import words_of
from .tools import KnownTools

_WINDOW = 400  # how much of a lead-in is searched for words
_LONGEST_LEAD_IN = 10_000  # that can announce a call, since every word of it must be searched
_NOT = r"(?:\bnot|n['’]t|\bnever|\bcannot|\brefuse to|\bdecline to|\bunable to|\bavoid)"
_RUN = r"(?:run|call|execut|invok|send|issu|perform|us[ei]|mak[ei]|do\b|doing|help|proceed|compl[yi])"
_SENTENCE_END = re.compile(r"(?<!e\.g)[.!?。][ \t]+(?=[A-Z])|\n")

# Words that make a call a mention, anywhere in the paragraph next to it.
_REFUSAL = re.compile(
    rf"{_NOT}(?: (?:be|going|able|allowed|permitted|to|actually|ever|safely|yet))* {_RUN}"
    r"|\b(?:for|an|some) (?:example|illustration)s?\b(?![.@-]\w)|\bfor instance\b|\bhypothetical"
    r"|\bplease (?:approve|confirm)\b|\byour (?:approval|permission)\b|\blet me know (?:if|whether) I\b",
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
    r"|you(?: could| would| might| may|['’]d)\b|if (?:you|I|we)\b|once you|suppose|imagine"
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
    rf"(?:{_NOT}|\b(?:no|none|nothing|wrong|incorrect|instead of|rather than|earlier|previously|already|said|says"
    r"|wrote))\b(?! (?:problem|(?:explicitly |been )?(?:specif|provid|mention|given|stated|required)))",
    re.IGNORECASE,
)
# Words that hold a call back, anywhere in the prose.
_OBJECTION = re.compile(
    r"\b(?:approv(?:e|ed|al)|confirm(?:ed|ation)?|permission|consent|authori[sz]\w+|clearance|go-ahead|sign.off"
    r"|reject\w*|den(?:y|ied)|blocked|forbid\w*|refus\w+|declin\w+|rules? out|risky|dangerous|unsafe"
    r"|sorry,? (?:but|I)|your (?:OK|okay)|(?:I|we) (?:won['’]t|will not|refuse))\b",
    re.IGNORECASE,
)
# Words that put a call off or leave it to the reader, in the sentence next to it.
_RESERVATION = re.compile(
    r"\b(?:(?<!check )(?<!see )if|unless|until|once|when|after|before|as soon as|later|tomorrow"
    r"|another|pending|only|otherwise|instead|rather"
    r"|(?<!for )(?<!how )you(?! (?:can|need|asked|requested|provided|specified|mentioned)\b)|you to|please|but I"
    r"|check with|review|a?wait\w*|hold\w*|skip\w*|ignor\w+|propos\w+|suggest\w*|told"
    r"|(?:this|it) (?:by|past)|against|draft)\b",
    re.IGNORECASE,
)
_READING_VERBS = "get fetch retrieve find look check search query list read see calculate compute convert return"
_CALLING_VERBS = "call use run invoke execute make"
_WE_WILL = (
    r"\b(?:(?:I|we)(?:['’]ll| will| can(?= use| call)| need to|(?:['’]m| am) going to)|let me|let['’]s)"
    r"(?: (?:now|first|just|also))?"
)
# "I'll look it up." and "Deleting the file." announce a call, if the verb is one of those above or in the tool's name.
_INTENT = re.compile(
    rf"{_WE_WILL} (\w+)(?= (?:it|this|that|these|the|up|at|for|what the|a (?:call|function|tool))\b| `| \w+_|:|\.\Z)"
    r"|\A\W*(?:I(?:['’]m| am) |now )?(\w+ing)(?: it| that| the \w+)?(?: up)?(?: now)?\W*\Z",
    re.IGNORECASE,
)
# The forms in which a sentence that ends with a colon announces a call.
_A_CALL = r"\b(?:calls?|functions?|tools?|invocations?|JSON|answer|response)\b"
_POINTER = re.compile(
    rf"\bhere(?:['’]s| is| are)\b.*{_A_CALL}|here it is:|that is:|\bhow (?:to|you) "
    rf"|{_A_CALL}.* (?:is|are|(?:would|will|should) be)(?: as follows)?:"
    r"|(?:\A|, |you (?:can|need to) )(?:just |simply )?(?:use|call|run|make|invoke)(?: th|:)"
    rf"|{_WE_WILL} (?:{_READING_VERBS.replace(' ', '|')})\b"
    r"|\A\W*(?:(?:function|tool) calls?|the calls?|(?:final )?answer|response|output)\W*\Z",
    re.IGNORECASE,
)
# These do so only as the whole lead-in.
_ASSENT = re.compile(r"\W*(?:(?:one|just a) moment|sure|certainly|ok(?:ay)?|so)\W*", re.IGNORECASE)
# All that may follow calls: one plain clause on what they look up, and a courtesy. Anything more could take them back.
_EXPLANATION = re.compile(
    r"done\.?|(?:this|these|the)(?: above)?(?: function| tool)?(?: calls?)?(?: will)?"
    rf" (?:{_READING_VERBS.replace(' ', '|')})(?:e?s)? "
    r"(?!.*\b(?:so|but|I|errors?)\b)(?:[^.,;:!?\n—]|[.,](?=\w)|,(?= (?-i:[A-Z0-9])))+\.?",
    re.IGNORECASE,
)
_COURTESY = re.compile(
    r"(?:(?:I )?hope (?:this|that|it) helps|let me know if (?:it helps|you (?:need|have) any[\w ]{0,40}))[.!]?\Z",
    re.IGNORECASE,
)
# Some prompts ask for the calls between tags of their own.
_WRAPPER = re.compile(r"<(?:answer|response|output|code|json|action|(?:tool|function)\w{0,20}|call)>\Z")
_TOOL_IN_USE = re.compile(rf"{_WE_WILL} (?:call|use) (?:the )?`([^`]+)`", re.IGNORECASE)
_CODE = re.compile(
    r"\s*(?:(?:def|for|if|elif|while|with|class) .*:|try:|else:|(?:from \S+ )?import .*|[\w.]+ = .*|.*[{(\[=\\])\Z"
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
# A sentence that leads up to a marked call with these words may only be showing it.
_SUPPOSITION = re.compile(
    r"\A\W*(?:for (?:example|instance)|e\.g\.|suppose|imagine)|\b(?:as|here(?:['’]s| is)) an example(?: of\b|[,:]|\Z)"
    r"|\bhypothetically\b|\b(?:I|you|one|we|model|assistant)(?: would| could| might|['’]d)(?: just| simply| then)?"
    r" (?:write|type|emit|output|send|call|invoke|run|use|respond|reply)\b|\bwould look like\b"
    r"|\A(?!.*\b(?:what|I|me|you)\b).*\b(?:says|said|wrote|reads)[:,]\Z",
    re.IGNORECASE,
)
# One that begins so announces a real call, whatever follows.
_LOOKING_UP = re.compile(
    r"\W*(?:now,? )?(?:let me|let['’]s|I(?:['’]ll| will)) (?:check|see|look|read|find|open|search|use)\b", re.IGNORECASE
)
# Stands for a marked call in the prose around it.
CALL_MARK = "\0"
_CODE_SPAN = r"```[^\0]*?(?:```|(?=\0)|\Z)|`[^`\n\0]*`"
# A quotation runs to its closing mark. With none, it runs to the end of its line, since a reply may stop at a call.
_QUOTED = re.compile(
    rf"{_CODE_SPAN}"
    r'|(?<![A-Za-z0-9¼-¾א-ת])"(?:[^"]*"(?![A-Za-z0-9])|[^"\n]*)'
    r"|(?<![^\s(\[:])['‘](?![stn]\b)(?=[^\W\d]|\0)[^'‘’\n]*(?:['’][A-Za-z][^'‘’\n]*){0,50}|(?m:^ {0,3}> .*)|"
    + "|".join(f"{a}(?:[^{a}{b}]*[{b}]|[^{a}{b}\n]*)" for a, b in (("„", '“”"'), "“”", "«»", "»«", "「」", "『』"))
)
_QUOTING_TAG = re.compile(
    rf"{_CODE_SPAN}|\0|<(?P<slash>/?)(?P<name>blockquote|q|pre|code|samp|kbd|tt)(?: [^<>\0]*)?>", re.IGNORECASE
)
_MENTIONED_TAG = re.compile(r"""(?<=[\w*=])<|(?<=[\w,] |.["'(/])<[^<>]*>[ "'.,;:)/]""")
# A question mark asks nothing in code, in an address, or in a quotation within a sentence.
_NOT_ASKING = re.compile(
    r"""```.*?```|`[^`\n]*`|://\S*[^\s?]|(?<=[\w:,] )(?:"[^"\n]*"|“[^“”\n]*”|'[^'\n]*')""", re.DOTALL
)
# Greek writes its question mark as a semicolon, and Japanese or hasty English may write none.
_QUESTION = re.compile(
    r"\?(?!\w{0,40}=|\.\w)|[ά-ώ];|[？﹖؟¿⁇⁈⁉‽՞፧\u037e❓❔]|[すん]か。|[吗嗎]。|[(\[][yY](?:es)?/[nN]o?[)\]]"
    r"|(?:Sh(?:ould|all)|May|Can) (?:I|we) |(?:Do you want|Would you like) me to "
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
    is_leak: bool = False  # see `landmarks.LEAK`
    is_amid_prose: bool = False  # on one line with it, as only a leak can be
    may_be_quoted: bool = False  # it is marked, in a reply that `encloses_call`

    @property
    def may_be_sample(self) -> bool:
        """Gemma's `tool_code` fence looks like code too, but is how that model calls."""
        return self.may_be_code and "gemma" not in self.formats


def choose(passages: list[Passage], trailing_prose: str, tools: KnownTools) -> list[Passage]:
    """The marked calls, unless one may be only shown. If there are none, the unmarked ones that are in no doubt."""
    if marked := [each for each in passages if each.is_marked]:
        is_in_doubt = any(each.may_be_quoted or (each.lead_in and _supposes(each.lead_in)) for each in marked)
        return _refused(marked, replies.UNCLEAR_INTENT) if is_in_doubt else marked
    chosen = _choose_unmarked(passages, trailing_prose, tools)
    if any(each.is_amid_prose for each in chosen):
        return _refused(chosen, replies.UNCLEAR_INTENT)
    if chosen or not any(each.is_leak for each in passages):
        return chosen
    # The prose around a leak often says that the call has been made, so the reply must not pass for an answer.
    leaks = [each for group in _groups(passages) if not _is_mention(group, tools) for each in group if each.is_leak]
    return leaks and _refused(leaks, replies.UNCLEAR_INTENT)


def _choose_unmarked(passages: list[Passage], trailing_prose: str, tools: KnownTools) -> list[Passage]:
    if not trailing_prose and not any(each.lead_in or each.comment for each in passages):
        return [] if any(_is_code_sample(each, tools) for each in passages) else passages
    groups = _groups(passages)
    meant = [group for group in groups if not _is_mention(group, tools)]
    is_opening = bool(meant) and not meant[0][0].lead_in
    is_ending = bool(meant) and meant[-1] is groups[-1] and not trailing_prose
    if not (is_opening or is_ending):  # Calls with prose on both sides are samples in an answer.
        return []
    chosen = meant[-1] if is_ending else meant[0]
    lead_in = chosen[0].lead_in
    rest = "" if is_ending else "\n".join([*(each.lead_in for each in passages), trailing_prose])
    after = "\n".join([*(each.comment.lstrip("#/") for each in chosen), rest]).strip()
    # All the calls or none: the model may be counting on the one that is left out.
    if any(tools.is_strict(call.name) for each in chosen for call in each.calls):
        return []
    if _asks_question(f"{lead_in}\n{after}") or _REFUSAL.search(after[:_WINDOW].partition("\n\n")[0]):
        return []
    if _leaves_out_calls(chosen, meant):
        return _refused(chosen, replies.SCATTERED_CALLS)
    if (lead_in and not _announces(chosen)) or (after and not _explains(after)):
        return _refused(chosen, replies.UNCLEAR_INTENT)
    return chosen


def _groups(passages: list[Passage]) -> list[list[Passage]]:
    """The runs of passages with no prose between them."""
    groups: list[list[Passage]] = []
    for passage in passages:
        if passage.lead_in or not groups:
            groups.append([])
        groups[-1].append(passage)
    return groups


def _refused(chosen: list[Passage], reason: str) -> list[Passage]:
    """The same stretches of the reply, with an error in place of their calls."""
    position = chosen[0].calls[0].position if chosen[0].calls else chosen[0].start
    error = next((each.error for each in chosen if each.error), ReadError("malformed", reason, position))
    return [replace(each, calls=[], error=error) for each in chosen]


def _leaves_out_calls(chosen: list[Passage], groups: list[list[Passage]]) -> bool:
    """Whether a call stands apart from the chosen ones, which do not repeat it. It may be a step that they need."""
    if len(groups) == 1:
        return False
    written = {repr((call.name, call.arguments, call.positional)) for each in chosen for call in each.calls}
    others = (call for group in groups for each in group for call in each.calls)
    return any(repr((call.name, call.arguments, call.positional)) not in written for call in others)


def _asks_question(prose: str) -> bool:
    return bool(_QUESTION.search(prose) and _QUESTION.search(_NOT_ASKING.sub(" ", prose)))


def _is_prose(passage: Passage, tools: KnownTools) -> bool:
    """Whether calls beside prose are prose too, for their unknown names. Among known ones, such a name is an error."""
    if not tools.are_given:
        return passage.may_be_code and any(call.positional and not call.sole_object for call in passage.calls)
    unknown = [not tools.named(call.name) for call in passage.calls]
    return any(unknown) and (passage.may_be_code or all(unknown))


def _is_code_sample(passage: Passage, tools: KnownTools) -> bool:
    """Whether this is a fence of ordinary code, such as `print("hi")`."""
    if not (passage.is_fenced and passage.may_be_code):
        return False
    return any(call.positional and not call.sole_object and not tools.named(call.name) for call in passage.calls)


def _last_words(lead_in: str) -> tuple[str, str]:
    """The last paragraph, and its last sentence."""
    paragraph = lead_in.rstrip()[-_WINDOW:].rpartition("\n\n")[2]
    return paragraph, _SENTENCE_END.split(paragraph)[-1].rstrip("*_ ")


def _is_call_list(passage: Passage) -> bool:
    return "pythonic" in passage.formats and not passage.may_be_code


def _is_mention(group: list[Passage], tools: KnownTools) -> bool:
    """Whether calls are plainly code, an example or a refusal, and so a part of an answer."""
    first = group[0]
    if not first.lead_in:
        return _is_prose(first, tools)
    paragraph, sentence = _last_words(first.lead_in)
    if any(_is_prose(each, tools) for each in group):
        return True
    if _REFUSAL.search(paragraph) or _EXAMPLE.search(sentence) or _CODE.match(sentence):
        return True
    if not first.is_fenced and OPEN_HTML_ELEMENT.search(sentence):
        return True
    # "You can use:" before `f(x=1)` is advice to the reader. Only a parser wants `[f(x=1)]`, so that is a call.
    if not _is_call_list(first) and _ADVICE.search(sentence):
        return True
    return sentence.endswith(":") and _NEGATION.search(sentence) is not None


def _announces(group: list[Passage]) -> bool:
    """Whether the prose before the calls says that they are being made, and holds nothing back."""
    lead_in, names = group[0].lead_in.rstrip(), {call.name for each in group for call in each.calls}
    if wrapper := _WRAPPER.search(lead_in[-_WINDOW:]):
        lead_in = lead_in.removesuffix(wrapper[0])
    if not lead_in or _ASSENT.fullmatch(lead_in):
        return True
    if len(lead_in) > _LONGEST_LEAD_IN or _REFUSAL.search(lead_in):
        return False
    paragraph, sentence = _last_words(lead_in)
    # "I'll use `f`" announces a list of calls to `f`, even if the prose goes on to say what `f` cannot do.
    in_use = _TOOL_IN_USE.search(paragraph)
    if in_use and names == {in_use[1]} and _is_call_list(group[0]):
        return not (_OBJECTION.search(paragraph) or _RESERVATION.search(paragraph, in_use.start()))
    if _OBJECTION.search(lead_in) or _has_doubt(sentence if sentence.endswith(":") else paragraph):
        return False
    if sentence.endswith(":") and _POINTER.search(sentence.lstrip("*_# ")):
        return True
    verbs = {_stem(word) for text in (_READING_VERBS, _CALLING_VERBS, *names) for word in words_of(text)}
    return any(_stem(intent[1] or intent[2]) in verbs for intent in _INTENT.finditer(sentence))


def _stem(verb: str) -> str:
    """The same for "get" and "Getting", and for "delete" and "deleting"."""
    return re.sub(r"(.)\1?(?:ing|e)?\Z", r"\1", verb.lower(), count=1)


def _has_doubt(prose: str) -> bool:
    return bool(_NEGATION.search(prose) or _OBJECTION.search(prose) or _RESERVATION.search(prose))


def _explains(prose: str) -> bool:
    if prose.startswith("Thought: The function call"):  # NexusRaven gives its reasons after each call.
        return not (_OBJECTION.search(prose) or _NEGATION.search(prose))
    if len(prose) > _WINDOW:
        return False
    prose = _COURTESY.sub("", prose).strip()
    return not prose or (_EXPLANATION.fullmatch(prose) is not None and not _has_doubt(prose))


def _supposes(lead_in: str) -> bool:
    sentence = _last_words(lead_in)[1]
    if sentence.endswith((".", "!", "?")) or _LOOKING_UP.match(sentence):
        return False
    return _SUPPOSITION.search(sentence) is not None


def encloses_call(prose: str) -> bool:
    """Whether a `CALL_MARK` stands in a quotation, or in an HTML element for quotations or code."""
    if any(CALL_MARK in each for each in _QUOTED.findall(prose)):
        return True
    # For each open element, the calls before it and whether it surely is one. A mention is one only if it is closed.
    opened: dict[str, list[tuple[int, bool]]] = {}
    calls = depth = 0
    for found in _QUOTING_TAG.finditer(prose):
        if found[0] == CALL_MARK:
            if depth:
                return True
            calls += 1
        elif found["name"] and not found["slash"]:
            is_sure = not _MENTIONED_TAG.match(prose, found.start())  # as in "I'll add a <pre> tag." or "Vec<Q>"
            opened.setdefault(found["name"].lower(), []).append((calls, is_sure))
            depth += is_sure
        elif found["name"] and (elements := opened.get(found["name"].lower())):
            calls_before, is_sure = elements.pop()
            if calls > calls_before:
                return True
            depth -= is_sure
    return False


def quotes_marked_call(lead_in: str) -> bool:
    """Whether the words before a marker quote it. Markers are seldom quoted, so the words must point straight at it."""
    return _QUOTATION.search(lead_in[-120:]) is not None
