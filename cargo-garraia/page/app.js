import { Unauthorized, logIn, parseExactly, readLink, request } from "./api.js";
import { byId, element } from "./dom.js";
import { blankFor, describe, formFor } from "./form.js";
import { showReport } from "./result.js";

const REFRESH_MS = 2000;

/** The name that the user picked, its details, and the form of its chosen tool. */
let chosen, plugin, form;
/** What is on show, as JSON, so that a refresh which finds no change disturbs nothing. */
let shownList, shownPlugin;
let isTimersProblem = false;

const path = (id) => `/${encodeURIComponent(id)}`;
const tool = () => plugin.tools?.find(({ name }) => name === byId("tool").value);

/** Runs an action, and shows what went wrong. The timer's refresh clears only a problem of its own. */
async function attempt(action, isTimers = false) {
  try {
    await action();
    if (!isTimers || isTimersProblem) byId("problem").textContent = "";
  } catch (error) {
    isTimersProblem = isTimers;
    byId("problem").textContent = error.message;
    if (error instanceof Unauthorized) showLogin(true);
  }
}

function showLogin(isNeeded) {
  const appears = isNeeded && byId("login").hidden;
  byId("login").hidden = !isNeeded;
  byId("workspace").hidden = isNeeded;
  if (appears) byId("token").focus();
}

async function refresh() {
  const { plugins } = await request("");
  showLogin(false);
  if (!plugins.some(({ id }) => id === chosen)) chosen = (plugins.find(({ installed }) => !installed) ?? plugins[0])?.id;
  showList(plugins);
  byId("plugin").hidden = !chosen;
  const details = chosen && (await request(path(chosen)));
  if (details?.id === chosen && chosen) showPlugin(details);
}

function showList(plugins) {
  if (shownList === (shownList = JSON.stringify([chosen, plugins]))) return;
  const focused = document.activeElement?.id;
  byId("empty").hidden = plugins.length > 0;
  byId("plugins").replaceChildren(...plugins.map(card));
  if (focused) byId(focused)?.focus();
}

function card({ id, version, status, permissions, installed }) {
  const name = element("button", { id: `pick-${id}`, className: "name", ariaCurrent: String(id === chosen) }, id, element("span", { className: "hint" }, ` ${version}`));
  name.onclick = () => {
    chosen = id;
    attempt(refresh);
  };
  const toggle = element("input", { id: `toggle-${id}`, type: "checkbox", role: "switch", ariaLabel: `${id} is enabled`, checked: status === "active" });
  toggle.onchange = () => attempt(async () => {
    shownList = undefined;
    await request(`${path(id)}/toggle`, JSON.stringify({ enabled: toggle.checked })).finally(refresh);
  });
  const grants = permissions.length ? permissions.map((grant) => `may ${grant}`) : ["has no permissions"];
  return element("li", {},
    element("div", { className: "row" }, name, installed && status !== "error" && toggle),
    status === "error" ? element("p", { className: "bad" }, "broken") : element("ul", { className: "hint" }, grants.map((text) => element("li", {}, text))));
}

function showPlugin(details) {
  if (shownPlugin === (shownPlugin = JSON.stringify(details))) return;
  const isSame = plugin?.id === details.id;
  plugin = details;
  byId("title").textContent = `${details.name} ${details.version}`;
  byId("about").textContent = `${details.description}${details.status === "inactive" ? " (disabled)" : ""}`;
  byId("fault").textContent = details.error;
  byId("fault").hidden = !details.error;
  byId("call").hidden = details.status === "error";
  if (!isSame || details.error) byId("result").replaceChildren();
  if (details.status === "error" && isSame) return;

  // A rebuild keeps the tool and what was typed for it.
  const [name, tools] = [byId("tool").value, details.tools ?? []];
  const stays = isSame && (tools.length === 0 || tools.some((other) => other.name === name));
  byId("tool").replaceChildren(...tools.map((other) => element("option", { value: other.name, selected: stays && other.name === name }, other.name)));
  byId("tool-choice").hidden = tools.length === 0;
  if (stays && byId("raw").checked) return showFields();
  showTool(stays ? readInputOrNothing() : undefined);
}

function showTool(input) {
  showFields();
  byId("raw").checked = !form;
  showInput(input);
}

function showFields() {
  form = formFor(tool()?.input_schema);
  byId("tool-about").textContent = tool()?.description ?? "";
  byId("fields").replaceChildren(...(form?.nodes ?? []));
  byId("json-about").textContent = form ? "" : describe(tool()?.input_schema ?? {});
  byId("raw").disabled = !form;
}

function showInput(input) {
  const isRaw = byId("raw").checked;
  byId("json").hidden = !isRaw;
  byId("fields").hidden = isRaw;
  // Hidden fields that are required would stop the form from being sent.
  byId("call").noValidate = isRaw;
  byId("json").value = JSON.stringify(input ?? blankFor(tool()?.input_schema ?? {}), null, 2);
  if (input !== undefined) form?.write(input);
}

function readInput() {
  if (byId("json").hidden) return form.read();
  try {
    return parseExactly(byId("json").value);
  } catch (error) {
    throw new Error(`The input is not JSON: ${error.message}`);
  }
}

function readInputOrNothing() {
  try {
    return readInput();
  } catch {
    return undefined;
  }
}

async function run(event) {
  event.preventDefault();
  if (byId("run").ariaDisabled === "true") return;
  const { id } = plugin;
  let nodes;
  try {
    const call = { tool: tool()?.name, input: readInput() };
    byId("run").ariaDisabled = "true";
    byId("result").replaceChildren(element("p", { className: "row hint" }, "Running…"));
    nodes = showReport(call, await request(`${path(id)}/invoke`, JSON.stringify(call)));
  } catch (error) {
    nodes = [element("p", { className: "row bad" }, error.message)];
  }
  byId("run").ariaDisabled = "false";
  if (plugin.id !== id) return;
  byId("result").replaceChildren(...nodes);
  byId("result").scrollIntoView({ block: "nearest" });
}

byId("call").onsubmit = run;
byId("call").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("call").requestSubmit();
};
byId("tool").onchange = () => {
  byId("result").replaceChildren();
  showTool();
};
byId("raw").onchange = () => showInput(readInputOrNothing());
byId("login").onsubmit = (event) => {
  event.preventDefault();
  logIn(byId("token").value);
  attempt(refresh);
};

function start() {
  readLink();
  attempt(refresh);
}
addEventListener("hashchange", start);
start();
setInterval(() => byId("login").hidden && !document.hidden && attempt(refresh, true), REFRESH_MS);
