import tomllib

import pytest

from benchmarks.host import ROOT
from hotlap.cluster import protocol

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES = set(PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]) - {"deploy"}


@pytest.mark.parametrize("package", sorted(PACKAGES))
def test_machines_differ_by_any_source_file_but_not_by_line_ends(tmp_path, monkeypatch, package):
    monkeypatch.setattr(protocol, "_SOURCE_FOLDER", tmp_path)
    (tmp_path / package).mkdir()

    def version_with(name, source):
        (tmp_path / package / name).write_bytes(source)
        found = protocol.versions()["Hotlap"]
        (tmp_path / package / name).unlink()
        return found

    first = version_with("a.py", b"x = 1\n")
    assert version_with("a.py", b"x = 1\r\n") == first
    assert version_with("a.py", b"x = 2\n") != first
    assert version_with("b.py", b"x = 1\n") != first
