"""LangGraph: a router node, six specialist nodes and a checkpointer. Routing stays out of the history.

The variant `exit` saves one checkpoint a turn instead of one a step. `tuned` also takes what Repasse runs on (uvloop,
aiohttp and a calmer garbage collector), and drops from its state the messages that have left the window.
"""

import asyncio
import gc
from contextlib import AsyncExitStack

import uvloop
from langchain_core.messages import HumanMessage, RemoveMessage, SystemMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command
from openai import DefaultAioHttpClient

from tests.load import workload
from tests.load.peers.serving import API_KEY, read_options, serve


class LangGraph:
    def __init__(self, options):
        self._options, self._tuned = options, options.variant == "tuned"
        self._durability = "exit" if options.variant else None
        self._stack = AsyncExitStack()

    async def open(self):
        self._model = ChatOpenAI(
            model=workload.MODEL,
            base_url=self._options.model_url,
            api_key=API_KEY,
            use_responses_api=False,
            http_async_client=DefaultAioHttpClient() if self._tuned else None,
        )
        no_arguments = {"type": "object", "properties": {}}
        self._routing_model = self._model.bind_tools(
            [
                {"name": f"transfer_to_{name}", "description": description, "parameters": no_arguments}
                for name, description in workload.SPECIALISTS.items()
            ]
        )
        graph = StateGraph(MessagesState)
        graph.add_node("router", self._route, destinations=tuple(workload.SPECIALISTS))
        graph.add_edge(START, "router")
        for name in workload.SPECIALISTS:
            graph.add_node(name, self._answer)
            graph.add_edge(name, END)
        database = self._options.database_url
        kind = AsyncPostgresSaver if database.startswith("postgresql://") else AsyncSqliteSaver
        saver = await self._stack.enter_async_context(kind.from_conn_string(database))
        await saver.setup()
        self._graph = graph.compile(checkpointer=saver)
        if self._tuned:
            gc.freeze()
            gc.set_threshold(20_000)

    async def turn(self, conversation, text):
        message = {"messages": [HumanMessage(text)]}
        state = await self._graph.ainvoke(message, _thread(conversation), durability=self._durability)
        return state["messages"][-1].content

    async def answer(self, conversation, instruction, text):
        async def seller(state):
            return {"messages": [await self._model.ainvoke([SystemMessage(instruction), *self._seen(state)])]}

        graph = StateGraph(MessagesState).add_node(seller).add_edge(START, "seller")
        compiled = graph.compile(checkpointer=self._graph.checkpointer)
        await compiled.ainvoke({"messages": [HumanMessage(text)]}, _thread(conversation))

    async def copy(self, source, conversations):
        state = await self._graph.aget_state(_thread(source))
        for conversation in conversations:
            await self._graph.aupdate_state(_thread(conversation), state.values, as_node="specialist_0")

    async def _route(self, state):
        reply = await self._routing_model.ainvoke([SystemMessage(workload.ORCHESTRATOR_PROMPT), *self._seen(state)])
        return Command(goto=reply.tool_calls[0]["name"].removeprefix("transfer_to_"))

    async def _answer(self, state):
        seen = self._seen(state)
        reply = await self._model.ainvoke([SystemMessage(workload.SPECIALIST_PROMPT), *seen])
        dropped = state["messages"][: -len(seen)] if self._tuned else []
        return {"messages": [*(RemoveMessage(id=message.id) for message in dropped), reply]}

    def _seen(self, state):
        """The window, and this turn's message."""
        return state["messages"][-self._options.window - 1 :] if self._options.window else state["messages"]


def _thread(conversation):
    return {"configurable": {"thread_id": conversation}}


if __name__ == "__main__":
    options = read_options()
    (uvloop if options.variant == "tuned" else asyncio).run(serve(LangGraph(options)))
