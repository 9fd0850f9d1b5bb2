"""A model's reply as checked calls. `coerce_calls`, the toolbox and the command `check` all take these two steps.

1. `reply` finds the calls, in a provider's fields or in the text, and whether the way it ended lets them run.
2. `check` finds each call's tool, coerces its arguments, and tells the hooks.
"""
