"""The two example offices, and the conversations that the demo plays in them."""

from dataclasses import dataclass

from repasse.v1.router_pb2 import Sender

from ..client.files.examples import example_path
from .source import Source


@dataclass(frozen=True)
class Visitor:
    name: str
    address: str
    messages: tuple[str, ...]

    @property
    def sender(self) -> Sender:
        return Sender(address=self.address, name=self.name)


@dataclass(frozen=True)
class Office:
    workspace: str
    title: str
    lesson: str
    lead: Visitor

    def source(self, model: str | None) -> Source:
        source = Source(example_path(self.workspace), model)
        source.check()
        return source


OFFICES = (
    Office(
        "serafim",
        "Advocacia Serafim: routing by stage",
        "Sofia qualifies the lead and moves the deal. The stage, not a model, then makes Aurora answer.",
        Visitor(
            "Marina",
            "5531900000001",
            (
                "Oi! Fui demitida e a empresa não pagou a minha rescisão.",
                "Saí no mês passado e não tenho advogado.",
                "Podemos, sim. Quanto custa?",
                "Aceito! Sou Marina Duarte Lopes, CPF 123 456 789 09.",
            ),
        ),
    ),
    Office(
        "pacheco",
        "Advocacia Pacheco: routing by subject",
        "The specialist changes with the subject. The orchestrator never speaks, and the contact sees only Ana.",
        Visitor(
            "Neide",
            "5531900000006",
            (
                "Boa tarde! Vocês podem me ajudar?",
                "Minha mãe tem 68 anos e nunca contribuiu. Ela pode pedir o BPC?",
                "A renda lá é de uns 600 reais, para três pessoas.",
                "Outra coisa: meu marido faleceu em março. Eu tenho algum direito?",
            ),
        ),
    ),
)
