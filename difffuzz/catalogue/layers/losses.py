"""The layers that are losses, by the op of the function that each calls."""

from difffuzz.catalogue.layers.spellings import Table, calling, holding
from difffuzz.catalogue.networks.classification import has_such_derivative
from difffuzz.ops.api import Api


def loss(layer: str, options: str = "", on: str = "a, b", arguments: str = "") -> list[Api]:
    """One that still has the deprecated flags."""
    return calling(layer, arguments, f"{options} size_average reduce reduction", on)


_THREE = "a, b, c"
_STEPS = "input_lengths or shapes[0][:1] * shapes[1][0]"
_LENGTHS = "target_lengths or shapes[1][1:] * shapes[1][0]"
_LABELS = f"torch.cat([row[:n] for row, n in zip(b, {_LENGTHS})]) if concatenated else b"
_TRANSCRIPTS = f"a.log_softmax(-1), {_LABELS}, {_STEPS}, {_LENGTHS}"
_DISTANCE = "omitted if (p, eps) == (2, 1e-6) else torch.nn.PairwiseDistance(p, eps)"
_PROJECTION = (
    "shapes[1][1], shapes[1][0], out_features=(), bias=omitted if bias is None else True, "
    "options=torch.nn.LinearCrossEntropyOptions(batch_chunk_size=chunk, chunking_method=None) "
    "if chunk else omitted"
)
_BY_CLASS = "weight ignore_index reduction"

APIS: Table = {
    "binary_cross_entropy": [loss("BCELoss", "weight")],
    "binary_cross_entropy_with_logits": [loss("BCEWithLogitsLoss", "weight pos_weight")],
    "cosine_embedding_loss": [loss("CosineEmbeddingLoss", "margin", _THREE)],
    "cross_entropy": [loss("CrossEntropyLoss", "ignore_index label_smoothing", "a, b", "weight=c")],
    "ctc_loss": [calling("CTCLoss", "", "blank reduction zero_infinity", _TRANSCRIPTS)],
    "gaussian_nll_loss": [calling("GaussianNLLLoss", "", "full eps reduction", _THREE)],
    "hinge_embedding_loss": [loss("HingeEmbeddingLoss", "margin")],
    "huber_loss": [calling("HuberLoss", "", "delta reduction", "a, b")],
    "kl_div_loss": [loss("KLDivLoss", "log_target")],
    "l1_loss": [loss("L1Loss")],
    "linear_cross_entropy": [
        holding(
            "LinearCrossEntropyLoss",
            _PROJECTION,
            f"{_BY_CLASS} label_smoothing",
            '"linear.weight": b, "linear.bias": bias',
            "a, c",
            takes=has_such_derivative,
        )
    ],
    "margin_ranking_loss": [loss("MarginRankingLoss", "margin", _THREE)],
    "mse_loss": [loss("MSELoss")],
    "multi_margin_loss": [loss("MultiMarginLoss", "p margin", arguments="weight=c")],
    "multilabel_margin_loss": [loss("MultiLabelMarginLoss")],
    "multilabel_soft_margin_loss": [loss("MultiLabelSoftMarginLoss", "weight")],
    "nll_loss": [loss("NLLLoss", "ignore_index", arguments="weight=c")],
    "pixelwise_cross_entropy": [
        calling("CrossEntropyLoss", "", f"{_BY_CLASS} label_smoothing", "a, b")
    ],
    "pixelwise_nll_loss": [calling(x, "", _BY_CLASS, "a, b") for x in ("NLLLoss", "NLLLoss2d")],
    "poisson_nll_loss": [loss("PoissonNLLLoss", "log_input full eps")],
    "smooth_l1_loss": [loss("SmoothL1Loss", "beta")],
    "soft_cross_entropy": [loss("CrossEntropyLoss", "weight label_smoothing")],
    "soft_margin_loss": [loss("SoftMarginLoss")],
    "triplet_margin_loss": [
        loss("TripletMarginLoss", "margin p eps swap", _THREE),
        calling(
            "TripletMarginWithDistanceLoss",
            f"distance_function={_DISTANCE}",
            "margin swap reduction",
            _THREE,
        ),
    ],
}
