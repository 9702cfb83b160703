// Talks to `gpuwhy mcp` through the protocol's own SDK, and prints what it heard. Usage: client.mjs PROGRAM TRACE
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [command, trace] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" });
const endless = "with recursive n(i) as (select 1 union all select i + 1 from n) select count(*) from n";
const heard = { faults: [] };

client.onerror = (error) => heard.faults.push(String(error));
await client.connect(new StdioClientTransport({ command, args: ["mcp"] }));
heard.server = client.getServerVersion().name;
heard.tools = (await client.listTools()).tools.map((tool) => tool.name);
heard.cancelled = await client
  .callTool({ name: "sql", arguments: { trace, query: endless } }, undefined, { signal: AbortSignal.timeout(200) })
  .then(() => false, () => true);
heard.summary = await client.callTool({ name: "summary", arguments: { trace } });
heard.refusal = await client.callTool({ name: "report", arguments: { trace, reports: ["kernel"] } });
heard.ping = await client.ping();
await client.close();
console.log(JSON.stringify(heard));
