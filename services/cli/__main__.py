"""`python -m repasse.cli` is `repasse`."""

from .main import app

app(prog_name="repasse")
