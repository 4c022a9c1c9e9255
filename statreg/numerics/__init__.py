"""Numerical kernels. They see arrays only: no names, formulas or data frames."""
