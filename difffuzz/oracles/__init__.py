"""The oracles, which say what a result should be. `judge/oracle.py` has their protocol.

The registry reads the `ORACLES` of every module here, new ones too, and offers each of them every
case. The others, such as `Reference`, are for an op to name in its declaration.
"""
