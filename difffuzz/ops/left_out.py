"""The libraries' functions that have no op on purpose, by the last part of their names."""

from fnmatch import fnmatchcase

from difffuzz.registry import REGISTRY

_REASONS = {
    "random": """
        rand* *dropout* bernoulli binomial multinomial normal poisson rrelu gumbel_softmax rng_*
        fractional_max_pool* *_lowrank lobpcg *seed *_rng_state thread_safe_generator clarkson_*
    """,
    "input or output": """
        load* save* from* genfromtxt to_dlpack array2string array_repr array_str *_repr format_*
        *printoptions import_ir_* parse_* info show_* get_include get_file_path
    """,
    "no numerical result: a setting, or a fact about an array or a dtype": """
        get_* set_* is_* has_* are_* use_* *autocast* geterr* seterr* getbufsize setbufsize errstate
        *_backend can_cast promote_types result_type common_type min_scalar_type mintypecode dtype
        isdtype issubdtype isscalar iscomplexobj isrealobj isfortran iterable *share*_memory ndim
        numel shape size typename broadcast_shapes einsum_path *_shape_tuple *imension*umbers sym_*
        padtype_to_pads conv_general_permutations find_best_blas_type *_fast_len init_num_threads
        compiled_with_* *_type_* prepare_multiprocessing_* profiler_* test Optional PrecisionLike
        assert_int_or_pair boolean_dispatch classproperty handle_torch_function nested_iters
    """,
    "no numerical result: its memory is left unset": "empty*",
    "no numerical result: it makes or copies an array, as every case does": """
        array as*array asarray_chkfinite asmatrix as_tensor tensor scalar_tensor sparse_*_tensor
        copy copyto clone detach require resolve_* stop_gradient optimization_barrier
    """,
    "it transforms or runs a function of the caller's": """
        compile vmap vectorize fork wait cond switch scan map *_loop associative_scan apply_*
        piecewise custom_* composite platform_dependent as_sparse_gradcheck stage
    """,
    "it works across devices": """
        all_gather all_to_all ragged_all_to_all after_all create_token axis_* pbroadcast pcast pmax
        pmean pmin ppermute precv psend pshuffle psum* pswapaxes with_sharding_constraint dce_sink
    """,
    "a kernel of one vendor's, or for quantised arrays": """
        cudnn_* miopen_* mkldnn_* fbgemm_* native_* *quantize* q_* choose_qparams_* fused_moving_*
    """,
    "it works on dates": "busday_* datetime_* isnat",
}
# Their names fit a pattern above, but they compute.
_NOT_LEFT_OUT = {
    "jax.lax.is_finite",
    "jax.scipy.special.bernoulli",
    "scipy.special.bernoulli",
}


def reason_left_out(path: str) -> str | None:
    if path in REGISTRY.left_out:
        return REGISTRY.left_out[path]
    name = path.rpartition(".")[2]
    for reason, patterns in _REASONS.items():
        if path not in _NOT_LEFT_OUT and any(fnmatchcase(name, x) for x in patterns.split()):
            return reason
    return None
