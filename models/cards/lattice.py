"""The sites of a chain, and what lies beyond its ends.

Sites run along the last axis, in numpy or in JAX.
"""

from typing import Any, Literal

Ends = Literal["ring", "fixed"]


def padded(values: Any, reach: int, ends: Ends) -> Any:
    """With `reach` more sites at each end: those of the ring's other end, or ones at rest."""
    xp = values.__array_namespace__()
    before, after = values[..., -reach:], values[..., :reach]
    if ends == "fixed":
        before = after = xp.zeros_like(after)
    return xp.concat([before, values, after], axis=-1)


def stretches(q: Any, span: int, ends: Ends) -> Any:
    """qᵢ − qᵢ₋ₛ for every spring of this span that touches a site. On a ring, `span` repeat."""
    longer = padded(q, span, ends)
    return longer[..., span:] - longer[..., :-span]
