"""The user's function: `loading` finds it, `detect` picks its library, and `under_test` calls it.

What is particular to a library is in its `Runtime`, in `difffuzz.libraries`.
"""
