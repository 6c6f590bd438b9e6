"""What a message of WhatsApp's Cloud API holds. A kind that is not known is passed on under its name."""

from repasse.internal.v1.channels_pb2 import InboundFile, MessageContent
from repasse.v1.crm_pb2 import MessageSource
from repasse.v1.router_pb2 import Attachment

from ..inbound.arrivals import described, money
from .loose_json import LooseJson, joined

_FILES = ("audio", "document", "image", "sticker", "video")
# Answering a thumbs-up would cost a turn and annoy the contact.
_NOT_SPEECH = ("call_permission_reply", "keep_in_chat", "media_placeholder", "pin", "poll_update", "reaction")


def is_speech(message: LooseJson) -> bool:
    """`interactive` and `unsupported` have a type of their own."""
    kind = message["type"].text
    return kind not in _NOT_SPEECH and message[kind]["type"].text not in _NOT_SPEECH


def content_of(message: LooseJson) -> MessageContent:
    kind, ad, context = message["type"].text, message["referral"], message["context"]
    body, content = message[kind], MessageContent(quoted_id=context["id"].text)
    if ad:
        title, url = (ad["headline"] or ad["body"]).text, ad["source_url"].text
        about = {"id": ad["source_id"].text, "title": title, "url": url, "click_id": ad["ctwa_clid"].text}
        content.source.CopyFrom(MessageSource(kind=ad["source_type"].text, **about))
    if kind in ("text", "button"):
        content.text = (body["body"] or body["text"]).text
    elif tap := body["button_reply"] or body["list_reply"]:
        content.text = tap["title"].text
    else:
        content.files.append(_attachment(kind, body, message["errors"].first))
    if product := context["referred_product"]["product_retailer_id"].text:
        content.files.append(described("product", f"The contact asks about {product}"))
    return content


def _attachment(kind: str, body: LooseJson, error: LooseJson) -> InboundFile:
    if kind in _FILES and body["id"]:
        about = {"mime_type": body["mime_type"].text, "file_name": body["filename"].text, "text": body["caption"].text}
        return InboundFile(attachment=Attachment(kind=kind, **about), locator=body["id"].text)
    if kind == "location":
        point = joined(body["latitude"], body["longitude"], by=", ")
        return described(kind, joined(body["name"], body["address"], point))
    if kind == "contacts":
        cards = (joined(card["name"]["formatted_name"], *(item["phone"] for item in card["phones"])) for card in body)
        return described(kind, "\n".join(cards))
    if kind == "order":
        return described(kind, _order(body))
    form, what = body["nfm_reply"]["response_json"], body["type"] if kind == "unsupported" else ""
    return described(kind, joined(what, body["caption"], body["text"], form, error["title"]))


def _order(order: LooseJson) -> str:
    """The note and the total come first, so that a long cart that is cut keeps them."""
    items = list(order["product_items"])
    total = sum(item["quantity"].decimal * item["item_price"].decimal for item in items)
    lines = (
        f"{item['quantity'].text} x {item['product_retailer_id'].text} at "
        f"{money(item['item_price'].decimal, item['currency'])} each"
        for item in items
    )
    return joined(order["text"], f"Total: {money(total, items[0]['currency'])}" if items else "", *lines, by="\n")
