"""An editable install finds every file, and a wheel only those that pyproject.toml names.

`.ci/check-install` builds the wheel and uses it.
"""

import tomllib

from support import ROOT

SETUPTOOLS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
FOLDERS = {
    ".".join((name, *init.parent.relative_to(ROOT / top).parts)): init.parent
    for name, top in SETUPTOOLS["package-dir"].items()
    for init in (ROOT / top).rglob("__init__.py")
}


def test_every_file_reaches_the_wheel():
    patterns = ["*.py", *SETUPTOOLS["package-data"]["*"]]
    shipped = {path for folder in FOLDERS.values() for pattern in patterns for path in folder.glob(pattern)}
    present = {
        path
        for top in SETUPTOOLS["package-dir"].values()
        for path in (ROOT / top).rglob("[!.]*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert present - shipped == set()
