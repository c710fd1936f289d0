"""Finding phrases, and cutting a corpus into them."""
