"""The terms that a user gives, as functions or as formulas."""
