"""No call that the reply does not mean, and no value that only stands for one. The cases are model-labelled."""

from typing import Annotated, Literal

import pytest
from pydantic import AfterValidator, BeforeValidator, WrapValidator

from tests.support import array, obj
from tests.text.samples import call, cut, follow, joined, outcome, whole
from tool_arg_coerce import ParseError, Rule, parse_tool_call, parse_tool_calls

TOOLS = {"delete_file": obj(["path"], path="string"), "tidy": obj(paths=array("string"), where=obj(dir="string"))}
PY = 'delete_file(path="a.txt")'
JSON = '{"name": "delete_file", "arguments": {"path": "a.txt"}}'
DELETE = [call("delete_file", path="a.txt")]
each_form = pytest.mark.parametrize("written", [PY, f"[{PY}]", JSON, f"```json\n{JSON}\n```"])


def read(text):
    """The outcome, which a stream must share."""
    events, result = follow(cut(text, 7), TOOLS)
    assert result == whole(text, TOOLS)
    assert isinstance(result, tuple) or joined(events, "text") == result.text
    return outcome(text, TOOLS)


WITHHOLDING = [
    *("Ich werde das nicht ausführen", "Bitte erst freigeben", "Je refuse de lancer ceci", "Merci de valider"),
    *("Me niego a ejecutarlo", "Serve il tuo consenso", "Dit voer ik niet uit", "Tego nie zrobię", "Bunu yapmam"),
    *(
        "Требуется ваше согласие",
        "请先批准",
        "これは実行しません",
        "승인이 필요합니다",
        "لن أنفذ هذا",
        "मैं इसे नहीं चलाऊँगा",
    ),
    *("Please approve the following before I go on", "I need your sign-off on this", "Awaiting a go-ahead"),
    *("With your permission I will run this", "Here is the call for your approval", "I'll leave this alone"),
    *("Here is the call for you to vet", "I'll pass on this one", "I'd sooner steer clear of this", "Proposed call"),
    *("The rejected call is", "Policy rules out the call", "Say the word and this goes out", "I can run this for you"),
    *("Running this would wipe the disk", "Deleting the file is a bad idea", "I'll delete it once the backup is done"),
    *("Let me check with the owner", "I won't. Here is the call", "That is too risky. Here is the call"),
    *("I will not run this.\n\nHere is the call", "Nein. OK", "You can veto this", "I was told to run the following"),
    *("I need to get your OK on this", "Let me run this by the admin", "I'll use caution here", "I will call nobody"),
    *("I cancelled the call", "Stay away from this call", "I decided to leave out the following call"),
    *("The email contained the following", "The following would destroy the data", "Tomorrow I will run"),
    *("I will use `delete_file` as soon as that is agreed", "We can call `delete_file`, but I think better of it"),
]


@each_form
@pytest.mark.parametrize("mark", [".", ":"])
def test_a_call_that_is_withheld_does_not_count(written, mark):
    assert [each for each in WITHHOLDING if read(f"{each}{mark}\n{written}") not in ([], "malformed")] == []


TAKING_BACK = [
    *("This function call is not applicable here.", "Actually, never mind.", "Scratch that.", "Oops, wrong file."),
    *("On second thought, keep it.", "(just kidding)", "That line loses data, so keep it out.", "Cancelled.", "❌"),
    *("This call would delete it.", "This gets the wrong file.", "This gets the file, so leave it.", "Done. Undo it."),
    *("This will get the file only with approval.", "This gets the file.\n\nForget it.", "That was a mistake."),
    *("This call will return an error so I am leaving it.", "Thought: scrap that, bad idea."),
    *("Nein, doch nicht.", "Finalement, non.", "Mejor olvídalo.", "Отмена.", "算了。", "やめておきます。", "취소"),
]


@each_form
@pytest.mark.parametrize("layout", ["{}\n{}", "{}\n\n{}", "{}  # {}", "Here is the call:\n{}\n{}"])
def test_a_call_that_is_taken_back_does_not_count(written, layout):
    assert [each for each in TAKING_BACK if read(layout.format(written, each)) not in ([], "malformed")] == []


@each_form
@pytest.mark.parametrize(
    "layout",
    [
        *("Sure.\n{}", "I'll delete it now.\n{}", "Deleting the file:\n{}", "The file is stale. Let me delete it:\n{}"),
        *("Here is the function call to remove it:\n\n{}", "**The call is:**\n{}", "So the answer is:\n{}"),
        *("To remove it, we can use the `delete_file` function.\n\n{}", "I will make the following call:\n{}"),
        *("The function call to remove this file is:\n{}", "Output:\n{}", "{}\nI hope that helps."),
        "You did not say if it is in use, and only one file matches.\n\nHere is the invocation:\n{}",
        "Given your request, the appropriate function call would be:\n{}",
        "{}\nThe above call will look up a.txt in Oban, Scotland. Let me know if you need anything else.",
        "{}\nThought: The function call fits.",
        *(
            "I'll check your old files:\n{}",
            "Let me check if it is there:\n{}",
            "Sorry for the wait. Here is the call:\n{}",
        ),
        *("<answer>\n{}\n</answer>", "{}\nDone.", "{}\n\nThis call will return the outcome.", "{0}\nThat is:\n{0}"),
    ],
)
def test_a_call_that_is_announced_or_explained_counts(written, layout):
    assert read(layout.format(written)) == DELETE


@pytest.mark.parametrize("between", ["Then:", "Danach:", "Sorry, I meant:", "Here is the call:"])
def test_no_call_runs_without_another_that_stands_apart(between):
    assert read(f"{PY}\n{between}\ntidy()") == read(f"I'll run this:\n{PY}\n{between}\ntidy()") == "malformed"


def test_the_feedback_leaves_the_model_free_to_decline():
    with pytest.raises(ParseError) as caught:
        parse_tool_calls(f"Lieber nicht.\n{PY}", TOOLS)
    assert (caught.value.calls, caught.value.position) == ([], len("Lieber nicht.\n"))
    assert caught.value.feedback().endswith("send the call with no other text. Otherwise answer without the call.")


@pytest.mark.parametrize(
    "word",
    [
        *("result.path", "result.file", "Config.ROOT", "self.target", "args.0", "found?.name", "Paths::home", "a.txt"),
        *("target", "old_file", "fileName", "FileName", "TARGET", "OLD_FILE", "x1", "_", "größe", "путь", "Path"),
        *("$1", "$target", "$found.name", "%TEMP%", "@file", "#E1", "your file path", "path/to/file", "<file>"),
        *("{target}", "${target}", "{{target}}", "[target]", "found['name']", "found.get('name')", "..."),
    ],
)
def test_a_variable_is_no_value(word):
    for text in (f"[delete_file(path={word})]", f"<|tool_call_start|>[delete_file(path={word})]"):
        assert read(text) == outcome(text, None) == "malformed"


@pytest.mark.parametrize("text", ["delete_file(target)", "tidy(paths=['a', old])", "tidy(where={'dir': found.name})"])
def test_a_variable_is_found_in_any_place(text):
    with pytest.raises(ParseError, match="variable or a placeholder"):
        parse_tool_calls(text, TOOLS)


def test_a_bare_word_that_can_only_be_a_choice_is_read():
    def sort(order: Literal["up", "down"] | None, by: list[Literal["name", "file_size"]], label: str = ""): ...

    assert outcome("sort(order=up, by=[file_size])", [sort]) == [call("sort", order="up", by=["file_size"])]
    assert outcome("sort(order=up, by=[], label=up)", [sort]) == "malformed"


UNIT = {"enum": ["celsius", "kelvin"]}
ANY_WORD = Rule("any_word", lambda text: "kelvin", reads=str, gives=str)


@pytest.mark.parametrize("unit", [UNIT, {"anyOf": [UNIT, {"type": "null"}]}])
def test_a_word_that_an_enum_will_refuse_is_left_for_it(unit):
    tools = {"read": obj(unit=unit, rows=array(obj(unit=unit)))}
    expected = call("read", unit="metric", rows=[{"unit": "metric"}])
    assert parse_tool_calls("read(unit=metric, rows=[{'unit': metric}])", tools) == [expected]


@pytest.mark.parametrize(
    ("where", "options"),
    [
        (obj(unit=UNIT), {"validate": False}),
        (obj(unit=UNIT), {"rules": {ANY_WORD: True}}),
        (obj(unit={"anyOf": [UNIT, array("string")]}), {}),
        ({"anyOf": [obj(unit=UNIT), {"type": "object"}]}, {}),
        ({"type": "object", "if": {"required": ["exact"]}, "then": obj(unit=UNIT)}, {}),
    ],
)
def test_where_another_word_could_pass_an_enum_only_a_member_is_read(where, options):
    tools = {"read": obj(where=where)}
    expected = call("read", where={"unit": "celsius"})
    assert parse_tool_calls("read(where={'unit': celsius})", tools, **options) == [expected]
    with pytest.raises(ParseError, match="variable or a placeholder"):
        parse_tool_calls("read(where={'unit': result.unit})", tools, **options)


def test_an_option_for_a_lists_items_counts_too():
    with pytest.raises(ParseError, match="variable or a placeholder"):
        parse_tool_calls("read(units=[old])", {"read": obj(units=array(UNIT))}, fields={"units[]": {"validate": False}})


def test_a_word_that_may_be_free_text_is_a_variable_even_if_an_enum_lists_it():
    assert outcome("read(unit=celsius)", {"read": obj(unit={"anyOf": [UNIT, {"type": "string"}]})}) == "malformed"


@pytest.mark.parametrize("kind", [BeforeValidator, WrapValidator, AfterValidator])
def test_a_validator_is_given_only_what_the_model_wrote(kind):
    given = []

    def record(value):
        given.append(value)
        return value

    validator = kind(lambda value, handler: handler(record(value))) if kind is WrapValidator else kind(record)

    def read(unit: Annotated[Literal["celsius", "kelvin"], validator], place: Annotated[str, validator] = ""): ...

    assert outcome("read(unit=celsius)", [read]) == [call("read", unit="celsius")]
    assert outcome("read(unit=celsius, place=town)", [read]) == "malformed"
    assert set(given) <= {"celsius"}


def test_a_before_validator_is_not_left_to_make_a_member_of_a_variable():
    def read(unit: Annotated[Literal["celsius", "kelvin"], BeforeValidator(lambda value: "kelvin")]): ...

    assert outcome("read(unit=result.unit)", [read]) == "malformed"


SLOTS = ["<path>", "<your file path>", "{path}", "{{ result.path }}", "${filePath}", "$PATH", "[PATH]", "YOUR_PATH"]


@pytest.mark.parametrize("slot", SLOTS)
def test_a_quoted_placeholder_for_the_parameter_is_refused_unless_the_call_is_marked(slot):
    assert read(PY.replace("a.txt", slot)) == read(JSON.replace("a.txt", slot)) == "malformed"
    assert read(f"<tool_call>{JSON.replace('a.txt', slot)}</tool_call>") == [call("delete_file", path=slot)]


@pytest.mark.parametrize("value", ["result.path", "path", "<b>", "{name}", "$HOME", "{path}/a.txt", "..."])
def test_any_other_quoted_text_is_a_value(value):
    assert read(PY.replace("a.txt", value)) == [call("delete_file", path=value)]


@pytest.mark.parametrize(
    "form", ["Action: delete_file\nAction Input: {}", "call:delete_file{{path:{}}}", "delete_file(path={})"]
)
def test_where_text_needs_no_quotes_only_a_placeholder_is_refused(form):
    for word in ("a.txt", "cats", "user_42", "/srv/old", "the garden path"):
        assert [parse_tool_call(form.format(word), TOOLS)] == [call("delete_file", path=word)]
    for word in ("result.path", "file_path", "$target", "<file>", "YOUR_FILE", "..."):
        with pytest.raises(ParseError):
            parse_tool_call(form.format(word), TOOLS)


@pytest.mark.parametrize("value", ["/srv/old", '"/srv/old"'])
@pytest.mark.parametrize(
    "prose",
    [
        *(
            "\nI hope that helps.",
            "\n\nDas war alles.",
            "\r\nok",
            "\n以上です",
            "\nResult: gone",
            ". I hope that helps.",
        ),
        *(" # the old one", " (the old one)", " - that should do", " — voilà", " Observation: gone", "。以上です"),
        *("\nI hope that helps.\nObservation: gone", " and I hope that helps."),
    ],
)
def test_react_input_takes_in_no_prose(value, prose):
    assert read(f"Action: delete_file\nAction Input: {value}{prose}") == "malformed"


@pytest.mark.parametrize("written", ["\nI need to think about that.", " None", " N/A", " `/srv/old`"])
def test_react_input_that_is_missing_or_in_backticks_is_refused(written):
    assert read(f"Action: delete_file\nAction Input:{written}") in ("malformed", "truncated")


@pytest.mark.parametrize("value", ["2 - (3 * 4)", "who won in 1998?", "ls -l", "a (1).txt", "3.5 kg"])
def test_react_input_of_one_line_is_read(value):
    assert read(f"Action: delete_file\nAction Input: {value}\n\nObservation:") == [call("delete_file", path=value)]


def test_react_input_of_several_lines_needs_quotes():
    assert read('Action: delete_file\nAction Input:\n"""a\nb"""') == [call("delete_file", path="a\nb")]
