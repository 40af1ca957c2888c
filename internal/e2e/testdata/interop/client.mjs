// Makes the calls on standard input with the official TypeScript SDK: client.mjs PADDOCK|URL.
// It prints the tools' names, and then one JSON line for each result.
import { readFileSync } from "node:fs";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const target = process.argv[2];
const client = new Client({ name: "interop", version: "1" }, { capabilities: { elicitation: {} } });
// Its user agrees to whatever they are asked.
client.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: { allow: true } }));
await client.connect(
  target.startsWith("http")
    ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers: { Authorization: `Bearer ${process.env.PADDOCK_HTTP_TOKEN}` } } })
    : new StdioClientTransport({ command: target, args: ["serve", "--toolsets", "delegate,sessions,review,runs"], env: process.env }),
);
console.log(JSON.stringify((await client.listTools()).tools.map((tool) => tool.name)));
for (const { name, args } of JSON.parse(readFileSync(0, "utf8"))) {
  const result = await client.callTool({ name, arguments: args }, undefined, { onprogress() {}, resetTimeoutOnProgress: true });
  console.log(JSON.stringify({ text: result.content[0].text, structured: result.structuredContent }));
}
await client.close();
