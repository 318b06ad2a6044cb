// The large canvas: which part of a picture it shows, and what is selected in it.

import { paintMarks, paintScene } from "./paint.js";
import { clamp } from "./tools.js";

export class Stage {
  // It has: name, image, width, height, instances, marks, and sketches of actions under way.
  picture = null;
  // Whether that is still the picture that was asked for last.
  isReady = false;
  view = "overlay";
  classes = [];
  selected = new Set();
  selectedMark = null;
  drag = null;
  cursor = null;
  // The outline of the thing that a click would take.
  preview = null;
  zoom = 1;
  offset = [0, 0];
  #isFitted = true;
  #isQueued = false;
  #isSceneOld = true;

  constructor(canvas, { onView, onSelection }) {
    Object.assign(this, { canvas, onView, onSelection });
    this.screen = canvas.getContext("2d");
    [this.scene, this.layer] = [0, 1].map(() => document.createElement("canvas").getContext("2d"));
    new ResizeObserver(() => this.#resize()).observe(canvas);
  }

  show(picture, keepsView) {
    Object.assign(this, { picture, isReady: Boolean(picture), preview: null });
    this.select();
    if (keepsView && !this.#isFitted) this.pan(0, 0);
    else this.fit();
    this.redraw();
  }

  fit() {
    if (!this.picture) return;
    const { width, height } = this.picture;
    const { clientWidth, clientHeight } = this.canvas;
    this.zoom = this.#fittingZoom;
    this.offset = [(clientWidth - width * this.zoom) / 2, (clientHeight - height * this.zoom) / 2];
    this.pan(0, 0);
    this.#isFitted = true;
  }

  pan(dx, dy) {
    this.offset = [this.offset[0] + dx, this.offset[1] + dy];
    this.#isFitted = false;
    this.onView();
    this.redraw();
  }

  zoomBy(factor, at = [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2]) {
    if (!this.picture) return;
    const [x, y] = this.toPicture(at);
    const fitting = this.#fittingZoom;
    this.zoom = clamp(this.zoom * factor, fitting / 4, Math.max(32, fitting));
    this.pan(at[0] - x * this.zoom - this.offset[0], at[1] - y * this.zoom - this.offset[1]);
  }

  toPicture([x, y]) {
    return [(x - this.offset[0]) / this.zoom, (y - this.offset[1]) / this.zoom];
  }

  holds([x, y]) {
    return x >= 0 && y >= 0 && x < this.picture.width && y < this.picture.height;
  }

  // The part of the picture that is in sight, if any is.
  get visible() {
    const { picture: { width, height }, canvas } = this;
    const corners = [...this.toPicture([0, 0]).map(Math.floor), ...this.toPicture([canvas.clientWidth, canvas.clientHeight]).map(Math.ceil)];
    const box = corners.map((value, side) => clamp(value, 0, side % 2 ? height : width));
    return box[0] < box[2] && box[1] < box[3] ? box : null;
  }

  instanceAt([x, y]) {
    this.layer.reset();
    return this.picture.instances.findLast(({ path }) => this.layer.isPointInPath(path, x, y, "evenodd"));
  }

  // Without an id, nothing is selected any more.
  select(id, isAdding = false) {
    if (!isAdding) this.selected.clear();
    if (id && !this.selected.delete(id)) this.selected.add(id);
    this.selectedMark = null;
    this.onSelection();
    this.redraw();
  }

  selectMark(mark) {
    this.select();
    this.selectedMark = mark;
    this.onSelection();
  }

  redraw() {
    this.#isSceneOld = true;
    this.redrawTop();
  }

  // Marks and previews change with every move of the pointer. The picture below them is kept.
  redrawTop() {
    if (this.#isQueued) return;
    this.#isQueued = true;
    requestAnimationFrame(() => {
      this.#isQueued = false;
      this.screen.reset();
      if (!this.picture) return;
      if (this.#isSceneOld) paintScene(this);
      this.#isSceneOld = false;
      this.screen.drawImage(this.scene.canvas, 0, 0);
      paintMarks(this);
    });
  }

  get #fittingZoom() {
    const { clientWidth, clientHeight } = this.canvas;
    return 0.95 * Math.min(clientWidth / this.picture.width, clientHeight / this.picture.height);
  }

  #resize() {
    for (const { canvas } of [this.screen, this.scene, this.layer]) {
      canvas.width = Math.max(1, this.canvas.clientWidth * devicePixelRatio);
      canvas.height = Math.max(1, this.canvas.clientHeight * devicePixelRatio);
    }
    if (this.#isFitted) this.fit();
    this.redraw();
  }
}
