import pytest

import porter


@pytest.fixture(scope="session")
def lent(tmp_path_factory):
    """The variables under which a child process can import `porter_runtime`."""
    folder = tmp_path_factory.mktemp("lent")
    porter.copy_runtime(folder)
    return {"PYTHONPATH": str(folder), "PYTHONDONTWRITEBYTECODE": ""}
