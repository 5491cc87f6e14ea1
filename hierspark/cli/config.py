"""A job's options, from its flags and its ``--config`` file."""

from pathlib import Path
from typing import Any

import yaml

from hierspark.cli.parser import step_flags
from hierspark.errors import InputError
from hierspark.options.base import specs
from hierspark.options.jobs import JOBS, STEPS, EvaluateJob, Job, RunJob, SessionOptions


def configure(name: str, flags: dict[str, Any]) -> SessionOptions:
    """The job `name`. A flag wins over the job's section, and that over the file's top level."""
    flags = dict(flags)
    path = flags.pop("config", None)
    top = _read(path) if path else {}
    if JOBS[name] is not RunJob:
        section = _pop_section(top, name)
        others = {_key(job) for job in JOBS}
        top = {
            key: value
            for key, value in top.items()
            if not (key in others and isinstance(value, dict))
        }
        return JOBS[name].of(top | section | flags)

    sections = {step: _pop_section(top, step.name) for step in STEPS}
    for_steps = step_flags()
    steps = {
        step.name: _handed_to(step, top)
        | {key: value for key, value in section.items() if key not in flags}
        | _handed_to(step, flags)
        for step, section in sections.items()
    }
    own = {key: value for key, value in (top | flags).items() if key not in for_steps}
    if "steps" in own:
        raise InputError("Unknown option 'steps'. Put each step's section at the top level.")
    return RunJob.of(own | {"steps": steps})


def _handed_to(step: type[Job], values: dict[str, Any]) -> dict[str, Any]:
    """The part of a run's own `values` that is for `step`."""
    names = step_flags().keys() & specs(step).keys()
    if step is EvaluateJob:
        names -= {"estimator", "permutations"}  # outside its section, these are the cost matrix's
    return {name: values[name] for name in names & values.keys()}


class _TextLoader(yaml.SafeLoader):
    """Leaves numbers and dates as written, so that ``007`` and ``2026-01-31`` stay text."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [
            (tag, pattern) for tag, pattern in resolvers if tag.endswith(("bool", "null", "merge"))
        ]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def _read(path: str) -> dict[str, Any]:
    try:
        return _section(yaml.load(Path(path).read_bytes(), _TextLoader), path)
    except OSError as error:
        raise InputError(
            f"Cannot read --config {path}: {error.strerror}. Check the path."
        ) from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"--config {path} is not valid UTF-8 YAML: {error}") from None


def _pop_section(top: dict[str, Any], name: str) -> dict[str, Any]:
    return _section(top.pop(_key(name), None), f"the section {name!r}")


def _section(content: object, name: str) -> dict[str, Any]:
    if content is None:
        return {}
    if not isinstance(content, dict):
        raise InputError(f"In --config, {name} must hold lines of the form 'flag: value'.")
    return {_key(str(key)): value for key, value in content.items()}


def _key(name: str) -> str:
    return name.lstrip("-").replace("-", "_")
