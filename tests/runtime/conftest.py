import shutil
from pathlib import Path

import pytest

import porter.runtime


@pytest.fixture(scope="session")
def lent(tmp_path_factory):
    """The variables under which a child process can import `porter_runtime`."""
    folder = tmp_path_factory.mktemp("lent")
    shutil.copytree(Path(porter.runtime.__file__).parent, folder / "porter_runtime")
    return {"PYTHONPATH": str(folder), "PYTHONDONTWRITEBYTECODE": ""}
