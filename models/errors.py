"""The errors that bad input raises. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable


class SympzooError(ValueError):
    """Input that sympzoo cannot use. The message names the cause."""


class OutsideLimitsError(SympzooError):
    """A step, state, input or time that the model was not trained for."""


def unknown(kind: str, name: str, known: Iterable[str]) -> SympzooError:
    """The error for a name that is not among `known`, with the near matches."""
    known = list(known)
    near = difflib.get_close_matches(name.lower(), known, n=4)
    if near:
        return SympzooError(f"Unknown {kind} {name!r}. Did you mean {' or '.join(near)}?")
    choices = ", ".join(known[:24]) + (", ..." if len(known) > 24 else "")
    return SympzooError(f"Unknown {kind} {name!r}. The choices are: {choices or 'none'}.")
