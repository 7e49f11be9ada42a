import os

from armsim import disk_cache
from armsim.disk_cache import DiskCache, digest


def test_a_full_cache_drops_what_was_used_longest_ago_and_no_file_of_the_user(tmp_path, monkeypatch):
    monkeypatch.setenv("ARMSIM_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(disk_cache, "MAX_BYTES", 1 << 20)
    folder, cache = tmp_path / "things", DiskCache("things")
    folder.mkdir()
    (folder / "notes.txt").write_text("mine")
    os.utime(folder / "notes.txt", (0, 0))
    keys = [digest([bytes([n])]) for n in range(60)]
    for age, key in enumerate(keys):
        cache.store(key, bytes(50_000))
        os.utime(folder / key, (age, age))
        assert cache.load(keys[0])
        assert sum(path.stat().st_size for path in folder.iterdir()) <= 1 << 20
    assert cache.load(keys[-1]) and cache.load(keys[1]) is None and (folder / "notes.txt").exists()
