import subprocess
import sys
from contextlib import suppress

import pytest

from tests.monitoring.events import event, fed
from tests.support import array, obj
from tool_arg_coerce import Coercer, CoercionError


@pytest.fixture
def otel():
    sdk = pytest.importorskip("opentelemetry.sdk.metrics")
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader

    from tool_arg_coerce.integrations.otel import OtelMetrics

    reader = InMemoryMetricReader()

    def collect(name):
        [scope] = [
            s for s in reader.get_metrics_data().resource_metrics[0].scope_metrics if s.scope.name == "tool_arg_coerce"
        ]
        [metric] = [each for each in scope.metrics if each.name == f"tool_arg_coerce.{name}"]
        assert metric.data.is_monotonic and metric.unit == "{call}"
        return [(dict(point.attributes), point.value) for point in metric.data.data_points]

    return OtelMetrics(sdk.MeterProvider([reader])), collect


def totals(points, attribute):
    found = {}
    for attributes, value in points:
        found[attributes.get(attribute)] = found.get(attributes.get(attribute), 0) + value
    return found


def test_counters_have_names_and_labels_but_no_values(otel):
    hook, collect = otel
    coercer = Coercer(obj(ids=array("integer")), name="fetch", labels={"model": "m"}, on_call=hook)
    for ids in ([1], ["71", "72"], ["73"], ["seventy"]):
        with suppress(CoercionError):
            coercer({"ids": ids})
    shared = {"gen_ai.tool.name": "fetch", "model": "m"}
    assert collect("calls") == [
        ({**shared, "tool_arg_coerce.outcome": outcome}, calls)
        for outcome, calls in (("clean", 1), ("converted", 2), ("refused", 1))
    ]
    shared["tool_arg_coerce.key"] = "ids[]"
    assert collect("conversions") == [({**shared, "tool_arg_coerce.rule": "text_to_integer"}, 2)]
    assert collect("refusals") == [({**shared, "tool_arg_coerce.code": "type"}, 1)]


def test_what_a_model_makes_up_is_one_series(otel):
    hook, collect = otel
    strict = Coercer({**obj(), "additionalProperties": False}, on_call=hook)
    for index in range(100):
        hook(event(f"tool{index}", refused=[()], code="unknown_tool"))
        with suppress(CoercionError):
            strict({f"a{index}": 1, f"b{index}": 2})
    assert totals(collect("refusals"), "gen_ai.tool.name") == {"(unknown)": 100, None: 100}
    assert totals(collect("refusals"), "tool_arg_coerce.key") == {"": 100, "(unknown)": 100}


def test_every_attribute_is_bounded_and_no_call_is_lost(otel):
    hook, collect = otel
    fed(hook, [event(converted=[f"\ud800{n}" + "k" * 500], labels={"user": n, f"l{n}": "x"}) for n in range(100)])
    keys, users = totals(collect("conversions"), "tool_arg_coerce.key"), totals(collect("calls"), "user")
    assert (len(keys), keys["(other)"], len(users), users["(other)"]) == (51, 50, 21, 80)
    assert all(key.isprintable() and len(key) <= 100 for key in keys)
    assert len({name for attributes, _ in collect("calls") for name in attributes}) == 8 + 2
    fed(hook, [event(f"t{n}", "abcde") for n in range(600)])
    assert len(totals(collect("calls"), "gen_ai.tool.name")) == 501
    assert len(collect("conversions")) == 2000
    assert sum(totals(collect("conversions"), "otel.metric.overflow").values()) == 100 + 600 * 5


def test_the_global_provider_may_be_set_after_the_hook_is_made():
    pytest.importorskip("opentelemetry.sdk.metrics")
    code = """
from opentelemetry import metrics
from opentelemetry.sdk.metrics import MeterProvider, export
from tool_arg_coerce import coerce_args
from tool_arg_coerce.integrations.otel import OtelMetrics
hook, reader = OtelMetrics(), export.InMemoryMetricReader()
metrics.set_meter_provider(MeterProvider([reader]))
coerce_args({"a": "1"}, {"a": "int"}, on_call=hook)
print(reader.get_metrics_data().to_json())"""
    assert "text_to_integer" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout


def test_without_the_package_the_error_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "opentelemetry", None)
    monkeypatch.delitem(sys.modules, "tool_arg_coerce.integrations.otel", raising=False)
    with pytest.raises(ImportError, match="opentelemetry-api"):
        __import__("tool_arg_coerce.integrations.otel")


def test_the_keys_of_a_map_are_one_series(otel):
    hook, collect = otel
    coercer = Coercer({"owed": dict[int, int]}, on_call=hook)
    for key in ("1", "2", "ann@x"):
        with suppress(CoercionError):
            coercer({"owed": {key: "5"}})
    assert totals(collect("conversions"), "tool_arg_coerce.key") == {"owed[]": 3}
    assert totals(collect("refusals"), "tool_arg_coerce.key") == {"owed[]": 1}


def test_warnings_are_counted(otel):
    hook, collect = otel
    coercer = Coercer(obj(limit="integer", day={"type": "string", "format": "date"}), extra="allow", on_call=hook)
    for args in ({"day": "today"}, {"day": "today", "limit": "5"}, {"limt": 5}):
        coercer(args)
    assert totals(collect("calls"), "tool_arg_coerce.outcome") == {"warned": 2, "converted": 1}
    assert totals(collect("warnings"), "tool_arg_coerce.key") == {"day": 2, "(unknown)": 1}
    assert totals(collect("warnings"), "tool_arg_coerce.code") == {"format": 2, "near_key": 1}
