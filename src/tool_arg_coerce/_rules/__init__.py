"""The rules and the literal reader: pure functions that know nothing of pydantic or schemas."""
