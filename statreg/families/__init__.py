"""Links and distributions."""
