"""The `hiertopics` command."""
