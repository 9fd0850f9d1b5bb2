"""A model on your own machine: its replies are streamed, and a toolbox runs the calls that it writes as text.

This needs `pip install torch transformers`. The first run downloads the model, which is 3.4 GB.
"""

import json
from contextlib import suppress
from datetime import date
from threading import Thread

from transformers import AutoModelForCausalLM, AutoTokenizer, TextIteratorStreamer

from tool_arg_coerce import ParseError, ReplyStream, Toolbox

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
# This model's chat template ignores `tools`, so they go in the system prompt, in the tags that its model card uses.
SYSTEM = """You can call these tools:
<tools>{tools}</tools>
To call one, reply only with <tool_call>[{{"name": "...", "arguments": {{...}}}}]</tool_call>
Once you have its result, answer the question in one sentence."""

box = Toolbox()
tokenizer = AutoTokenizer.from_pretrained(MODEL)
network = AutoModelForCausalLM.from_pretrained(MODEL)


@box.tool
def days_between(start: date, end: date) -> str:
    """Count the days from one date to another."""
    return f"{(end - start).days} days"


def generate(messages):
    """The model's reply, in pieces as it is written."""
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
    pieces = TextIteratorStreamer(tokenizer, skip_prompt=True, skip_special_tokens=True)
    Thread(target=network.generate, kwargs={**prompt, "streamer": pieces, "max_new_tokens": 200}).start()
    return pieces


def show(events):
    for event in events:
        print(f"[calling {event.name}]" if event.kind == "call" else event.text, end="", flush=True)


def model(messages, tools):
    stream, text = ReplyStream(tools), ""
    for piece in generate([{"role": "system", "content": SYSTEM.format(tools=json.dumps(tools))}, *messages]):
        text += piece
        show(stream.feed(piece))
    with suppress(ParseError):  # The toolbox reads the text too, and tells the model what is wrong with it.
        stream.close()
    show(stream.held_back)
    print()
    return text


run = box.run(model, "How many days are there from 14 March 2026 to 2 June 2026?", provider="text", max_turns=4)
for outcome in run.outcomes:
    print("Told:", outcome.message["content"])
print("Stop:", run.stop)
