"""Optima of curves with kinks and jumps, where a plain descent stalls or stops short.

While no row changes sides the problem is smooth, so it is solved within one such cell at a time.
Along a line through the parameters, one pass over the rows scores every cell that the line crosses.
"""
