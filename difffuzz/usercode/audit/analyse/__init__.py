"""The half of an audit that judges the recorded calls.

`patterns` turns each API of the catalogue into a call to match against. `binding` matches a
recorded call with those, and `operands` converts its arguments, which gives a `Case`. `calls` holds
the recorded result to that case's oracles, and `findings` shrinks what is wrong. `judging` drives
them, and fills in the `Audit` of `result`.

Only `clean/` imports a library under test. It makes calls again as the program made them, in a
process of its own: to explain a NaN, and to see whether a fault needs the program's process.
"""
