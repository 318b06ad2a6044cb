// The large canvas: one picture, its mask and its marks, at any zoom.

const style = getComputedStyle(document.documentElement);
const INKS = ["#fff", style.getPropertyValue("--object"), style.getPropertyValue("--background")];
const AROUND = [[1, 0], [-1, 0], [0, 1], [0, -1], [0.7, 0.7], [0.7, -0.7], [-0.7, 0.7], [-0.7, -0.7]];

export class Stage {
  // A picture has: image, width, height, panes, strokes and boxes.
  picture = null;
  view = "overlay";
  draft = null;
  cursor = null;
  zoom = 1;
  #offset = [0, 0];
  #fitted = true;
  #queued = false;

  constructor(canvas) {
    this.canvas = canvas;
    this.screen = canvas.getContext("2d");
    [this.mask, this.layer] = [0, 1].map(() => document.createElement("canvas").getContext("2d"));
    this.checks = checkerboard(this.screen);
    new ResizeObserver(() => this.#resize()).observe(canvas);
  }

  fit() {
    if (!this.picture) return;
    const { width, height } = this.picture;
    const { clientWidth, clientHeight } = this.canvas;
    this.zoom = this.#fittingZoom;
    this.#offset = [(clientWidth - width * this.zoom) / 2, (clientHeight - height * this.zoom) / 2];
    this.#fitted = true;
    this.redraw();
  }

  pan(dx, dy) {
    this.#offset = [this.#offset[0] + dx, this.#offset[1] + dy];
    this.#fitted = false;
    this.redraw();
  }

  zoomBy(factor, at = [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2]) {
    if (!this.picture) return;
    const [x, y] = this.toPicture(at);
    const fitting = this.#fittingZoom;
    this.zoom = Math.min(Math.max(this.zoom * factor, fitting / 4), Math.max(32, fitting));
    this.pan(at[0] - x * this.zoom - this.#offset[0], at[1] - y * this.zoom - this.#offset[1]);
  }

  toPicture([x, y]) {
    return [(x - this.#offset[0]) / this.zoom, (y - this.#offset[1]) / this.zoom];
  }

  redraw() {
    if (this.#queued) return;
    this.#queued = true;
    requestAnimationFrame(() => {
      this.#queued = false;
      this.#draw();
    });
  }

  get #fittingZoom() {
    const { clientWidth, clientHeight } = this.canvas;
    return 0.95 * Math.min(clientWidth / this.picture.width, clientHeight / this.picture.height);
  }

  #resize() {
    for (const { canvas } of [this.screen, this.mask, this.layer]) {
      canvas.width = Math.max(1, this.canvas.clientWidth * devicePixelRatio);
      canvas.height = Math.max(1, this.canvas.clientHeight * devicePixelRatio);
    }
    if (this.#fitted) this.fit();
    this.redraw();
  }

  #draw() {
    const { screen, picture } = this;
    screen.reset();
    if (!picture) return;
    const whole = [0, 0, picture.width, picture.height];
    this.#inPicture(this.mask, (mask) => {
      for (const { box, image } of picture.panes) {
        mask.clearRect(...rectangle(box));
        mask.drawImage(image, ...rectangle(box));
      }
    });
    this.#inPicture(screen, () => screen.drawImage(picture.image, ...whole));
    if (this.view !== "outline") {
      this.#offObject((layer) => {
        this.#inPicture(layer, () => layer.rect(...whole));
        layer.fillStyle = this.view === "cutout" ? this.checks : "#000000a0";
        layer.fill();
      });
    }
    if (this.view !== "cutout") {
      if (this.view === "outline") this.#outline("#000", 3);
      this.#outline("#fff", 1.5);
    }
    this.#marks(this.view === "cutout" ? { strokes: [], boxes: [] } : picture);
    if (this.cursor) this.#brush();
  }

  #inPicture(context, draw) {
    const scale = devicePixelRatio * this.zoom;
    context.reset();
    context.imageSmoothingEnabled = this.zoom < 4;
    context.setTransform(scale, 0, 0, scale, ...this.#offset.map((x) => x * devicePixelRatio));
    draw(context);
    context.resetTransform();
  }

  #offObject(draw) {
    const { layer } = this;
    layer.reset();
    draw(layer);
    layer.globalCompositeOperation = "destination-out";
    layer.drawImage(this.mask.canvas, 0, 0);
    this.screen.drawImage(layer.canvas, 0, 0);
  }

  #outline(colour, width) {
    this.#offObject((layer) => {
      const reach = width * devicePixelRatio;
      for (const step of AROUND) layer.drawImage(this.mask.canvas, ...step.map((x) => Math.round(x * reach)));
      layer.globalCompositeOperation = "source-in";
      layer.fillStyle = colour;
      layer.fillRect(0, 0, layer.canvas.width, layer.canvas.height);
    });
  }

  #marks({ strokes, boxes }) {
    const { draft } = this;
    this.#inPicture(this.layer, (layer) => {
      layer.lineCap = layer.lineJoin = "round";
      for (const { label, radius, points } of draft?.points ? [...strokes, draft] : strokes) {
        layer.globalCompositeOperation = label ? "source-over" : "destination-out";
        layer.strokeStyle = INKS[label];
        layer.lineWidth = 2 * radius;
        layer.beginPath();
        layer.moveTo(points[0][0] + 0.01, points[0][1]);
        for (const point of points) layer.lineTo(...point);
        layer.stroke();
      }
      layer.globalCompositeOperation = "source-over";
      layer.strokeStyle = INKS[1];
      layer.lineWidth = 2 / this.zoom;
      layer.setLineDash([7 / this.zoom, 6 / this.zoom]);
      for (const box of draft?.box ? [...boxes, draft.box] : boxes) layer.strokeRect(...rectangle(box));
    });
    this.screen.globalAlpha = 0.85;
    this.screen.drawImage(this.layer.canvas, 0, 0);
  }

  #brush() {
    const { screen, cursor } = this;
    screen.scale(devicePixelRatio, devicePixelRatio);
    screen.beginPath();
    screen.arc(...cursor.at, cursor.radius, 0, 2 * Math.PI);
    for (const [colour, width] of [["#000", 3], [INKS[cursor.label], 1.5]]) {
      Object.assign(screen, { strokeStyle: colour, lineWidth: width }).stroke();
    }
  }
}

function rectangle([left, top, right, bottom]) {
  return [left, top, right - left, bottom - top];
}

function checkerboard(context) {
  const tile = new OffscreenCanvas(24, 24).getContext("2d");
  tile.fillStyle = "#d6d8db";
  tile.fillRect(0, 0, 24, 24);
  tile.fillStyle = "#f4f5f6";
  tile.fillRect(0, 0, 12, 12);
  tile.fillRect(12, 12, 12, 12);
  return context.createPattern(tile.canvas, "repeat");
}
