"""Columns in, blocks of rows out. Model matrices are built here and nowhere else."""
