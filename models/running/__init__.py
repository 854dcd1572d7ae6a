"""From the step of one state to checked, compiled runs of many."""
