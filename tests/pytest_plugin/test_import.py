import tomllib

from tests.support import ROOT


def test_the_entry_point_gives_the_fixture_and_imports_nothing_heavy(pytester, monkeypatch):
    # The metadata that an install would write, so that this also holds for a bare checkout.
    points = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]["pytest11"]
    metadata = pytester.mkdir("armsim-0.dist-info")
    (metadata / "METADATA").write_text("Name: armsim\nVersion: 0\n")
    (metadata / "entry_points.txt").write_text(f"[pytest11]\narmsim = {points['armsim']}\n")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", raising=False)
    pytester.makepyfile("""
        import sys

        def test_light(request):
            loaded = {name for name in sys.modules if name.startswith(("armsim.", "numpy", "unicorn"))}
            assert loaded == {"armsim.errors", "armsim.version", "armsim.pytest_plugin"}
            assert request.getfixturevalue("arm").core == "cortex-a76"
    """)
    pytester.runpytest_subprocess().assert_outcomes(passed=1)
