"""A tool's name with exactly one reading, on every route."""

import json

import pytest

from tests.proxy.rig import Rig
from tests.proxy.wire import LIST_CHANGED, page
from tests.proxy.wire import call as mcp_request
from tests.support import DATA, corpus, obj, read_jsonl
from tests.toolbox.shapes import CHAT_PROVIDERS, call, turn
from tool_arg_coerce import Coercer, ParseError, Toolbox, coerce_calls, parse_tool_calls
from tool_arg_coerce._cli.main import main

SCHEMA = obj(n="integer")
HOSTED = [
    "local-claim_done",
    "local-python-execute",
    "notion-API-post-search",
    "notion-API-get-user",
    "pdf-tools-read_pdf",
]
MORE = [
    *((["tail"], name, "tail") for name in (" tail\n", "functions. tail", "functions.tail:0", "default_api.tail")),
    *(
        (["tail"], f"tail{end}", "tail")
        for end in ("<|channel|>json", " <|constrain|>json", "</tool_call>", "<｜tool▁sep｜>")
    ),
    (["tail"], "assistant<|channel|>commentary to=functions.tail", "tail"),
    (["tail"], "tail<|end|><|start|>assistant<|channel|>commentary to=functions.tail", "tail"),
    (["code", "tail"], "code<|channel|>analysis", "code"),
    (["code", "tail"], "tail<|channel|>code", "tail"),
    (["web-fetch_page"], "functions.fetch_page<|channel|>commentary", "web-fetch_page"),
    (["mcp__files__read_file"], "files__read_file", "mcp__files__read_file"),
    *(([tool], "read", tool) for tool in ("files.read", "files:read", "files/read", "my_files-read", "files___read")),
    (["github-createIssue"], "createIssue", "github-createIssue"),
    (HOSTED, "python-execute", "local-python-execute"),
    (HOSTED, "API-post-search", "notion-API-post-search"),
    (HOSTED, "read_pdf", "pdf-tools-read_pdf"),
    # What follows the token is another call, or arguments that would be lost.
    (["tail", "wc"], "wc<|end|><|start|>assistant<|channel|>commentary to=functions.tail", None),
    (["wc"], "wc<|end|><|start|>assistant to=functions.rm", None),
    *(
        (["tail"], name, None)
        for name in ('tail<|message|>{"n": 5}', "tail<arg_key>n</arg_key>", "tail(n=5)", "tail wc")
    ),
    (["code", "final"], "assistant<|channel|>final", None),
    # What was left off says what the tool does.
    *(([tool], "file", None) for tool in ("delete-file", "archive-file", "delete.file", "remove__file")),
    (["archive-file", "archive-dir"], "file", None),
    (["web-fetch_page", "archive-file"], "file", None),
    (HOSTED, "execute", None),
    *(([tool], "push_branch", None) for tool in ("force-push_branch", "un-push_branch", "mirror_push_branch")),
    *(([tool], "api_key", None) for tool in ("revoke-api_key", "rotate-api_key", "rotate.api_key", "rotate:api_key")),
    (["purge-user_data", "purge-old_logs"], "user_data", None),
    (["schedule-send_email"], "send_email", None),
    (["maps-place_details", "maps-geocode"], "place_details", "maps-place_details"),
    (["mcp__aws-batch__get_job"], "get_job", "mcp__aws-batch__get_job"),
    (["gh__comment_issue"], "comment_issue<|channel|>commentary", "gh__comment_issue"),
    # Another tool may as well be meant.
    (["tail", "comment_delete"], "tail<|channel|>comment_delete", None),
    (["functions.list", "db.delete"], "functions.delete", None),
    (["azure.functions.list", "list"], "functions.list", None),
    *((["git-read_file", other], "read_file", None) for other in ("readFile", "fs_read_file", "fs.read-file")),
    *(
        (["get_tide"], name, None)
        for name in ("Get_Tide", "get-tide", "get tide", "tide", "sea.get_tide", " ", "<|call|>")
    ),
    (["tail"], "tail" + "<|end|>" * 1000, None),
]
CASES = [
    *(
        (each["tools"], each["name"], each["expect"], each.get("options", {}))
        for each in read_jsonl(DATA / "tool_names.jsonl")
    ),
    *((*each, {}) for each in MORE),
    (["tail"], "tail<|channel|>commentary", None, {"strict": True}),
    (["tail"], "functions.tail", None, {"rules": {"tool_name": False}}),
    (["tail"], "functions.tail", None, {"rules": {"inferred": False}}),
]


def boxed(tools, **options):
    box = Toolbox(**options)
    for name in tools:
        box.add(lambda n=0, name=name: name, name=name, schema=SCHEMA)
    return box


def through_coerce_calls(tools, name, **options):
    [checked] = coerce_calls(call("openai", name, {"n": 1}), dict.fromkeys(tools, SCHEMA), **options)
    return None if checked.refused else checked.tool


def through_a_toolbox(tools, name, **options):
    return boxed(tools, **options).dispatch(call("anthropic", name, {"n": 1})).value


def through_a_toolbox_in_text(tools, name, **options):
    return boxed(tools, **options).respond(turn("text", (name, {"n": 1})), provider="text").outcomes[0].value


def through_the_parser(tools, name, **options):
    try:
        return parse_tool_calls(turn("text", (name, {"n": 1})), dict.fromkeys(tools, SCHEMA), **options)[0]["name"]
    except ParseError:
        return None


def forwarded(rig, request, listing):
    [line] = rig.client(request)
    if json.loads(line)["method"] == "tools/list":
        [line] = rig.answer(line, listing) or [None]
    return line and json.loads(line)["params"]


def through_the_proxy(tools, name, on_call, strict=False, **options):
    rig = Rig(tools if strict else (), **options)
    params = forwarded(rig, mcp_request({"n": 1}, name), page(dict.fromkeys(tools, SCHEMA)))
    for event in rig.events:
        on_call(event)
    return params["name"] if params and params["name"] in tools else None


ROUTES = [through_coerce_calls, through_a_toolbox, through_a_toolbox_in_text, through_the_parser, through_the_proxy]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(("tools", "name", "meant", "options"), CASES, ids=[repr(each[1][:40]) for each in CASES])
def test_a_name_reaches_the_one_tool_that_it_means_or_none(route, tools, name, meant, options):
    events = []
    assert route(tools, name, on_call=events.append, **options) == meant
    if meant:
        [event] = events
        records = [(each.rule, each.original, each.coerced) for each in event.coercions]
        assert (event.tool, records) == (meant, [] if name == meant else [("tool_name", name, meant)])


@pytest.mark.parametrize("naming", ["{}-{}", "mcp__{}__{}", "{}.{}"])
def test_real_tools_are_found_without_their_server_and_never_in_anothers_place(naming):
    listed = read_jsonl(corpus("tool_schemas.jsonl"))
    own_names = {naming.format(each["server"].rpartition("/")[2], each["name"]): each["name"] for each in listed}
    tools = dict.fromkeys(own_names, SCHEMA)
    reached = {name: through_coerce_calls(tools, own) for name, own in own_names.items()}
    assert all(found in (name, None) for name, found in reached.items())
    assert sum(map(bool, reached.values())) > 0.9 * len(listed)
    for name, own in own_names.items():  # The model calls a tool that this request does not have.
        others = {each: SCHEMA for each in own_names if each != name}
        assert own_names.get(through_coerce_calls(others, own), own) == own


def test_a_tool_that_is_strict_in_any_part_or_destructive_needs_its_exact_name():
    destructive = {"name": "fs__wipe", "inputSchema": SCHEMA, "annotations": {"destructiveHint": True}}
    for tool in (Coercer(SCHEMA, name="fs__wipe", strict={"n"}), destructive):
        [checked] = coerce_calls(call("openai", "wipe", {}), [tool])
        assert checked.refused and 'Did you mean "fs__wipe"?' in checked.error.feedback()


@pytest.mark.parametrize(
    "text",
    [
        '<|channel|>commentary to=functions.wipe<|message|>{"n": 1}<|call|>',
        '<|tool_call_begin|>functions.wipe:0<|tool_call_argument_begin|>{"n": 1}<|tool_call_end|>',
        "```tool_code\ndefault_api.wipe(n=1)\n```",
        "```tool_code\nprint(default_api.wipe(n=1))\n```",
        "<|python_tag|>wipe.call(n=1)",
    ],
)
def test_a_formats_own_namespace_is_no_conversion(text):
    events = []
    calls = parse_tool_calls(text, {"wipe": SCHEMA}, strict=True, on_call=events.append)
    assert calls == [{"name": "wipe", "args": {"n": 1}}] and not events[0].coercions


@pytest.mark.parametrize("text", ["delete(n=5)", "Answer: delete(5)", "```python\ndelete(n=5)\n```"])
def test_what_may_be_code_reaches_no_tool_without_its_prefix(text):
    assert coerce_calls({"role": "assistant", "content": text}, {"mcp__db__delete": SCHEMA}) == []
    assert boxed(["mcp__db__delete"]).respond(text, provider="text").outcomes[0].refused


def test_a_name_in_a_namespace_is_resolved_only_there():
    def reached(name, tools):
        [checked] = coerce_calls(
            {**call("openai-responses", name, {}), "namespace": "crm"}, dict.fromkeys(tools, SCHEMA)
        )
        return None if checked.refused else checked.tool

    assert reached("list<|channel|>commentary", ["crm.list", "list"]) == "crm.list"
    assert reached("list", ["files__list"]) is None


@pytest.mark.parametrize("tail", ['<|channel|>commentary{"pw": "hunter2"}', "(pw='hunter2')", "<arg_value>hunter2"])
def test_arguments_that_were_left_in_a_name_reach_no_event(tail):
    events = []
    for sent in (call("openai", f"login{tail}", {}), turn("text", (f"login{tail}", {}))):
        assert coerce_calls(sent, {"login": SCHEMA}, on_call=events.append)[0].refused
    assert len(events) == 2 and "hunter2" not in repr(events)


def test_a_name_is_recorded_even_if_the_parser_converts_no_value():
    events = []
    calls = parse_tool_calls(turn("text", (" wc", {"n": "1"})), {"wc": SCHEMA}, coerce=False, on_call=events.append)
    assert calls == [{"name": "wc", "args": {"n": "1"}}]
    assert [each.rule for each in events[0].coercions] == ["tool_name"]


def test_a_call_to_a_tool_that_is_gone_reaches_no_other():
    box = boxed(["read_file", "git-read_file"])
    box.remove("read_file")
    assert box.dispatch(call("openai", "read_file", {})).refused
    box = boxed(["functions.tail", "tail"])
    box.remove("functions.tail")
    assert box.dispatch(call("openai", "functions.tail", {})).refused
    with pytest.raises(KeyError):
        boxed(["git-read_file"]).remove("read_file")

    rig = Rig().listed({"read_file": SCHEMA, "git-read_file": SCHEMA})
    rig.server(LIST_CHANGED)
    assert forwarded(rig, mcp_request({}, "read_file"), page({"git-read_file": SCHEMA}))["name"] == "read_file"


def test_a_later_tool_makes_a_name_ambiguous():
    box = boxed(["a-read_file"])
    assert box.dispatch(call("openai", "read_file", {})).ok
    box.add(lambda: None, name="b-read_file")
    assert box.dispatch(call("openai", "read_file", {})).refused


def test_an_approver_sees_the_tool_that_would_run_and_a_denial_holds_under_any_name():
    replies = iter(turn("openai", (name, {"n": 1})) for name in ("wipe", "fs__wipe<|channel|>commentary"))
    asked = []
    run = boxed(["fs__wipe"]).run(lambda *_: next(replies), "Go", provider="openai", approve=asked.append)
    assert ([each.tool for each in asked], run.stop) == (["fs__wipe"], "repeated")


@pytest.mark.parametrize("provider", [each for each in CHAT_PROVIDERS if each not in ("text", "gemini")])
def test_the_transcript_shows_the_model_the_right_name(provider):
    messages = boxed(["tail"]).respond(turn(provider, ("tail<|channel|>commentary", {})), provider=provider).messages
    assert '"name": "tail"' in json.dumps(messages) and "commentary" not in json.dumps(messages)


def test_geminis_result_has_the_name_of_its_signed_call():
    sent, result = boxed(["tail"]).respond(turn("gemini", ("default_api:tail", {})), provider="gemini").messages
    assert sent["parts"][0]["functionCall"]["name"] == "default_api:tail"
    assert result["parts"][0]["functionResponse"] == {
        "id": "c0",
        "name": "default_api:tail",
        "response": {"output": "tail"},
    }


@pytest.mark.parametrize(
    ("tools", "name", "hint"),
    [
        (["read_files", "filesystem_server_read_file"], "read_file", '"filesystem_server_read_file"?'),
        (["a-read_file", "b-read_file", "read_fire"], "read_file", '"a-read_file" or "b-read_file"?'),
        (["read_file", "read_files"], "other__read_file", '"read_file"?'),
        (["get_tide"], "get_tied<|channel|>commentary", '"get_tide"?'),
        (["dont_delete", "status"], "delete", None),
    ],
)
def test_the_tool_that_ends_in_the_name_is_offered_first(tools, name, hint):
    for sent in (call("openai", name, {}), turn("text", (name, {}))):
        feedback = coerce_calls(sent, dict.fromkeys(tools, SCHEMA))[0].error.feedback()
        assert f"Did you mean {hint}" in feedback if hint else "Did you mean" not in feedback


def test_the_proxy_changes_the_name_and_the_arguments_and_nothing_else():
    rig, listing = Rig(), page({"web-fetch_page": SCHEMA})
    params = forwarded(rig, mcp_request({"n": "1"}, "fetch_page", _meta={"progressToken": 1.0}), listing)
    assert json.dumps(params) == '{"name": "web-fetch_page", "arguments": {"n": 1}, "_meta": {"progressToken": 1.0}}'
    assert [each.rule for each in rig.events[0].coercions] == ["tool_name", "text_to_integer"]
    assert forwarded(rig, mcp_request({"n": "x"}, "fetch_page"), listing) is None
    assert "The call to web-fetch_page was not run" in rig.client_got()[0].decode()


def test_the_proxy_resolves_no_name_by_part_of_a_list_or_when_it_only_observes():
    rig = Rig()
    [first] = rig.client(mcp_request({}, "fetch_page"))
    [second] = rig.answer(first, page({"web-fetch_page": SCHEMA}, nextCursor="2"))
    [sent] = rig.server({"jsonrpc": "2.0", "id": json.loads(second)["id"], "error": {"message": "down"}})
    assert json.loads(sent)["params"]["name"] == "fetch_page"

    rig = Rig(observe=True)
    asked, sent = rig.client(mcp_request({}, "fetch_page"))
    assert rig.answer(asked, page({"web-fetch_page": SCHEMA})) == []
    assert json.loads(sent)["params"]["name"] == "fetch_page" and "tool_name" in rig.warnings[0]


def test_check_counts_a_name_as_a_conversion_of_its_tool(tmp_path, capsys):
    (tmp_path / "tools.json").write_text(json.dumps({"web-fetch_page": SCHEMA}))
    records = [call("openai", "fetch_page", {}), turn("text", ("fetch_page", {}))]
    (tmp_path / "calls.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert main(["check", "--tools", str(tmp_path / "tools.json"), str(tmp_path / "calls.jsonl")]) == 0
    assert capsys.readouterr().out.count('"fetch_page" -> "web-fetch_page" (tool_name)') == 2


def test_check_takes_a_strict_name_beside_a_tool_that_is_named_alike(tmp_path, capsys, caplog):
    (tmp_path / "tools.json").write_text(json.dumps({"wipe": SCHEMA, "wipe_all": SCHEMA}))
    (tmp_path / "calls.jsonl").write_text(json.dumps(call("openai", "wipe_all", {"n": "1"})))
    assert (
        main(["check", "--strict", "wipe", "--tools", str(tmp_path / "tools.json"), str(tmp_path / "calls.jsonl")]) == 0
    )
    assert not caplog.records
