"""Parsing the command line. Each job's flags are generated from its options."""

import argparse
from typing import Any, NoReturn

import hierspark
from hierspark.errors import InputError
from hierspark.options.base import Spec, flag, specs
from hierspark.options.jobs import (
    JOBS,
    STEPS,
    EvaluateJob,
    Job,
    RunJob,
    SessionOptions,
    TaxonomyJob,
)
from hierspark.options.taxonomy import TaxonomyOptions

# `run` has no flags for these: it sets them itself, or they mean different things to its steps.
_ONLY_IN_SECTIONS = (
    "allow_pickle",
    "register_as",
    "marginals",
    "costs_from",
    "model",
    "scores_col",
    "sample",
)


class _Parser(argparse.ArgumentParser):
    """A parser that raises `InputError`, where argparse would print the usage and exit."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See: {self.prog} --help")


def parse(arguments: list[str]) -> tuple[str, dict[str, Any]]:
    """Parse the arguments of `hierspark`.

    Returns
    -------
    job : str
        The name of the job.
    flags : dict
        The unconverted values of only those flags that were given, by the name of the option.
    """
    parser = _Parser(prog="hierspark", description=hierspark.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=hierspark.__version__)
    commands = parser.add_subparsers(dest="job", required=True, metavar="JOB")
    for name, job in JOBS.items():
        summary = job.__doc__
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        _add_job_flags(command, job)
    parsed, unknown = parser.parse_known_args(arguments)
    command = commands.choices[parsed.job]  # its errors point to the job's own --help
    if unknown:
        command.error(f"unrecognized arguments: {' '.join(unknown)}")
    flags = vars(parsed)
    if (file := flags.pop("file", None)) and flags.setdefault("taxonomy", file) != file:
        command.error("give FILE or --taxonomy, not both")
    return flags.pop("job"), flags


def step_flags() -> dict[str, Spec]:
    """Return the options of the steps that `run` takes as flags and passes on to them."""
    # Reversed, so that an option of several steps gets the help text of the first.
    return {
        name: spec
        for step in reversed(STEPS)
        for name, spec in specs(step).items()
        if name not in specs(Job) and name not in _ONLY_IN_SECTIONS
    } | {"mlflow_experiment": specs(EvaluateJob)["mlflow_experiment"]}  # train does not get it


def _add_job_flags(command: argparse.ArgumentParser, job: type[SessionOptions]) -> None:
    own_group = command.add_argument_group(job.name)
    common_group = command.add_argument_group("common to all jobs")
    taxonomy_group = command.add_argument_group("reading the taxonomy")
    groups = dict.fromkeys(specs(Job), common_group)
    groups |= dict.fromkeys(specs(TaxonomyOptions), taxonomy_group)

    options = specs(job)
    if job is TaxonomyJob:
        own_group.add_argument("file", nargs="?", metavar="FILE", help="The taxonomy.")
    if job is RunJob:
        del options["steps"]  # filled from the step flags and the config file's sections
        options |= step_flags()
    for name, spec in options.items():
        groups.get(name, own_group).add_argument(flag(name), **_argparse_settings(spec))
    common_group.add_argument(
        "--config",
        metavar="FILE",
        default=argparse.SUPPRESS,
        help="A YAML file of flags; the command line wins.",
    )


def _argparse_settings(spec: Spec) -> dict[str, Any]:
    # With no default, an absent flag is left out and cannot override the config file.
    settings = {"default": argparse.SUPPRESS, "help": _help_text(spec).replace("%", "%%")}
    if spec.kind is bool:
        # BooleanOptionalAction would read a flag such as --no-header as turning `header` off.
        is_negative = spec.field.name.startswith("no_")
        switch = "store_true" if is_negative else argparse.BooleanOptionalAction
        return {**settings, "action": switch}
    action = "append" if spec.repeatable else "store"
    return {**settings, "action": action, "metavar": spec.metavar or "|".join(spec.kind)}


def _help_text(spec: Spec) -> str:
    notes = []
    if spec.required:
        notes.append("required")
    if spec.repeatable:
        notes.append("repeatable")
    default: Any = spec.field.default
    if default:
        notes.append(f"default: {default[0] if spec.repeatable else default}")
    return f"{spec.help} ({'; '.join(notes)})" if notes else spec.help
