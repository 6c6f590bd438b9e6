"""Someone who uses the console over plain HTTP: they read a page and send its forms back as a browser would."""

from html.parser import HTMLParser
from xml.etree.ElementTree import Element, SubElement

import aiohttp

_VOID = {"meta", "link", "img", "input", "option"}


class _Tree(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.open = [Element("document")]
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        element = SubElement(self.open[-1], tag, {name: value or "" for name, value in attributes})
        if tag not in _VOID:
            self.open.append(element)

    def handle_endtag(self, tag):
        if tag not in _VOID:
            assert self.open.pop().tag == tag, f"</{tag}> closes something else"

    def handle_data(self, data):
        SubElement(self.open[-1], "text").text = data


def text_of(element):
    return " ".join("".join(element.itertext()).split())


def _values(form):
    for control in form.iter():
        name = control.get("name")
        if not name or "disabled" in control.attrib:
            continue
        if control.tag == "textarea":
            yield name, "".join(control.itertext()).removeprefix("\n").replace("\n", "\r\n")
        elif control.tag == "select":
            chosen = control.findall("option[@selected]") or control.findall("option")
            yield name, chosen[0].get("value")
        elif control.tag == "input" and (
            control.get("type") not in ("checkbox", "radio") or "checked" in control.attrib
        ):
            yield name, control.get("value", "").replace("\n", "")


class Page:
    def __init__(self, person, response, body):
        self.person, self.body = person, body
        self.status, self.headers, self.url, self.history = (
            response.status,
            response.headers,
            response.url,
            response.history,
        )
        self.root = _Tree(body.decode() if response.content_type == "text/html" else "").open[0]
        self.text = text_of(self.root)

    def find(self, path):
        return self.root.findall(f".//{path}")

    def texts(self, path):
        return [text_of(element) for element in self.find(path)]

    def value(self, field):
        return [value for name, value in _values(self.root) if name == f"field.{field}"]

    def notes(self, field):
        return " ".join(self.texts(f"*[@id='field.{field}.notes']"))

    async def follow(self, label):
        link = next(link for link in self.find("a") if label in text_of(link))
        return await self.person.open(link.get("href"))

    async def save(self, fields=(), button="Save", **more):
        return await self.submit(button, **{f"field.{name}": value for name, value in dict(fields).items()}, **more)

    async def submit(self, label, /, **typed):
        """Presses a button. A typed value is a text, a list of them, or an upload as a name and its bytes."""
        button = next(each for each in self.find("button") if label == each.get("aria-label", text_of(each)))
        form = next(f for f in self.find("form") if button in f.iter() or f.get("id", "") == button.get("form"))
        data = aiohttp.FormData(default_to_multipart="enctype" in form.attrib, quote_fields=False)
        pressed = [(button.get("name"), button.get("value"))] if button.get("name") else []
        for name, value in [*_values(form), *pressed]:
            if name not in typed:
                data.add_field(name, value)
        for name, value in typed.items():
            if isinstance(value, tuple):
                data.add_field(name, value[1], filename=value[0])
                continue
            for each in [value] if isinstance(value, str) else value:
                data.add_field(name, each)
        return await self.person.open(button.get("formaction") or form.get("action"), data)


class Person:
    def __init__(self, url):
        jar = aiohttp.CookieJar(unsafe=True)
        self.http = aiohttp.ClientSession(url, cookie_jar=jar, headers={"accept-language": "en-GB"})

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self.http.close()

    async def open(self, path, data=None, **options):
        async with self.http.request("GET" if data is None else "POST", path, data=data, **options) as response:
            return Page(self, response, await response.read())
