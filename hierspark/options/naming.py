"""Naming options in messages as the caller does: `--text-col`, `text_col` or `textCol`.

Every message is written once, with flags. A public function or MLlib method runs inside
`python_names` or `mllib_names`, which rewrite the flags in its errors and warnings.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial

from hierspark.errors import HiersparkError, flag_renamer
from hierspark.options.base import specs
from hierspark.options.jobs import JOBS
from hierspark.options.training import BUILT_IN_BASES

# A flag, and the word after it, which may be one of its choices.
_FLAG = re.compile(r"(?<![\w/'\"-])--(?P<name>[a-z]+(?:-[a-z]+)*)(?: (?P<word>\w[\w-]*))?")


def camel_case(name: str) -> str:
    """Return MLlib's spelling of an option: `textCol` for `text_col`."""
    first, *others = name.split("_")
    return first + "".join(map(str.title, others))


@contextmanager
def python_names(**renamed: str) -> Iterator[None]:
    """Name options as keyword arguments in messages. Use as a decorator or in `with`.

    Parameters
    ----------
    **renamed
        The argument that stands for an option, where it has another name: `input="df"`.
    """
    with _naming(str, renamed):
        yield


@contextmanager
def mllib_names(**renamed: str) -> Iterator[None]:
    """Name options as Params in messages. Otherwise the same as `python_names`."""
    with _naming(camel_case, renamed):
        yield


@contextmanager
def _naming(spell: Callable[[str], str], renamed: Mapping[str, str]) -> Iterator[None]:
    # Where one public function calls another, the user called the outer one.
    rename = flag_renamer.get(partial(_rename_flags, spell, renamed))
    token = flag_renamer.set(rename)
    try:
        yield
    except HiersparkError as error:  # one that another thread raised still has its flags
        error.args = tuple(rename(arg) if isinstance(arg, str) else arg for arg in error.args)
        raise
    finally:
        flag_renamer.reset(token)


def _rename_flags(spell: Callable[[str], str], renamed: Mapping[str, str], message: str) -> str:
    def rename(flag: re.Match[str]) -> str:
        name, word = flag["name"].replace("-", "_"), flag["word"]
        if name not in _choices():  # a flag of another program, such as spark-submit
            return flag[0]
        argument = renamed.get(name) or spell(name)
        if word in _choices()[name]:
            return f'`{argument}="{word}"`'
        return f"`{argument}` {word}" if word else f"`{argument}`"

    return _FLAG.sub(rename, message)


@cache
def _choices() -> dict[str, set[str]]:
    """Map every option of every job to the words that it takes as values."""
    choices: dict[str, set[str]] = {"base": set(BUILT_IN_BASES), "marginals": {"self"}}
    for job in JOBS.values():
        for name, spec in specs(job).items():
            choices.setdefault(name, set()).update(
                spec.kind if isinstance(spec.kind, tuple) else ()
            )
    return choices
