"""Pseudo-Hamiltonian neural networks, and the unstructured baseline."""
