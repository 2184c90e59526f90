import { parseExactly } from "./api.js";
import { element } from "./dom.js";

const LEVELS = ["trace", "debug", "info", "warn", "error"];

/** The nodes that show a call's report. */
export function showReport(call, report) {
  const output = jsonOrUndefined(report.stdout);
  const time = report.wall_ms < 1 ? `${Math.round(report.wall_ms * 1000)} µs` : `${report.wall_ms.toFixed(1)} ms`;
  const memory = report.peak_memory_bytes > 0 && `${(report.peak_memory_bytes / 2 ** 20).toFixed(1)} MiB`;
  const caseText = element("div", {});
  const copy = element("button", { id: "copy", type: "button" }, "Copy as test case");
  copy.onclick = async () => {
    const toml = testCase(call, report, output);
    const isCopied = await navigator.clipboard?.writeText(toml).then(() => true, () => false);
    caseText.replaceChildren(...part("case", isCopied ? "Test case, copied" : "Test case", toml));
  };
  return [
    element("div", { className: "row" },
      element("strong", { id: "outcome", className: report.outcome === "ok" ? "good" : "bad" }, report.outcome),
      element("span", { className: "hint" }, [time, memory].filter(Boolean).join(" · ")),
      copy),
    caseText,
    part("error", "Error", report.error),
    part("output", "Output", output === undefined ? report.stdout : JSON.stringify(output, null, 2)),
    part("denials", "Denied", report.denials.map(({ attempt, fix }) => [attempt, fix].filter(Boolean).join("; ")).join("\n")),
    part("messages", "Messages", report.messages.map(({ target, content, metadata }) => withFields(`to ${target}: ${content}`, metadata)).join("\n")),
    part("logs", "Logs", report.logs.map(({ level, message, fields }) => withFields(`[${LEVELS[level]}] ${message}`, fields)).join("\n")),
    part("stderr", "Stderr", report.stderr),
  ].flat();
}

function withFields(text, fields) {
  return Object.keys(fields ?? {}).length ? `${text} ${JSON.stringify(fields)}` : text;
}

function part(id, heading, text) {
  return text ? [element("h3", {}, heading), element("pre", { id, tabIndex: 0 }, text)] : [];
}

function jsonOrUndefined(text) {
  try {
    return parseExactly(text);
  } catch {
    return undefined;
  }
}

function testCase({ tool, input }, report, output) {
  // The cases of one file need different names.
  const gist = [...JSON.stringify(input).replace(/["\\]/g, "")].slice(0, 60).join("");
  const keys = { name: `${tool ?? "call"} ${gist}`, tool, input };
  if (report.outcome !== "ok") {
    keys["expect.outcome"] = report.outcome;
    keys["expect.error"] = (report.outcome === "failed" && report.error) || undefined;
  } else {
    keys[output === undefined ? "expect.stdout" : "expect.output"] = output === undefined ? report.stdout : output;
  }
  const lines = Object.entries(keys).filter(([, value]) => value !== undefined).map(([key, value]) => `${key} = ${toToml(value)}\n`);
  return `[[case]]\n${lines.join("")}`;
}

function toToml(value) {
  const escaped = () => `{ "$json" = ${toToml(JSON.stringify(value))} }`;
  if (value === null) return escaped();
  if (JSON.isRawJSON?.(value)) return /^-?\d{19,}$/.test(value.rawJSON) ? escaped() : value.rawJSON;
  if (Array.isArray(value)) return `[${value.map(toToml).join(", ")}]`;
  // A JSON string is a TOML string, but for DEL.
  if (typeof value !== "object") return JSON.stringify(value).replaceAll("\x7f", "\\u007f");
  if (Object.hasOwn(value, "$json")) return escaped();
  const entries = Object.entries(value).map(([key, item]) => `${/^[\w-]+$/.test(key) ? key : toToml(key)} = ${toToml(item)}`);
  return entries.length ? `{ ${entries.join(", ")} }` : "{}";
}
