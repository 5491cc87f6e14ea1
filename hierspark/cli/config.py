"""Building a job's options from its flags and its `--config` file.

The file is YAML. Its top level holds flags, and may hold a *section* of flags for each job:

    taxonomy: tree.csv
    train:
      text-col: title

The command line wins over a section, and a section wins over the top level.
"""

from pathlib import Path
from typing import Any

import yaml

from hierspark.cli.parser import step_flags
from hierspark.errors import InputError
from hierspark.options.base import specs
from hierspark.options.jobs import JOBS, STEPS, EvaluateJob, RunJob, SessionOptions

_TEXT_OPTIONS = {
    name for job in JOBS.values() for name, spec in specs(job).items() if spec.kind is str
}


def configure(name: str, flags: dict[str, Any]) -> SessionOptions:
    """Build the options of the job `name`, from `flags` and the file in `flags["config"]`."""
    flags = dict(flags)
    path = flags.pop("config", None)
    config = _read_config(path) if path else {}
    if JOBS[name] is RunJob:
        return _configure_run(config, flags)
    # Not every key with a job's name is a section: `taxonomy: tree.csv` is an option.
    job_keys = {_option_name(job) for job in JOBS} & config.keys()
    sections = {key: config.pop(key) for key in job_keys if isinstance(config[key], dict | None)}
    return JOBS[name].of(config | _pop_section(sections, name) | flags)


def _configure_run(config: dict[str, Any], flags: dict[str, Any]) -> RunJob:
    """Build the options of `run`, giving each step its section and the flags that it has."""
    step_options = step_flags().keys()
    run_flags = flags.keys() - step_options
    steps = {}
    for step in STEPS:
        accepted = step_options & specs(step)
        if step is EvaluateJob:  # outside its section, these are meant for the costs and the model
            accepted -= {"estimator", "permutations", "text_col"}
        else:
            accepted -= {"mlflow_experiment"}  # a run logs only its evaluation
        section = _pop_section(config, step.name)
        steps[step.name] = (
            {key: value for key, value in config.items() if key in accepted}
            # The steps inherit the run's own flags, which a section must not override.
            | {key: value for key, value in section.items() if key not in run_flags}
            | {key: value for key, value in flags.items() if key in accepted}
        )
    run_values = {key: value for key, value in (config | flags).items() if key not in step_options}
    if "steps" in run_values:
        raise InputError("Unknown option 'steps'. Put each step's section at the top level.")
    return RunJob.of(run_values | {"steps": steps})


class _TextLoader(yaml.SafeLoader):
    """A loader that leaves numbers and dates as text, so `007` and `2026-01-31` stay as written."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first_character: [
            (tag, pattern) for tag, pattern in resolvers if tag.endswith(("bool", "null", "merge"))
        ]
        for first_character, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Keep words such as `no` and `NULL` as text, where the option takes them as such."""
        for key, value in node.value:
            name = _option_name(str(key.value))
            for item in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                is_null_word = item.tag.endswith(":null") and item.value not in ("", "~")
                if (item.tag.endswith(":bool") and name in _TEXT_OPTIONS) or (
                    is_null_word and name == "taxonomy_null"
                ):
                    item.tag = self.DEFAULT_SCALAR_TAG
        return super().construct_mapping(node, deep)


def _read_config(path: str) -> dict[str, Any]:
    try:
        return _as_options(yaml.load(Path(path).read_bytes(), _TextLoader), path)
    except OSError as error:
        raise InputError(
            f"Cannot read --config {path}: {error.strerror}. Check the path."
        ) from error
    except yaml.MarkedYAMLError as error:  # its full text quotes the file, which may hold secrets
        line = f", at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"--config {path} is not valid UTF-8 YAML{line}: {error.problem}"
        ) from error
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"--config {path} is not valid UTF-8 YAML: {error}") from error


def _pop_section(config: dict[str, Any], job: str) -> dict[str, Any]:
    return _as_options(config.pop(_option_name(job), None), f"the section {job!r}")


def _as_options(content: object, description: str) -> dict[str, Any]:
    """Check that a file or section holds a mapping, and key it by the names of the options."""
    if content is None:
        return {}
    if not isinstance(content, dict):
        raise InputError(f"In --config, {description} must hold lines of the form 'flag: value'.")
    return {_option_name(str(key)): value for key, value in content.items()}


def _option_name(key: str) -> str:
    """Turn `--text-col` or `text-col` into `text_col`."""
    return key.lstrip("-").replace("-", "_")
