"use strict";

// The engine's policy and learn code, through the exports of engine.c.
class Engine {
  // The events that the demo's runs teach, each with the field that holds its detail.
  static EVENTS = new Map([
    ["run.start"], ["connection.attempt"], ["dns.result"], ["connection.open"],
    ["connection.close", "name_check"], ["policy.deny", "reason"], ["connection.error", "error"],
  ]);

  static async load(base64) {
    const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
    return new Engine(await WebAssembly.compile(bytes));
  }

  constructor(module) {
    this.module = module;
  }

  // Runs `use` on a fresh instance, and gives its exit code and the text that it left.
  async call(use) {
    // libc wants these for the message of a broken invariant, and nothing else calls them.
    const stop = () => { throw new Error("the engine stopped with an internal error"); };
    const { exports } = await WebAssembly.instantiate(this.module, {
      wasi_snapshot_preview1: { fd_write: stop, fd_seek: stop, fd_close: stop },
    });
    const memory = () => new Uint8Array(exports.memory.buffer);
    const put = (text = "") => {
      const bytes = new TextEncoder().encode(text);
      const at = exports.text_new(bytes.length);
      if (!at) throw new Error("out of memory");
      memory().set(bytes, at);
      return at;
    };
    exports._initialize();
    const code = use(exports, put);
    const at = exports.output();
    return { code, text: new TextDecoder().decode(memory().subarray(at, memory().indexOf(0, at))) };
  }

  // As `postern check --policy policy.toml DESTINATION --resolves-to ADDRESS...`.
  check(policy, destination, addresses) {
    return this.call((engine, put) => engine.check(
      put(policy), new TextEncoder().encode(policy).length, put(destination),
      put(addresses.map((address) => `${address} `).join(""))));
  }

  // As `postern learn`, for the JSON Lines of a whole run.
  learn(trace, ports) {
    return this.call((engine, put) => {
      let code = engine.learn_start();
      for (const event of trace.trim().split("\n").map((line) => JSON.parse(line))) {
        if (!Engine.EVENTS.has(event.type)) continue;
        for (const address of event.addresses ?? [event.address]) {
          code ||= engine.learn_add(
            put(event.type), BigInt(event.conn ?? 0), put(event.host), event.port ?? 0,
            put(address), put(event.path), put(event[Engine.EVENTS.get(event.type)]),
            BigInt(event.bytes_up ?? 0), BigInt(event.bytes_down ?? 0));
        }
      }
      return code || engine.learn_end(ports);
    });
  }
}
