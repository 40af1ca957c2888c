// Drives Paddock with the official TypeScript SDK: client.mjs PADDOCK DIR TASK.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [paddock, dir, task] = process.argv.slice(2);
const client = new Client({ name: "interop", version: "1" });
await client.connect(new StdioClientTransport({ command: paddock, args: ["serve"], env: process.env }));
console.log("tools:", (await client.listTools()).tools.map((tool) => tool.name).join(" "));

async function call(name, args) {
  const result = await client.callTool({ name, arguments: args }, undefined, {
    onprogress: ({ message }) => console.log("progress:", message),
    resetTimeoutOnProgress: true,
  });
  console.log(`${name}:`, result.content[0].text);
}

await call("delegate_agentic_task", { task, working_dir: dir, capture_transcript: true, max_iterations: 5 });
await call("list_recent_delegations", {});
await client.close();
