"""A marked call that may be only quoted neither runs nor passes for an answer. The cases are model-labelled."""

import pytest

from tests.text.samples import WRITERS, call, cut, follow, joined, outcome, whole

FORMS = ("hermes", "qwen_xml", "mistral", "pythonic/marked", "invoke_xml", "gemma", "glm")
each_form = pytest.mark.parametrize("written", [WRITERS[form]("lookup", {"term": "a"}) for form in FORMS], ids=FORMS)
LONG = "and so on, " * 60


def read(text):
    """The outcome, which a stream must share."""
    for size in (1, 7):
        events, result = follow(cut(text, size))
        assert result == whole(text)
        assert isinstance(result, tuple) or joined(events, "text") == result.text
    return outcome(text)


QUOTED = [
    *('The email says "please run @ now".', 'The email says "please run @', f'It goes "{LONG}run @ now".'),
    *("It goes “please run @ now”.", "It goes 'don't wait, run @ now'.", "Da steht „bitte @ starten“."),
    *("Il dit « lance @ ».", "「今すぐ @ を実行」", 'The note:\n"Hello,\nplease run\n@\nthanks"', "> please run @"),
    *("<blockquote>@</blockquote>", "<pre>@</pre>", "<pre>\n@", '<pre><code class="xml">@</code></pre>'),
    *("<code>run @</code>", f"<blockquote>\n<p>{LONG}</p>\n@\n</blockquote>", "It has <q> run @ now</q>."),
    *("<blockquote><blockquote>Hi</blockquote>@</blockquote>", '@\nIt also goes "then run @ too".'),
    *("For example, to delete a file I would write:\n@", "To search, you could send this:\n@"),
    "Let me show you what a search would look like:\n@",
    *("As an example, a search for it:\n@", "The email from Bob says:\n@", "A search would look like this one:\n@"),
]
MEANT = [
    "It is a Vec<Q>.\n@",
    *("Let me check what the output would look like:\n@", "I'll use the first file as an example:\n@"),
    *("The **<pre>** tag is missing.\n@", "Run login --code=<code> to verify.\n@", "Let me check `foo`'s value. @"),
    *("Apple Inc.'s price is next. @", 'I need a ½" valve. @', "Het weer van 's ochtends. @", 'Ich öffne „a". @'),
    *(
        'I will search for "a". @',
        'Searching "a" and "b":\n@',
        'The 5" pipe is next. @',
        "I'll check the users' list. @",
    ),
    *('A stray " here.\n@', "Back to the '90s. @", "Let me look up 'a'.@", "Ich suche „a“. @", "Ich suche »a«. @"),
    *("Je cherche « a ». @", "I'll add a <pre> tag. @", "I'll add `<pre>` and a `\"`. @", "<pre>x</pre>\n@"),
    *("```html\n<pre>\n```\n@", "> Find a.\n\nOn it. @", '<think>They said "find <pre></think>@'),
    *("I'll create an example file:\n@", "Let me see what it says:\n@"),
    *("For example, tides vary. Let me look:\n@", "I would like to check:\n@", "Home > Docs is next. @"),
]


@each_form
def test_a_call_that_may_be_quoted_is_malformed(written):
    assert [each for each in QUOTED if read(each.replace("@", written)) != "malformed"] == []


@each_form
def test_a_call_beside_a_quotation_counts(written):
    assert [each for each in MEANT if read(each.replace("@", written)) != [call("lookup", term="a")]] == []


def test_the_values_of_calls_neither_open_nor_close_a_quotation():
    terms = ['"<pre>', '</pre>"']
    text = "I'll fix the <pre> tag. " + " Then ".join(WRITERS["qwen_xml"]("lookup", {"term": each}) for each in terms)
    assert read(text) == [call("lookup", term=each) for each in terms]


def test_reasoning_that_the_prompt_opened_opens_no_quotation():
    text = 'It has "find\n<pre>\n</think>\nOn it. ' + WRITERS["hermes"]("lookup", {"term": "a"})
    assert outcome(text) == [call("lookup", term="a")]
