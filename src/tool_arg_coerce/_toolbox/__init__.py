"""`Toolbox`: declaring tools, dispatching calls in any provider's shape, and the repair loop."""
