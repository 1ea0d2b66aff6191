// The module's checksums agree with those that the ekgen in PATH writes.

import { match, ok, rejects, strictEqual } from "node:assert";
import { pathToFileURL } from "node:url";
import { BundleFiles } from "../../web/files.js";

Deno.test("damaged files are refused", async () => {
  const out = await Deno.makeTempDir(), source = "probe_reverse.baseline.wgsl", defaults = "bin/shifted.defaults";
  const files = () => new BundleFiles(pathToFileURL(`${out}/wgsl/`));
  /** @param {string} command */
  const run = async (command) =>
    ok((await new Deno.Command("sh", { args: ["-c", command], cwd: out }).output()).success, command);
  try {
    await run(`ekgen emit --target wgsl -o . --op probe '${import.meta.dirname}/../runtime/probe.c'`);
    await run("sed -i -e 's/$/\\r/' -e '1s/^/\\xef\\xbb\\xbf/' wgsl/*.json wgsl/*.wgsl");
    match(await files().text(source), /@compute/);
    strictEqual((await files().binary(defaults)).length, 4);

    await run(`sed -i '$d' wgsl/${source} && printf 1234 >wgsl/${defaults}`);
    await rejects(files().text(source), /cut short or changed/);
    await rejects(files().binary(defaults), /cut short or changed/);
    await run("truncate -s 50 wgsl/checksums.json");
    await rejects(files().text("manifest.json"), /checksums.json is damaged/);
    await run("echo '<!doctype html>' >wgsl/checksums.json");
    match(await files().text(source), /@compute/);
  } finally {
    await Deno.remove(out, { recursive: true });
  }
});
