import pickle

from tcdetect import InputError
from tcdetect.cli.console import with_flags
from tcdetect.wording import Message

MARKED = "Give ⟦units=J m-2⟧, or check ⟦best_years⟧."


def test_each_interface_spells_an_errors_options():
    error = pickle.loads(pickle.dumps(InputError(MARKED)))
    assert error.options == ["units", "best_years"]
    assert str(error) == "Give units='J m-2', or check `best_years`."
    assert with_flags(error.marked) == "Give --units 'J m-2', or check --best-years."


def test_a_message_is_plain_text_that_keeps_its_marks():
    message = pickle.loads(pickle.dumps(Message(MARKED)))
    assert (message, message.marked) == (str(InputError(MARKED)), MARKED)
