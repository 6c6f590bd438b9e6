"""Contact lists as other programs export them, and numbers as people type them."""

import pytest

from repasse.client.contacts import NoPhoneColumn, Options, Unreadable, read_contacts
from repasse.team.typed_phones import NoPhone, phone_in
from repasse.v1.workspace_pb2 import WorkspaceFile
from tests.config.office_files import workbook

FILE = WorkspaceFile(default_region="BR", contact_fields=[{"key": "cpf", "type": "FIELD_TYPE_CPF"}, {"key": "alergia"}])
MOBILE, LANDLINE, EMAIL = "(31) 97777-0001", "(31) 3333-4444", "marta@example.com"


def read(content, **options):
    return read_contacts(content.encode() if isinstance(content, str) else content, FILE, Options(**options))


def card(version, *lines):
    return "\r\n".join(["BEGIN:VCARD", f"VERSION:{version}", *lines, "END:VCARD", ""])


EXPORTS = {
    "Google, old": "Name,Given Name,Additional Name,Family Name,Name Prefix,Group Membership,E-mail 1 - Type,"
    "E-mail 1 - Value,Phone 1 - Type,Phone 1 - Value,Phone 2 - Type,Phone 2 - Value,Organization 1 - Name\n"
    f"Marta Inês Lins,Marta,Inês,Lins,,* myContacts ::: vip,* Home,{EMAIL},Home,{LANDLINE},Mobile,{MOBILE},Loja",
    "Google": "First Name,Middle Name,Last Name,Phonetic First Name,Labels,E-mail 1 - Label,E-mail 1 - Value,"
    "Phone 1 - Label,Phone 1 - Value\n"
    f"Marta,Inês,Lins,,vip ::: * myContacts ::: * starred,*,{EMAIL} ::: {EMAIL},Mobile,{LANDLINE} ::: {MOBILE}",
    "Outlook": "Title,First Name,Middle Name,Last Name,Assistant's Phone,Business Fax,Business Phone,Home Phone 2,"
    "Mobile Phone,Categories,E-mail Address,E-mail Type,E-mail Display Name,E-mail 2 Address\n"
    f"Sra.,Marta,Inês,Lins,31 96666-0000,31 3333-0000,{LANDLINE},{MOBILE},,vip,,SMTP,Marta,{EMAIL}",
    "Outlook in Portuguese": '"Primeiro nome","Segundo nome","Sobrenome","Telefone do assistente",'
    '"Telefone Comercial","Telefone celular","Categorias","Endereço de email","Tipo de email"\n'
    f'"Marta","Inês","Lins","31 96666-0000","{LANDLINE}","{MOBILE}","vip","{EMAIL}","SMTP"',
    "HubSpot": "Record ID,First Name,Last Name,Email,Phone Number,Mobile Phone Number,Lifecycle Stage,Tags\n"
    f"1,Marta Inês,Lins,{EMAIL},{LANDLINE},{MOBILE},Lead,vip",
    "Pipedrive": "Person - Name,Person - First name,Person - Last name,Organization - Name,Person - Labels,"
    "Person - Email - Work,Person - Email - Home,Person - Phone - Work,Person - Phone - Mobile\n"
    f'Marta Inês Lins,Marta,Lins,Loja,vip,,{EMAIL},"{LANDLINE}, {MOBILE}",',
    "Pipedrive in Portuguese": "Pessoa - Nome;Pessoa - Etiqueta;Pessoa - E-mail - Trabalho;"
    f"Pessoa - Telefone - Trabalho;Pessoa - Telefone - Celular\nMarta Inês Lins;vip;{EMAIL};{LANDLINE};{MOBILE}",
    "a whole name beside the last": "Name,Family Name,Email,Tags,Phone\n"
    f"Marta Inês Lins,Lins,Marta <{EMAIL}>,vip,{LANDLINE} / 97777-0001",
    "vCard 2.1": card(
        "2.1",
        "N;CHARSET=UTF-8;ENCODING=QUOTED-PRINTABLE:Lins;Marta;In=C3=\r\n=AAs;;",
        *("PHOTO;ENCODING=BASE64;JPEG:AAA\r\n A\r\n", f"TEL;HOME:{LANDLINE}", f"TEL;CELL:{MOBILE}"),
        *(f"EMAIL;PREF:{EMAIL}", "CATEGORIES:vip"),
    ),
    "vCard 3": card(
        "3.0",
        *("FN:Marta In\r\n ês Lins", "N:Lins;Marta;;;", f"item1.EMAIL;type=INTERNET:{EMAIL}"),
        *(f"TEL;TYPE=HOME,VOICE:{LANDLINE}", "item2.TEL;waid=5531977770001:+55 31 7777-0001"),
        "CATEGORIES:myContacts,vip",
    ),
    "vCard 4": card(
        "4.0",
        *("FN:Marta Inês Lins", f"EMAIL:{EMAIL}", "CATEGORIES:vip", f"TEL;VALUE=uri:tel:{LANDLINE};ext=2"),
        'TEL;VALUE=uri;TYPE="voice,cell":tel:+55-31-97777-0001',
    ),
}


@pytest.mark.parametrize("program", EXPORTS)
def test_an_export_imports_as_it_comes_with_the_mobile_first(program):
    (line,) = read(EXPORTS[program]).lines
    assert (line.row.name, line.row.email, line.row.tags) == ("Marta Inês Lins", EMAIL, ["vip"])
    assert phone_in(line.row.address, "BR") == "+5531977770001"
    assert [(column, phone_in(value, "BR")) for column, value in line.left_out] == [("phone", "+553133334444")]


def test_cards_are_counted_and_a_file_that_is_cut_short_is_refused():
    cards = card("3.0", "FN:Ana\\, a vizinha", f"TEL:{MOBILE}") + card("3.0", "URL:x")
    assert [(line.number, line.row.name) for line in read(cards).lines] == [(1, "Ana, a vizinha"), (2, "")]
    with pytest.raises(Unreadable, match="cut short"):
        read(cards + "BEGIN:VCARD\r\nFN:Bia")


@pytest.mark.parametrize(
    "cell",
    [
        *("(0xx31) 97777-0005", "0XX 31 97777 0005", "0 (xx) 31 9 7777-0005", "+55 (0xx31) 97777-0005"),
        *("015 31 97777-0005", "0 21 (31) 97777-0005", "04131977770005", "+55 031 97777-0005", "55031977770005"),
        *("0055 31 97777-0005", "005531977770005", "31/97777-0005", "31_97777_0005", "31.9.7777.0005"),
        *("(31) 97777-0005 (zap)", "Cel.: (31) 97777-0005", "31 97777-0005 - Maria", "31 97777-0005, ramal 12"),
        *("\u202a+55 31 97777\u20110005\u202c whats", "https://api.whatsapp.com/send?phone=5531977770005&text=Oi"),
    ],
)
def test_a_number_is_read_as_brazilians_type_it(cell):
    assert phone_in(read(f"fone\tnome\n{cell}\tAna").lines[0].row.address, "BR") == "+5531977770005"


@pytest.mark.parametrize(
    "cell", ["3197777000O", "31977770005@lid", "CPF 31977770005", "015 31 97777-000", "(31) 97777-000 (zap)"]
)
def test_what_only_looks_like_a_number_is_none(cell):
    with pytest.raises(NoPhone):
        phone_in(cell, "BR")


@pytest.mark.parametrize(
    ("cells", "address", "left_out"),
    [
        (f";-;{LANDLINE}", LANDLINE, ["-"]),
        (f"{LANDLINE};{MOBILE};", LANDLINE, [MOBILE]),
        (f";{MOBILE};31977770001", MOBILE, []),
        (f";;{LANDLINE} {MOBILE}", MOBILE, [LANDLINE]),
        (f";;{LANDLINE}/4445", LANDLINE, ["4445"]),
        (f";;{MOBILE} ou 31 96666-0000 (zap)", "31 96666-0000 (zap)", [MOBILE]),
        (f";5,53198E+12;{LANDLINE}", "5,53198E+12", [LANDLINE]),
    ],
)
def test_the_number_that_whatsapp_is_likeliest_to_know_is_taken(cells, address, left_out):
    (line,) = read(f"WhatsApp;Celular;Telefone\n{cells}").lines
    assert (line.row.address, [value for _, value in line.left_out]) == (address, left_out)


def test_a_cell_that_says_none_is_left_out_with_a_note():
    (line,) = read(f"Nome;Celular;Email;CPF;Etapa;Alergia\nAna;{MOBILE};não tem;Não informado;-;não tem").lines
    assert (line.row.email, line.row.stage, line.row.fields) == ("", "", {"alergia": "não tem"})
    assert line.left_out == [("cpf", "Não informado"), ("stage", "-"), ("email", "não tem")]


@pytest.mark.parametrize("typed", ["ana,lima@example.com", "ana lima@example.com"])
def test_a_mistyped_email_is_not_taken_for_another(typed):
    (line,) = read(f"Celular;Email\n{MOBILE};{typed}").lines
    assert (line.row.email, line.left_out) == ("", [("email", typed)])


def test_an_unknown_phone_header_is_the_cause_given_and_can_be_chosen():
    content = f'"Nome","Linha"\n"Ana","{MOBILE}"'
    with pytest.raises(NoPhoneColumn, match=r"--column 'HEADER=phone', from: Nome [|] Linha"):
        read(content)
    assert read(content, columns={"Linha": "phone"}).lines[0].row.address == MOBILE


def test_rows_that_are_filtered_out_are_not_imported():
    def hide(book):
        book["A"].row_dimensions[2].hidden = True

    found = read(workbook(hide, A=[["Celular"], [LANDLINE], [MOBILE]]))
    assert [(line.number, line.row.address) for line in found.lines] == [(3, MOBILE)]
    assert found.notices == ["These rows are hidden or filtered out, so they are not read: 2."]
