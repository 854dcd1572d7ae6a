"""A step as a Functional Mock-up Unit of FMI 2.0, around its C source."""
