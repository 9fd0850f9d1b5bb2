"""What each provider sends and takes, as dicts or as its SDK's objects. No SDK is imported.

To add a provider, subclass `Provider` in a file of its own, and name it in `registry.py`.
"""

from .base import ToolCall, portable_name
from .replies import ending_of, stop_problem, stop_reason

__all__ = ["ToolCall", "ending_of", "portable_name", "stop_problem", "stop_reason"]
