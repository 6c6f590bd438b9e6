"""Every text in the source has its Portuguese."""

import pytest
from babel.messages import Message

from repasse.translation import _, ngettext, speaking
from tests.translation.messages import faults, in_catalogues, in_source


def test_the_catalogues_agree_with_the_source():
    assert list(faults(in_source(), in_catalogues())) == []


@pytest.mark.parametrize(
    ("message", "fault"),
    [
        (Message("Bye", "Tchau"), "is unused"),
        (Message("Hi %(name)s", ""), "is not translated"),
        (Message("Hi %(name)s", "Oi %(name)s", flags=["fuzzy"]), "is not translated"),
        (Message("Hi %(name)s", "Oi %(nome)s"), "other blanks"),
        (Message("Hi %(name)s", "Oi %(name)s, 10%"), "stray %"),
        (Message("Hi %(name)s", "Olá %(name)s"), "another translation"),
    ],
)
def test_each_fault_of_a_catalogue_is_found(message, fault):
    key = (None, "Hi %(name)s")
    catalogues = {"a": {key: Message(key[1], "Oi %(name)s")}, "b": {(None, message.id): message}}
    assert fault in list(faults({"a": {key}, "b": {key}}, catalogues))[-1]


def test_a_text_is_in_the_language_spoken_with_its_count_written_that_way():
    def deals(count):
        return ngettext("%(num)s deal", "%(num)s deals", count)

    with speaking("pt-BR"):
        assert [_("Sign in"), deals(0), deals(1), deals(1200)] == [
            "Entrar",
            "0 negócios",
            "1 negócio",
            "1.200 negócios",
        ]
    assert [_("Sign in"), deals(1), deals(1200)] == ["Sign in", "1 deal", "1,200 deals"]
