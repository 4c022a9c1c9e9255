"""The models. Each is a function that returns a frozen fit."""
