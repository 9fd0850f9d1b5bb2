"""Tool calls in a model's text.

`scanning` finds passages that hold calls, in the `frames` of model families or bare; `syntax` reads their arguments;
`choosing` decides which passages are meant as calls; `tools` names and types them.
"""

# Set by `@box.tool` on a function that it declares strict, so that parsing converts nothing that dispatch would refuse.
STRICT_ATTRIBUTE = "__tool_arg_coerce_strict__"
