import io
import logging
import sys
import time

import pytest

from hierspark.report import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.delenv("TERM", raising=False)
    for name in ("_BAR_AFTER_SECONDS", "_BAR_EVERY_SECONDS", "_LINE_EVERY_SECONDS"):
        monkeypatch.setattr(progress, name, 0.01)


def wait_for(text, read):
    deadline = time.monotonic() + 60
    while text not in read() and time.monotonic() < deadline:
        time.sleep(0.02)
    return read()


def test_a_terminal_gets_a_bar_for_the_innermost_stage(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    with progress.stage("Outer", lambda: (0, 0)), progress.stage("Inner", lambda: (3, 8)):
        shown = wait_for("3/8 tasks", sys.stderr.getvalue)
    assert "\r    Inner" in shown
    assert "3/8 tasks" in shown
    assert "Outer" not in shown


@pytest.mark.portable
def test_a_log_gets_lines_that_count_sparks_tasks(spark, caplog, capsys, tmp_path):
    from hierspark.spark.runtime.cluster import Cluster

    seen = tmp_path / "seen"

    class Signal(logging.Handler):
        def emit(self, record):
            if "1 of 2 tasks" in record.getMessage():
                seen.touch()

    def second_waits(batches):
        deadline = time.monotonic() + 60
        for batch in batches:
            while batch[0][0].as_py() and not seen.exists() and time.monotonic() < deadline:
                time.sleep(0.02)
            yield batch

    progress.log.addHandler(handler := Signal())
    with caplog.at_level(logging.INFO, "hierspark"), Cluster(spark).stage("Waiting, patiently"):
        spark.range(2, numPartitions=2).mapInArrow(second_waits, "id long").collect()
    progress.log.removeHandler(handler)
    assert "Waiting, patiently: 1 of 2 tasks done" in caplog.text
    assert "\r" not in capsys.readouterr().err
