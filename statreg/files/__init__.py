"""Reading a user's file."""

from statreg.files.read import read_table

__all__ = ["read_table"]
