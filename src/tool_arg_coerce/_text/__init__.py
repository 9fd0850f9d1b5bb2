"""A model's reply as text, reasoning and tool calls.

`parsing` and `streaming` are the entry points. A reply goes through these steps, within a `budget` of work:

1. `scanning` finds the passages that hold calls, bare or in the `frames` of model families, and notes its `findings`.
2. `syntax` reads their arguments.
3. `choosing` decides which passages are meant as calls, and `tools` names and types those by the `given` tools,
   refusing `placeholders`.
4. `reply` joins what is left into text and reasoning. `following` does so for a reply that has not ended.
"""
