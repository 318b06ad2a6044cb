// Requests to the server. Addresses are relative, so they carry the page's token.

export class Refusal extends Error {}

export async function get(path) {
  return answer(await fetch(`api/${path}`));
}

export async function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  return answer(await fetch(`api/${path}`, { method: "POST", headers, body: JSON.stringify(body) }));
}

export async function loadImage(address) {
  const image = new Image();
  image.src = address;
  await image.decode();
  return image;
}

export function loadPanes(panes) {
  return Promise.all(panes.map(async ({ box, png }) => ({ box, image: await loadImage(png) })));
}

async function answer(response) {
  if (!response.ok) throw new Refusal(await response.text());
  return response.json();
}
