from tests.verify.conftest import sandbox, scratch  # noqa: F401
