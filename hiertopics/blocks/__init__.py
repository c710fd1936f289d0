"""What a level assumes, and the structures that vectors of assumptions make."""
