// Runs each line of standard input under sandbox-runtime, used as a library: rival.mjs NODE_MODULES
import { spawnSync } from "node:child_process";
import { createInterface } from "node:readline";

const { SandboxManager } = await import(process.argv[2] + "/@anthropic-ai/sandbox-runtime/dist/index.js");
await SandboxManager.initialize({
  network: { allowedDomains: [], deniedDomains: [] },
  filesystem: { denyRead: [], allowWrite: [], denyWrite: [] },
});
for await (const line of createInterface({ input: process.stdin })) {
  const { stdout, stderr } = spawnSync(await SandboxManager.wrapWithSandbox(line), { shell: true, encoding: "utf8" });
  console.log((stdout + stderr).trim());
}
await SandboxManager.reset();
