"""What the scanner looks for in a reply, besides the frames."""

import re

from .cursor import NAME
from .frames import FRAMES

_REASONING_ELEMENTS = ("think", "thinking", "thought", "reasoning", "scratchpad", "scratch_pad", "inner_monologue")
REASONING = {
    **{f"<{name}>": f"</{name}>" for each in _REASONING_ELEMENTS for name in (each, each.upper())},
    "<mm:think>": "</mm:think>",
    "<seed:think>": "</seed:think>",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "[THINK]": "[/THINK]",
    "<|channel>": "<channel|>",
    "<|open|>think<|sep|>": "<|close|>think<|sep|>",
    "<|thought_start|>": "<|thought_end|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
}
_CLOSER = "|".join(map(re.escape, REASONING.values()))
REASONING_TAG = re.compile("|".join([*map(re.escape, REASONING), _CLOSER]))
# For where the text around it could not be read, and a closer amid other words may be part of a value.
SET_OFF_CLOSER = re.compile(rf"(?:{_CLOSER})(?=\r?\n|\Z|[<\[\]])|(?<=\n)(?:{_CLOSER})")
# What shows that a tag in a sentence is only spoken of.
MENTIONED_TAG = re.compile(r"""[ "'.,;:)/-]""")

# What these hold is not the model's own call. Unlike reasoning, they say nothing of what came before a lone closer.
ASIDES = {"<!--": "-->", "<tool_response>": "</tool_response>", "<tool_result>": "</tool_result>"}
ASIDE = re.compile("|".join(ASIDES))

LABEL = re.compile(
    r"\*{0,2}(?:(?:Function|Tool) [Cc]alls?|Call|Action|Answer):\*{0,2}[ \t]*|(?:functools|\d\d?\. |[-*] )(?=\[)"
)
_MARKER = "|".join(frame.marker for frame in FRAMES)
_LINE_OF_CALLS = rf"""[\[({{"'~]|{LABEL.pattern}|Final Answer:|call:|{NAME}(?: ?\(|[\s:,\d]{{0,40}}[{{`])"""
NEXT_STOP = re.compile(
    rf"`|(?=[\n<\[\]])(?:{REASONING_TAG.pattern}|{ASIDE.pattern}|{_MARKER}|<\|(?:start|channel)\|>"
    rf"|\n(?=[ \t]*(?:{_LINE_OF_CALLS})))|assistant(?:commentary|analysis) to="
)

STOP_TOKEN = r"(?:</s>|<(?:eos|end_of_turn)>|<[|｜][\w▁]{0,30}(?:(?i:end)|eo[tms])[\w▁]{0,30}[|｜]>)"
# Stop tokens, closing markers and the like, which are neither calls nor prose.
_TOKEN = (
    r"(?:\]<\]minimax\[>\[)?</[\w:｜| ]{1,40}>|<\|close\|>\w{1,20}<\|sep\|>|<\|open\|>response<\|sep\|>|\[e~\["
    r"|<[|｜]/?[\w▁]{0,30}(?:(?i:end)|eo[tms]|call|return|observation)[\w▁]{0,30}[|｜]>"
    r"|<\w{1,20}\|>|<(?:s|eos|bot_end|end_of_turn|end_function_call)>"
)
FILLER = re.compile(rf"(?:[\s\ufeff;,.]+|(?!{_CLOSER}|{_MARKER})(?:{_TOKEN}))*")
BLANK = re.compile(r"[\s\ufeff]*(?:<s>\s*)?")
SEPARATOR = re.compile(r"[ \t]*(?:[,;][ \t]*)?")
LINE_END = re.compile(rf"[\]}}]?[ \t;,.]*(?:(?:#|//) [^\n]*)?(?=\r?\n|\Z|{_TOKEN})")

BRACKETS = re.compile(r"[\[(\s]*(?=[\[(])")
_REST_OF_LINE = r"[^\n`]*(?:`(?!``)[^\n`]*)*"
REST_OF_BROKEN_CALL = re.compile(rf"""{_REST_OF_LINE}(?:\n[ \t\[\](){{}}"']{_REST_OF_LINE})*""")
END_OF_CALL = re.compile(rf"""[)\]}}]["';,.]?\s*(?:{_TOKEN})?\Z""")
START_OF_BODY = re.compile(rf"""\s*(?:\{{\s*["']|\[|<[^/]|\Z)|(?:call:)?{NAME}(?::\d+)?[<\[({{]""")

TICKS = re.compile(r"(`{3,}|~{3,})(?:([\w+-]{1,30})(?=[\s\[{]))?|`+")
INLINE_CODE = re.compile(r"[^`\n]*`+")
END_OF_FENCE_OPENER = re.compile(r"[ \t]*\r?\n")
FENCE_CLOSER = re.compile(r"(?<![`~])(`{3,}|~{3,})[ \t\r]*(?![^\n<])")
