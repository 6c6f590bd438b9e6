"""The voice note and the picture that the month's contacts send, made on the spot."""

import io
import math
import struct
import wave

_RATE = 8_000
_PAYSLIP = ("Pagamento", "2.400,00"), ("Horas extras", "0,00"), ("INSS", "-194,82"), ("Total", "2.205,18")


def voice_note() -> bytes:
    """Three seconds of humming."""
    moments = (sample / _RATE for sample in range(3 * _RATE))
    samples = [int(4_000 * math.sin(4 * at) ** 2 * math.sin(1_100 * at + 30 * math.sin(5 * at))) for at in moments]
    with wave.open(content := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, _RATE, len(samples), "NONE", ""))
        sound.writeframes(struct.pack(f"<{len(samples)}h", *samples))
    return content.getvalue()


def payslip() -> bytes:
    from PIL import Image, ImageDraw

    picture = Image.new("RGB", (480, 300), "#fbf8ef")
    draw = ImageDraw.Draw(picture)
    draw.text((28, 24), "HOLERITE DE EXEMPLO", fill="#333", font_size=26)
    for row, (item, amount) in enumerate(_PAYSLIP):
        top = 80 + 50 * row
        draw.line((28, top, 452, top), fill="#c9c2ac")
        draw.text((28, top + 14), item, fill="#333", font_size=20)
        draw.text((452, top + 14), amount, fill="#333", font_size=20, anchor="ra")
    picture.save(content := io.BytesIO(), "PNG")
    return content.getvalue()
