"""SympNets: compositions of exact flows, symplectic for all weights."""
