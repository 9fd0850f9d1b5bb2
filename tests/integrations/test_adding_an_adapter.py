import doctest

from tool_arg_coerce import integrations


def test_the_example_in_the_guide_runs():
    failed, attempted = doctest.testmod(integrations)
    assert attempted and not failed
