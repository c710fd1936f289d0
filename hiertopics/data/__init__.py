"""Trees of symbols, and the files that hold them."""
