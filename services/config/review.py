"""The team in words."""


def review(file, language_code=""):
    return []
