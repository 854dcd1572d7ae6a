"""Steps and training schemes for any vector field."""
