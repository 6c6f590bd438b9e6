"""The tutorial's steps work as written."""

import asyncio
import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.support.ports import free_port
from tests.support.waiting import eventually

CHECKOUT = Path(__file__).parents[2]


async def test_its_steps_lead_to_a_number_that_answers_with_a_check_and_a_backup(repasse):
    """Only the ports differ from what a reader types, and nothing waits for the rest of a burst."""
    meta, webhooks = free_port(), free_port()
    page = (CHECKOUT / "docs/tutorial.md").read_text().replace("8090", str(meta))
    (team,), (chat,), (starting, publishing, looking, backing_up) = (
        re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL) for language in ("yaml", "console", "sh")
    )
    repasse.write("loja.yaml", team.replace("    funnel: Comercial\n", "    funnel: Comercial\n    debounce: 0s\n"))
    variable, value, serve = re.search(r"(\w+)=(\S+) repasse (.*)", starting).groups()
    lines = chat.splitlines()[1:]

    async def run(block, *options):
        commands = re.findall(r"^(?:echo (\S+) \| )?repasse (.*)", block, re.MULTILINE)
        return "".join([(await repasse(*shlex.split(words), *options, stdin=piped)).out for piped, words in commands])

    async def talk():
        webhook = f"http://127.0.0.1:{webhooks}/channels/loja/vendas"
        command = sys.executable, "-m", "tests.channels.stand_ins.phone", f"--port={meta}", f"--webhook={webhook}"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        phone = await asyncio.create_subprocess_exec(*command, cwd=CHECKOUT, **pipes)
        return (await phone.communicate("\n".join(lines[::2]).encode()))[0].decode().splitlines()[1:]

    env = {variable: value, "REPASSE_CHANNELS_PORT": str(webhooks)}
    async with repasse.started(serve, "--port", "0", env=env, until="repasse apply FILE"):
        await run(publishing)
        assert await eventually(talk) == lines[1::2]
        assert "R$ 199" in await run(looking)
        backup, restore = backing_up.splitlines()
        await run(backup)
        assert "Restored loja" in await run(restore, "--replace", "--no-resend")
