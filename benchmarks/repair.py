"""How often a real model repairs a refused call, by whose feedback it is given.

pip install torch transformers jsonschema
python -m benchmarks.repair --model HuggingFaceTB/SmolLM2-1.7B-Instruct
"""

import argparse
import functools
import hashlib
import json
from collections import Counter
from datetime import datetime, time
from pathlib import Path

from jsonschema import Draft202012Validator, FormatChecker
from pydantic import ValidationError
from pydantic.alias_generators import to_snake
from pydantic_core import from_json

from benchmarks.repair_cases import HELD_OUT, KINDS, TUNING
from tool_arg_coerce import CoercionError, coerce_args

SYSTEM = """You call tools for the user. The tools are:
<tools>{tools}</tools>
Reply only with <tool_call>[{{"name": ..., "arguments": {{...}}}}]</tool_call>"""

# jsonschema checks these two formats only with a further package, which would give the same message.
FORMATS = FormatChecker(["date"])
FORMATS.checks("time", ValueError)(time.fromisoformat)
FORMATS.checks("date-time", ValueError)(lambda text: datetime.fromisoformat(text.replace("Z", "+00:00")))


def definition(tool):
    """What the model is told of a tool: its JSON Schema, with references written out and no titles or defaults."""
    schema = tool.model_json_schema()

    def plain(node):
        node = node.get("allOf", [node])[0]  # Before pydantic 2.9, a reference with a default is wrapped.
        if "$ref" in node:
            return plain(schema["$defs"][node["$ref"].rpartition("/")[2]])
        node = {keyword: each for keyword, each in node.items() if keyword not in ("$defs", "title", "default")}
        if "properties" in node:
            node["properties"] = {key: plain(each) for key, each in node["properties"].items()}
        if "items" in node:
            node["items"] = plain(node["items"])
        return node

    return {"name": to_snake(tool.__name__), "parameters": plain(schema)}


def our_complaint(tool, args):
    try:
        coerce_args(args, tool, strict=True)
    except CoercionError as error:
        return "\n".join(error.feedback().splitlines()[1:-1])


def pydantic_complaint(tool, args):
    try:
        tool.model_validate_json(json.dumps(args), strict=True)
    except ValidationError as error:
        return str(error)


def jsonschema_complaint(tool, args):
    errors = Draft202012Validator(definition(tool)["parameters"], format_checker=FORMATS).iter_errors(args)
    return "\n".join(f"{error.json_path}: {error.message}" for error in errors) or None


COMPLAINTS = {"tool-arg-coerce": our_complaint, "pydantic": pydantic_complaint, "jsonschema": jsonschema_complaint}


def call_opening(tool):
    return f'<tool_call>[{{"name": "{to_snake(tool.__name__)}", "arguments":'


def call_ending(args):
    return f" {json.dumps(args)}}}]</tool_call>"


def conversation(case, complaint):
    """The same for every library but for the complaint, which goes between the first and last line of our feedback."""
    tool = definition(case.tool)
    first, last = CoercionError([], tool["name"]).feedback().splitlines()
    return [
        {"role": "system", "content": SYSTEM.format(tools=json.dumps([tool]))},
        {"role": "user", "content": case.request},
        {"role": "assistant", "content": call_opening(case.tool) + call_ending(case.sent)},
        {"role": "user", "content": f"{first}\n{complaint}\n{last}"},
    ]


def read_arguments(reply):
    """The JSON value that a reply starts with, or None."""
    try:
        return json.JSONDecoder().raw_decode(reply.lstrip())[0]
    except ValueError:
        return None


def is_decided(case, reply):
    """Whether a reply need go no further: its arguments are whole, or have one that the intended call lacks."""
    try:
        return read_arguments(reply) is not None or not from_json(reply, allow_partial=True).keys() <= case.meant.keys()
    except (ValueError, AttributeError):
        return False


def is_repaired(case, reply):
    """Whether the reply is the intended call. One that is merely valid, or that adds an argument, is not."""
    meant = case.tool.model_validate_json(json.dumps(case.meant), strict=True)
    try:
        resent = case.tool.model_validate_json(json.dumps(read_arguments(reply)), strict=True)
    except ValidationError:
        return False
    return resent.model_dump(exclude_unset=True) == meant.model_dump(exclude_unset=True)


class Replies:
    """A model's replies, each saved as it comes, so that a prompt is only ever answered once."""

    def __init__(self, model, dtype, folder):
        self.settings = model, dtype
        self.folder = folder

    @functools.cached_property
    def model(self):
        from benchmarks.repair_model import LocalModel

        return LocalModel(*self.settings)

    def to(self, case, complaint):
        messages, opening = conversation(case, complaint), call_opening(case.tool)
        saved = self.folder / hashlib.sha256(json.dumps([self.settings, messages, opening]).encode()).hexdigest()
        if not saved.exists():
            guesses = [call_ending(case.meant), call_ending(case.sent)]
            reply = self.model.reply(messages, opening, guesses, functools.partial(is_decided, case))
            self.folder.mkdir(parents=True, exist_ok=True)
            saved.write_bytes(reply.encode())
        return saved.read_bytes().decode()


def table(cases, repaired):
    """`repaired` has, for each library, the cases that were repaired after its feedback."""
    counts = [Counter(case.kind for case in each) for each in (cases, *repaired.values())]
    rows = [["Repaired", "Cases", *repaired], ["---"] * (len(counts) + 1)]
    rows += [[label, *(each[kind] for each in counts)] for kind, label in KINDS.items()]
    rows.append(["**All**", *(each.total() for each in counts)])
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-1.7B-Instruct", help="a hub name or a folder")
    parser.add_argument("--dtype", default="float32", help="bfloat16 is quicker where the processor has it")
    parser.add_argument("--tuning", action="store_true", help="use the tuning cases, and print each miss")
    parser.add_argument("--feedback", nargs="+", choices=COMPLAINTS, default=list(COMPLAINTS), help="whose to measure")
    parser.add_argument("--replies", type=Path, default=Path("build/repair"), help="the folder that keeps the replies")
    options = parser.parse_args()

    cases = TUNING if options.tuning else HELD_OUT
    replies = Replies(options.model, options.dtype, options.replies)
    repaired = {library: [] for library in options.feedback}
    for case in cases:
        for library in repaired:
            complaint = COMPLAINTS[library](case.tool, case.sent)
            reply = replies.to(case, complaint)
            if is_repaired(case, reply):
                repaired[library].append(case)
            elif options.tuning:
                print(f"{complaint}\n    {reply!r}\n", flush=True)
    print(table(cases, repaired))


if __name__ == "__main__":
    main()
