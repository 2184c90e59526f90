export class Unauthorized extends Error {}

/** Takes the token out of the link, so that it stays out of the history and of shared URLs. */
export function readLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    logIn(token);
    history.replaceState(null, "", location.pathname);
  }
}

export function logIn(token) {
  sessionStorage.setItem("token", token.trim());
}

/** `body` is JSON text. */
export async function request(path, body) {
  const token = sessionStorage.getItem("token");
  if (!token) throw new Unauthorized("");
  const response = await fetch(`/api/plugins${path}`, {
    method: body === undefined ? "GET" : "POST",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body,
  }).catch(() => {
    throw new Error("The server does not answer. Is it still running?");
  });
  if (response.status === 401) throw new Unauthorized("The server does not know this token.");
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.message);
  return reply;
}

/** As JSON.parse, but a number keeps its digits, however many. */
export function parseExactly(text) {
  return JSON.parse(text, (_, value, context) =>
    typeof value === "number" && context?.source ? JSON.rawJSON(context.source) : value);
}
