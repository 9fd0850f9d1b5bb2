"""Getting schemas, keeping them fresh, and the calls that wait for them."""

import json

import pytest

from tests.proxy.rig import Rig
from tests.proxy.wire import ENVELOPE, LIST_CHANGED, SEARCH, call, cancel, line, page, request, text_of
from tests.support import obj

QUOTED, MENDED = call({"limit": "5"}), call({"limit": 5})
MODERN_QUOTED, MODERN_MENDED = call({"limit": "5"}, _meta=ENVELOPE), call({"limit": 5}, _meta=ENVELOPE)
AS_INTEGER, AS_TEXT = page({"search": SEARCH}), page({"search": obj(limit="string")})


def listing_in(lines):
    [asked] = lines
    assert json.loads(asked)["method"] == "tools/list"
    return asked


def test_a_call_without_a_listing_has_the_proxy_list_unseen_and_once():
    rig = Rig()
    asked = listing_in(rig.client(QUOTED))
    assert rig.answer(asked, AS_INTEGER) == [line(MENDED)]
    assert rig.wait(10**6) == []
    assert rig.client(QUOTED) == [line(MENDED)]
    assert rig.client_got() == []


def test_the_listing_has_the_callers_envelope_and_nothing_that_would_notify_it():
    meta = {**ENVELOPE, "progressToken": 1, "io.modelcontextprotocol/logLevel": "debug"}
    assert json.loads(listing_in(Rig().client(call({}, _meta=meta))))["params"] == {"_meta": ENVELOPE}
    assert json.loads(listing_in(Rig().client(call({}, _meta={"progressToken": 1}))))["params"] == {}


def test_one_proxy_leaves_the_ids_of_another_alone():
    outer, inner = Rig(), Rig()
    theirs, ours = listing_in(outer.client(QUOTED)), listing_in(inner.client(QUOTED))
    assert json.loads(theirs)["id"] != json.loads(ours)["id"]
    assert inner.client(theirs) == [theirs]
    inner.answer(theirs, AS_INTEGER)
    assert outer.server(*inner.client_got()) == [line(MENDED)]


def test_a_request_of_the_servers_is_not_taken_for_an_answer():
    rig = Rig()
    sent = request(json.loads(listing_in(rig.client(QUOTED)))["id"], "roots/list")
    assert rig.server(sent) == []
    assert rig.client_got() == [line(sent)]


def test_an_answer_is_taken_out_of_a_batch():
    rig = Rig()
    ours = {"id": json.loads(listing_in(rig.client(QUOTED)))["id"], "result": AS_INTEGER}
    assert rig.server([ours, {"id": 7, "result": {}}]) == [line(MENDED)]
    assert rig.client_got() == [line([{"id": 7, "result": {}}])]


def test_pages_are_followed_to_the_end_even_by_an_empty_cursor():
    rig = Rig(["last"])
    second = listing_in(rig.answer(listing_in(rig.client(QUOTED)), page({"first": {}}, nextCursor="")))
    assert json.loads(second)["params"] == {"cursor": ""}
    third, released = rig.answer(second, {**AS_INTEGER, "nextCursor": "3"})
    assert released == line(MENDED)
    assert rig.answer(third, {"tools": [None, {"name": 5}, {"name": "last", "inputSchema": {}}]}) == []
    assert rig.client(call({}, "first")) == [line(call({}, "first"))]
    assert rig.warnings == []


def test_a_cursor_that_comes_round_again_ends_the_list():
    rig, looping = Rig(), page({"other": {}}, nextCursor="again")
    second = listing_in(rig.answer(listing_in(rig.client(QUOTED)), looping))
    assert rig.answer(second, looping) == [line(QUOTED)]
    assert rig.warnings == ['"search" was forwarded unchecked: the server does not list it']


def test_a_tool_listed_with_two_schemas_has_none():
    rig = Rig()
    assert rig.answer(listing_in(rig.client(QUOTED)), {"tools": AS_TEXT["tools"] + AS_INTEGER["tools"]}) == [
        line(QUOTED)
    ]
    assert "twice" in rig.warnings[0]


def test_the_clients_pages_are_learnt_and_passed_on():
    rig = Rig(["other"]).listed(nextCursor="2")
    rig.answer(*rig.client(request(2, "tools/list", cursor="2")), page({"other": SEARCH}))
    assert len(rig.client_got()) == 1
    assert rig.client(QUOTED) == [line(MENDED)]
    assert "without quotes" in text_of(rig.refusal(call({"limit": "5"}, "other")))
    assert rig.warnings == []


def test_the_clients_next_listing_replaces_what_was_known():
    rig = Rig().listed().listed({"search": obj(limit="string")})
    assert rig.client(QUOTED) == [line(QUOTED)]
    listing_in(rig.listed({}).client(QUOTED))


def test_a_failed_listing_of_the_clients_changes_nothing():
    rig = Rig().listed()
    rig.client(request(2, "tools/list"))
    rig.server({"id": 2, "error": {"code": -32603, "message": "no"}})
    assert rig.client(QUOTED) == [line(MENDED)]


def test_an_older_answer_does_not_replace_a_newer():
    rig = Rig()
    [older], [newer] = rig.client(request(1, "tools/list")), rig.client(request(2, "tools/list"))
    rig.answer(newer, AS_TEXT)
    rig.answer(older, AS_INTEGER)
    assert rig.client(QUOTED) == [line(QUOTED)]


def test_a_tool_that_is_not_known_is_looked_for_again():
    rig = Rig().listed({})
    assert rig.answer(listing_in(rig.client(QUOTED)), page({})) == [line(QUOTED)]
    assert rig.answer(listing_in(rig.client(QUOTED)), AS_INTEGER) == [line(MENDED)]


def test_list_changed_is_passed_on_and_drops_the_schemas():
    rig = Rig().listed()
    assert rig.server(LIST_CHANGED) == []
    assert rig.client_got() == [line(LIST_CHANGED)]
    assert rig.answer(listing_in(rig.client(QUOTED)), AS_TEXT) == [line(QUOTED)]


def test_answers_asked_for_before_a_change_are_not_trusted():
    rig = Rig()
    [clients] = rig.client(request(2, "tools/list"))
    stale = listing_in(rig.client(QUOTED))
    fresh = listing_in(rig.server(LIST_CHANGED))
    assert rig.answer(stale, AS_INTEGER) == rig.answer(clients, AS_INTEGER) == []
    assert rig.answer(fresh, AS_TEXT) == [line(QUOTED)]
    assert len(rig.client_got()) == 2


def test_a_list_that_changes_whenever_it_is_asked_for_does_not_hold_a_call_for_ever():
    rig = Rig()
    listing_in(rig.client(QUOTED))
    listing_in(rig.server(LIST_CHANGED))
    listing_in(rig.server(LIST_CHANGED))
    assert rig.server(LIST_CHANGED) == [line(QUOTED)]
    assert "keeps changing" in rig.warnings[0]


@pytest.mark.parametrize("more", [{}, {"ttlMs": 0}, {"ttlMs": -1}, {"ttlMs": "9"}, {"ttlMs": float("nan")}])
def test_a_stateless_list_without_a_lifetime_serves_only_the_calls_that_waited_for_it(more):
    rig = Rig().listed(meta=ENVELOPE, **more)
    first = listing_in(rig.client(MODERN_QUOTED))
    assert rig.client(MODERN_QUOTED) == rig.client(MODERN_QUOTED) == []
    released, second = rig.answer(first, {**AS_INTEGER, **more})
    assert released == line(MODERN_MENDED)
    assert rig.answer(second, {**AS_TEXT, **more}) == [line(MODERN_QUOTED)] * 2


@pytest.mark.parametrize(("ttl", "seconds"), [(5000, 5), (10**400, 86_400)])
def test_a_stateless_list_is_kept_for_its_lifetime(ttl, seconds):
    rig = Rig().listed(meta=ENVELOPE, ttlMs=ttl)
    rig.wait(seconds - 0.5)
    assert rig.client(MODERN_QUOTED) == [line(MODERN_MENDED)]
    rig.wait(0.5)
    listing_in(rig.client(MODERN_QUOTED))


def test_a_list_serves_only_the_envelope_that_it_was_made_for():
    other = call({"limit": "5"}, _meta={**ENVELOPE, "io.modelcontextprotocol/clientCapabilities": {"roots": {}}})
    rig = Rig().listed(meta=ENVELOPE, ttlMs=5000)
    asked = listing_in(rig.client([MODERN_QUOTED, other]))
    assert rig.answer(asked, AS_TEXT) == [line([MODERN_MENDED, other])]


def test_other_traffic_overtakes_a_held_call_but_calls_keep_their_order():
    rig = Rig().listed({"known": {}})
    asked = listing_in(rig.client(QUOTED))
    later = call({}, "known", id=2)
    assert rig.client(later) == []
    for other in (request(3, "ping"), {"id": 1, "result": {"roots": []}}, b"noise\n"):
        assert rig.client(other) == [line(other)]
    assert rig.answer(asked, page({"search": SEARCH, "known": {}})) == [line(MENDED), line(later)]


def test_a_call_cancelled_while_it_is_held_never_runs():
    rig = Rig()
    asked = listing_in(rig.client(QUOTED))
    rig.client(call({"limit": "6"}, id="1"))
    assert rig.client(cancel(1)) == [line(cancel(1))]
    assert rig.answer(asked, AS_INTEGER) == [line(call({"limit": 6}, id="1"))]
    assert rig.client_got() == []
    assert rig.session.unanswered == {"1"}


def test_a_cancellation_takes_one_request_out_of_a_held_batch():
    rig, response = Rig(), {"id": 2, "result": {}}
    asked = listing_in(rig.client([call({}, id=2), response, QUOTED]))
    rig.client(cancel(2))
    assert rig.answer(asked, AS_INTEGER) == [line([response, MENDED])]


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ({"error": {"code": -32601, "message": "No\x1b[2J"}}, "an error"),
        ({"result": {"tools": None}}, "no list"),
        ({"result": 5}, "no list"),
    ],
)
def test_when_the_listing_fails_a_call_is_forwarded_unless_it_is_strict(answer, reason):
    for rig, forwarded in ((Rig(), [line(QUOTED)]), (Rig(["search"]), [])):
        asked = listing_in(rig.client(QUOTED))
        assert rig.server({"id": json.loads(asked)["id"], **answer}) == forwarded
        assert reason in rig.warnings[-1]
        assert [reason in text_of(json.loads(each)) for each in rig.client_got()] == ([] if forwarded else [True])


def test_the_text_of_a_listings_error_goes_to_standard_error_and_not_to_the_model():
    rig = Rig(["search"])
    asked = listing_in(rig.client(QUOTED))
    rig.server({"id": json.loads(asked)["id"], "error": {"code": -32603, "message": "hunter2\x1b[2J"}})
    assert 'the error "hunter2\\u001b[2J"' in rig.warnings[0]
    assert "hunter2" not in str((rig.client_got(), rig.events))


def test_a_server_that_does_not_answer_is_waited_for_once():
    rig = Rig(["delete"])
    first = listing_in(rig.client(QUOTED))
    rig.client(call({}, "delete", id=2))
    assert rig.wait(9.9) == []
    released, second = rig.wait(0.1)
    assert released == line(QUOTED)
    assert "within 10 s" in text_of(json.loads(*rig.client_got()))
    assert rig.client(QUOTED) == [line(QUOTED)]
    assert rig.answer(first, AS_TEXT) == rig.client_got() == []
    assert rig.client(QUOTED) == []
    assert rig.answer(second, AS_INTEGER) == [line(MENDED)]


def test_observing_holds_nothing_back_and_records_when_the_schema_comes():
    rig = Rig(observe=True)
    asked, forwarded = rig.client(QUOTED)
    assert forwarded == line(QUOTED)
    assert rig.client(cancel(1)) == [line(cancel(1))]
    assert rig.answer(asked, AS_INTEGER) == rig.client_got() == []
    assert rig.events[0].coercions[0].key == "limit"
