"""Local regression and smoothing splines."""

__all__: list[str] = []
