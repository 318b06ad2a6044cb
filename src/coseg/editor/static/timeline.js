// A clip's frames from left to right: each one's score, and which have marks. Drag to scrub.

import { DOUBTFUL } from "./gallery.js";

const style = getComputedStyle(document.documentElement);
const [CHECKED, DOUBT] = ["--object", "--background"].map((name) => style.getPropertyValue(name));
const PIN = 8;

export class Timeline {
  #frames = [];

  constructor(element, onSeek) {
    this.element = element;
    [this.canvas, this.slider, this.clock] = ["canvas", "input", "time"].map((tag) => element.querySelector(tag));
    this.slider.oninput = () => onSeek(this.#frame);
    this.slider.onpointerup = () => this.slider.blur();
    new ResizeObserver(() => this.#draw()).observe(this.canvas);
  }

  show(frames, selected) {
    this.#frames = frames;
    this.element.hidden = false;
    this.slider.max = frames.length;
    if (this.#frame !== selected || !this.slider.matches(":active")) this.slider.value = selected + 0.5;
    const { time } = frames[selected];
    this.clock.textContent = `${Math.floor(time / 60)}:${(time % 60).toFixed(2).padStart(5, "0")}`;
    this.#draw();
  }

  get #frame() {
    return Math.min(Math.floor(this.slider.valueAsNumber), this.#frames.length - 1);
  }

  #draw() {
    const { canvas } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    const step = width / this.#frames.length;
    // Where frames share a pixel, the doubtful one lies on top.
    for (const { id, score, classes, state } of this.#frames.toSorted((a, b) => b.score - a.score)) {
      const bar = score === null ? 0 : Math.max(3, score * (height - PIN - 2));
      context.fillStyle = score < DOUBTFUL ? DOUBT : classes.length ? "#7d8693" : "#3d424a";
      context.fillRect(id * step, height - bar, Math.max(1, step - (step > 4)), bar);
      context.fillStyle = CHECKED;
      if (state) context.fillRect((id + 0.5) * step - 3, 0, 6, PIN - 2);
    }
  }
}
