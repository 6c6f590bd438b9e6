"""The statements that RPCs run, without those of background work."""

from contextvars import ContextVar

from repasse.runtime.database.queries import Compiler
from repasse.runtime.rpc.handlers import _Rpc


def watch_statements(monkeypatch, note):
    """Calls `note` with the text and the values of each."""
    in_rpc, answer, bind = ContextVar("in_rpc", default=False), _Rpc._answer, Compiler.bind

    async def marked(*arguments):
        in_rpc.set(True)
        return await answer(*arguments)

    def watched(*arguments):
        statement = bind(*arguments)
        if in_rpc.get():
            note(*statement)
        return statement

    monkeypatch.setattr(_Rpc, "_answer", marked)
    monkeypatch.setattr(Compiler, "bind", watched)
