"""The half of an audit that runs in the program's process, and must not change what it does.

`hooks` installs these as soon as the program has imported a library:

    torch_hooks   see torch's calls, its backward passes and what it compiles
    jax_hooks     see every computation of JAX's, and the steps within it
    module_proxy  sees the functions of NumPy, SciPy and JAX

Under `launch`, `ast_rewrite` adds the methods and operators of those three. Each hands its calls to
the `watchers`: the `recorder` writes down a sample, the `tracker` follows every NaN and inf, and
`custom_functions` keeps those to check. None imports a library ahead of the user.
"""
