"""The half of an audit that judges the recorded calls. It imports no library under test.

`patterns` turns each API of the catalogue into a call to match against. `binding` matches a
recorded call with those, and `operands` converts its arguments, which gives a `Case`. `judging`
hands the case and the recorded result to the engine, and fills in the `Audit` of `result`.
"""
