// Drives `postern mcp` with the official client, and prints what it saw as JSON.
// With PIN, it is the newer client, which accepts only that revision.
const pin = process.env.PIN;
const { Client } = require(`@modelcontextprotocol/${pin ? "client" : "sdk/client/index.js"}`);
const { StdioClientTransport } = require(
  `@modelcontextprotocol/${pin ? "client/stdio" : "sdk/client/stdio.js"}`);

async function main(command, ...args) {
  const client = new Client({ name: "test", version: "1" },
    pin ? { versionNegotiation: { mode: { pin } } } : {});
  const call = async (name, given) => {
    const result = await client.callTool({ name, arguments: given });
    return [result.isError, ...result.content.map((piece) => piece.text)];
  };

  await client.connect(new StdioClientTransport({ command, args, env: process.env }));
  const seen = { server: client.getServerVersion().name };
  seen.tools = (await client.listTools()).tools.map((tool) => tool.name);
  const box = (await call("start_box", {}))[1];
  await call("write_file", { box, path: "a b/é.txt", content: "hé\n" });
  seen.run = await call("run_command", { box, argv: ["cp", "é.txt", "../copy"], folder: "a b" });
  seen.read = await call("read_file", { box, path: "copy" });
  seen.fetch = await call("run_command", { box, argv: ["curl", "-s", "http://example.test/"] });
  seen.stop = await call("stop_box", { box });
  seen.diff = await call("diff", { box });
  if (!pin) await client.ping();
  await client.close();
  console.log(JSON.stringify({ box, ...seen }));
}

main(...process.argv.slice(2));
