"""The functions that users call on fits."""
