// Fetches a bundle's files, and holds them to the checksums that docs/bundle.md defines.

/**
 * 64-bit FNV-1a, in two halves because BigInt would be slow.
 * @param {Uint8Array} bytes
 */
function checksum(bytes) {
  let high = 0xcbf29ce4, low = 0x84222325;
  for (const byte of bytes) {
    low = (low ^ byte) >>> 0;
    const product = low * 0x1b3;
    high = (Math.imul(high, 0x1b3) + (low << 8) + Math.floor(product / 2 ** 32)) >>> 0;
    low = product >>> 0;
  }
  return [high, low].map((half) => half.toString(16).padStart(8, "0")).join("");
}

export class BundleFiles {
  #directory;
  /** @type {Map<string, Promise<Record<string, string>>>} */
  #lists = new Map();

  /** @param {URL} directory */
  constructor(directory) {
    this.#directory = directory;
  }

  /** @param {string} name */
  async text(name) {
    const text = (await (await this.#download(name)).text()).replaceAll("\r\n", "\n");
    await this.#check("checksums.json", name, new TextEncoder().encode(text));
    return text;
  }

  /** @param {string} name */
  async binary(name) {
    const bytes = new Uint8Array(await (await this.#download(name)).arrayBuffer());
    await this.#check("bin/checksums.json", name, bytes);
    return bytes;
  }

  /** @param {string} name */
  async #download(name) {
    const url = new URL(name, this.#directory), response = await fetch(url);
    if (!response.ok) throw new Error(`cannot read ${url}: ${response.status} ${response.statusText}`);
    return response;
  }

  /**
   * A bundle need not have the list, and some servers answer for a missing file with a page.
   * @param {string} list
   * @returns {Promise<Record<string, string>>}
   */
  async #readList(list) {
    const url = new URL(list, this.#directory), response = await fetch(url), text = await response.text();
    if (!response.ok || text.trimStart().startsWith("<")) return {};
    const { schema, files } = await new Response(text).json().catch(() => ({}));
    if (schema !== 1 || !files) throw new Error(`${url} is damaged, or of a later schema`);
    return files;
  }

  /**
   * @param {string} list
   * @param {string} name
   * @param {Uint8Array} bytes
   */
  async #check(list, name, bytes) {
    if (!this.#lists.has(list)) this.#lists.set(list, this.#readList(list));
    const expected = (await this.#lists.get(list))?.[name];
    if (expected === undefined || expected === checksum(bytes)) return;
    throw new Error(`${new URL(name, this.#directory)} has been cut short or changed; emit the bundle again`);
  }
}
