"""`destructiveHint` switches the inferred rules off, since the client's approval saw the call as sent."""

import pytest

from tests.proxy.rig import Rig
from tests.proxy.wire import SEARCH, call, line, request, text_of

YES, TRUE, CONVERTED = (call({"limit": 1, "force": force}) for force in ("yes", "true", True))


def annotated(rig, annotations):
    [asked] = rig.client(request("list", "tools/list"))
    rig.answer(asked, {"tools": [{"name": "search", "inputSchema": SEARCH, "annotations": annotations}]})
    rig.client_got()
    return rig


def test_a_tool_gets_no_inferred_rule_while_it_is_listed_as_destructive():
    rig = annotated(Rig(), {"destructiveHint": False})
    assert rig.client(YES) == [line(CONVERTED)]
    annotated(rig, {"destructiveHint": True})
    assert "force: expected a boolean" in text_of(rig.refusal(YES))
    assert rig.client(TRUE) == [line(CONVERTED)]
    assert annotated(rig, {}).client(YES) == [line(CONVERTED)]


def test_unless_they_are_asked_for():
    assert annotated(Rig(rules={"inferred": True}), {"destructiveHint": True}).client(YES) == [line(CONVERTED)]


@pytest.mark.parametrize("annotations", [None, "destructive", [True]])
def test_annotations_that_are_no_object_are_ignored(annotations):
    assert annotated(Rig(), annotations).client(YES) == [line(CONVERTED)]
