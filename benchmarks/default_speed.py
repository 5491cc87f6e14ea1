"""The time of the `train` job with its defaults, against `--node-text none` and an older checkout.

Each checkout runs in a process of its own, with a warm Spark, and the systems take turns.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path

from corpora import CORPORA, Corpus
from harness import add_selection, medians, print_table, selected

HERE = Path(__file__).resolve().parents[1]
REFERENCE = "defaults"
_DONE = "the job has finished"
# This imports the checkout's own harness, which knows where that version keeps its modules.
_SERVE = f"""
import json, sys
from harness import job, workspace

with workspace():
    for line in sys.stdin:
        job("train", **json.loads(line))
        print({_DONE!r}, flush=True)
"""


@contextmanager
def trainer(checkout: Path) -> Iterator[Callable[[dict[str, object]], None]]:
    """A function that runs `train` with some flags, on the code of a checkout."""
    paths = filter(None, [str(checkout), os.environ.get("PYTHONPATH")])
    with subprocess.Popen(
        [sys.executable, "-c", _SERVE],
        cwd=checkout / "benchmarks",
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def train(flags: dict[str, object]) -> None:
            print(json.dumps(flags, default=str), file=process.stdin, flush=True)
            if not any(_DONE in line for line in process.stdout):
                sys.exit(f"Training failed in {checkout}.")

        yield train


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", nargs="+", default=CORPORA)
    parser.add_argument("--older", type=Path, metavar="DIR", help="a checkout to compare with")
    parser.add_argument("--repeats", type=int, default=3, help="after one warm-up")
    add_selection(parser)
    arguments = parser.parse_args()
    systems = {REFERENCE: (HERE, {}), "no node text": (HERE, {"node_text": "none"})}
    if arguments.older:
        if not (arguments.older / "benchmarks/harness.py").exists():
            parser.error(f"--older {arguments.older} is not a checkout of hierspark")
        systems["older checkout"] = arguments.older.resolve(), {}
    chosen = selected(systems, arguments)

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        start = cache(lambda checkout: stack.enter_context(trainer(checkout)))
        for corpus in arguments.corpus:
            given, works = Corpus.read(corpus).flags | {"overwrite": True}, {}
            for number, name in enumerate(chosen):
                checkout, flags = systems[name]
                output = {"output": folder / f"model-{number}"}
                works[name] = partial(start(checkout), given | flags | output)
            taken = medians(works, arguments.repeats)
            rows = (
                [name, time, taken[REFERENCE] / time if REFERENCE in taken else ""]
                for name, time in taken.items()
            )
            print_table([corpus, "seconds", "defaults, as a multiple of it"], rows)


if __name__ == "__main__":
    main()
