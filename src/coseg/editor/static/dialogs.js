// Other objects, classes and export.

import { get } from "./api.js";
import { counted, find, findAll, make, swatch } from "./dom.js";
import { isUnchecked } from "./gallery.js";

const CLIP_FORMATS = ["prores", "matte", "mot"];

export async function showObjects(session) {
  const dialog = find("#objects-dialog");
  const { offer, chosen, rows } = await get("objects");
  const marked = session.gallery.pictures.filter(({ state }) => state && state !== "given").length;
  const pick = (number) => {
    dialog.close();
    session.act(() => ({ kind: "pick", number, offer, clears: marked > 0 }));
  };
  const buttons = rows.map(({ number, jpeg }) => {
    const caption = make("span", { textContent: number === chosen ? `${number} (now)` : number });
    const button = make("button", { ariaPressed: number === chosen }, caption, make("img", { src: jpeg, alt: "" }));
    button.onclick = () => {
      if (number === chosen) return dialog.close();
      if (!marked) return pick(number);
      for (const each of buttons) each.ariaPressed = each === button;
      find("#conflict").textContent = `You have marked ${counted(marked, "picture")} for another object. `
        + "Switching clears those marks; Undo brings them back.";
      Object.assign(find("#switch"), { hidden: false, onclick: () => pick(number) }).scrollIntoView({ block: "nearest" });
    };
    return button;
  });
  find("#conflict").textContent = "";
  find("#switch").hidden = true;
  find("#objects-dialog div").replaceChildren(...buttons);
  dialog.showModal();
}

export function showClasses(session) {
  fillClasses(session);
  find("#new-class").hidden = find("#new-class + p").hidden = !session.state.canAddClass;
  find("#new-class").onsubmit = (event) => {
    event.preventDefault();
    const name = event.target.elements.name.value;
    session.act(() => ({ kind: "class", new: name }));
    event.target.reset();
  };
  find("#classes-dialog").showModal();
  find("#new-class input").focus();
}

export function fillClasses(session) {
  const { classes, canAddClass } = session.state;
  find("#classes-dialog ul").replaceChildren(...classes.map(({ name, colour }) => {
    const field = make("input", { value: name, ariaLabel: `The name of ${name}`, maxLength: 255 });
    field.onchange = () => {
      const typed = field.value;
      field.value = name; // Until the server has taken it.
      session.act(() => ({ kind: "class", old: name, new: typed }));
    };
    const remove = make("button", { textContent: "Remove", hidden: classes.length < 2 || !canAddClass });
    remove.title = "With all its instances. Undo brings them back.";
    remove.onclick = () => session.act(() => ({ kind: "class", old: name }));
    return make("li", {}, swatch(colour), field, remove);
  }));
}

// The form starts from the choices that the output folder holds.
export function showExport(session) {
  const { formats, exports, options, classes, waiting, isClip } = session.state;
  const held = Object.keys(exports).length ? exports : { [classes.length > 1 ? "coco" : "cutout"]: {} };
  const offered = formats.filter((name) => isClip || !CLIP_FORMATS.includes(name));
  const boxes = offered.map((value) => make("label", {}, make("input", { type: "checkbox", value, checked: value in held }), value));
  find("#formats").replaceChildren(make("legend", { textContent: "Formats" }), ...boxes);
  for (const field of findAll("#export-form [name]")) {
    const values = Object.values(held).map((each) => each[field.name] ?? options[field.name]);
    const value = values.find((each) => each !== options[field.name]) ?? options[field.name];
    field[field.type === "checkbox" ? "checked" : "value"] = field.name === "label" ? classes[0].name : value ?? "";
    // Where formats differ, each keeps its own value until this one is changed.
    field.isMixed = new Set(values).size > 1;
    field.onchange = () => (field.isMixed = false);
  }
  const label = find("#export-form [name=label]");
  label.disabled = label.parentElement.hidden = classes.length > 1 || classes[0].label !== options.label;
  const { readable } = session.gallery;
  const [unchecked, thing] = [readable.filter(isUnchecked).length, isClip ? "frame" : "picture"];
  find("#unchecked").textContent = [
    unchecked ? `${unchecked} of ${counted(readable.length, thing)} ${unchecked === 1 ? "is" : "are"} unchecked.` : `All ${thing}s are checked.`,
    waiting ? "Some masks are still updating, and would be written as they are now." : "",
  ].join(" ");
  tell([]);
  find("#export-form").onsubmit = (event) => (event.preventDefault(), writeExport(session));
  find("#export-dialog").showModal();
}

async function writeExport(session) {
  const formats = findAll("#formats :checked").map(({ value }) => value);
  const fields = findAll("#export-form [name]:enabled").filter(({ isMixed }) => !isMixed);
  const options = Object.fromEntries(
    fields.map(({ name, type, checked, value }) => [name, type === "checkbox" ? checked : value || null]),
  );
  const button = find("[form=export-form]");
  button.disabled = true;
  tell(["Writing…"]);
  try {
    const { folders, failures } = await session.export(formats, options);
    tell(folders.map((folder) => `Wrote ${folder}`), failures);
  } catch (error) {
    tell([], [error.message]);
  }
  button.disabled = false;
}

function tell(news, faults = []) {
  const lines = (texts, className) => texts.map((textContent) => make("div", { textContent, className }));
  find("output").replaceChildren(...lines(news, ""), ...lines(faults, "fault"));
}
