"""Quantises a float model to int8, and checks a quantised file against the float model."""
