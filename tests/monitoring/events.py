"""Events made directly, for tests that need thousands."""

from tool_arg_coerce import CallEvent, Coercion, Problem


def event(tool="search", converted=(), refused=(), *, rule="text_to_integer", code="type", labels=()):
    def path(key):
        return key if isinstance(key, tuple) else (key,)

    coercions = tuple(Coercion(path(key), rule, "5", 5) for key in converted)
    problems = tuple(Problem(path(key), code, "an integer", '"five"', "") for key in refused)
    return CallEvent(tool, coercions, problems, dict(labels))


def traffic(rng, calls, rate, kind="converted"):
    """Calls in which `limit` is converted or refused at random."""
    clean, wrong = event(), event(**{kind: ["limit"]})
    return [wrong if rng.random() < rate else clean for _ in range(calls)]


def fed(hook, events):
    for each in events:
        hook(each)
    return hook
