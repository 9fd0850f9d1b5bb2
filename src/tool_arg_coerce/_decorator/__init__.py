"""`@coerced`, and `Coerce` in `annotation`.

A framework validates a call before the wrapper runs. With no adapter, the *early checks* get in ahead of that:

- `signature` and `frameworks` show a *published* signature to a framework that reads it.
- `published` makes that signature: a check on each parameter, and an `Unsent` (in `unsent`) for some defaults.
- `argument_model` puts a check of the whole call in front of the model that a framework makes of the parameters.
- `early` checks and builds, and `waiting` keeps its records until the wrapper gives the call's event.
- `adk` is for Google ADK, which runs no early check.

The wrapper still checks and builds every call, since it cannot tell whether a framework has. Keeping the framework's
values for it fails under load and on retries, and several frameworks reject a hidden parameter that would tell it.
"""
