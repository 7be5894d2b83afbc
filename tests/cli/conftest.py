import csv
import io

import pytest

from fewpoints.cli import run


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capsys):
    """Run a command that should succeed, and give what it printed."""

    def command(*arguments):
        status, printed = run([*map(str, arguments)]), capsys.readouterr()
        assert status == 0, printed.err
        return printed

    return command


@pytest.fixture
def thinned(command):
    """The rows that `fewpoints thin` prints, sorted back into the input's order."""

    def origin(row):
        *_, file, number, _ = row.values()
        return file, int(number)

    def thinned(*flags):
        return sorted(csv.DictReader(io.StringIO(command("thin", "-q", *flags).out)), key=origin)

    return thinned


@pytest.fixture
def picks(thinned):
    """Their places in a single file, from 0."""
    return lambda *flags: [int(row["source_row"]) - 1 for row in thinned(*flags)]


@pytest.fixture
def refusal(capsys, tmp_path):
    """Run a command that should fail briefly and harm nothing, and give its message."""

    def refusal(*arguments):
        def files():
            return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

        before = files()
        assert run([*map(str, arguments)]) > 0
        out, err = capsys.readouterr()
        assert (out, files()) == ("", before)
        assert len(err.splitlines()) <= 2
        return err

    return refusal


@pytest.fixture(scope="module")
def scheduler():
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, processes=False, protocol="tcp", **options) as cluster:
        yield cluster.scheduler_address
