// A home of its own, and a server in it.

import { execFileSync, spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const TOKEN = "sesame";
export const here = dirname(fileURLToPath(import.meta.url));
/** Where `run` installed the packages. */
export const work = process.env.INTEROP_DIR;

export class World {
  root = mkdtempSync(join(tmpdir(), "garraia-http-"));
  #server;
  #options = {
    cwd: this.root,
    env: {
      ...process.env,
      GARRAIA_API_TOKEN: TOKEN,
      GARRAIA_CONFIG_DIR: join(this.root, "home"),
      // The Rust tests build the same dependencies there.
      CARGO_TARGET_DIR: join(work, "../tmp/guests"),
    },
  };
  /** Keeps the developer's own GAIA plugins out. Cargo needs the real home, so builds do without this. */
  #homeless = { ...this.#options, env: { ...this.#options.env, HOME: this.root } };

  write(path, text) {
    mkdirSync(dirname(join(this.root, path)), { recursive: true });
    writeFileSync(join(this.root, path), text);
  }

  build(crate, folder) {
    execFileSync(process.env.GARRAIA_CLI, ["build", crate, "--out-dir", folder], this.#options);
  }

  /** Throws unless the command succeeds. */
  run(...args) {
    return execFileSync(process.env.GARRAIA_CLI, args, { ...this.#homeless, encoding: "utf8", stdio: "pipe" });
  }

  /** Gives the link of the start-up line. */
  serve(...args) {
    this.#server = spawn(process.env.GARRAIA_CLI, ["serve", "--listen", "127.0.0.1:0", ...args], this.#homeless);
    let log = "";
    return new Promise((resolve, reject) => {
      this.#server.on("close", () => reject(new Error(`the server ended:\n${log}`)));
      this.#server.stderr.on("data", (text) => {
        const link = /Listening on (\S+)\n/.exec((log += text));
        if (link) resolve(new URL(link[1]));
      });
    });
  }

  async stop() {
    if (this.#server?.kill()) await new Promise((resolve) => this.#server.on("close", resolve));
  }

  async end() {
    await this.stop();
    rmSync(this.root, { recursive: true });
  }
}
