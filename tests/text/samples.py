"""Tools, and a way to write a call in every format, for the tests and the benchmark."""

import json

from tests.support import array, obj
from tool_arg_coerce import ParseError, ReplyStream, parse_reply, parse_tool_calls

TOOLS = {
    "get_tide": obj(["port"], port="string", days="integer", metric="boolean"),
    "save_note": obj(["body"], body="string", path="string"),
    "list_rooms": obj(),
    "lookup": obj(["term"], term="string"),
    "geo.shift": obj(dx="number", via=array("integer"), tags=array("string"), place=obj(zip="string", floor="integer")),
    "search": obj(filters="object", limit="integer"),
}
M3 = "]<]minimax[>["


def call(name, /, **args):
    return {"name": name, "args": args}


def outcome(text, tools=TOOLS, **options):
    """The calls, or the error's code."""
    try:
        return parse_tool_calls(text, tools, **options)
    except ParseError as error:
        return error.code


def whole(text, tools=TOOLS, **options):
    """The reply, or all that its error holds."""
    try:
        return parse_reply(text, tools, **options)
    except ParseError as error:
        return error.code, error.position, error.calls


def follow(deltas, tools=TOOLS, **options):
    """Every event of a stream, and what `whole` gives."""
    stream = ReplyStream(tools, **options)
    events = [event for delta in deltas for event in stream.feed(delta)]
    try:
        result = stream.close()
    except ParseError as error:
        result = error.code, error.position, error.calls
    return events + stream.held_back, result


def cut(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


def joined(events, kind):
    return "".join(each.text for each in events if each.kind == kind)


def _json(value):
    return json.dumps(value, ensure_ascii=False)


def _raw(value):
    return value if isinstance(value, str) else _json(value)


def _each(args, write):
    return "".join(write(key, value) for key, value in args.items())


def _python(name, args):
    return f"{name}({', '.join(f'{key}={value!r}' for key, value in args.items())})"


def _gemma(value, quote='<|"|>'):
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_gemma(item, quote)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(_gemma(item, quote) for item in value) + "]"
    return quote + value + quote if isinstance(value, str) else _json(value)


def _elements(value):
    if not isinstance(value, dict | list):
        return _raw(value)
    pairs = value.items() if isinstance(value, dict) else (("item", item) for item in value)
    return "".join(f"{M3}<{key}>{_elements(item)}{M3}</{key}>" for key, item in pairs)


def _dsml(name, args, tag="｜DSML｜"):
    def write(key, value):
        flag = _json(isinstance(value, str))
        return f'<{tag}parameter name="{key}" string="{flag}">{_raw(value)}</{tag}parameter>\n'

    return f'<{tag}calls>\n<{tag}invoke name="{name}">\n{_each(args, write)}</{tag}invoke>\n</{tag}calls>'


def _glm(name, args, prefix="", suffix="", after_name="", typed=False):
    def element(word, body):
        return f"<{prefix}{word}{suffix}>{body}</{prefix}{word}{suffix}>"

    def write(key, value):
        kind = element("arg_type", "string" if isinstance(value, str) else "object") if typed else ""
        return element("arg_key", key) + kind + element("arg_value", _raw(value))

    return element("tool_call", name + after_name + _each(args, write))


def _invoke(name, args, prefix="", sign="="):
    parameters = _each(args, lambda k, v: f'<{prefix}parameter name{sign}"{k}">{_raw(v)}</{prefix}parameter>\n')
    return f'<{prefix}invoke name{sign}"{name}">\n{parameters}</{prefix}invoke>'


def _minicpm(name, args):
    def write(key, value):
        is_wrapped = isinstance(value, str) and set(value) & set("<&\n")
        return f'<param name="{key}">{f"<![CDATA[{value}]]>" if is_wrapped else _raw(value)}</param>'

    return f'<function name="{name}">{_each(args, write)}</function>'


def _object(name, args):
    return _json({"name": name, "arguments": args})


def _kimi_k3(name, args):
    def write(key, value):
        kind = "string" if isinstance(value, str) else "object"
        return f'<|open|>argument key="{key}" type="{kind}"<|sep|>{_raw(value)}<|close|>argument<|sep|>'

    opener = f'<|open|>tools<|sep|><|open|>call tool="{name}" index="1"<|sep|>'
    return f"{opener}{_each(args, write)}<|close|>call<|sep|><|close|>tools<|sep|>"


# By "format" or "format/variant". These have escapes, and so can carry any arguments.
ESCAPING = {
    "hermes": lambda n, a: f"<tool_call>\n{_json({'name': n, 'arguments': a})}\n</tool_call>",
    "hermes/text": lambda n, a: f"<tool_call>{json.dumps({'arguments': json.dumps(a), 'name': n})}</tool_call>",
    "llama_json": lambda n, a: f"<|python_tag|>{_json({'name': n, 'parameters': a})}<|eom_id|>",
    "llama_json/tag": lambda n, a: f"<function={n}>{_json(a)}</function>",
    "fenced_json": lambda n, a: f"```json\n{json.dumps([{'name': n, 'arguments': a}], indent=2)}\n```",
    "fenced_json/bare": lambda n, a: _json({"name": n, "arguments": a}),
    "pythonic": lambda n, a: f"[{_python(n, a)}]",
    "pythonic/quoted": lambda n, a: repr([_python(n, a)]),
    "pythonic/marked": lambda n, a: f"<|tool_call_start|>[{_python(n, a)}]<|tool_call_end|>",
    "plain_call": _python,
    "mistral": lambda n, a: f"[TOOL_CALLS]{n}[ARGS]{_json(a)}",
    "mistral/old": lambda n, a: f"[TOOL_CALLS] {_json([{'name': n, 'arguments': a}])}",
    "deepseek": lambda n, a: (
        f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>{n}<｜tool▁sep｜>{_json(a)}<｜tool▁call▁end｜>"
    ),
    "deepseek/v3": lambda n, a: f"<｜tool▁call▁begin｜>function<｜tool▁sep｜>{n}\n```json\n{_json(a)}\n```",
    "kimi_k2": lambda n, a: (
        f"<|tool_call_begin|>functions.{n}:0<|tool_call_argument_begin|>{_json(a)}<|tool_call_end|>"
    ),
    "harmony": lambda n, a: f"<|channel|>commentary to=functions.{n} <|constrain|>json<|message|>{_json(a)}<|call|>",
    "react": lambda n, a: f"Thought: A tool will know.\nAction: {n}\nAction Input: {_json(a)}",
    "function_call": lambda n, a: f"<function_call> {_json({'name': n, 'arguments': a})}",
    "function_call/functools": lambda n, a: f"functools[{_object(n, a)}]",
    "apertus": lambda n, a: f"<|tools_prefix|>{_json([{n: a}])}<|tools_suffix|>",
    "gigachat": lambda n, a: f"<|function_call|>{_object(n, a)}",
    "gigachat/3": lambda n, a: f"<|message_sep|>\n\nfunction call<|role_sep|>\n{_object(n, a)}",
    "solar": lambda n, a: (
        f"<|tool_calls|><|tool_call:begin|>k1<|tool_call:name|>{n}<|tool_call:args|>{_json(a)}<|tool_call:end|>"
    ),
    "plamo": lambda n, a: (
        "<|plamo:begin_tool_requests:plamo|><|plamo:begin_tool_request:plamo|>"
        f"<|plamo:begin_tool_name:plamo|>{n}<|plamo:end_tool_name:plamo|><|plamo:begin_tool_arguments:plamo|>"
        f"<|plamo:constrain|>json<|plamo:msg|>{_json(a)}<|plamo:end_tool_arguments:plamo|>"
    ),
    "llama_json/4": lambda n, a: f"<|python_start|><|python_end|>{_json({'name': n, 'parameters': a})}",
    "functionary": lambda n, a: f">>>{n}\n{_json(a)}",
    "longcat": lambda n, a: f"<longcat_tool_call>\n{_object(n, a)}\n</longcat_tool_call>",
    "inkling": lambda n, a: (
        f"<|message_model|>{n}<|content_invoke_tool_json|>{_json({'name': n, 'args': a})}<|end_message|>"
    ),
    "k2_horizon/json": lambda n, a: f"<ifm|tool_calls><ifm|tool_call>{_object(n, a)}</ifm|tool_call></ifm|tool_calls>",
    "dots/json": lambda n, a: f"<dots_function_call>{_object(n, a)}</dots_function_call>",
}
# These cannot carry text that holds their own markers in just the wrong places.
VERBATIM = {
    "qwen_xml": lambda n, a: (
        f"<tool_call>\n<function={n}>\n"
        + _each(a, lambda key, value: f"<parameter={key}>\n{_raw(value)}\n</parameter>\n")
        + "</function>\n</tool_call>"
    ),
    "qwen_xml/seed": lambda n, a: (
        f"<seed:tool_call>\n<function={n}>\n"
        + _each(a, lambda key, value: f"<parameter={key}>{_raw(value)}</parameter>\n")
        + "</function>\n</seed:tool_call>"
    ),
    "glm": _glm,
    "hunyuan": lambda n, a: f"<tool_calls>\n{_glm(n, a, after_name='<tool_sep>')}\n</tool_calls>",
    "hunyuan/suffixed": lambda n, a: _glm(n, a, suffix=":opensource", after_name="<tool_sep:opensource>\n"),
    "k2_horizon": lambda n, a: f"<ifm|tool_calls>{_glm(n, a, 'ifm|', typed=True)}</ifm|tool_calls>",
    "longcat/tags": lambda n, a: _glm(n, a, "longcat_", after_name="\n"),
    "invoke_xml": lambda n, a: f"<function_calls>\n{_invoke(n, a)}\n</function_calls>",
    "invoke_xml/spaced": lambda n, a: _invoke(n, a, sign=" = "),
    "invoke_xml/function": lambda n, a: (
        f'<tool_call>\n<function name="{n}">\n'
        + _each(a, lambda key, value: f'<parameter name="{key}">\n{_raw(value)}\n</parameter>\n')
        + "</function>\n</tool_call>"
    ),
    "dots": lambda n, a: f"<dots_function_call>\n{_invoke(n, a)}\n</dots_function_call>",
    "muse": lambda n, a: (
        f"<|start|>assistant to={n}<|message|><atem:function_calls>\n{_invoke(n, a, 'atem:')}\n</atem:function_calls>"
    ),
    "step3": lambda n, a: (
        f"<｜tool_calls_begin｜><｜tool_call_begin｜>function<｜tool_sep｜>{_invoke(n, a, 'steptml:')}"
        "<｜tool_call_end｜>"
    ),
    "minicpm": _minicpm,
    "gigachat/3.5": lambda n, a: _dsml(n, a, "｜GCML｜").replace("｜calls>", "｜tool_calls>"),
    "dsml": _dsml,
    "dsml/spaced": lambda n, a: _dsml(n, a, "｜DSML｜ "),
    "dsml/narrow": lambda n, a: _dsml(n, a, "|DSML|"),
    "dsml/doubled": lambda n, a: _dsml(n, a, "｜｜DSML｜｜ "),
    "dsml/apart": lambda n, a: _dsml(n, a, " | DSML | "),
    "kimi_k3": _kimi_k3,
    "minimax_m3": lambda n, a: f'{M3}<tool_call>\n{M3}<invoke name="{n}">{_elements(a)}{M3}</invoke>\n{M3}</tool_call>',
    "gemma": lambda n, a: f"<|tool_call>call:{n}{_gemma(a)}<tool_call|>",
    "gemma/function": lambda n, a: f"<start_function_call>call:{n}{_gemma(a, '<escape>')}<end_function_call>",
}
WRITERS = ESCAPING | VERBATIM

REASONING = [
    *((f"<{tag}>", f"</{tag}>") for tag in ("think", "THOUGHT", "seed:think", "ifm|think_fast", "think:opensource")),
    *(("<longcat_think>", "</longcat_think>"), ("[THINK]", "[/THINK]"), ("◁think▷", "◁/think▷")),
    *(("<|channel>thought\n", "<channel|>"), ("<|inner_prefix|>", "<|inner_suffix|>")),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_TEXT|>"),
    ("<|open|>think<|sep|>", "<|close|>think<|sep|><|open|>response<|sep|>"),
    ("<|think|>", "<|end|><|begin|>assistant<|content|>"),
    ("<|message_model|><|content_thinking|>", "<|end_message|><|message_model|><|content_text|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    (" to=self<|message|>", "<|eom|><|start|>assistant to=user<|message|>"),
]

# A start, and a piece to repeat after it, that would make a careless reader take quadratic time.
HOSTILE = {
    "prose": ("", "High water is at six (local time), or so.\n"),
    "unclosed markers": ("", "<tool_call>"),
    "unclosed brackets": ("", "["),
    "a bracket on each line": ("", "[\n"),
    "an open object on each line": ("", '{"a":\n'),
    "an open call on each line": ("", "a(\n"),
    "mentions of a marker": ("", "a <tool_call> b "),
    "mentions of reasoning": ("", "a <think> "),
    "broken drafts": ("", "<tool_call>{!\n</think>\n"),
    "unclosed fences": ("", "```a\nx\n</think>\n"),
    "backticks": ("", "` "),
    "unclosed parameters": ("<function=lookup>", "<parameter=a>"),
    "parameters that mention one": ("<function=lookup>", "<parameter=a>b <parameter=c> d</parameter>"),
    "calls without their last closer": ("", "<function=lookup><parameter=term>a</function>"),
    "objects in a sentence": ("", 'a {"b '),
    "cut leaks": ("", 'a {"tool_calls": [{"b '),
    "leaks of unknown tools": ("", "a call:b{} "),
    "reasoning that opens again": ("", "<think>[THINK]"),
    "turns that end in reasoning": ("", "<|channel|>analysis<|message|>a<|call|>"),
    "starts of DSML": ("", "a <|DSML|b c "),
    "unknown tags": ("", "<step>"),
    "a word and a brace on each line": ("", "a{\n"),
    "calls between sentences": ("", "lookup(term='a')\nI will call it, or so:\n"),
    "whole calls": ("", "lookup(term='a')\n"),
    "one long list": ("geo.shift(via=[", "1, "),
}
# The slowest kinds that a search among repetitions of every marker, fragment and small call has found.
DENSEST = {
    "empty calls": ("", "lookup()\n"),
    "a broken list on each line": ("", "[a(\n"),
    "a quote on each line": ("", '"a\n'),
    "a name and a fence on each line": ("", "lookup```\n"),
    "short thoughts": ("", "<THOUGHT>a</THOUGHT>"),
    "special tokens": ("", "<|tool_call:args|>{"),
    "quoted markers": ("", "e.g.<tool_call>a()"),
    "bare words in a list": ("geo.shift(via=[", "a,"),
    "escapes": ("lookup(term='", "\\n"),
    "quotes in a string": ('lookup(term="""', '"a",'),
}
