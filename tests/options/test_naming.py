"""Messages name an option as its caller does."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from hierspark import HiersparkWarning, InputError
from hierspark.options.naming import mllib_names, python_names


@pytest.mark.parametrize(
    ("written", "in_python", "in_mllib"),
    [
        ("Give --text-col or --c.", "Give `text_col` or `c`.", "Give `textCol` or `c`."),
        ("Use --on-invalid skip.", 'Use `on_invalid="skip"`.', 'Use `onInvalid="skip"`.'),
        ("--learner cost-svm has", '`learner="cost-svm"` has', '`learner="cost-svm"` has'),
        ("--top-k --min-mass", "`top_k` `min_mass`", "`topK` `minMass`"),
        ("Check --input first", "Check `df` first", "Check `dataset` first"),
        *[(text,) * 3 for text in ["Use --py-files x", "the label '--seed'", "a--seed", "/--seed"]],
    ],
)
def test_flags_become_the_callers_names(written, in_python, in_mllib):
    with python_names(input="df"):
        assert str(InputError(written)) == in_python
    with mllib_names(input="dataset"):
        assert str(InputError(written)) == in_mllib
    assert str(InputError(written)) == written


def test_warnings_are_renamed():
    with pytest.warns(HiersparkWarning, match="Set `task_memory`"), python_names():
        warnings.warn("Set --task-memory.", HiersparkWarning, stacklevel=1)


def test_the_outer_caller_names_the_options():
    with mllib_names(), python_names():
        assert str(InputError("--text-col")) == "`textCol`"


def test_an_error_from_another_thread_is_renamed():
    def refuse():
        raise InputError("Drop --text-col.")

    with (
        pytest.raises(InputError, match="`text_col`"),
        python_names(),
        ThreadPoolExecutor() as pool,
    ):
        pool.submit(refuse).result()
