// Mouse, pen and touch on the stage: they use the tool, pan and pinch.

import { distance, gripAt, TOOLS } from "./tools.js";

const [MIDDLE_BUTTON, RIGHT_BUTTON, PEN_ERASER] = [1, 2, 5];
const PALM = 70; // A fingertip is narrower, in pixels.
// In milliseconds.
export const DOUBLE_CLICK = 400;
const [LONG_PRESS, RESTING, PEN_NEARBY] = [500, 2000, 30000];
const RESIZING = { 0: "ew", 2: "ew", 1: "ns", 3: "ns", "01": "nwse", 23: "nwse", 21: "nesw", "03": "nesw" };

export class Pointer {
  tool = "click";
  radius = 7;
  // Which of a click's readings is meant: 0 for the likeliest, and so many steps larger.
  size = 0;
  spaceHeld = false;
  #down = new Map();
  #last = { time: -Infinity, at: [0, 0] };
  #penSeen = -Infinity;
  #hovered = null;

  constructor(stage, { onAction, onHover }) {
    Object.assign(this, { stage, onAction, onHover });
    const listen = (type, handler) => stage.canvas.addEventListener(type, handler, { passive: false });
    listen("pointerdown", (event) => this.#press(event));
    listen("pointermove", (event) => this.#move(event));
    listen("pointerup", (event) => this.#release(event, true));
    listen("pointercancel", (event) => this.#release(event, false));
    listen("pointerleave", () => this.hover(null));
    listen("contextmenu", (event) => event.preventDefault());
    listen("wheel", (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      stage.zoomBy(Math.exp(-pixels / (event.ctrlKey ? 150 : 500)), this.#place(event));
    });
  }

  cancel() {
    this.#down.clear();
    this.#drop();
  }

  // Show what a press at this place on the screen would do.
  hover(at = this.#hovered) {
    const { stage, tool } = this;
    this.#hovered = at;
    const pans = tool === "pan" || this.spaceHeld;
    const point = at && stage.isReady && !pans ? stage.toPicture(at) : null;
    const grip = point && tool === "box" && gripAt(stage, point);
    const resizing = grip && RESIZING[grip.sides.join("")];
    stage.canvas.style.cursor = pans ? "grab" : resizing ? `${resizing}-resize` : grip ? "move" : "";
    const paints = tool === "object" || tool === "background";
    stage.cursor = point && paints ? { at, isOn: tool === "object", radius: this.radius } : null;
    const clicks = point && tool === "click" && !stage.drag && stage.holds(point);
    this.onHover(clicks ? { points: [point], size: this.size } : null);
    stage.redrawTop();
  }

  #place({ clientX, clientY }) {
    const { left, top } = this.stage.canvas.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  #press(event) {
    const { stage } = this;
    const { pointerType: type, pointerId, button, timeStamp: time } = event;
    if (type === "pen") this.cancel();
    const isPenDown = [...this.#down.values()].some((each) => each.type === "pen");
    if (!stage.isReady || isPenDown || isPalm(event)) return;
    if (event.isTrusted) stage.canvas.setPointerCapture(pointerId);
    const at = this.#place(event);
    const pans = this.tool === "pan" || this.spaceHeld || button === MIDDLE_BUTTON;
    this.#down.set(pointerId, { at, start: at, type, time, pans });
    this.#drop();
    // Beside a pen, a lone touch is the hand that holds it.
    if (pans || this.#down.size > 1 || (type === "touch" && time - this.#penSeen < PEN_NEARBY)) return;
    const { tool, radius, size } = this;
    stage.drag = TOOLS[button === PEN_ERASER ? "eraser" : tool](stage, stage.toPicture(at), {
      tool, radius, size,
      isOther: button === RIGHT_BUTTON,
      isAdding: event.shiftKey || event.ctrlKey || event.metaKey || (type !== "mouse" && tool === "instances"),
      isRepeat: time - this.#last.time < DOUBLE_CLICK && distance(at, this.#last.at) < 5 && button === this.#last.button,
    });
    this.#last = { time, at, button };
  }

  #move(event) {
    const { stage } = this;
    const [at, held] = [this.#place(event), this.#down.get(event.pointerId)];
    if (event.pointerType === "pen") this.#penSeen = event.timeStamp;
    if (held && isPalm(event)) return this.#release(event, false);
    if (event.pointerType !== "touch") this.hover(at);
    if (!held) return;
    const [before, other] = [held.at, [...this.#down.values()].find((each) => each !== held)?.at];
    held.at = at;
    held.hasMoved ||= distance(at, held.start) > 10;
    if (other) {
      // The point midway between the fingers stays under them.
      stage.pan((at[0] - before[0]) / 2, (at[1] - before[1]) / 2);
      const middle = at.map((value, axis) => (value + other[axis]) / 2);
      stage.zoomBy(Math.max(distance(at, other), 1) / Math.max(distance(before, other), 1), middle);
    } else if (held.pans) {
      stage.pan(at[0] - before[0], at[1] - before[1]);
    } else {
      stage.drag?.move(stage.toPicture(at));
      stage.redrawTop();
    }
  }

  #release(event, isFinished) {
    const [held, { drag }] = [this.#down.get(event.pointerId), this.stage];
    if (event.pointerType === "pen") this.#penSeen = event.timeStamp;
    if (!this.#down.delete(event.pointerId)) return;
    this.#drop();
    const still = held.type === "mouse" || held.hasMoved ? 0 : event.timeStamp - held.time;
    const isResting = held.type === "touch" && still > RESTING;
    const action = isFinished && !isResting && drag?.end({ isLong: still > LONG_PRESS });
    if (!action) return;
    this.size = 0;
    this.onAction(action);
  }

  #drop() {
    this.stage.drag = null;
    this.stage.redrawTop();
  }
}

function isPalm({ pointerType, width, height }) {
  return pointerType === "touch" && Math.max(width, height) > PALM;
}
