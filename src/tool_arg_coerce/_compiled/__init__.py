"""The tree compiled into pydantic adapters, and the entry points over them."""
