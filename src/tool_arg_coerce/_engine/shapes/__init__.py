"""A shape is all that the nodes say about one place in a value.

Each brings its before-validator (`coerce`), its strict core schema (`core_schema`) and its reasons to refuse
(`find_faults`).

A parent calls its children's `coerce` itself. Pydantic does not tell a validator its path, and a validator on each node
costs several times as much.
"""
