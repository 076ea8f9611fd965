"""What do `check` and `--impl` say of the functions of five public packages?

    pip install kornia entmax optax flax transformers
    python benchmarks/public_functions.py [WORD]... [--seconds 5]

It prints each finding, to be read. With words, it tries only the functions that have one.
"""

import argparse
import pkgutil
import sys
import time

import difffuzz

IMAGE, ROWS, VECTORS = "float32[1,3,h,w]:0..1", "float32[n,d]", "float32[n,3]"
SHARES, CLASSES = "float32[n,d]:0..1", "int32[n]:0..<d"
COLOURS = ("hsv", "hls", "lab", "luv", "xyz", "ycbcr", "yuv", "grayscale", "linear_rgb")
OF_SHARES = (
    *("sigmoid_binary_cross_entropy", "softmax_cross_entropy", "sigmoid_focal_loss"),
    *("safe_softmax_cross_entropy", "kl_divergence"),
)
CHECKED = {
    **{f"kornia.color:rgb_to_{name}": [IMAGE] for name in COLOURS},
    **{f"kornia.color:{name}_to_rgb": [IMAGE] for name in ("linear_rgb", "hsv")},
    "kornia.filters:sobel": [IMAGE],
    "kornia.filters:gaussian_blur2d": ["float32[1,2,h=3..40,w=3..40]", "(3, 3)", "(1.0, 1.0)"],
    "kornia.losses:charbonnier_loss": [ROWS, ROWS],
    "kornia.losses:total_variation": [IMAGE],
    "kornia.geometry:axis_angle_to_rotation_matrix": [VECTORS],
    "kornia.geometry:axis_angle_to_quaternion": [VECTORS],
    "kornia.geometry:quaternion_to_rotation_matrix": ["float32[n,4]"],
    "kornia.geometry:quaternion_to_axis_angle": ["float32[n,4]"],
    "kornia.geometry:convert_points_from_homogeneous": [VECTORS],
    **{
        f"entmax:{name}": [ROWS]
        for name in ("sparsemax", "entmax15", "entmax_bisect", "normmax_bisect")
    },
    **{f"entmax:{name}": [ROWS, "int64[n]:0..<d"] for name in ("sparsemax_loss", "entmax15_loss")},
    **{
        f"optax.losses:{name}": [ROWS, ROWS]
        for name in ("l2_loss", "huber_loss", "log_cosh", "cosine_similarity", "hinge_loss")
    },
    **{f"optax.losses:{name}": [ROWS, SHARES] for name in OF_SHARES},
    "optax.losses:softmax_cross_entropy_with_integer_labels": [ROWS, CLASSES],
    "optax.projections:projection_simplex": ["float32[n]"],
    "flax.linen:dot_product_attention": ["float32[1,q,2,d]", *["float32[1,k,2,d]"] * 2],
    "flax.linen:standardize": [ROWS],
    "flax.linen:glu": ["float32[n,6]"],
    "transformers.models.llama.modeling_llama:rotate_half": ["float32[n,8]"],
    "transformers.activations:LaplaceActivation": [ROWS],
    "transformers.activations:QuickGELUActivation": [ROWS],
    "transformers.activations:ReLUSquaredActivation": [ROWS],
}
# With the API that each stands for, and what it supports.
FLOATS = {"dtypes": ["float32", "bfloat16"]}
STAND_INS = {
    "transformers.activations:gelu_python": ("F.gelu", FLOATS),
    "transformers.activations:mish": ("F.mish", FLOATS),
    "flax.nnx:dot_product_attention": ("jax.nn.dot_product_attention", FLOATS),
    "kornia.core.utils:_torch_inverse_cast": ("torch.linalg.inv", {"dtypes": ["float32"]}),
    "kornia.core.utils:_torch_solve_cast": ("torch.linalg.solve", {"dtypes": ["float32"]}),
    "kornia.core.utils:_torch_linalg_svdvals": ("torch.linalg.svdvals", {"dtypes": ["float32"]}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser.add_argument("--seconds", type=float, default=5)
    arguments = parser.parse_args()
    del sys.path[0]  # transformers would take the `kernels` beside this script for its own
    for name, how in (CHECKED | STAND_INS).items():
        if arguments.words and not any(word in name for word in arguments.words):
            continue
        start, function = time.monotonic(), pkgutil.resolve_name(name)
        try:
            if name in CHECKED:
                print(difffuzz.check(function, args=how, seconds=arguments.seconds))
            else:
                api, supported = how
                limits = {"seconds": arguments.seconds, "min_priority": "low"}
                difffuzz.assert_implements(function, api, **limits, **supported)
        except (AssertionError, difffuzz.CannotRun) as problem:
            print(problem)
        print(f"== {name}, {time.monotonic() - start:.0f} s\n", flush=True)


if __name__ == "__main__":
    main()
