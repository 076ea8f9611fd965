"""What the libraries call the options that many ops have."""

TORCH_AXIS_KEYWORDS = {"axis": "dim", "keepdims": "keepdim"}
NUMPY_AXIS_KEYWORDS = {"axis": "axis", "keepdims": "keepdims"}
