"""A tree of nodes and its options, compiled into the pipeline that checks a call."""
