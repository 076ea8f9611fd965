"""Testing the user's own code. This is the only part of difffuzz that shares a process with it.

    check/  calls one function on many inputs, and tests its values and gradients
    audit/  lets a program run as it is, and judges the calls that it makes to the libraries

They stay below this package, as `difffuzz.check` and `difffuzz.audit` are the public functions.
"""
