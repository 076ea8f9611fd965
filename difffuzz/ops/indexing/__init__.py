"""Dense ops that move or select elements.

Most are defined by NumPy's function of the same name, run on positions. NumPy's own results are so
held only to what it does with contiguous integers, and the other libraries' to NumPy's meaning.
"""

from difffuzz.ops.indexing import filling, joining, reshaping, selecting

OPS = [*reshaping.OPS, *joining.OPS, *filling.OPS, *selecting.OPS]
