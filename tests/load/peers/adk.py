"""Google ADK: an `LlmAgent` with six sub-agents, its own OpenAI model class and `DatabaseSessionService`."""

import asyncio

from google.adk.agents import LlmAgent, RunConfig
from google.adk.integrations.openai import OpenAILlm
from google.adk.runners import Runner
from google.adk.sessions import DatabaseSessionService
from google.adk.sessions.base_session_service import GetSessionConfig
from google.genai import types
from sqlalchemy import text as sql

from tests.load import workload
from tests.load.peers.serving import API_KEY, for_sqlalchemy, read_options, serve

_APP = "bench"
_COPY_EVENTS = sql(
    "INSERT INTO events (id, app_name, user_id, session_id, invocation_id, timestamp, event_data) "
    "SELECT id, app_name, :copy, :copy, invocation_id, timestamp, event_data FROM events WHERE session_id = :source"
)


class Adk:
    def __init__(self, options):
        self._options, self._started = options, set()

    async def open(self):
        model = OpenAILlm(model=workload.MODEL, base_url=self._options.model_url, api_key=API_KEY)
        specialists = [
            LlmAgent(
                name=name,
                description=description,
                model=model,
                instruction=workload.SPECIALIST_PROMPT,
                disallow_transfer_to_parent=True,
                disallow_transfer_to_peers=True,
            )
            for name, description in workload.SPECIALISTS.items()
        ]
        root = LlmAgent(name="triage", model=model, instruction=workload.ORCHESTRATOR_PROMPT, sub_agents=specialists)
        self._sessions = DatabaseSessionService(db_url=for_sqlalchemy(self._options.database_url))
        self._runner = Runner(app_name=_APP, agent=root, session_service=self._sessions)
        window = self._options.window
        self._config = RunConfig(get_session_config=GetSessionConfig(num_recent_events=window)) if window else None

    async def turn(self, conversation, text):
        await self._start(conversation)
        message, reply = types.Content(role="user", parts=[types.Part(text=text)]), ""
        async for event in self._runner.run_async(
            user_id=conversation, session_id=conversation, new_message=message, run_config=self._config
        ):
            if event.is_final_response() and event.content:
                reply = event.content.parts[0].text
        return reply

    async def copy(self, source, conversations):
        """In SQL, because ADK can only append events one at a time."""
        for conversation in conversations:
            await self._start(conversation)
            async with self._sessions.db_engine.begin() as connection:
                await connection.execute(_COPY_EVENTS, {"source": source, "copy": conversation})

    async def _start(self, conversation):
        if conversation not in self._started:
            self._started.add(conversation)
            await self._sessions.create_session(app_name=_APP, user_id=conversation, session_id=conversation)


if __name__ == "__main__":
    asyncio.run(serve(Adk(read_options())))
