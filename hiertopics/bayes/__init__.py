"""Tree models inside NumPyro programs."""
