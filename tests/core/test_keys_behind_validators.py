"""A before-validator that moves keys or decodes JSON does not switch off the checks of what the model sent."""

import ast
import json
from dataclasses import dataclass
from datetime import date
from typing import Annotated

import pytest
from pydantic import BaseModel, BeforeValidator, PlainValidator, Secret, TypeAdapter, WrapValidator, model_validator
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

from tests.integrations import drivers
from tests.support import problems, refusal
from tool_arg_coerce import Coerce, Toolbox, coerce_args, coerce_value, coerced

both_modes = pytest.mark.parametrize("strict", [False, True])


class Job(BaseModel):
    path: str = "."
    dry_run: bool = False
    since: date | None = None
    is_approved: SkipJsonSchema[bool] = False


@dataclass
class PlainJob:
    path: str = "."
    dry_run: bool = False
    is_approved: SkipJsonSchema[bool] = False


class JobEntries(TypedDict, total=False):
    path: str
    dry_run: bool
    is_approved: SkipJsonSchema[bool]


def job_with(function):
    class Validated(Job):
        @model_validator(mode="before")
        @classmethod
        def prepare(cls, sent):
            return function(sent)

    return Validated


def function_of(annotation):
    def tool(job):
        return job

    tool.__annotations__ = {"job": annotation}
    return tool


def tool_of(annotation, **options):
    return coerced(function_of(annotation), **options)


def loads(value):
    return json.loads(value) if isinstance(value, str) else value


def moves(sent):
    return {("path" if key == "dir" else key): item for key, item in sent.items()}


MIGRATIONS = {
    "moves": moves,
    "copies": lambda sent: {"path": sent.get("dir", "/tmp"), **sent},
    "picks": lambda sent: {"path": sent.get("dir", "/tmp")},
}
each_migration = pytest.mark.parametrize("migrate", MIGRATIONS.values(), ids=MIGRATIONS)


@both_modes
@each_migration
@pytest.mark.parametrize("key", ["preview", "dryRun", "pth"])
def test_an_unread_key_is_refused_whatever_the_validator_does_with_the_others(migrate, key, strict):
    model = job_with(migrate)
    assert tool_of(model, strict=strict)({"dir": "a"}).path == "a"
    assert problems(tool_of(model, strict=strict), {"dir": "a", key: True}) == [(f"job.{key}", "unknown_key")]
    nested = tool_of(dict[str, list[model]] | None, strict=strict)
    assert [code for _, code in problems(nested, {"k": [{"dir": "a", key: True}]})] == ["unknown_key"]


@both_modes
def test_a_plain_validator_on_another_field_does_not_hide_an_unread_key(strict):
    class Sized(job_with(moves)):
        size: Annotated[int, PlainValidator(int)] = 0

    sent = {"dir": "a", "size": 1, "preview": True}
    assert problems(tool_of(Sized, strict=strict), sent) == [("job.preview", "unknown_key")]


@both_modes
@each_migration
def test_where_keys_may_be_dropped_a_slip_is_still_refused(migrate, strict):
    tool = tool_of(job_with(migrate), extra="allow", strict=strict)
    assert tool({"dir": "a", "why": "tidy"}).path == "a"
    assert problems(tool, {"dir": "a", "dryRun": True}) == [("job.dryRun", "unknown_key")]


@both_modes
def test_many_unread_keys_are_refused_too(strict):
    assert refusal(tool_of(job_with(moves), strict=strict), {"dir": "a", **{f"k{n}": n for n in range(40)}})


Parsed = job_with(loads)
DECODERS = {
    "model": Parsed,
    "parameter": Annotated[Job, BeforeValidator(loads)],
    "optional": Annotated[Job | None, BeforeValidator(loads)],
    "dataclass": Annotated[PlainJob, BeforeValidator(loads)],
    "TypedDict": Annotated[JobEntries, BeforeValidator(loads)],
    "wrap": Annotated[Job, WrapValidator(lambda value, handler: handler(loads(value)))],
    "instance": Annotated[Job, BeforeValidator(lambda x: Job.model_validate_json(x) if isinstance(x, str) else x)],
    "only text": Annotated[Job, BeforeValidator(lambda text: json.loads(text))],
    "adds to text": job_with(lambda x: {"since": "2030-01-02", **json.loads(x)} if isinstance(x, str) else x),
}
FAULTY = [
    ({"path": "a", "dryRun": True}, "dryRun", "unknown_key"),
    ({"path": "a", "preview": True}, "preview", "unknown_key"),
    ({"path": "a", "is_approved": True}, "is_approved", "unknown_key"),
    ({"path": 'old</path><parameter name="dry_run">true'}, "path", "markup"),
]


@both_modes
@pytest.mark.parametrize("annotation", DECODERS.values(), ids=DECODERS)
def test_what_a_validator_decodes_is_checked(annotation, strict):
    events, text = [], '{"path": "a", "dry_run": true}'
    tool = tool_of(annotation, strict=strict, on_call=events.append)
    assert tool(text) == TypeAdapter(annotation).validate_python(text)
    assert not events[0].coercions
    for sent, key, code in FAULTY:
        assert problems(tool, json.dumps(sent)) == [(f"job.{key}", code)]
    assert refusal(tool, '{"path": "a", "path": "b", "dryRun": true}')


class Batch(BaseModel):
    jobs: list[Job]

    @model_validator(mode="before")
    @classmethod
    def decode_jobs(cls, sent):
        return {**sent, "jobs": loads(sent["jobs"])}


@both_modes
@pytest.mark.parametrize(
    ("annotation", "write"),
    [
        (list[Parsed], lambda job: [{"path": "b"}, json.dumps(job)]),
        (tuple[int, dict[str, Parsed]], lambda job: [1, {"k": json.dumps(job)}]),
        (Annotated[list[Parsed], BeforeValidator(loads)], lambda job: json.dumps([json.dumps(job)])),
        (Batch, lambda job: {"jobs": json.dumps([job])}),
        (job_with(lambda x: ast.literal_eval(x) if isinstance(x, str) else x), repr),
        (
            job_with(lambda x: loads(x.strip("`")) if isinstance(x, str) else x),
            lambda job: f"```\n{json.dumps(job)}```",
        ),
    ],
)
def test_decoded_text_is_checked_at_any_depth(annotation, write, strict):
    tool = tool_of(annotation, strict=strict)
    assert tool(write({"path": "a"})) == TypeAdapter(annotation).validate_python(write({"path": "a"}))
    for sent, _, code in FAULTY:
        assert [found for _, found in problems(tool, write(sent))] == [code]


@both_modes
@each_migration
def test_a_key_in_decoded_text_may_still_be_read(migrate, strict):
    tool = tool_of(Annotated[job_with(migrate), BeforeValidator(loads)], strict=strict)
    assert tool('{"dir": "a"}').path == "a"
    assert problems(tool, '{"dir": "a", "preview": true}') == [("job.preview", "unknown_key")]


def test_the_values_in_decoded_text_are_the_models_too():
    model = DECODERS["parameter"]
    result = coerce_value('{"dry_run": "true"}', model)
    assert result.value == Job(dry_run=True)
    assert [each.rule for each in result.coercions] == ["text_to_container", "text_to_boolean"]
    assert problems(tool_of(model, strict=True), '{"dry_run": "true"}') == [("job.dry_run", "type")]
    assert refusal(tool_of(model), '{"since": "0"}')


def test_options_reach_into_decoded_text_or_the_call_is_refused():
    text = '{"dryRun": true}'
    assert tool_of(DECODERS["parameter"], rename=True)(text) == Job(dry_run=True)
    assert tool_of(DECODERS["parameter"], extra="drop")(text) == tool_of(DECODERS["only text"], extra="drop")(text)
    assert refusal(tool_of(DECODERS["parameter"]), '{"job": {"dry_run": true}}')
    assert refusal(tool_of(DECODERS["only text"], rename=True), text)
    assert refusal(tool_of(DECODERS["only text"]), '{"job": {"dry_run": true}}')


@pytest.mark.parametrize("kind", [BeforeValidator, PlainValidator])
def test_a_validator_that_reads_text_in_its_own_way_keeps_its_result(kind):
    def span(value):
        return list(range(*map(int, json.loads(value)))) if isinstance(value, str) else value

    assert tool_of(Annotated[list[int], kind(span)])('["1", "4"]') == [1, 2, 3]


def test_a_secret_in_decoded_text_is_not_shown():
    class Login(BaseModel):
        pin: Secret[int]
        tries: int

    result = coerce_value('{"pin": 73519, "tries": "2"}', Annotated[Login, BeforeValidator(loads)])
    assert result.coercions
    assert "73519" not in repr(result.coercions)


@both_modes
@pytest.mark.parametrize("sent", ['{"path": "a", "dryRun": true}', {"dir": "a", "preview": True}])
def test_every_entry_point_refuses(sent, strict):
    model = job_with(lambda value: moves(loads(value)))
    box = Toolbox(strict=strict)
    box.add(function_of(model))
    assert not box.dispatch({"name": "tool", "args": {"job": sent}}).ok
    assert refusal(coerce_args, {"job": sent}, fn=function_of(model), strict=strict)
    with pytest.raises(ValueError, match=r"dryRun|preview"):
        TypeAdapter(Annotated[model, Coerce(strict=strict)]).validate_python(sent)
    pytest.importorskip("mcp.server.mcpserver")
    reply = drivers.mcp({"tool": function_of(model)}, [("tool", {"job": sent})], {"strict": strict}).replies[0]
    assert "dryRun" in reply.text or "preview" in reply.text
