import os
import stat

import numpy as np
import pytest

from clinbayes._core import storage


def load_contents(path, kind="ebm"):
    return storage.load(path, kind, lambda header, arrays: (header, arrays["x"].tolist()))


@pytest.fixture
def path(tmp_path):
    storage.save(tmp_path / "fit", "ebm", {"name": "é"}, {"x": np.arange(3.0)})
    return tmp_path / "fit"


def test_corrupted_file_raises_or_loads_unchanged(path):
    original, expected = path.read_bytes(), load_contents(path)
    assert expected == ({"name": "é"}, [0, 1, 2])
    for offset in range(0, len(original), 3):
        flipped = original[:offset] + bytes([original[offset] ^ 0x55]) + original[offset + 1 :]
        for corrupted in (flipped, original[:offset]):
            path.write_bytes(corrupted)
            try:
                assert load_contents(path) == expected
            except ValueError as error:
                assert "is damaged" in str(error)


def test_load_rejects_newer_version_and_other_kind(path, monkeypatch):
    with pytest.raises(ValueError, match=r"Open it with ebm\.load"):
        load_contents(path, "tjm")
    monkeypatch.setattr(storage, "FORMAT_VERSION", 0)
    with pytest.raises(ValueError, match="Upgrade clinbayes"):
        load_contents(path)


def test_load_rejects_pickled_arrays(path):
    storage.save(path, "ebm", {}, {"x": np.array([{}], object)})
    with pytest.raises(ValueError, match="is damaged"):
        load_contents(path)


def test_failed_save_preserves_existing_file_and_removes_temporary_file(path, monkeypatch):
    def raise_disk_full(file, **arrays):
        file.write(b"half")
        raise OSError("no space left")

    original = path.read_bytes()
    monkeypatch.setattr(np, "savez", raise_disk_full)
    with pytest.raises(OSError, match="no space"):
        storage.save(path, "ebm", {}, {})
    assert path.read_bytes() == original and list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no POSIX modes")
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_save_preserves_mode_of_existing_file(path, mode, monkeypatch):
    write, modes = np.savez, []

    def record_mode(file, **arrays):
        modes.append(stat.S_IMODE(os.fstat(file.fileno()).st_mode))
        write(file, **arrays)

    path.chmod(mode)
    monkeypatch.setattr(np, "savez", record_mode)
    storage.save(path, "ebm", {}, {})
    assert modes == [mode] and stat.S_IMODE(path.stat().st_mode) == mode


@pytest.mark.skipif(os.name == "nt", reason="symbolic links need a privilege on Windows")
def test_save_writes_through_symbolic_link(path):
    link = path.with_name("link")
    link.symlink_to(path)
    storage.save(link, "ebm", {}, {"x": np.ones(1)})
    assert link.is_symlink() and load_contents(path) == ({}, [1])


@pytest.mark.parametrize("error", [AttributeError, KeyError, TypeError, ValueError])
def test_load_propagates_programming_errors(path, error):
    def build(header, arrays):
        raise error("a bug")

    with pytest.raises(error, match="a bug"):
        storage.load(path, "ebm", build)


def test_load_reports_missing_entry_as_damage(path):
    for build in (lambda header, _: header["absent"], lambda _, arrays: arrays["absent"]):
        with pytest.raises(ValueError, match="is damaged"):
            storage.load(path, "ebm", build)
