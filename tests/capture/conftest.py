from tests.support.fixtures import site  # noqa: F401
