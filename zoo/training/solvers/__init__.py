"""A fit as a least-squares problem, and the optimisers that solve it."""
