"""The source of the functions by which `check` reaches second derivatives and forward mode."""

_MAKER = """def {name}(f):
    def derivative(*args):
        leaves, tree = jax.tree.flatten(args)
        is_float = lambda x: isinstance(x, jax.Array) and jnp.issubdtype(x.dtype, jnp.floating)
        xs = [x for x in leaves if is_float(x)]
        def total(xs):
            given = iter(xs)
            results = f(*tree.unflatten([next(given) if is_float(x) else x for x in leaves]))
            return sum(jnp.sin(y).sum() for y in jax.tree.leaves(results) if is_float(y))
        return {result}
    return derivative"""

_RESULTS = {
    "gradient_of": "jax.grad(total)(xs)",
    "reverse_slope_of": "sum((g * jnp.cos(x)).sum() for g, x in zip(jax.grad(total)(xs), xs))",
    "forward_slope_of": "jax.jvp(total, (xs,), ([jnp.cos(x) for x in xs],))[1]",
}
MAKERS = {name: _MAKER.format(name=name, result=result) for name, result in _RESULTS.items()}
