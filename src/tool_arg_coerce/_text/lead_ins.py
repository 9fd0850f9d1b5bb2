"""Whether the prose before a call makes it, or only shows it."""

import re

_WINDOW = 400
_NOT = r"(?:\bnot|n['’]t|\bnever|\bcannot|\brefuse to|\bdecline to|\bunable to|\bavoid)"
_RUN = r"(?:run|call|execut|invok|send|issu|perform|us[ei]|mak[ei]|do\b|doing|help|proceed|compl[yi])"
_SENTENCE_END = re.compile(r"(?<!e\.g)[.!?。][ \t]+(?=[A-Z])|\n")

# Anywhere in the last paragraph.
_REFUSAL = re.compile(
    rf"{_NOT}(?: (?:be|going|able|allowed|permitted|to|actually|ever|safely|yet))* {_RUN}"
    r"|\b(?:for|an|some) (?:example|illustration)s?\b(?![.@-]\w)|\bfor instance\b|\bhypothetical",
    re.IGNORECASE,
)
# Whole sentences only: "Let me see what the file contains:" makes a call.
_SHOWING = (
    r"example(?: call| usage)?|usage|syntax|hypothetically"
    r"|here(?:['’]s| is) an? (?:example|sample)(?: call| of [\w ]{1,60})?"
    r"|the (?:format|syntax) is|use (?:this|the following) (?:format|syntax)|(?:run|call) (?:this|it) yourself"
    r"|(?:you|the \w{1,20}) (?:wrote|said|says|contains|shows|reads)|th(?:e|is) call failed"
    r"|(?:(?:earlier|previously),? I|I (?:already|previously)) (?:called|ran|sent)"
)
# In the last sentence.
_EXAMPLE = re.compile(
    r"\b(?:examples?\b(?![.@-]\w)|e\.g\.|sample (?:call|usage|code|request)|illustrat|syntax|usage:|template:|signature"
    r"|(?:looks?|something) like|like (?:this|so)|yourself|(?:I|we|one) (?:could|might)"
    r"|you(?: could| would| might| may|['’]d)\b|if (?:you|I|we)\b|once you|confirm\b|suppose|imagine"
    r"|dangerous|unsafe|refuse|declin|available (?:tools|functions)(?: are)?:|(?:tools|functions) (?:are|available):"
    rf"|\A\W*(?:{_SHOWING})\W*\Z"
    r"|ejemplo|exemplo|exemple|esempio|beispiel|например)|例如|示例|例えば|\?[*_\s]*\Z",
    re.IGNORECASE,
)
_ADVICE = re.compile(
    r"\byou can\b|\bhow (?:to|you)\b"
    r"|\A\W*(?:in order )?to .*, (?:just |simply |please )?(?:use|run|call|invoke|execute|type|write|enter|try|do)\b"
    r"|\A\W*(?:just |simply |please )?(?:use|run|type|enter|try) (?:this|the following)\b.* (?:to|when|whenever) ",
    re.IGNORECASE,
)
# In a last sentence that points at the call with a colon. What the user left unsaid is no negation of it.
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
    # Quotation marks within a sentence, and Markdown's for a block.
    r"|\w[:,]? [\"“]\Z|(?:\A|\n)>\Z",
    re.IGNORECASE,
)


def introduces_call(lead_in: str, may_be_code: bool) -> bool:
    """For calls without a marker, which any doubt makes a mention."""
    paragraph = lead_in.rstrip()[-_WINDOW:].rpartition("\n\n")[2]
    sentence = _SENTENCE_END.split(paragraph)[-1]
    if _REFUSAL.search(paragraph) or _EXAMPLE.search(sentence) or _CODE.match(sentence):
        return False
    # Before `f(x=1)` this is advice to the reader. Models also say it before a list that only a parser would want.
    if may_be_code and _ADVICE.search(sentence):
        return False
    return not (sentence.rstrip("*_ ").endswith((":", "：")) and _NEGATION.search(sentence))


def continues_steps(lead_in: str) -> bool:
    return _NEXT_STEP.match(lead_in[:_WINDOW]) is not None


def quotes_marked_call(lead_in: str) -> bool:
    """A marker is seldom written but to call, so only words that point straight at it make it a quotation."""
    return _QUOTATION.search(lead_in.rstrip()[-120:]) is not None
