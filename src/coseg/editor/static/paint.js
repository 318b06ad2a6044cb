// Drawing on the stage's canvases.

const style = getComputedStyle(document.documentElement);
const [ON, OFF] = ["--object", "--background"].map((name) => style.getPropertyValue(name));
const MOST_TAGS = 40;

// The picture and its instances.
export function paintScene(stage) {
  const { scene, layer, picture, view, zoom, classes } = stage;
  const { width, height, instances, detail } = picture;
  const classOf = ({ label }) => classes.find((each) => each.label === label) ?? classes[0];
  inPicture(stage, scene);
  scene.imageSmoothingEnabled = zoom < 4;
  scene.drawImage(picture.image, 0, 0, width, height);
  if (detail) scene.drawImage(detail.image, ...rectangle(detail.box));
  if (view === "cutout" || (view === "overlay" && instances.length)) {
    inPicture(stage, layer);
    layer.rect(0, 0, width, height);
    layer.save();
    layer.resetTransform();
    layer.fillStyle = view === "cutout" ? checkerboard(layer) : "#00000090";
    layer.fill();
    layer.restore();
    layer.globalCompositeOperation = "destination-out";
    for (const { path } of instances) layer.fill(path, "evenodd");
    scene.save();
    scene.resetTransform();
    scene.drawImage(layer.canvas, 0, 0);
    scene.restore();
  }
  for (const instance of instances) {
    const isSelected = stage.selected.has(instance.id);
    if (isSelected) fill(scene, instance.path, "#fff", 0.3);
    if (view === "cutout") continue;
    outline(scene, instance.path, isSelected ? "#fff" : classOf(instance).colour, (isSelected ? 2.5 : 1.5) / zoom);
  }
  if (view === "cutout" || classes.length < 2 || instances.length > MOST_TAGS) return;
  onScreen(scene);
  scene.font = "600 12px system-ui, sans-serif";
  for (const instance of instances) {
    const { name, colour } = classOf(instance);
    const [x, top] = [(instance.box[0] + instance.box[2]) / 2, instance.box[1]].map((value, axis) => value * zoom + stage.offset[axis]);
    // Above its instance, which it would hide if that is small.
    const y = top < 0 ? top : Math.max(top - 12, 9);
    const half = scene.measureText(name).width / 2;
    const tag = new Path2D();
    tag.roundRect(x - half - 5, y - 9, 2 * half + 10, 18, 4);
    fill(scene, tag, colour, 1);
    scene.fillStyle = "#111";
    scene.fillText(name, x - half, y + 4);
  }
}

// What the user has drawn, is drawing, or is about to take.
export function paintMarks(stage) {
  const { screen, picture, drag, zoom, cursor } = stage;
  place(stage, screen);
  for (const { path, isOn } of picture.sketches) fill(screen, path, isOn ? ON : OFF, 0.45);
  if (stage.preview && !drag?.draft) {
    fill(screen, stage.preview, ON, 0.35);
    outline(screen, stage.preview, ON, 1.5 / zoom);
  }
  const marks = stage.view === "cutout" ? [] : picture.marks.filter(({ mark }) => !drag?.hidden?.has(mark));
  for (const mark of drag?.draft ? [...marks, drag.draft] : marks) {
    const ink = mark.isCut ? "#fff" : mark.isOn ? ON : OFF;
    const path = new Path2D();
    if (mark.box) {
      const isSelected = mark.mark && mark.mark === stage.selectedMark;
      path.rect(...rectangle(mark.box));
      for (const [x, y] of [[0, 1], [2, 1], [0, 3], [2, 3]]) {
        path.rect(mark.box[x] - 3 / zoom, mark.box[y] - 3 / zoom, 6 / zoom, 6 / zoom);
      }
      outline(screen, path, isSelected ? "#fff" : ink, 1.5 / zoom);
    } else if (mark.radius) {
      path.moveTo(mark.points[0][0] + 0.01, mark.points[0][1]);
      for (const point of mark.points) path.lineTo(...point);
      screen.globalAlpha = 0.75;
      Object.assign(screen, { strokeStyle: ink, lineWidth: 2 * mark.radius }).stroke(path);
      screen.globalAlpha = 1;
    } else {
      path.arc(...mark.points[0], 5 / zoom, 0, 2 * Math.PI);
      fill(screen, path, ink, 1);
      outline(screen, path, "#fff", 1 / zoom);
    }
  }
  if (!cursor) return;
  onScreen(screen);
  const brush = new Path2D();
  brush.arc(...cursor.at, cursor.radius, 0, 2 * Math.PI);
  outline(screen, brush, cursor.isOn ? ON : OFF, 1.5);
}

function inPicture(stage, context) {
  context.reset();
  place(stage, context);
}

function place({ zoom, offset }, context) {
  const scale = devicePixelRatio * zoom;
  context.setTransform(scale, 0, 0, scale, ...offset.map((x) => x * devicePixelRatio));
  context.lineCap = context.lineJoin = "round";
}

function onScreen(context) {
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
}

function fill(context, path, colour, opacity) {
  Object.assign(context, { fillStyle: colour, globalAlpha: opacity }).fill(path, "evenodd");
  context.globalAlpha = 1;
}

// With a dark rim, so that it shows on any picture.
function outline(context, path, colour, width) {
  Object.assign(context, { strokeStyle: "#0009", lineWidth: 2 * width }).stroke(path);
  Object.assign(context, { strokeStyle: colour, lineWidth: width }).stroke(path);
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
