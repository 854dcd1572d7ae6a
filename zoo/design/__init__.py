"""From a Hamiltonian to the cheapest integrator that meets a tolerance."""
