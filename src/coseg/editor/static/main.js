// Wires the controls, the keys and the dialogs to the session.

import { Gallery, isSettled } from "./gallery.js";
import { Pointer } from "./pointer.js";
import { Session } from "./session.js";
import { Stage } from "./stage.js";

const find = (selector) => document.querySelector(selector);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

const stage = new Stage(find("canvas"));
const gallery = new Gallery(find("#gallery"), (id) => id !== gallery.selected && session.open(id));
const session = new Session({ gallery, stage, onState: showState, onError: toast });
const pointer = new Pointer(stage, (action) => session.act(action));

function showState({ waiting, objects, canUndo, canRedo }) {
  const { pictures, selected } = gallery;
  const settled = pictures.filter(({ state }) => isSettled(state)).length;
  find("#count").textContent = `${settled} of ${pictures.length} checked`;
  find("#status").textContent = waiting ? `Updating ${waiting > 1 ? waiting : ""}` : "Up to date";
  find("#status").classList.toggle("busy", waiting > 0);
  find("#objects").hidden = !(objects?.length > 1);
  find("#undo").disabled = !canUndo;
  find("#redo").disabled = !canRedo;
  find("#name").textContent = pictures[selected]?.name ?? "";
  find("#clear").disabled = !pictures[selected]?.state;
  find("#accept").disabled = find("#absent").disabled = !stage.picture;
}

function toast(message) {
  Object.assign(find("#toast"), { textContent: message, hidden: false });
  clearTimeout(toast.timer);
  toast.timer = setTimeout(() => (find("#toast").hidden = true), 6000);
}

function choose(kind, value) {
  for (const button of document.querySelectorAll(`[data-${kind}]`)) {
    button.ariaPressed = button.dataset[kind] === value;
  }
  (kind === "tool" ? pointer : stage)[kind] = value;
  stage.canvas.style.cursor = pointer.tool === "pan" ? "grab" : "";
  stage.redraw();
}

function resizeBrush(factor) {
  const size = find("#size");
  size.value = (factor > 1 ? Math.ceil : Math.floor)(size.value * factor);
  pointer.radius = size.valueAsNumber;
  if (stage.cursor) stage.cursor.radius = pointer.radius;
  stage.redraw();
}

async function settle(kind) {
  const id = gallery.selected;
  if ((await session.act({ kind })) && id === gallery.selected) session.open(gallery.nextOpen());
}

function showObjects() {
  const choices = session.state.objects.map((number) => {
    const button = make("button", { textContent: number });
    button.append(make("img", { src: `api/objects/${number}?${session.state.tick}`, alt: "" }));
    button.onclick = () => {
      find("#objects-dialog").close();
      if (number !== session.state.chosen) session.act({ kind: "pick", number });
    };
    return button;
  });
  find("#objects-dialog div").replaceChildren(...choices);
  find("#objects-dialog").showModal();
}

// The form starts from the choices that the output folder holds.
function fillExport({ formats, exports, label }) {
  const chosen = Object.keys(exports).length ? exports : { cutout: {} };
  for (const value of formats) {
    const row = find("#formats").appendChild(make("label"));
    row.append(make("input", { type: "checkbox", value, checked: value in chosen }), value);
  }
  const options = { ...Object.values(chosen)[0], ...chosen.coco, label };
  for (const field of document.querySelectorAll("#export-form [name]")) {
    const held = field.closest("#cutouts") ? chosen.cutout : options;
    if (held?.[field.name] != null) field[field.type === "checkbox" ? "checked" : "value"] = held[field.name];
    field.onchange = () => (field.dataset.changed = true);
  }
}

function showExport() {
  if (!find("#formats input") && session.state.formats) fillExport(session.state);
  const { waiting } = session.state;
  find("output").textContent = waiting ? "Some masks are still updating. They would be written as they are now." : "";
  find("#export-dialog").showModal();
}

async function writeExport(event) {
  event.preventDefault();
  const formats = [...document.querySelectorAll("#formats :checked")].map(({ value }) => value);
  // An option that is not sent stays as each format has it.
  const fields = [...event.target.querySelectorAll("[data-changed]")];
  const options = Object.fromEntries(
    fields.map(({ name, type, checked, value }) => [name, type === "checkbox" ? checked : value || null]),
  );
  const button = find("[form=export-form]");
  button.disabled = true;
  find("output").textContent = "Writing…";
  try {
    const { folders, failures } = await session.export(formats, options);
    find("output").textContent = [...folders.map((folder) => `Wrote ${folder}`), ...failures].join("\n");
  } catch (error) {
    find("output").textContent = error.message;
  }
  button.disabled = false;
}

const commands = {
  undo: () => session.act({ kind: "undo" }),
  redo: () => session.act({ kind: "redo" }),
  accept: () => settle("accept"),
  absent: () => settle("absent"),
  clear: () => session.act({ kind: "clear" }),
  fit: () => stage.fit(),
  help: () => find("#help-dialog").showModal(),
  objects: showObjects,
  export: showExport,
};

// Each has the keys that work, how the help sheet writes them, their meaning, and what they do.
const shortcuts = [
  [["b"], "B", "Object brush", () => choose("tool", "object")],
  [["enter"], "Enter", "This one is right", commands.accept],
  [["x"], "X", "Background brush", () => choose("tool", "background")],
  [["n"], "N", "Not in this picture", commands.absent],
  [["e"], "E", "Eraser", () => choose("tool", "eraser")],
  [["delete"], "Delete", "Clear this picture's marks", commands.clear],
  [["r"], "R", "Box", () => choose("tool", "box")],
  [["arrowleft", "arrowright"], "← →", "Previous, next picture", (n) => session.open(gallery.neighbour(2 * n - 1))],
  [["h"], "H", "Pan", () => choose("tool", "pan")],
  [["ctrl+z"], "Ctrl+Z", "Undo", commands.undo],
  [["[", "]"], "[ ]", "Brush size", (n) => resizeBrush(n ? 1.3 : 0.77)],
  [["ctrl+shift+z", "ctrl+y"], "Ctrl+Y", "Redo", commands.redo],
  [["-", "+", "="], "− +", "Zoom", (n) => stage.zoomBy(n ? 1.4 : 1 / 1.4)],
  [["1", "2", "3"], "1 2 3", "Overlay, outline, cut-out", (n) => choose("view", ["overlay", "outline", "cutout"][n])],
  [["f"], "F", "Fit", commands.fit],
  [["?"], "?", "This sheet", commands.help],
];

addEventListener("keydown", (event) => {
  const pressesButton = event.target.matches("button") && ["Enter", " "].includes(event.key);
  if (find("dialog[open]") || pressesButton) return;
  const isCommand = (event.ctrlKey || event.metaKey) && !event.altKey;
  const key = (isCommand ? `ctrl+${event.shiftKey ? "shift+" : ""}` : "") + event.key.toLowerCase();
  const [keys, , , run] = shortcuts.find(([keys]) => keys.includes(key)) ?? [];
  if (key === " ") pointer.spaceHeld = true;
  else if (!run) return;
  event.preventDefault();
  // A held key must not settle pictures that nobody has seen.
  if (run && !(event.repeat && ["enter", "n", "delete"].includes(key))) run(keys.indexOf(key));
});
addEventListener("keyup", ({ key }) => key === " " && (pointer.spaceHeld = false));
addEventListener("blur", () => (pointer.spaceHeld = false));
addEventListener("beforeunload", (event) => session.hasUnsent && event.preventDefault());

for (const [, label, meaning] of shortcuts) {
  find("dl").append(make("dt", { textContent: label }), make("dd", { textContent: meaning }));
}
for (const button of document.querySelectorAll("main button, aside button")) {
  const [kind, value] = Object.entries(button.dataset)[0] ?? [];
  button.onclick = (event) => {
    if (event.detail) button.blur(); // After a click, Enter and Space belong to the picture again.
    if (kind) choose(kind, value);
    else commands[button.id]();
  };
}
find("#size").oninput = () => resizeBrush(1);
find("#size").onpointerup = ({ target }) => target.blur();
find("#export-form").onsubmit = writeExport;
choose("tool", "object");
choose("view", "overlay");
session.poll();
