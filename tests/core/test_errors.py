import pickle

from farmetric._core.errors import InputError, Option, message_of


def test_an_error_reads_as_plain_text_and_keeps_its_options():
    error = pickle.loads(pickle.dumps(InputError("Choose another with ", Option("sheet"), ".")))
    # Serialisers such as that of pytest-xdist refuse a subclass of str.
    assert type(str(error)) is str
    assert str(error) == "Choose another with --sheet."
    assert message_of(error).options == ["sheet"]
    assert message_of(ValueError("plain")) == "plain"
