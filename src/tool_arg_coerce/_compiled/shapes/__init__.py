"""A shape is all that the tree says about one place in a value.

Each brings its before-validator (`mend`), its strict core schema (`core_schema`) and its reasons to refuse (`check`).
"""
