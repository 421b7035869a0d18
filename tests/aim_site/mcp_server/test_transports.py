"""The SDK's own client, against the real `aim mcp` and `aim serve`."""

import asyncio
import json
import os
import re
import subprocess
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.conftest import AIM
from tests.serving import serving
from tests.stories import EVERYTHING, claude_code, story

HEX_CODE = {"question": "what was the hex code we tried?"}
# The client either asks `server/discover`, or begins with `initialize` as older ones do.
MODES = ["auto", "legacy"]


@pytest.fixture
def shop(aim, tmp_path):
    """A project's folder. Its one chat is conversation 1, and another project has another."""
    (folder := tmp_path / "shop").mkdir()
    (tmp_path / "a.jsonl").write_text(claude_code(EVERYTHING, cwd=str(folder)))
    (tmp_path / "b.jsonl").write_text(claude_code(story("Feed the zebra"), session="b"))
    aim("import", tmp_path / "a.jsonl", tmp_path / "b.jsonl")
    return folder


@asynccontextmanager
async def over_http(server, token, mode="auto"):
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(f"{server.address}/mcp", http_client=http), mode=mode) as mcp,
    ):
        yield mcp


async def said(client, tool, arguments=None, fails=False):
    result = await client.call_tool(tool, arguments)
    assert result.is_error == fails, result
    return result.content[0].text


async def cut_look_and_restore(client):
    tools = (await client.list_tools()).tools
    changing = {tool.name for tool in tools if not tool.annotations.read_only_hint}
    assert changing == {
        "quarantine",
        "restore",
        "remember",
        "take_judge_request",
        "answer_judge_request",
    }
    span = re.search(r"span (\d+): Flip", await said(client, "list_spans", {"conversation": 1}))[1]
    entry = re.search(r"entry (\d+)", await said(client, "quarantine", {"span": int(span)}))[1]
    assert "#2e6bff" in await said(client, "search_graveyard", HEX_CODE)
    assert "#2e6bff" not in await said(client, "search_history", {"query": "2e6bff"})
    await said(client, "restore", {"entry": int(entry)})
    assert "#2e6bff" in await said(client, "search_history", {"query": "2e6bff"})
    refusal = await said(client, "restore", {"entry": 99}, fails=True)
    assert refusal == "There is no entry 99. search_graveyard gives the ids."


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_over_stdio(shop, mode):
    async def session():
        program = StdioServerParameters(command=AIM, args=["mcp"], env={**os.environ}, cwd=shop)
        async with Client(program, mode=mode) as client:
            await cut_look_and_restore(client)
            zebra = {"query": "zebra"}
            assert "Nothing in project" in await said(client, "search_history", zebra)
            assert "Feed the" in await said(client, "search_history", {**zebra, "project": "*"})

    asyncio.run(session())


@pytest.mark.slow
def test_stdio_prints_only_protocol_and_ends_with_its_input(installation):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([AIM, "mcp"], env=installation.env, **pipes) as process:
        for id, (method, params) in enumerate([("server/discover", {}), ("initialize", hello)]):
            request = {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
            print(json.dumps(request), file=process.stdin, flush=True)
            reply = json.loads(process.stdout.readline())
            assert reply["id"] == id
        assert reply["result"]["serverInfo"]["name"] == "aim"
        assert process.communicate(timeout=30)[0] == ""
    assert process.returncode == 0


@pytest.mark.slow
def test_over_http_a_token_acts_as_its_person_until_it_is_revoked(shop, aim):
    (mine,) = aim.json("token", "create", "laptop")
    theirs = aim.installation.python(
        "from django.contrib.auth.models import User\n"
        "from aim_site.accounts.tokens import create_token\n"
        "print(create_token(User.objects.create_user('outsider'), 'laptop')[1])"
    )

    async def sessions(server):
        for mode in MODES:
            async with over_http(server, mine["token"], mode) as client:
                await cut_look_and_restore(client)
        async with over_http(server, mine["token"]) as me, over_http(server, theirs) as them:
            query = {"query": "licence"}
            both = await asyncio.gather(*(said(c, "search_history", query) for c in [me, them] * 5))
            assert ["MIT text" in text for text in both] == [True, False] * 5
            assert "There is no span 1" in await said(them, "quarantine", {"span": 1}, fails=True)

    with serving() as server:
        asyncio.run(sessions(server))
        assert aim.json("token", "list")[0]["last_used"]
        aim("token", "revoke", "laptop")
        headers = {"Authorization": f"Bearer {mine['token']}"}
        response = httpx2.post(f"{server.address}/mcp", headers=headers, trust_env=False)
        assert response.status_code == 401


def test_neither_the_commands_nor_the_server_load_the_sdk(installation):
    loaded = installation.python(
        "import sys, aim_site.cli, aim_site.serve.processes, aim_site.urls\n"
        "print(sorted({'mcp', 'pydantic'} & set(sys.modules)))"
    )
    assert loaded == "[]"
