// The official MCP client, driven line by line: `null` lists the tools, and `{name, arguments}` calls one.
// With a program as its argument it speaks stdio to that program's `mcp` command, and otherwise HTTP.
import process from "node:process";
import { createInterface } from "node:readline";
import { URL } from "node:url";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [command] = process.argv.slice(2);
const { ANTEROOM_URL, ANTEROOM_TOKEN } = process.env;
const client = new Client({ name: "test", version: "1" });
await client.connect(
  command
    ? new StdioClientTransport({ command, args: ["mcp"], env: { ANTEROOM_URL, ANTEROOM_TOKEN } })
    : new StreamableHTTPClientTransport(new URL("/mcp", ANTEROOM_URL), {
        requestInit: { headers: { Authorization: `Bearer ${ANTEROOM_TOKEN}` } },
      }),
);
for await (const line of createInterface({ input: process.stdin })) {
  const call = JSON.parse(line);
  process.stdout.write(`${JSON.stringify(await (call ? client.callTool(call) : client.listTools()))}\n`);
}
await client.close();
