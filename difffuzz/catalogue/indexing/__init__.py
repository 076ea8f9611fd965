"""Dense ops that move or select elements.

Most are defined by NumPy's function of the same name, run on positions. NumPy's own results are so
held only to what it does with contiguous integers, and the other libraries' to NumPy's meaning.
"""

MODULE_ORDER = (
    *("reshaping", "views", "casting", "joining", "splitting", "filling", "editing"),
    *("selecting", "masks", "scattering", "assigning", "subscripts"),
)
