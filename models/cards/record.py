"""The base of the plain data on a card."""

import msgspec

Interval = tuple[float, float]


class Record(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Immutable data that is checked field by field when read."""
