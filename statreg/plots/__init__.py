"""Figures. matplotlib is imported on first use."""
