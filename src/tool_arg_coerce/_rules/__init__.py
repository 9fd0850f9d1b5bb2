"""The rules and the literal reader: pure functions that know nothing of pydantic or schemas."""

from collections.abc import Mapping
from typing import Protocol


class Target(Protocol):
    """What a rule may ask about the place where a value is wanted. The questions about items are for arrays."""

    @property
    def kind(self) -> str:
        """The JSON kind that is wanted."""

    @property
    def members_by_spelling(self) -> Mapping[str, str]:
        """The enum's members, as `index_by_spelling` gives them. Empty if there is no enum."""

    @property
    def takes_any_words(self) -> bool:
        """Whether every item may be free text, and no enum here or in another branch has a word."""

    @property
    def takes_only_scalars(self) -> bool:
        """Whether no item may be an object or an array, even as JSON text, and no other branch here is an object."""

    @property
    def holds_json(self) -> bool:
        """Whether the schema says that this string holds JSON, and takes nothing else but null."""

    @property
    def is_whole_reply(self) -> bool:
        """Whether the value is all that was sent, as for `coerce_value`, and so may come in a code fence."""

    def is_asked_for(self, rule: str) -> bool:
        """Whether the options switch this rule on explicitly. It then converts its doubtful cases too."""

    def has_word(self, text: str) -> bool:
        """Whether the text, in any case, is a member of an enum here, in another branch or among the items."""

    def knows(self, key: object) -> bool:
        """Whether an object here declares this key."""

    def takes_fractions(self) -> bool:
        """Whether the first item, or another branch here, may be a number that is not whole."""

    def item_is_free_text(self, index: int) -> bool:
        """Whether the item at this position may be a string that no enum lists."""

    def item_fits(self, index: int, text: str) -> bool:
        """Whether the text is, or converts to, a valid item at this position."""

    def item_is_member(self, index: int, text: str) -> bool:
        """Whether the text is, or converts to, a word that an enum lists for the item at this position."""

    def item_declares(self, key: str) -> bool:
        """Whether the first item is an object that declares this key."""
