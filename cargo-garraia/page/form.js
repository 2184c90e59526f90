import { parseExactly } from "./api.js";
import { element } from "./dom.js";

let nextId = 0;

/** A form for an object's schema, or null where only raw JSON will do. */
export function formFor(schema) {
  return schema?.type === "object" && schema.properties && !schema.oneOf && !schema.anyOf ? group(schema) : null;
}

/** The emptiest value that a schema takes, to start raw JSON from. */
export function blankFor(schema) {
  const blanks = { string: "", integer: 0, number: 0, boolean: false, array: [] };
  return choicesOf(schema)?.[0] ?? blanks[kindsOf(schema)[0]] ?? {};
}

/** Says what raw JSON has to be, where no form shows it. */
export function describe(schema) {
  const kinds = choicesOf(schema)?.map((choice) => JSON.stringify(choice)) ?? kindsOf(schema);
  return kinds.length ? `Input as JSON: ${kinds.join(" or ")}` : "";
}

const kindsOf = (schema) => [schema.type ?? []].flat().filter((kind) => kind !== "null");

function group(schema) {
  const required = schema.required ?? [];
  const rank = (name) => (required.includes(name) ? required.indexOf(name) : required.length);
  const fields = Object.entries(schema.properties)
    .sort(([a], [b]) => rank(a) - rank(b))
    .map(([name, property]) => [name, field(name, property, required.includes(name))]);
  return {
    nodes: fields.map(([, { node }]) => node),
    read: () => Object.fromEntries(fields.map(([name, { read }]) => [name, read()]).filter(([, value]) => value !== undefined)),
    write: (value) => fields.forEach(([name, { write }]) => write(Object.hasOwn(value ?? {}, name) ? value[name] : undefined)),
  };
}

function field(name, schema, isRequired) {
  if (isRequired && formFor(schema)) {
    const { nodes, read, write } = group(schema);
    return { node: element("fieldset", {}, element("legend", {}, name), nodes), read, write };
  }
  const { control, read, write } = controlFor(name, schema, isRequired);
  control.id = `field-${nextId++}`;
  const hint = element("p", { className: "hint", id: `${control.id}-hint` }, schema.description);
  control.setAttribute("aria-describedby", hint.id);
  const label = element("label", { htmlFor: control.id }, name, !isRequired && element("span", { className: "hint" }, " optional"));
  return { node: element("div", { className: "field" }, label, hint, control), read, write };
}

function controlFor(name, schema, isRequired) {
  const kinds = kindsOf(schema);
  const kind = kinds.length === 1 ? kinds[0] : undefined;
  const choices = kind === "boolean" ? [false, true] : choicesOf(schema);
  const fallback = schema.default === undefined || schema.default === null ? "" : JSON.stringify(schema.default);
  if (choices) {
    const options = choices.map((choice) => element("option", { value: JSON.stringify(choice) }, String(choice)));
    const control = element("select", {}, !isRequired && element("option", { value: "" }, fallback && `default: ${schema.default}`), options);
    return asJson(name, control);
  }
  if (kind === "string") {
    const control = element("textarea", { rows: 2, placeholder: schema.default ?? "" });
    return {
      control,
      read: () => (control.value === "" && !isRequired ? undefined : control.value),
      write: (value) => (control.value = value ?? ""),
    };
  }
  if (kind === "integer" || kind === "number") {
    return asJson(name, element("input", { inputMode: "decimal", placeholder: fallback, required: isRequired }));
  }
  const example = { array: "[…]", object: "{…}" }[kind] ?? "";
  return asJson(name, element("textarea", { rows: 2, placeholder: fallback || `JSON ${example}`, required: isRequired, spellcheck: false }));
}

/** The values of an enum, however the schema spells it. */
function choicesOf(schema) {
  if (schema.type === "null") return [];
  if (schema.const !== undefined) return [schema.const];
  if (schema.enum) return schema.enum.filter((choice) => choice !== null);
  const branches = (schema.oneOf ?? schema.anyOf)?.map(choicesOf);
  return branches?.every(Boolean) ? branches.flat() : undefined;
}

function asJson(name, control) {
  const read = () => {
    try {
      return control.value.trim() === "" ? undefined : parseExactly(control.value);
    } catch (error) {
      throw new Error(`${name} is not a number or JSON: ${error.message}`);
    }
  };
  return { control, read, write: (value) => (control.value = value === undefined ? "" : JSON.stringify(value)) };
}
