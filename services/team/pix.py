"""A Pix code that is pasted to pay. It holds stars and the merchant's name, spaces included, and ends in a checksum."""

PIX = r"000201(?:(?!\W000201)[^\n]){20,512}6304[0-9A-Fa-f]{4}"
