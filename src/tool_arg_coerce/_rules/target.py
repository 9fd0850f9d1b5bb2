"""What a rule may ask about the place where a value is wanted."""

from collections.abc import Sequence
from typing import Any, Protocol


class Target(Protocol):
    @property
    def kind(self) -> str:
        """The JSON kind that is wanted."""

    @property
    def members(self) -> Sequence[Any] | None:
        """The enum's members, if there is one."""

    def has_word(self, text: str) -> bool:
        """Whether the text, in any case, is a member of an enum here, in another branch or among the items."""

    def item_is_free_text(self, index: int) -> bool:
        """Whether the item at this position may be a string that no enum lists."""

    def item_fits(self, index: int, text: str) -> bool:
        """Whether the text is, or converts to, a valid item at this position."""

    def item_declares(self, key: str) -> bool:
        """Whether the first item is an object that declares this key."""
