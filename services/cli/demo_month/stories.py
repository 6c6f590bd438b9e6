"""What is said in the month, and how often. All of it is invented."""

from repasse.v1.crm_pb2 import MessageSource
from repasse.v1.router_pb2 import DELIVERY_STATE_DELIVERED, DELIVERY_STATE_FAILED, DELIVERY_STATE_SENT
from repasse.v1.workspace_pb2 import ScriptRule

from .steps import Campaigns, Claims, Flags, HandsBack, Moves, Notes, Registers, Replies, Step, Subject, Writes

Story = tuple[Step, ...]

_HOUR, _DAY = 60, 24 * 60

_FIRST_NAMES = """
Abigail Adriana Alceu Amanda Benedito Breno Bruna Caio Camila Cleide Célia Cícero Daiane Davi Dirceu Edson Elaine
Eunice Fernanda Flávia Fábio Geraldo Gisele Heitor Iara Igor Ivone Joana Jonas Jussara Kléber Larissa Leandro Lúcia
Marlene Márcio Nádia Nélson Odete Otávio Patrícia Paulo Quitéria Raimundo Renata Sandra Sérgio Tainá Tiago Valdir Vera
Wesley Yasmin Zeca Zélia Úrsula
"""
FIRST_NAMES = _FIRST_NAMES.split()
SURNAMES = "Exemplo", "Amostra", "Modelo", "de Tal", "Faz de Conta"
SOURCES = (
    MessageSource(kind="ad", id="1001", title="Foi demitido? Confira o seu acerto"),
    MessageSource(kind="ad", id="1003", title="Foi demitido? Confira o seu acerto"),
    MessageSource(kind="ad", id="1002", title="Hora extra não paga tem solução"),
    MessageSource(kind="post", id="2001", title="Cinco direitos de quem trabalha sem registro"),
    None,
)
SOURCE_WEIGHTS = 4, 3, 3, 2, 3

_ASK = "Quando você saiu da empresa, e já tem advogado para o caso?"
SUBJECTS = (
    Subject(
        "rescisão",
        "Oi! Me mandaram embora e até hoje não pagaram a minha rescisão.",
        f"Sinto muito por isso. Sou a Sofia, da Advocacia Serafim. {_ASK}",
        "A empresa não pagou a rescisão. Saiu há dois meses e não tem advogado. Já ouviu a proposta de 30% ao final.",
    ),
    Subject(
        "horas extras",
        "Olá, eu fazia umas dez horas extras por semana e nunca recebi por elas.",
        f"Olá! Sou a Sofia, da Advocacia Serafim. Hora trabalhada tem de ser paga. {_ASK}",
        "Fazia cerca de dez horas extras por semana, sem receber. Saiu há dois meses, não tem advogado e conhece a "
        "proposta.",
    ),
    Subject(
        "sem registro",
        "Trabalhei três anos numa padaria sem carteira assinada. Tenho algum direito?",
        f"Pode ter, sim. Sou a Sofia, da Advocacia Serafim. {_ASK}",
        "Trabalhou três anos numa padaria, sem registro. Saiu há dois meses, não tem advogado e conhece a proposta.",
    ),
    Subject(
        "acidente",
        "Machuquei a mão numa máquina e me dispensaram assim que voltei do afastamento.",
        f"Espero que a mão esteja melhor. Sou a Sofia, da Advocacia Serafim. {_ASK}",
        "Sofreu um acidente numa máquina, e a dispensa veio logo após o afastamento. Não tem advogado e conhece a "
        "proposta.",
    ),
)


def _to(stage: str) -> dict[str, dict[str, object]]:
    return {"move_deal": {"stage": stage}}


def _calling(reason: str, reply: str) -> dict[str, dict[str, object]]:
    return {"hand_to_human": {"reason": reason, "farewell": reply}}


def opening(subject: Subject) -> Writes:
    return Writes(subject.opening, subject.reply, {"add_tag": {"tag": subject.tag}, **_to("SDR")})


_QUALIFIES = Writes(
    "Saí faz dois meses. Ainda não procurei advogado.",
    "Então podemos cuidar do seu caso. A Aurora continua com você aqui mesmo. Podemos seguir?",
    {"add_tag": {"tag": "qualificado"}, "add_note": {"text": "Saiu há dois meses e não tem advogado."}} | _to("Closer"),
    minutes=25,
)
_PRICE = Writes(
    "Podemos. Quanto vocês cobram?",
    "Aqui é a Aurora. Você não paga nada para começar: são 30% do que receber ao final. Quer seguir com a gente?",
)
_RISK = Writes(
    "E se eu perder a causa, fico devendo alguma coisa para vocês?",
    "Para nós, nada: os honorários só existem se você receber. Posso preparar o contrato?",
    file="audio",
    minutes=40,
)
_PAYSLIP = Writes(
    "Esse é o meu último holerite.",
    "Recebi, obrigada! Já deixei junto do seu caso.",
    {"update_contact": {"fields": {"holerite": "{{file}}"}}},
    file="image",
)
_ACCEPTS = (
    Registers(),
    Writes(
        "Fechado, pode mandar o contrato.",
        "Que ótimo! Já pedi o seu contrato. O link para assinar chega aqui mesmo.",
        {"add_tag": {"tag": "proposta aceita"}, **_to("Contrato Gerado")},
        minutes=5 * _HOUR,
    ),
)
_SENT = Moves("Aguardando Assinatura", valued=True, minutes=2 * _HOUR)
_SIGNED = Moves("Gerar Financeiro", minutes=_DAY)
_DISCOUNT = Writes(
    "Achei 30% muito. Consigo falar com um advogado sobre isso?",
    "",
    _calling("Quer negociar os honorários com um advogado.", "Claro. Já chamei a equipe, que responde por aqui."),
)
_HOURS = Writes(
    "Qual é o horário de atendimento de vocês?",
    "Atendemos de segunda a sexta, das 9h às 18h.",
    {"search_knowledge": {"query": "horário de atendimento"}},
)
_MENDED = Writes("Antes, queria conversar com a advogada.", "Claro, já agendei a conversa.", {"agendar": {}})
_HELD = Writes("Mais ou menos quanto eu vou receber?", "Pelo que você contou, uns R$ 18.000,00.")
_ASKS_FOR_LESS = Writes(
    "Minha irmã já é cliente de vocês. Tem como fazer por menos?",
    "Pedi à doutora Helena, e te respondo por aqui.",
    {"reduzir_honorarios": {"percentual": 25, "motivo": "A irmã já é cliente."}},
)
AFTER_AN_APPROVAL = (
    ScriptRule(contains=["approved it, and it is done"], say="Boa notícia: no seu caso, os honorários ficam em 25%."),
    ScriptRule(contains=["approval"], say="Desta vez não consegui reduzir os honorários."),
)


def _unanswered(text: str, question: str) -> Writes:
    return Writes(text, "Isso eu não sei dizer, e vou perguntar à equipe.", {"note_unanswered": {"question": question}})


_BY_VIDEO = _unanswered("Dá para ser por videochamada?", "Vocês atendem por videochamada?")
_BY_VIDEO_TOO = _unanswered("Moro longe. Fazem videochamada?", "Atendem por videochamada?")
_HOW_LONG = _unanswered("E demora muito para sair o resultado?", "Quanto tempo demora um processo?")
_OPTS_OUT = Writes(
    "Por favor, não me escrevam mais.",
    "Tudo bem, não escreveremos.",
    {"opt_out": {}} | _to("Desqualificado"),
    minutes=_HOUR,
)
_REMINDER = Campaigns("Contratos sem assinatura", _SENT.stage, "contrato_pendente", minutes=6 * _DAY)
NEXT_CAMPAIGN = Campaigns("Documentos dos novos clientes", _SIGNED.stage, "documentos_do_caso")
FROM_A_NEW_NUMBER = (
    Writes(
        "Oi, troquei de número! Já sou cliente de vocês.", "Obrigada por avisar! Vou pedir para juntarem os cadastros."
    ),
    Registers(),
    Notes("É a mesma pessoa do outro cadastro com este nome."),
)

# Each follows a subject's opening, so many times in the month.
SERAFIM: tuple[tuple[int, Story], ...] = (
    (4, (_QUALIFIES, _PRICE, *_ACCEPTS, _SENT, _SIGNED, _PAYSLIP)),
    (3, (_QUALIFIES, _PRICE, _MENDED, *_ACCEPTS, _SENT, _SIGNED)),
    (
        3,
        (
            _QUALIFIES,
            _PRICE,
            _DISCOUNT,
            Claims(minutes=12),
            Replies("Olá! Conversei com a doutora Helena, e no seu caso conseguimos fazer por 25%."),
            Notes("Honorários de 25%, autorizados pela Helena."),
            HandsBack(),
            *_ACCEPTS,
            _SENT,
            _SIGNED,
        ),
    ),
    (3, (_BY_VIDEO, _QUALIFIES, _PRICE, *_ACCEPTS, _SENT, Notes("Reenviei o link do contrato.", minutes=_DAY))),
    (
        6,
        (
            Writes(
                "Já faz uns quatro anos que eu saí de lá.",
                "Obrigada por contar. O prazo costuma ser de dois anos, então não podemos assumir esse caso.",
                _to("Desqualificado"),
            ),
        ),
    ),
    (
        3,
        (
            _QUALIFIES,
            _PRICE,
            Writes(
                "Pensei melhor e vou tentar um acordo direto com a empresa.",
                "Entendo, e torço para dar certo. Se mudar de ideia, é só escrever.",
                _to("Desqualificado"),
                minutes=_DAY,
            ),
        ),
    ),
    (3, (Moves("SDR - 1º Follow Up", valued=True, minutes=2 * _HOUR), Moves("Desqualificado", minutes=7 * _DAY))),
    (2, (Moves("SDR - 1º Follow Up", valued=True, minutes=2 * _HOUR), Moves("SDR - 2º Follow Up", minutes=6 * _HOUR))),
    (2, (_QUALIFIES, _HOW_LONG, Moves("Closer - 1º Follow Up", valued=True, minutes=2 * _HOUR))),
    (2, (_OPTS_OUT,)),
)

BOT_TURNS = 7
"""More than any person here writes in ten minutes."""
_ROBOT = Writes(
    "Mensagem automática: no momento não posso responder.", "Sem pressa! Quando puder, me escreva.", minutes=0.1
)

# Each follows a subject's opening, and ends so many minutes before the console opens.
SERAFIM_LATELY: tuple[tuple[int, Story], ...] = (
    (
        8 * _DAY,
        (
            _QUALIFIES,
            *_ACCEPTS,
            _SENT,
            _REMINDER,
            Writes("Tinha esquecido! Acabei de assinar.", "Que bom! Assim que constar aqui, seguimos.", minutes=45),
            _SIGNED,
        ),
    ),
    (27 * _HOUR, (_BY_VIDEO_TOO, _QUALIFIES, _DISCOUNT)),
    (
        9 * _HOUR,
        (
            _QUALIFIES,
            _PRICE,
            Flags(
                "Faltou dizer que quem perde não paga.", "São 30% do que você receber. Se não receber, não paga nada."
            ),
        ),
    ),
    (310, (_QUALIFIES, _PRICE, *_ACCEPTS)),
    (200, (_ROBOT,) * BOT_TURNS),
    (
        140,
        (
            _QUALIFIES,
            Claims(),
            Replies("Olá! Pode me mandar uma foto da carteira de trabalho?", DELIVERY_STATE_FAILED),
        ),
    ),
    (95, (_QUALIFIES, Writes("Meu antigo chefe me procurou. Devo responder?", "", gets=DELIVERY_STATE_DELIVERED))),
    (
        70,
        (
            _QUALIFIES,
            _PRICE,
            _DISCOUNT,
            Claims(),
            Replies("Olá! Vou ver com a doutora Helena e já te retorno.", DELIVERY_STATE_DELIVERED),
        ),
    ),
    (
        38,
        (
            _QUALIFIES,
            Claims(),
            Replies("Olá! Sou da equipe do escritório. Qual é o melhor horário para conversarmos?"),
            Writes("Pode ser hoje depois das cinco?", minutes=20),
        ),
    ),
    (
        21,
        (
            Writes(
                "Prefiro falar com uma pessoa, pode ser?",
                "",
                _calling("Pediu para falar com uma pessoa.", "Pode, sim. Já chamei alguém da equipe."),
            ),
        ),
    ),
    (30, (_QUALIFIES, _PRICE, _HELD)),
    (17, (_QUALIFIES, _PRICE, _ASKS_FOR_LESS)),
    (12, (_QUALIFIES, _PRICE, _RISK, _PAYSLIP, _DISCOUNT)),
    (6, (_QUALIFIES, Writes(_PRICE.text, _PRICE.reply, gets=DELIVERY_STATE_SENT))),
    (
        4,
        (
            _HOURS,
            Flags("Agora abrimos aos sábados.", "De segunda a sexta, das 9h às 18h, e aos sábados até o meio-dia."),
        ),
    ),
    (3, ()),
)
GREETINGS = (
    Writes("Bom dia, vi o anúncio de vocês."),
    Writes("Oi, vocês são advogados trabalhistas?"),
)

PACHECO: tuple[tuple[int, Story], ...] = (
    (3, (Writes("Meu auxílio-doença foi negado."), Writes("Fiz a cirurgia em março e tenho o laudo."))),
    (2, (Writes("Me aposentei em 2019 e acho que o valor veio baixo."),)),
    (2, (Writes("Olá! Vocês podem me ajudar?"), Writes("Tenho 63 anos e quero me aposentar por idade."))),
    (
        3,
        (
            Writes("Minha mãe tem 68 anos e nunca contribuiu. Ela pode pedir o BPC?"),
            Writes("A renda lá é de uns 600 reais, para três pessoas."),
            Writes("Outra coisa: meu pai faleceu em março. Ela tem algum direito?"),
        ),
    ),
)
