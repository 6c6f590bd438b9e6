"""OpenAI Agents SDK: an agent with six handoffs, the Chat Completions model and `SQLAlchemySession`."""

import asyncio

from agents import Agent, OpenAIChatCompletionsModel, Runner, SessionSettings, set_tracing_disabled
from agents.extensions.memory import SQLAlchemySession
from openai import AsyncOpenAI
from sqlalchemy.ext.asyncio import create_async_engine

from tests.load import workload
from tests.load.peers.serving import API_KEY, for_sqlalchemy, read_options, serve


class AgentsSdk:
    def __init__(self, options):
        self._options, self._sessions = options, {}

    async def open(self):
        set_tracing_disabled(True)
        client = AsyncOpenAI(base_url=self._options.model_url, api_key=API_KEY)
        model = OpenAIChatCompletionsModel(model=workload.MODEL, openai_client=client)
        specialists = [
            Agent(name=name, handoff_description=description, instructions=workload.SPECIALIST_PROMPT, model=model)
            for name, description in workload.SPECIALISTS.items()
        ]
        self._triage = Agent("triage", instructions=workload.ORCHESTRATOR_PROMPT, model=model, handoffs=specialists)
        self._engine = create_async_engine(for_sqlalchemy(self._options.database_url))
        await SQLAlchemySession("", engine=self._engine, create_tables=True).get_items()

    async def turn(self, conversation, text):
        return (await Runner.run(self._triage, text, session=self._session(conversation))).final_output

    async def answer(self, conversation, instruction, text):
        agent = Agent("seller", instructions=instruction, model=self._triage.model)
        await Runner.run(agent, text, session=self._session(conversation))

    async def copy(self, source, conversations):
        items = await SQLAlchemySession(source, engine=self._engine).get_items()
        for conversation in conversations:
            await self._session(conversation).add_items(items)

    def _session(self, conversation):
        if conversation not in self._sessions:
            settings = SessionSettings(limit=self._options.window)
            self._sessions[conversation] = SQLAlchemySession(
                conversation, engine=self._engine, session_settings=settings
            )
        return self._sessions[conversation]


if __name__ == "__main__":
    asyncio.run(serve(AgentsSdk(read_options())))
