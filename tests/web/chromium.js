// Serves the source tree on a local port, and drives a headless Chromium over its debugging protocol.

const TYPES = { html: "text/html", js: "text/javascript", css: "text/css" };
const FLAGS = [
  "--headless",
  "--no-sandbox", // it refuses to start as root otherwise
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  "--disable-gpu-watchdog", // a software driver compiles slowly
  "--enable-unsafe-webgpu",
  "--remote-debugging-port=0",
  "--window-size=800,620",
];

/** @param {Record<string, string>} directories By the start of the paths that they serve, the longest first. */
function serve(directories) {
  return Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
    const path = new URL(request.url).pathname;
    const [prefix, directory] = Object.entries(directories).find(([start]) => path.startsWith(start)) ?? ["", ""];
    const type = Object.entries(TYPES).find(([extension]) => path.endsWith(`.${extension}`))?.[1] ?? "text/plain";
    const body = directory && await Deno.readFile(`${directory}/${path.slice(prefix.length)}`).catch(() => null);
    return body ? new Response(body, { headers: { "content-type": type } }) : new Response(null, { status: 404 });
  });
}

/**
 * The debugging address of the browser's one tab.
 * @param {string} profile
 * @returns {Promise<string>}
 */
async function findTab(profile) {
  for (let tries = 0; tries < 600; tries++) {
    const port = parseInt(await Deno.readTextFile(`${profile}/DevToolsActivePort`).catch(() => ""));
    /** @type {{ type: string, webSocketDebuggerUrl: string }[]} */
    const targets = port ? await (await fetch(`http://127.0.0.1:${port}/json`)).json() : [];
    const tab = targets.find(({ type }) => type === "page");
    if (tab) return tab.webSocketDebuggerUrl;
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
  throw new Error("Chromium did not start");
}

export class Tab {
  /** @type {string[]} Warnings and errors on its console, WebGPU's among them. */
  complaints = [];
  /** @type {Map<number | string, (result: Record<string, never>) => void>} By request or by event. */
  #waiting = new Map();
  #requests = 0;
  #socket;
  #origin;

  /**
   * @param {WebSocket} socket
   * @param {string} origin
   */
  constructor(socket, origin) {
    this.#socket = socket;
    this.#origin = origin;
    socket.onmessage = ({ data }) => {
      const { id, method, params, result, error } = JSON.parse(data);
      this.#waiting.get(id ?? method)?.(result ?? params ?? error);
      if (["warning", "error"].includes(params?.entry?.level)) this.complaints.push(params.entry.text);
      if (method === "Runtime.exceptionThrown") this.complaints.push(JSON.stringify(params));
    };
  }

  /** @param {string} method */
  send(method, params = {}) {
    const id = ++this.#requests;
    this.#socket.send(JSON.stringify({ id, method, params }));
    return new Promise((resolve) => this.#waiting.set(id, resolve));
  }

  /** @param {string} path */
  async open(path) {
    const loaded = new Promise((resolve) => this.#waiting.set("Page.loadEventFired", resolve));
    await this.send("Page.navigate", { url: this.#origin + path });
    await loaded;
  }

  /** @param {string} expression Its value is awaited in the page. */
  async evaluate(expression) {
    const reply = await this.send("Runtime.evaluate", { expression, awaitPromise: true, returnByValue: true });
    if (!reply.result) throw new Error(reply.message);
    if (reply.exceptionDetails) throw new Error(reply.exceptionDetails.exception.description);
    return reply.result.value;
  }

  /** @param {string} file */
  async screenshot(file) {
    const { data } = await this.send("Page.captureScreenshot");
    await Deno.writeFile(file, Uint8Array.from(atob(data), (byte) => byte.charCodeAt(0)));
  }
}

/**
 * @param {Record<string, string>} directories
 * @param {(tab: Tab) => Promise<void>} use
 */
export async function withChromium(directories, use) {
  const server = serve(directories), profile = await Deno.makeTempDir();
  const args = [...FLAGS, `--user-data-dir=${profile}`, "about:blank"];
  const browser = new Deno.Command("chromium", { args, stdout: "null", stderr: "null" }).spawn();
  try {
    const socket = new WebSocket(await findTab(profile));
    await new Promise((onopen, onerror) => Object.assign(socket, { onopen, onerror }));
    const tab = new Tab(socket, `http://127.0.0.1:${server.addr.port}`);
    for (const domain of ["Page", "Log", "Runtime"]) await tab.send(`${domain}.enable`);
    await use(tab);
  } finally {
    browser.kill();
    await browser.status;
    await server.shutdown();
    // Its other processes may still be writing there.
    await Deno.remove(profile, { recursive: true }).catch(() => {});
  }
}
