"""Every kind of target, settled into one tree of nodes."""
