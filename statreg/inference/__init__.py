"""Inference that every model shares, from estimates and linearisations."""
