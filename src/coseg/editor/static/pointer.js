// Mouse, pen and touch on the stage: they paint, drag boxes, pan and pinch.

const LABELS = { eraser: 0, object: 1, background: 2 };
const MOST_POINTS = 20000;
const [MIDDLE_BUTTON, RIGHT_BUTTON, PEN_ERASER] = [1, 2, 5];

export class Pointer {
  tool = "object";
  radius = 7;
  spaceHeld = false;
  #down = new Map();
  #corner = null;
  #penIsDown = false;

  constructor(stage, onAction) {
    Object.assign(this, { stage, onAction });
    const listen = (type, handler) => stage.canvas.addEventListener(type, handler, { passive: false });
    listen("pointerdown", (event) => this.#press(event));
    listen("pointermove", (event) => this.#move(event));
    listen("pointerup", (event) => this.#release(event, true));
    listen("pointercancel", (event) => this.#release(event, false));
    listen("pointerleave", () => this.#showBrush(null));
    listen("contextmenu", (event) => event.preventDefault());
    listen("wheel", (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      stage.zoomBy(Math.exp(-pixels / (event.ctrlKey ? 150 : 500)), this.#place(event));
    });
  }

  #place({ clientX, clientY }) {
    const { left, top } = this.stage.canvas.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  #press(event) {
    const { stage } = this;
    // A hand rests on the screen while the pen draws.
    if (!stage.picture || (this.#penIsDown && event.pointerType === "touch")) return;
    if (event.pointerType === "pen") {
      this.#penIsDown = true;
      this.#down.clear();
    }
    stage.canvas.setPointerCapture(event.pointerId);
    this.#down.set(event.pointerId, this.#place(event));
    const point = stage.toPicture(this.#place(event));
    const pans = this.tool === "pan" || this.spaceHeld || event.button === MIDDLE_BUTTON;
    if (pans || this.#down.size > 1) {
      stage.draft = null;
    } else if (this.tool === "box") {
      this.#corner = point;
      stage.draft = { kind: "box", box: this.#boxTo(point) };
    } else {
      let label = event.button === PEN_ERASER ? 0 : LABELS[this.tool];
      if (event.button === RIGHT_BUTTON && label) label = 3 - label;
      stage.draft = { kind: "stroke", label, radius: this.radius / stage.zoom, points: [point] };
    }
    stage.redraw();
  }

  #move(event) {
    const { stage } = this;
    const [place, before] = [this.#place(event), this.#down.get(event.pointerId)];
    this.#showBrush(event.pointerType === "touch" ? null : place);
    if (!before) return;
    this.#down.set(event.pointerId, place);
    if (stage.draft?.box) {
      stage.draft.box = this.#boxTo(stage.toPicture(place));
    } else if (stage.draft) {
      const { points } = stage.draft;
      if (points.length < MOST_POINTS) points.push(stage.toPicture(place));
    } else {
      const other = [...this.#down].find(([id]) => id !== event.pointerId)?.[1];
      if (other) stage.zoomBy(distance(place, other) / distance(before, other), other);
      else stage.pan(place[0] - before[0], place[1] - before[1]);
    }
  }

  #release(event, finished) {
    if (event.pointerType === "pen") this.#penIsDown = false;
    if (!this.#down.delete(event.pointerId)) return;
    const { draft, zoom } = this.stage;
    this.stage.draft = null;
    this.stage.redraw();
    const box = draft?.box;
    const isSlip = box && Math.min(box[2] - box[0], box[3] - box[1]) * zoom < 4;
    if (draft && finished && !isSlip) this.onAction(draft);
  }

  #boxTo(point) {
    const { width, height } = this.stage.picture;
    const corner = (pick) =>
      [width, height].map((side, axis) =>
        Math.round(Math.min(Math.max(pick(point[axis], this.#corner[axis]), 0), side)));
    return [...corner(Math.min), ...corner(Math.max)];
  }

  #showBrush(at) {
    const label = LABELS[this.tool];
    this.stage.cursor = at && label !== undefined && !this.spaceHeld ? { at, label, radius: this.radius } : null;
    this.stage.redraw();
  }
}

function distance(a, b) {
  return Math.max(1, Math.hypot(a[0] - b[0], a[1] - b[1]));
}
