"""The commands about this machine's set-up."""

import click

from difffuzz.cli.shared import (
    Exit,
    backend_option,
    install_releases,
    json_option,
    plugin_option,
    print_json,
)
from difffuzz.model.errors import BadInput


@click.command()
@backend_option
@plugin_option
@json_option
def doctor(backends: tuple[str, ...], as_json: bool) -> Exit:
    """Show the libraries, versions, devices and CPU features in use, and what is wrong."""
    from difffuzz.backends.spec import chosen
    from difffuzz.diagnose.doctor import diagnosis
    from difffuzz.report.setup_view import doctor_document, doctor_lines

    install_releases(backends)
    found = diagnosis(chosen(backends))
    if as_json:
        print_json(doctor_document(found))
    else:
        click.echo("\n".join(doctor_lines(found)))
    return Exit.CANNOT_RUN if any(each.problem for each in found.backends) else Exit.DONE


@click.command()
@click.option(
    "--remove",
    "names",
    multiple=True,
    metavar="NAME",
    help="One such as torch==1.7.1, or all. May be repeated.",
)
@json_option
def envs(names: tuple[str, ...], as_json: bool) -> None:
    """List the other releases that have been installed, or remove some."""
    from difffuzz.backends.releases import Release, stored
    from difffuzz.report.setup_view import envs_document, envs_lines
    from difffuzz.report.terminal import say

    named = [Release.of(*name.partition("==")[::2]) for name in names if name != "all"]
    if absent := [release for release in named if release not in stored()]:
        raise BadInput(f"{absent[0]} is not installed. `difffuzz envs` lists those that are")
    for release in stored() if "all" in names else dict.fromkeys(named):
        with release.locked(wait=False):
            release.remove()
        say(f"Removed {release}.")
    if as_json:
        print_json(envs_document(stored()))
    elif not names:
        click.echo("\n".join(envs_lines(stored())))
