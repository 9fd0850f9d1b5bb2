"""The limits past which input is refused rather than worked on."""

MAX_DEPTH = 100
MAX_TEXT_LENGTH = 16 * 1024 * 1024
MAX_NUMBER_LENGTH = 1000
MAX_PROBLEMS = 100_000
# A schema spends two levels ("properties" and the name) on each level of the value.
MAX_SCHEMA_DEPTH = 2 * MAX_DEPTH + 10

DEPTH_LIMIT = f"at most {MAX_DEPTH} levels of nesting"
TEXT_LIMIT = f"at most {MAX_TEXT_LENGTH // 2**20} MB of text"
NUMBER_LIMIT = f"at most {MAX_NUMBER_LENGTH:,} characters in a number"
PROBLEM_LIMIT = f"at most {MAX_PROBLEMS:,} problems"


class TooDeep(Exception):
    """Unwinds a walk that passed `MAX_DEPTH`. Not a ValueError, which pydantic would swallow."""
