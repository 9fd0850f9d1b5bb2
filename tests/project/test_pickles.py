"""What a release pickled still loads, whole. A file in `pickles/` was written by the release that it is named for."""

import pickle
from datetime import date
from pathlib import Path

import pytest

from tool_arg_coerce import ABSENT, CoercionError, SchemaError


@pytest.fixture(params=["as released", "pickled again"])
def stored(request):
    loaded = pickle.loads((Path(__file__).with_name("pickles") / "0.1.0.pickle").read_bytes())
    return loaded if request.param == "as released" else pickle.loads(pickle.dumps(loaded))


def test_a_coercer_keeps_its_target_and_options(stored):
    assert stored["coercer"]({"max": "5"}) == {"limit": 5}
    assert stored["coercer_of_types"]({"day": "2026-01-02"}) == {"day": date(2026, 1, 2)}
    with pytest.raises(CoercionError, match="search: force"):
        stored["coercer"]({"force": "true"})


def test_results_keep_their_records_warnings_and_secrets(stored):
    result = stored["result"]
    assert result == {"limit": 5, "vault": {"pin": 7}, "forse": True}
    assert result.coercions[1].coerced is ABSENT
    assert str(result.coercions[2]) == "vault[(secret)]: (secret) -> (secret) (text_to_integer)"
    assert [each.code for each in result.warnings] == ["near_key"]
    assert (stored["value_result"].value, len(stored["value_result"].coercions)) == ([4, 15], 3)
    assert (stored["event"].tool, stored["event"].labels) == ("search", {"model": "small"})


def test_errors_keep_their_details(stored):
    assert (stored["error"].tool, stored["error"].problems[0].code) == ("search", "type")
    assert '"five"' in stored["error"].feedback()
    assert isinstance(stored["schema_error"], SchemaError)
    assert (stored["parse_error"].code, stored["parse_error"].position) == ("unknown_tool", 11)
    assert '"search"' in stored["parse_error"].feedback()


def test_outcomes_and_runs_have_every_field(stored):
    outcome, run = stored["outcome"], stored["run"]
    assert (outcome.refused, outcome.message["name"]) == (True, "search")
    assert (run.answer, run.stop, run.outcomes[0].value, len(run.messages)) == ("Done.", "answered", 5, 4)
    for record in (outcome, run):
        assert all(hasattr(record, name) for name in dir(record) if not name.startswith("_"))
