// Wires the controls and the keys to the session, and shows its state.

import { fillClasses, showClasses, showExport, showObjects } from "./dialogs.js";
import { counted, find, findAll, make, swatch } from "./dom.js";
import { Gallery, isUnchecked } from "./gallery.js";
import { keyName } from "./keys.js";
import { DOUBLE_CLICK, Pointer } from "./pointer.js";
import { Session } from "./session.js";
import { Stage } from "./stage.js";
import { Timeline } from "./timeline.js";
import { clamp } from "./tools.js";

const VIEWS = ["overlay", "outline", "cutout"];
const VERDICTS = { accepted: "✓ Accepted", absent: "✓ Not in this picture", given: "✓ Given", edited: "Edited" };

const stage = new Stage(find("#stage canvas"), { onView: () => session.viewChanged(), onSelection: showSelection });
const gallery = new Gallery(find("#gallery"), { onOpen: open, onChoice: showState });
const timeline = new Timeline(find("#timeline"), open);
const session = new Session({ gallery, stage, onState: showState, onMessage: toast });
const pointer = new Pointer(stage, { onAction: edit, onHover: (click) => session.hover(click) });
// The place of the class that new marks get, and the list that the page shows.
let [currentClass, shownClasses] = [0, "[]"];

function open(id) {
  gallery.isHeld = true;
  if (id !== gallery.selected) session.open(id);
}

function edit(action) {
  gallery.isHeld = true;
  session.edit(action, currentClass);
}

function showState() {
  const { state, isLost, unsaved } = session;
  const { pictures, readable, listed, selected, acceptable } = gallery;
  const [kind, status] = isLost ? ["broken", `Not connected${unsaved ? `: ${counted(unsaved, "action")} unsaved` : ""}`]
    : unsaved ? ["busy", "Saving"]
    : state.error ? ["broken", "Updating failed"]
    : state.waiting ? ["busy", `Updating ${state.waiting > 1 ? state.waiting : ""}`]
    : ["", "Up to date"];
  Object.assign(find("#status"), { className: kind, textContent: status });
  const current = pictures[selected];
  const trouble = isLost ? "The server has stopped. Run coseg edit again, and this page will go on where it was."
    : current?.error ?? (state.error && `The other pictures could not follow: ${state.error}`);
  Object.assign(find("#trouble"), { textContent: trouble, hidden: !trouble });
  if (!current) return;

  find("#unlisted").hidden = listed.length > 0;
  find("#count").textContent = `${readable.filter((each) => !isUnchecked(each)).length} of ${readable.length} checked`;
  find("#accept-many").textContent = `Accept ${gallery.chosen.size ? "these" : "all"} ${acceptable.length}`;
  find("#accept-many").disabled = !acceptable.length;
  find("#objects").hidden = !state.hasChoice;
  find("#undo").disabled = !state.canUndo && !unsaved;
  find("#redo").disabled = !state.canRedo;
  find("#name bdi").textContent = find("#name").title = current.name;
  const isEmpty = stage.isReady && !stage.picture.instances.length;
  const verdict = VERDICTS[current.state] ?? (isEmpty && (current.score === null ? "Waiting for its mask" : "Nothing found"));
  Object.assign(find("#verdict"), { textContent: verdict, hidden: !verdict, className: isUnchecked(current) ? "" : "checked" });
  find("#clear").disabled = !current.state || current.state === "given";
  find("#absent").disabled = !stage.isReady;
  find("#accept").disabled = !stage.isReady || (current.score === null && !stage.picture.marks.length);
  find("#stage").ariaBusy = !stage.isReady;
  if (state.isClip) timeline.show(pictures, selected);
  if (JSON.stringify(state.classes) !== shownClasses) listClasses(state.classes);
  showSelection();
}

function listClasses(classes) {
  const before = JSON.parse(shownClasses);
  shownClasses = JSON.stringify(classes);
  find("#chips").replaceChildren(...classes.map(({ name, colour }, place) => {
    const key = make("kbd", { textContent: place < 9 && classes.length > 1 ? place + 1 : "" });
    const chip = make("button", { title: name }, swatch(colour), make("span", { textContent: name }), key);
    chip.onclick = () => (chip.blur(), chooseClass(place));
    return chip;
  }));
  const kept = classes.findIndex(({ name }) => name === before[currentClass]?.name);
  const isAdded = before.length && classes.length > before.length;
  setClass(isAdded ? classes.length - 1 : kept < 0 ? Math.min(currentClass, classes.length - 1) : kept);
  const [filter, group] = [find("#filter"), find("#filter optgroup")];
  const { value } = filter;
  group.replaceChildren(...classes.map(({ name, label }) => make("option", { textContent: name, value: `class:${label}` })));
  filter.value = value;
  if (!filter.value) gallery.filter((filter.value = "all"));
  fillClasses(session);
}

function setClass(place) {
  currentClass = place;
  findAll("#chips button").forEach((chip, each) => (chip.ariaPressed = each === place));
}

function chooseClass(place) {
  if (place >= session.state.classes.length) return;
  setClass(place);
  if (stage.selected.size) edit({ kind: "relabel", instances: [...stage.selected] });
}

function showSelection() {
  const { selected: { size }, selectedMark } = stage;
  find("#selection").hidden = !size && !selectedMark;
  find("#selection span").textContent = size ? counted(size, "instance") : "Box";
  find("#merge").hidden = size < 2;
}

function toast(message) {
  // An open dialog lies above everything else.
  (find("dialog[open]") ?? find("#stage")).append(find("#toast"));
  Object.assign(find("#toast"), { textContent: message, hidden: false });
  clearTimeout(toast.timer);
  toast.timer = setTimeout(() => (find("#toast").hidden = true), 8000);
}

function choose(kind, value) {
  for (const button of findAll(`[data-${kind}]`)) button.ariaPressed = button.dataset[kind] === value;
  (kind === "tool" ? pointer : stage)[kind] = value;
  // A selection that is out of mind would take the next number key, or Delete.
  if (kind === "tool" && (value !== "split" || stage.selectedMark)) stage.select();
  pointer.hover();
  stage.redraw();
}

function resize(step) {
  const slider = find("#size");
  if (pointer.tool === "click" && step) pointer.size = clamp(pointer.size + step, -2, 2);
  else slider.value = (step > 0 ? Math.ceil : Math.floor)(slider.value * 1.3 ** step);
  pointer.radius = slider.valueAsNumber;
  pointer.hover();
}

function settle(kind) {
  if (find(`#${kind}`).disabled) return;
  edit({ kind });
  session.open(gallery.nextOpen());
}

function walk(step) {
  const frame = clamp(gallery.selected + step, 0, gallery.pictures.length - 1);
  open(session.state.isClip ? frame : gallery.neighbour(step));
}

const commands = {
  undo: () => session.act(() => ({ kind: "undo" })),
  redo: () => session.act(() => ({ kind: "redo" })),
  accept: () => settle("accept"),
  absent: () => settle("absent"),
  clear: () => edit({ kind: "clear" }),
  merge: () => edit({ kind: "merge", instances: [...stage.selected] }),
  remove() {
    const { selected, selectedMark } = stage;
    if (selected.size) edit({ kind: "delete", instances: [...selected] });
    else edit(selectedMark ? { kind: "erase", marks: [selectedMark] } : { kind: "clear" });
    stage.select();
  },
  "accept-many"() {
    const shown = gallery.acceptable;
    const pictures = () => shown.map(({ name, version }) => [gallery.idOf(name), version]).filter(([id]) => id !== undefined);
    gallery.isHeld = true;
    gallery.select(gallery.selected);
    session.act(() => ({ kind: "accept-all", pictures: pictures() }));
  },
  sort() {
    gallery.sort();
    open(gallery.listed[0]);
  },
  fit: () => stage.fit(),
  help: () => find("#help-dialog").showModal(),
  objects: () => showObjects(session).catch(({ message }) => toast(message)),
  classes: () => showClasses(session),
  export: () => showExport(session),
};

const tool = (name) => Object.assign(() => choose("tool", name), { icon: find(`[data-tool=${name}] svg`) });
// Each has the keys that work, how the help sheet writes them, their meaning, and what they do.
const shortcuts = [
  [["c"], "C", "Click to select", tool("click")],
  [["enter"], "Enter", "This one is right", commands.accept],
  [["b"], "B", "Object brush", tool("object")],
  [["n"], "N", "Not in this picture", commands.absent],
  [["x"], "X", "Background brush", tool("background")],
  [["arrowleft", "arrowright"], "← →", "Previous, next picture", (n) => walk(2 * n - 1)],
  [["r"], "R", "Box", tool("box")],
  [["s"], "S", "Sort, the doubtful first", commands.sort],
  [["i"], "I", "Select instances", tool("instances")],
  [[..."123456789"], "1 to 9", "Class, also of the selection", chooseClass],
  [["k"], "K", "Split an instance", tool("split")],
  [["m"], "M", "Merge the selection", commands.merge],
  [["e"], "E", "Erase marks", tool("eraser")],
  [["delete", "backspace"], "Delete", "The selection, or all marks", commands.remove],
  [["h"], "H", "Pan", tool("pan")],
  [["ctrl+z"], "Ctrl+Z", "Undo", commands.undo],
  [["[", "]"], "[ ]", "Smaller, larger brush or part", (n) => resize(2 * n - 1)],
  [["ctrl+shift+z", "ctrl+y"], "Ctrl+Y", "Redo", commands.redo],
  [["-", "+", "="], "− +", "Zoom", (n) => stage.zoomBy(n ? 1.4 : 1 / 1.4)],
  [["v"], "V", "Overlay, outline, cut-out", () => choose("view", VIEWS[(VIEWS.indexOf(stage.view) + 1) % 3])],
  [["f"], "F", "Fit", commands.fit],
  [["escape"], "Esc", "Cancel a drag, or deselect", () => (stage.drag ? pointer.cancel() : stage.select())],
  [["?"], "?", "This sheet", commands.help],
];

addEventListener("keydown", (event) => {
  const pressesButton = event.target.matches("button") && ["Enter", " "].includes(event.key);
  if (find("dialog[open]") || pressesButton || event.target.matches("select")) return;
  const key = keyName(event, shortcuts.flatMap(([keys]) => keys));
  const [keys, , , run] = shortcuts.find(([keys]) => keys.includes(key)) ?? [];
  if (key === " ") holdSpace(true);
  else if (!run) return;
  event.preventDefault();
  // A held key must not settle pictures that nobody has seen.
  const isHeld = event.repeat && ["enter", "n", "delete", "backspace"].includes(key);
  // A drag belongs to the picture that it began on.
  if (run && !isHeld && (!stage.drag || key === "escape")) run(keys.indexOf(key));
});

function holdSpace(isHeld) {
  pointer.spaceHeld = isHeld;
  pointer.hover();
}
addEventListener("keyup", ({ key }) => key === " " && holdSpace(false));
addEventListener("blur", () => holdSpace(false));
addEventListener("beforeunload", (event) => session.unsaved && event.preventDefault());

// A touch screen shows no tooltips, so this sheet is what explains the icons there.
for (const [, label, meaning, { icon }] of shortcuts) {
  find("dl").append(make("dt", { textContent: label }), make("dd", {}, icon?.cloneNode(true) ?? "", meaning));
}
for (const button of findAll("main button, aside button")) {
  const [kind, value] = Object.entries(button.dataset)[0] ?? [];
  button.onclick = ({ detail, timeStamp }) => {
    if (detail) button.blur(); // After a click, Enter and Space belong to the picture again.
    // The second half of a double click would judge the next picture.
    const isRepeat = detail > 1 || timeStamp - button.clickedAt < DOUBLE_CLICK;
    button.clickedAt = timeStamp;
    if (kind) choose(kind, value);
    else if (!(isRepeat && ["accept", "absent"].includes(button.id))) commands[button.id]();
  };
}
find("#size").oninput = () => resize(0);
find("#size").onpointerup = ({ target }) => target.blur();
find("#filter").onchange = ({ target }) => {
  target.blur();
  gallery.filter(target.value);
  if (!gallery.listed.includes(gallery.selected)) open(gallery.listed[0]);
  showState();
};
choose("tool", "click");
choose("view", "overlay");
session.poll();
