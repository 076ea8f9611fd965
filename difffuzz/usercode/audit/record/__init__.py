"""The half of an audit that runs in the program's process, and must not change what it does.

`hooks` installs one of these as soon as the program has imported a library:

    torch_mode    sees torch's functions, methods and operators
    module_proxy  sees the functions of NumPy, SciPy and JAX

Under `launch`, `ast_rewrite` adds the methods and operators of those three. Each hands its calls to
the `recorder`, which uses `capture` to copy their arrays. None imports a library ahead of the user.
"""
