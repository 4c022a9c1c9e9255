"""Linear mixed models."""

__all__: list[str] = []
