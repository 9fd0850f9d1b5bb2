"""However a reply is cut into deltas, and those into packets, the client ends up with what the whole one gives."""

import json
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.gateway import wire
from tests.gateway.rig import Raw
from tests.gateway.wire import CHAT, MESSAGES, Said

ARGUMENTS = [
    '{"path": "a.log"}',
    '{"path": "ü 🙂\\n", "lines": "20"}',
    "{'path': 'a.log', 'scale': 1.5,}",
    '{"path": "a.log", "lines": "many"}',
    '{"path": "a.l',
]
WRITTEN = [
    *(f'<tool_call>\n{{"name": "tail", "arguments": {each}}}\n</tool_call>' for each in ARGUMENTS),
    '[TOOL_CALLS]tail[ARGS]{"path": "a.log"}',
    "<function=tail>\n<parameter=path>\na.log\n</parameter>\n</function>",
    '{"name": "tail", "arguments": {"path": "a.log"}}',
    '```json\n{"name": "tail", "path": "a.log"}\n```',
    "[tail(path='a.log', lines='3')]",
    '<tool_call>{"name": "wag", "arguments": {}}</tool_call>',
]
PROSE = ["Let me look.", "Voilà 🙂 ", "\n", "\n\n", " ", "tail", "a < b", "`x`", "<think>Hm.</think>", "For example: "]

replies = st.builds(
    Said,
    text=st.lists(st.sampled_from(PROSE + WRITTEN), max_size=4).map("".join),
    calls=st.just(())
    | st.lists(st.tuples(st.sampled_from(["tail", "functions.tail"]), st.sampled_from(ARGUMENTS[:4])), max_size=2),
    reasoning=st.sampled_from(["", "I should look."]),
    reason=st.sampled_from([None, None, None, "max_tokens"]),
)


def cut_anywhere(text, random):
    share = random.choice([0.02, 0.3, 1])
    cuts = [0, *(at for at in range(1, len(text)) if random.random() < share), len(text)]
    return [text[start:end] for start, end in pairwise(cuts) if start < end]


def comparable(got, path):
    """Ids that the gateway makes up differ from run to run."""
    shape = [each["type"] for each in got.dump["content"]] if path == MESSAGES else None
    return got[:5], [each if each.startswith("call_") else len(each) for each in got.ids], shape


@settings(deadline=None)
@given(st.sampled_from([CHAT, MESSAGES]), st.lists(replies, min_size=3, max_size=3), st.randoms(use_true_random=True))
def test_a_stream_assembles_to_the_whole_reply(gateway, upstream, path, script, random):
    upstream.say(*script)
    whole, asked = gateway.ask(path, stream=False), len(upstream.received)
    streams = (wire.events(path, each._replace(split=lambda text: cut_anywhere(text, random))) for each in script)
    upstream.say(*(Raw(_in_packets(b"".join(each), random)) for each in streams))
    assert comparable(gateway.ask(path, stream=True), path) == comparable(whole, path)
    assert len(upstream.received) == asked
    assert all(name == "tail" and type(each.get("lines", 0)) is int for name, each in whole.calls), json.dumps(
        whole.calls
    )


def _in_packets(data, random):
    cuts = sorted({0, len(data), *(random.randrange(len(data)) for _ in range(20))})
    return [data[start:end] for start, end in pairwise(cuts)]
