"""Functions of torch that no call on a CPU can get a result from."""

LEFT_OUT = {
    "it has a kernel for GPUs alone": [
        "torch.nn.functional.scaled_grouped_mm",
        "torch.sparse.to_sparse_semi_structured",
    ],
    "it only raises, as it has no kernel for sparse tensors": ["torch.indices_copy"],
}
