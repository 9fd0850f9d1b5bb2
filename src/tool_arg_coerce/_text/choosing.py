"""Which of the passages in a reply are its calls."""

from itertools import takewhile

from .._base.wording import replies
from .._rules.literal import ReadError
from .calls import Passage
from .lead_ins import continues_steps, introduces_call
from .tools import Tools


def choose(passages: list[Passage], trailing_prose: bool, tools: Tools) -> list[Passage]:
    """Marked calls, wherever they stand. Failing those, the calls that open the reply, or else those that end it."""
    if marked := [each for each in passages if each.is_marked]:
        return marked
    if not passages:
        return []
    starts = [index for index, each in enumerate(passages) if each.lead_in]
    if not starts and not trailing_prose:
        return [] if any(_is_code_sample(each, tools) for each in passages) else passages
    opening = passages[: starts[0]] if starts else passages
    if opening := list(takewhile(lambda each: not _is_prose(each, tools), opening)):
        return opening
    if trailing_prose:
        return []
    ending = passages[starts[-1] :]
    if not _is_introduced(ending[0]) or any(_is_prose(each, tools) for each in ending):
        return []
    if len(starts) > 1 and _is_earlier_step(passages[starts[-2] : starts[-1]], ending, tools):
        position = ending[0].calls[0].position if ending[0].calls else 0
        return [Passage(error=ReadError("malformed", replies.SCATTERED_CALLS, position))]
    return ending


def _is_introduced(passage: Passage) -> bool:
    is_call_list = "pythonic" in passage.formats and not passage.may_be_code
    return introduces_call(passage.lead_in, may_be_code=not is_call_list)


def _is_earlier_step(earlier: list[Passage], ending: list[Passage], tools: Tools) -> bool:
    """Whether the last calls follow on from ones that they do not restate, and so must not run without them."""
    if not (continues_steps(ending[0].lead_in) and _is_introduced(earlier[0])):
        return False
    last = next((each.calls[-1] for each in reversed(earlier) if each.calls and not _is_prose(each, tools)), None)
    restated = ((call.name, call.arguments) for each in ending for call in each.calls)
    return last is not None and (last.name, last.arguments) not in restated


def _is_prose(passage: Passage, tools: Tools) -> bool:
    """Beside prose, a call to an unknown name is more prose; in a list with known ones it is a mistake."""
    if not tools.are_given:
        return passage.may_be_code and any(call.positional and not call.sole_object for call in passage.calls)
    unknown = [not tools.find(call.name) for call in passage.calls]
    return any(unknown) and (passage.may_be_code or all(unknown))


def _is_code_sample(passage: Passage, tools: Tools) -> bool:
    """A fence with the likes of `print("hi")`."""
    foreign = (call for call in passage.calls if not tools.find(call.name))
    return passage.is_fenced and passage.may_be_code and any(c.positional and not c.sole_object for c in foreign)
