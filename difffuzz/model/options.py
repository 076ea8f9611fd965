"""The arguments of a call that are not arrays."""

Option = bool | int | float | str | tuple[int, ...]
