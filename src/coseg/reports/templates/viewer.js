// Enlarges a card: its photo with the outline, or else the picture that the card links to.
// Browsers let a page draw files from the disk but not read them, so all is done by compositing.

const viewer = document.querySelector("#viewer");
const canvas = viewer.querySelector("canvas");
const [screen, layer, edge] = [canvas, canvas.cloneNode(), canvas.cloneNode()].map((each) => each.getContext("2d"));
const pointers = new Map();
let [cards, place, shown, zoom, centre] = [[], 0, null, 1, [0.5, 0.5]];

async function load(address) {
  const image = Object.assign(new Image(), { src: address ?? "data:," });
  return image.decode().then(() => image, () => null);
}

async function show(next) {
  if (!cards[next]) return;
  const card = cards[(place = next)];
  const caption = [...card.closest("figure").querySelectorAll("figcaption > *")].map((each) => each.textContent);
  viewer.querySelector("span").textContent = caption.join(" · ");
  viewer.querySelector("#previous").disabled = place === 0;
  viewer.querySelector("#next").disabled = place === cards.length - 1;
  if (!viewer.open) viewer.showModal();
  const { photo, mask, instances, tags = "[]" } = card.dataset;
  const [small, ...layers] = await Promise.all([card.querySelector("img").src, photo, mask, instances].map(load));
  if (card !== cards[place]) return;
  // The photo may be gone, turned since, or of a kind that browsers do not show.
  const fits = layers[0] && small && Math.abs(layers[0].width * small.height / layers[0].height / small.width - 1) < 0.02;
  shown = fits && (layers[1] || !mask) ? { layers, tags: JSON.parse(tags) } : small && { layers: [small], tags: [] };
  [zoom, centre] = [1, [0.5, 0.5]];
  draw();
}

// Where the picture lies on the canvas.
function frame() {
  const [{ width, height }] = shown.layers;
  const scale = zoom * Math.min(canvas.width / width, canvas.height / height);
  return [canvas.width / 2 - centre[0] * width * scale, canvas.height / 2 - centre[1] * height * scale, width * scale, height * scale];
}

function blend(context, operation, source, ...where) {
  context.globalCompositeOperation = operation;
  if (typeof source !== "string") return context.drawImage(source, ...(where.length ? where : [0, 0]));
  context.fillStyle = source;
  context.fillRect(0, 0, canvas.width, canvas.height);
}

function draw() {
  for (const each of [screen, layer, edge]) {
    Object.assign(each.canvas, { width: canvas.clientWidth * devicePixelRatio, height: canvas.clientHeight * devicePixelRatio });
  }
  if (!shown || !viewer.open) return;
  const [[photo, mask, instances], [x, y, width, height]] = [shown.layers, frame()];
  blend(screen, "source-over", "#000");
  screen.drawImage(photo, x, y, width, height);
  if (!mask) return;
  blend(layer, "source-over", "#777");
  blend(layer, "lighten", mask, x, y, width, height);
  blend(screen, "multiply", layer.canvas);
  // The outline is where a label image differs from itself moved by a pixel.
  layer.imageSmoothingEnabled = false;
  blend(edge, "source-over", "#000");
  for (const labels of instances ? [mask, instances] : [mask]) {
    for (const [dx, dy] of [[devicePixelRatio, 0], [0, devicePixelRatio]]) {
      blend(layer, "source-over", "#000");
      blend(layer, "source-over", labels, x - dx, y - dy, width, height);
      blend(layer, "difference", labels, x + dx, y + dy, width, height);
      blend(edge, "lighten", layer.canvas);
    }
  }
  for (let bit = 0; bit < 8; bit++) blend(edge, "lighter", edge.canvas);
  blend(screen, "difference", "#fff");
  blend(screen, "lighten", edge.canvas);
  blend(screen, "difference", "#fff");
  blend(edge, "multiply", shown.tags.length ? "#fff" : "#ffc800");
  blend(screen, "lighten", edge.canvas);
  screen.globalCompositeOperation = "source-over";
  const unit = devicePixelRatio;
  screen.font = `600 ${12 * unit}px system-ui, sans-serif`;
  for (const [name, colour, [left, top, right]] of shown.tags) {
    const half = screen.measureText(name).width / 2;
    const at = [x + ((left + right) / 2 / mask.width) * width - half, Math.max(y + (top / mask.height) * height - 21 * unit, Math.min(y, 0))];
    Object.assign(screen, { fillStyle: colour }).fillRect(at[0] - 4 * unit, at[1], 2 * half + 8 * unit, 18 * unit);
    Object.assign(screen, { fillStyle: "#111" }).fillText(name, at[0], at[1] + 13 * unit);
  }
}

// Zoom about a place on the screen, which then moves to `to`.
function move(factor, from = [canvas.clientWidth / 2, canvas.clientHeight / 2], to = from) {
  if (!shown) return;
  const before = frame();
  zoom = Math.min(Math.max(zoom * factor, 1), 40);
  const after = frame();
  centre = [canvas.width, canvas.height].map((side, axis) => {
    const held = (from[axis] * devicePixelRatio - before[axis]) / before[axis + 2];
    const room = Math.min(side / 2 / after[axis + 2], 0.5);
    return Math.min(Math.max(held + (side / 2 - to[axis] * devicePixelRatio) / after[axis + 2], room), 1 - room);
  });
  requestAnimationFrame(draw);
}

const at = ({ offsetX, offsetY }) => [offsetX, offsetY];
canvas.onpointerdown = (event) => (canvas.setPointerCapture(event.pointerId), pointers.set(event.pointerId, at(event)));
canvas.onpointerup = canvas.onpointercancel = ({ pointerId }) => pointers.delete(pointerId);
canvas.onpointermove = (event) => {
  const [from, to] = [pointers.get(event.pointerId), at(event)];
  if (!from) return;
  const other = [...pointers.values()].find((each) => each !== from);
  pointers.set(event.pointerId, to);
  const gap = (point) => Math.max(Math.hypot(point[0] - other[0], point[1] - other[1]), 1);
  const middle = (point) => point.map((value, axis) => (value + other[axis]) / 2);
  if (other) move(gap(to) / gap(from), middle(from), middle(to));
  else move(1, from, to);
};
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  move(Math.exp((-event.deltaY * (event.deltaMode ? 30 : 1)) / 400), at(event));
}, { passive: false });

const commands = {
  previous: () => show(place - 1), next: () => show(place + 1),
  in: () => move(1.6), out: () => move(1 / 1.6), close: () => viewer.close(),
};
const keys = { ArrowLeft: "previous", ArrowRight: "next", "+": "in", "=": "in", "-": "out" };
for (const button of viewer.querySelectorAll("button")) button.onclick = commands[button.id];
addEventListener("keydown", ({ key, ctrlKey, metaKey, altKey }) => viewer.open && !(ctrlKey || metaKey || altKey) && commands[keys[key]]?.());
addEventListener("resize", draw);
viewer.onclose = () => ((shown = null), draw());
// Any link to a card's picture, such as a timeline's, opens that card.
addEventListener("click", (event) => {
  cards = [...document.querySelectorAll("a.enlarge")].filter((card) => !card.closest("details:not([open])"));
  const link = event.target.closest("a");
  const address = link?.getAttribute("href");
  const found = cards.includes(link) ? cards.indexOf(link) : cards.findIndex((card) => address && card.getAttribute("href") === address);
  if (found < 0 || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  show(found);
});
