"""A pickled `Coercer` names `_restore` in this module, so it must stay importable here."""

from .._api import _restore

__all__ = ["_restore"]
