"""A second set of stand-ins for torch functions, some right and some with one fault."""
