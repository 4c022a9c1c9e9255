"""The formula language: reading it, its term algebra, and evaluating it without `eval`."""
