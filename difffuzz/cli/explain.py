"""The command that judges one input."""

import click

from difffuzz.cli.shared import (
    Exit,
    backend_option,
    check_option,
    install_releases,
    json_option,
    op_names,
    plugin_option,
    print_json,
)
from difffuzz.model.errors import BadInput, CannotRun


# A negative number looks like an option.
@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("name", metavar="OP", shell_complete=op_names)
@click.argument("values", nargs=-1, required=True, metavar="VALUE...")
@click.option(
    "--dtype", metavar="D", help="The operands' dtype.  [default: float64, or as the values need]"
)
@click.option("--option", "options", multiple=True, metavar="NAME=VALUE", help="One of the op's.")
@check_option
@backend_option
@plugin_option
@json_option
def explain(
    name: str,
    values: tuple[str, ...],
    dtype: str | None,
    options: tuple[str, ...],
    checks: tuple[str, ...],
    backends: tuple[str, ...],
    as_json: bool,
) -> Exit:
    """Show what each library makes of one input, and who is right.

    \b
    Give a value for each operand, or the elements of a vector for an op such as softmax:
      difffuzz explain ndtr -6 --dtype float32
      difffuzz explain polygamma -2.5 --option n=3
    """
    if unknown := [value for value in values if value.startswith("--")]:
        raise BadInput(f"explain has no option {unknown[0]!r}")

    from difffuzz.backends.pool import Pool
    from difffuzz.backends.spec import chosen
    from difffuzz.diagnose.explain import explain as explain_case
    from difffuzz.diagnose.parse_case import parse_case
    from difffuzz.generate.draw import keep_hypothesis_out_of_the_users_folder
    from difffuzz.model.verdict import CHECKS
    from difffuzz.report.documents import explain_document
    from difffuzz.report.explanation_view import explanation_view
    from difffuzz.report.terminal import console, warn

    keep_hypothesis_out_of_the_users_folder()  # it draws the harmless calls
    judge = parse_case(name, values, dtype, options)
    names = [spec.name for spec in chosen(backends)]
    install_releases(names)
    with Pool(names) as pool:
        explanation = explain_case(judge, pool.ready(warn), checks or CHECKS)
    if not (explanation.elements or explanation.derivatives):
        what = "a gradient of " if checks == ("gradient",) else ""
        raise CannotRun(f"no backend here has {what}{judge.op.name} for this input")
    if as_json:
        print_json(explain_document(explanation))
    else:
        console().print(explanation_view(explanation))
    return Exit.DONE
