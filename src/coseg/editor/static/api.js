// Requests to the server. Addresses are relative, so they carry the page's token.

export class Refusal extends Error {}
export class Lost extends Error {}

let key = null;
let isLost = false;

export async function get(path) {
  return JSON.parse(await (await ask(`api/${path}`)).text());
}

export async function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  const answer = await ask(`api/${path}`, { method: "POST", headers, body: JSON.stringify(body) });
  return JSON.parse(await answer.text());
}

export async function loadImage(path) {
  return createImageBitmap(await ask(`api/${path}`));
}

export async function connect() {
  if (!key) key = await (await ask("key")).text();
  if (!isLost) return;
  // A restarted server has a new token. Whatever else may have taken the port learns neither.
  const answer = await fetch("/salt", { referrerPolicy: "no-referrer" }).catch(() => null);
  if (!answer?.ok) throw new Lost();
  const bytes = (text) => new TextEncoder().encode(text);
  const signer = await crypto.subtle.importKey("raw", bytes(key), { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  const signature = await crypto.subtle.sign("HMAC", signer, bytes(`${location.port}:${await answer.text()}`));
  const token = [...new Uint8Array(signature, 0, 16)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  history.replaceState(null, "", `/${token}/`);
  isLost = false;
}

async function ask(address, options) {
  const response = isLost && key ? null : await fetch(address, options).catch(() => null);
  // A server may also die in the middle of its answer.
  const body = await response?.blob().catch(() => null);
  if (!body || response.status === 403) {
    isLost = true;
    throw new Lost("The server does not answer.");
  }
  if (!response.ok) throw new Refusal(await body.text());
  return body;
}
