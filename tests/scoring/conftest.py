from tests.people import model, people, quick  # noqa: F401
