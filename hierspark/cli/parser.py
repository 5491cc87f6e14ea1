"""The flags of each job, derived from its options."""

import argparse
from typing import Any, NoReturn

import hierspark
from hierspark.errors import InputError
from hierspark.options.base import Spec, flag, specs
from hierspark.options.jobs import JOBS, STEPS, Job, RunJob, TaxonomyJob
from hierspark.options.taxonomy import TaxonomyOptions

# In a run, these would mean different things to different steps, or are set by the run itself.
_ONLY_IN_SECTIONS = ("marginals", "costs_from", "model", "scores_col")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See: {self.prog} --help")


def step_flags() -> dict[str, Spec]:
    """The steps' own options that ``run`` takes as flags, and hands to each step that has them."""
    merged = {name: spec for step in reversed(STEPS) for name, spec in specs(step).items()}
    return {
        name: spec
        for name, spec in merged.items()
        if name not in specs(Job) and name not in _ONLY_IN_SECTIONS
    }


def parse(arguments: list[str]) -> tuple[str, dict[str, Any]]:
    """The job's name, and the values of the flags that were given."""
    parser = _Parser(prog="hierspark", description=hierspark.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=hierspark.__version__)
    commands = parser.add_subparsers(dest="job", required=True, metavar="JOB")
    for name, job in JOBS.items():
        command = commands.add_parser(
            name, help=job.__doc__, description=job.__doc__, allow_abbrev=False
        )
        own, common, reading = map(
            command.add_argument_group, (name, "common to all jobs", "reading the taxonomy")
        )
        if job is TaxonomyJob:
            own.add_argument("file", nargs="?", metavar="FILE", help="The taxonomy.")
        flags = specs(job) | (step_flags() if job is RunJob else {})
        for option, spec in flags.items():
            if option != "steps":
                group = reading if option in specs(TaxonomyOptions) else common
                _add(group if option in specs(Job) else own, option, spec)
        common.add_argument(
            "--config", metavar="FILE", help="A YAML file of flags; the command line wins."
        )
    values = vars(parser.parse_args(arguments))
    if (file := values.pop("file", None)) and values.setdefault("taxonomy", file) != file:
        parser.error("give FILE or --taxonomy, not both")
    return values.pop("job"), values


def _add(group: argparse._ArgumentGroup, name: str, spec: Spec) -> None:
    about = spec.field.metadata
    default: Any = spec.field.default
    notes = ["required"] * about["required"] + ["repeatable"] * spec.repeatable
    if default:
        notes.append(f"default: {default[0] if spec.repeatable else default}")
    text = about["help"] + (f" ({'; '.join(notes)})" if notes else "")
    settings: dict[str, Any] = {"default": argparse.SUPPRESS, "help": text.replace("%", "%%")}
    if spec.kind is bool:
        settings["action"] = argparse.BooleanOptionalAction
    else:
        settings["action"] = "append" if spec.repeatable else "store"
        settings["metavar"] = about["metavar"] or "|".join(spec.kind)
    group.add_argument(flag(name), **settings)
