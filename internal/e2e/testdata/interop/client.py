"""Does what client.mjs does, with the official Python SDK: client.py PADDOCK|URL."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import create_mcp_http_client, streamable_http_client


async def main(target: str) -> None:
    if target.startswith("http"):
        headers = {"Authorization": f"Bearer {os.environ['PADDOCK_HTTP_TOKEN']}"}
        transport = streamable_http_client(target, http_client=create_mcp_http_client(headers=headers))
    else:
        args = ["serve", "--toolsets", "delegate,sessions,review,runs"]
        transport = stdio_client(StdioServerParameters(command=target, args=args, env=dict(os.environ)))
    async with Client(transport) as client:
        print(json.dumps([tool.name for tool in (await client.list_tools()).tools]))
        for call in json.load(sys.stdin):
            result = await client.call_tool(call["name"], call["args"])
            print(json.dumps({"text": result.content[0].text, "structured": result.structured_content}))


asyncio.run(main(sys.argv[1]))
