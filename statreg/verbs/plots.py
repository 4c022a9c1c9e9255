"""The verb that draws."""

__all__: list[str] = []
