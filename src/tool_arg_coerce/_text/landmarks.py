"""What the scanner looks for in a reply, besides the frames."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from .cursor import NAME, QUALIFIED_NAME
from .frames import ANY_MARKER, DSML, PREFIX, SUFFIX

Kind = Literal["text", "reasoning", "call", "markup"]


class Block(NamedTuple):
    """A stretch in which nothing is looked for but its end: reasoning, a code sample, or a message to no tool."""

    kind: Kind
    closer: re.Pattern[str]
    is_fence: bool = False


# Reasoning

_THINKING = "think(?:ing|_fast|_faster)?|thought|reasoning|scratch_?pad|inner_monologue"
_REASONING_ELEMENT = f"{PREFIX}(?:{_THINKING}|{_THINKING.upper()}){SUFFIX}>"
_REASONING_TOKENS = {
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>": "<channel|>",
    "<|open|>think<|sep|>": "<|close|>think<|sep|>",
    "<|thought_start|>": "<|thought_end|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|inner_prefix|>": "<|inner_suffix|>",
}
# These closers end other messages too, so without its opener one is no sign of reasoning.
_REASONING_MESSAGES = {"<|think|>": "<|end|>", "<|content_thinking|>": "<|end_message|>"}
_CLOSER_OF = _REASONING_TOKENS | _REASONING_MESSAGES
_OPENER = "|".join([f"<{_REASONING_ELEMENT}", r"<\|channel>thought\b", *map(re.escape, _CLOSER_OF)])
_CLOSER = "|".join(
    [f"</{_REASONING_ELEMENT}", *map(re.escape, [*_REASONING_TOKENS.values(), "[BEGIN FINAL RESPONSE]"])]
)
REASONING_OPENER = re.compile(_OPENER)
REASONING_CLOSER = re.compile(_CLOSER)
# The reasoning that a prompt opened, in whichever format.
PROMPTED_REASONING = Block(
    "reasoning", re.compile("|".join([_CLOSER, *map(re.escape, [*_REASONING_MESSAGES.values(), "<|eom|>"])]))
)
# A closer with no words around it. Only this kind counts after a broken call, whose values may mention one.
SET_OFF_CLOSER = re.compile(rf"(?:{_CLOSER})(?=\r?\n|\Z|[<\[\]])|(?<=\n)(?:{_CLOSER})")
# What follows a tag that a sentence only speaks of.
AFTER_MENTION = re.compile(r"""[ "'.,;:)/-]""")
MENTIONED_PAIR = re.compile(rf" (?:and|or) (?:{_CLOSER})")
MENTIONED_CLOSER = re.compile(rf"(?<=[a-z] )(?:{_CLOSER})(?= [a-z]+\b[ .,]|[.,])")
_THINKING_WORD = re.compile(_THINKING, re.IGNORECASE)


def reasoning_after(opener: str) -> Block:
    # Apertus makes real calls without closing its reasoning. If a closer does come, it makes drafts of them.
    if opener == "<|inner_prefix|>":
        return _block("reasoning", r"<\|inner_suffix\|>|(?=<\|tools_prefix\|>)")
    if closer := _CLOSER_OF.get(opener.removesuffix("thought")):
        return _block("reasoning", re.escape(closer))
    return _block("reasoning", f"</{PREFIX}{_THINKING_WORD.findall(opener)[0]}{SUFFIX}>")


def fence_after(opener: str) -> Block:
    return _block("text", rf"(?<![`~]){opener[0]}{{{min(len(opener), 10)},}}[ \t\r]*(?![^\n<])", is_fence=True)


@lru_cache(256)
def _block(kind: Kind, closer: str, is_fence: bool = False) -> Block:
    return Block(kind, re.compile(closer), is_fence)


# Asides: comments and tool results. A call inside one is not the model's own.
ASIDES = {"<!--": re.compile("-->")} | {f"<{tag}>": re.compile(f"</{tag}>") for tag in ("tool_response", "tool_result")}
ASIDE = re.compile("|".join(ASIDES))

# Special tokens and other tags

_NAMED_STOP = (
    r"</s>(?=\s*(?:\Z|<))|</assistant>|\[e~\[|\[END FINAL RESPONSE\]"
    r"|<(?:(?:seed:)?eos|sep|bot_end|end_of_(?:turn|sentence)|end_function_call|start_function_response|SPECIAL_\d{1,3})>"
)
STOP_TOKEN = (
    rf"(?:{_NAMED_STOP}|<\w{{1,20}}\|>|<\|(?:return|\w{{0,20}}(?:message|role|file|im)_sep)\|>"
    r"|<[|｜](?:[\w▁:]{0,30}[_▁:])?(?:(?i:end)|eo[tms])[\w▁:]{0,30}[|｜]>)"
)
LAST_STOP_TOKENS = re.compile(rf"(?:{STOP_TOKEN}\s{{0,20}}){{1,4}}\Z")
_ROLE_HEADER = (
    r"<(?:\|(?:im_start|begin|start)\||\|turn|start_of_turn)>(?:assistant|model)\b|<start_of_turn>"
    r"|<\|start_(?:header_id|of_role)\|>\w{1,20}<\|end_(?:header_id|of_role)\|>"
    r"|<\|(?:open|close)\|>\w{1,20}<\|sep\|>|>>>all\n"
)
# What steers the conversation, and is not for a person to see.
TOKEN = re.compile(rf"{_ROLE_HEADER}|{STOP_TOKEN}|<[|｜][/▁]?\w[\w▁:. /-]{{0,60}}[|｜]?>")
# A model whose server does not stop it goes on to write the next turns too: the user's, or a tool's result.
OTHERS_TURN = re.compile(
    r"<(?:\|(?:im_start|begin|start|start_header_id|start_of_role)\||\|turn|start_of_turn)>"
    r"(?:user|system|tool|ipython|observation|functions\.)"
    r"|<[|｜](?i:(?:im_)?(?:user|system)(?:_token)?|observation|tool_response|tool▁outputs?▁begin)[|｜]?>"
    r"|<start_function_response>"
)
REST_OF_REPLY = _block("markup", "(?!)")
# Text that opens like this includes the prompt, so its other turns are real.
PROMPT = re.compile(
    rf"\s*(?:<s>|<bos>|\[gMASK\]<sop>)?\s*(?:{OTHERS_TURN.pattern}|<[|｜](?:begin.of.(?:text|sentence)|startoftext))"
)
# These end something, or open a tool's result, and so are no call's marker.
NO_MARKER = re.compile(rf"{STOP_TOKEN}|<\|close\|>|<[^<>]{{0,20}}(?:observation|result|tool.(?:response|output))")

_HTML = (
    "a|abbr|article|aside|b|blockquote|body|br|button|caption|cite|code|dd|del|details|dfn|div|dl|dt|em|figure|font"
    "|footer|form|h[1-6]|head|header|hr|html|i|iframe|img|input|ins|kbd|label|li|link|main|mark|meta|nav|ol|option|p"
    "|pre|q|s|samp|script|section|select|small|span|strong|style|sub|summary|sup|table|tbody|td|textarea|th|thead"
    "|title|tr|tt|u|ul|var|address|audio|bdi|bdo|big|canvas|center|dialog|fieldset|figcaption|hgroup|legend|menu"
    "|noscript|optgroup|output|picture|progress|rt|ruby|strike|svg|template|tfoot|time|video|wbr"
)
HTML_TAG = re.compile(rf"<(?!/s>)/?(?:{_HTML})[\s/>]")  # `</s>` may be a stop token.
# An element that is opened at the end of a lead-in. Some prompts ask for calls in a lone `<code>`.
OPEN_HTML_ELEMENT = re.compile(rf"<(?!code|[bh]r)(?:{_HTML})(?: [^<>]*)?>(?:<code[^<>]*>)?\Z")
# A word in brackets is a marker if it is spelled like one, or if an object follows it with no space between.
_BRACKETS = (("[", "]"), ("[[", "]]"), ("<", ">"), ("<<", ">>"), ("<<<", ">>>"), *zip("⟦【◁«", "⟧】▷»", strict=True))
_BRACKETED = r"\[(?:unused\d{1,4}|(?:tool|function)_\w{1,20})\]|" + "|".join(
    rf"""{re.escape(left)}[$@]?[\w-]{{1,40}}{re.escape(right)}(?=\[?\{{\s{{0,20}}["'])""" for left, right in _BRACKETS
)
# A tag or token that may be the marker of a format that we do not know. `<a@b.org>` and `List<int> f()` are none.
OTHER_TAG = re.compile(
    rf"(?!<(?:(?i:{_HTML})[\s/>]|[\w.-]{{1,60}}(?:@|://))|(?<=\w)<[\w, ?]{{1,60}}> )"
    rf"(?:{_BRACKETED}|<[|｜]?[^\W\d][^<>\n]{{0,200}}>"
    r"|\[[A-Z_ ]{0,20}(?:TOOL|CALL|FUNC|ACTION|INVOKE)[A-Z_ ]{0,20}\])"
)
# After their reasoning, Hunyuan and ERNIE put the answer between tags.
ANSWER_OPENER = re.compile("<(answer|response)>")

# Where the scanner stops

# A *leak* is an unmarked call in a notation that only servers use: Gemma's or Gemini's without its tokens, or a
# provider's message with the key for its calls. A real answer holds one only as an example.
LEAK = re.compile(
    rf"call(?<!\wcall):{QUALIFIED_NAME}\{{|declaration:default_api:{QUALIFIED_NAME}[{{(]"
    rf"|call:default_api:{QUALIFIED_NAME}\(|default_api:{QUALIFIED_NAME}[{{(]|print\(default_api\.{NAME}\("
    r"""|\{\s{0,200}(?=["'])[^{}]*?["'](?:(?:tool|function)_calls?|tool_uses|functionCall)["']\s?:"""
)
# Gemini also puts this word before a call. But it is the word for a definition, so what follows it never runs.
DECLARATION = re.compile("declaration:(?=default_api:)")
# What may stand before unmarked calls on their line.
LABEL = re.compile(
    r"\*{0,2}(?:(?:Function|Tool) [Cc]alls?|Call|Action|Answer):\*{0,2}[ \t]*|(?:functools|\d\d?\. |[-*] )(?=\[)"
)
_LINE_OF_CALLS = (
    rf"""[\[({{"']|~~~|{LABEL.pattern}|Final Answer:|call:|default_api:|print\(default_api\.|function call<"""
    rf"|(?P<name>{NAME})(?:(?P<bracket> ?\()|[\s:,\d]{{0,40}}[{{`])"
)
ANY_TAG = re.compile(r"<[^<>\n`\[\]{◁]{1,200}>(?!>>)")  # with no other stop inside it
# Llama 4 writes a list of calls straight after its prose, and Gemma 3 straight before it.
SENTENCE_END = "[.!:。！：]"
_SENTENCE_AFTER_LIST = r"(?<=\)\])[^\W\d_a-z]"
# The next place at which something other than prose may begin. The scanner looks closer at each.
NEXT_STOP = re.compile(
    rf"\n(?=[ \t]*(?:{_LINE_OF_CALLS}))|{ANY_TAG.pattern}|<(?=!--|<function>>|{DSML}|[^<>\n]{{1,60}}[>=])"
    rf"|\[(?={NAME}\()(?<=(?P<list>{SENTENCE_END})\[)"
    r"|`|◁(?=/?think)|>>>(?![>\s])|\]<\]minimax|\[(?=[A-Z/e][A-Z~])|functools\[|assistant(?:commentary|analysis) to="
    rf"|{_BRACKETED}|{LEAK.pattern}"
)
# A rough pattern that every marker, special token and reasoning tag matches.
ANY_MARKUP = re.compile(
    rf"<[|｜]\w|\|>|◁/?think|>>>\w|\[(?:/?THINK|TOOL_CALLS|BEGIN FINAL)|functools\[|to=functions\.|{_NAMED_STOP}"
    rf"|<[^<>\n]{{0,30}}(?i:call|function|invoke|{_THINKING})"
)

# Around calls

_CLOSING_TAG = r"(?:\]<\]minimax\[>\[)?</[\w:｜| ]{1,40}>"
NEXT_OPENER = re.compile(r"\s*<\w")
CALL_CLOSERS = re.compile(rf"(?:\s*(?:[,;]|(?!{_CLOSER}){_CLOSING_TAG}))+")
# Stop tokens, closing markers and the like, which are neither calls nor prose.
_FILLER_TOKEN = (
    rf"{_CLOSING_TAG}|{STOP_TOKEN}|<\|close\|>\w{{1,20}}<\|sep\|>|<\|open\|>response<\|sep\|>|<s>"
    r"|<[|｜]/?[\w▁]{0,30}(?:call|observation|suffix)[\w▁]{0,30}[|｜]>"
)
FILLER = re.compile(rf"(?:[\s\ufeff;,.]+|(?=[<\[\]])(?!{_CLOSER}|{ANY_MARKER})(?:{_FILLER_TOKEN}))*")
BLANK = re.compile(r"[\s\ufeff]*(?:<s>\s*)?")
BEFORE_PYTHON_CALL = re.compile(r"\s*(?=\w{1,200}\((?!default_api\.))")
# A reply's first `<s>` is a token, unless it strikes text out.
FIRST_TOKEN = re.compile(r"\ufeff|\s*<s>(?![^\n]*</s>[^\n<])")
BLANK_BEFORE_FENCE = re.compile(r"\r?\n(?=```)")
SEPARATOR = re.compile(r"[ \t]*(?:[,;][ \t]*)?")
LINE_END = re.compile(
    rf"[\]}}]?[ \t;,.]*(?P<comment>(?:#|//) [^\n]*)?(?=\r?\n|\Z|{_SENTENCE_AFTER_LIST}|{_FILLER_TOKEN})"
)

# Opening brackets that proved to hold no call, which must not be tried again one by one.
BRACKETS = re.compile(r"[\[(][\[(\s]*(?=[\[(])")
_REST_OF_LINE = r"[^\n`]*(?:`(?!``)[^\n`]*)*"
REST_OF_BROKEN_CALL = re.compile(rf"""{_REST_OF_LINE}(?:\n[ \t\[\](){{}}"']{_REST_OF_LINE})*""")
END_OF_CALL = re.compile(rf"""[)\]}}]["';,.]?\s*(?:{_FILLER_TOKEN})?\Z""")
# After a marker in mid-sentence, words show that it is only mentioned, and the start of a body that a call was meant.
WORDS = re.compile(r"(?<!/>) [a-z]{1,40}[,.]? [a-z]")
START_OF_BODY = re.compile(rf"""\s*(?:\{{\s*["']|\[|<[^/]|\Z)|(?:(?:call)?:)?{NAME}(?::\d+)?(?:[<\[({{]|\Z)""")

# Code

TICKS = re.compile(r"(`{3,}|~{3,})(?:([\w+-]{1,30})(?=[\s\[{]))?|`+")
INLINE_CODE = re.compile(r"[^`\n]*`+")
DOUBLED_INLINE_CODE = re.compile(r"[^\n]*?``+")  # It may hold single backticks.
END_OF_FENCE_OPENER = re.compile(r"[ \t]*\r?\n")
