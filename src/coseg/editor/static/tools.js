// What each tool makes of a press and a drag. Points are in the picture's pixels.
//
// A tool gives a drag: `move` follows the pointer, `draft` is drawn meanwhile, and `end` gives the
// action to save, if there is one.

const MOST_POINTS = 20000;
const [OBJECT, BACKGROUND] = [1, 2];
// In pixels of the screen.
const [TREMOR, GRIP, ERASER] = [5, 9, 10];

export const TOOLS = { click, object: brush, background: brush, box, instances, split, eraser };

// A click takes the thing under it, and a drag paints.
function click(stage, start, press) {
  const stroke = brush(stage, start, press);
  const hasMoved = () => stroke.draft.points.some((point) => distance(point, start) * stage.zoom > TREMOR);
  return {
    move: stroke.move,
    get draft() {
      return hasMoved() ? stroke.draft : null;
    },
    end({ isLong }) {
      if (hasMoved()) return stroke.end();
      const label = press.isOther || isLong ? BACKGROUND : OBJECT;
      return stage.holds(start) && !press.isRepeat && { kind: "click", label, points: [start], size: press.size };
    },
  };
}

function brush(stage, start, { tool, isOther, radius }) {
  const isOn = (tool !== "background") !== isOther;
  const draft = { isOn, radius: radius / stage.zoom, points: [start] };
  const label = isOn ? OBJECT : BACKGROUND;
  return { draft, move: extend(draft), end: () => ({ kind: "stroke", label, ...draft }) };
}

function split(stage, start) {
  const draft = { isCut: true, radius: 1 / stage.zoom, points: [start] };
  const instances = [...stage.selected];
  return { draft, move: extend(draft), end: () => draft.points.length > 1 && { kind: "split", points: draft.points, instances } };
}

function box(stage, start, { isAdding }) {
  const { width, height } = stage.picture;
  const { mark, sides } = (!isAdding && gripAt(stage, start)) || { sides: [2, 3] };
  const before = mark?.box ?? [...start, ...start];
  const draft = { ...mark, isOn: true, box: before };
  stage.selectMark(mark?.mark);
  return {
    draft,
    hidden: new Set([mark?.mark]),
    move(point) {
      const shift = [width, height].map((length, axis) => {
        const step = point[axis] - start[axis];
        return sides.length < 4 ? step : clamp(step, -before[axis], length - before[axis + 2]);
      });
      const [x0, y0, x1, y1] = before.map((value, side) =>
        Math.round(clamp(value + sides.includes(side) * shift[side % 2], 0, side % 2 ? height : width)));
      draft.box = [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
    },
    end() {
      const [x0, y0, x1, y1] = draft.box;
      const isSlip = Math.min(x1 - x0, y1 - y0) * stage.zoom < TREMOR || String(draft.box) === String(before);
      return !isSlip && { kind: "box", box: draft.box, replaces: mark?.mark };
    },
  };
}

// The box that a press would take hold of, and which of its sides would move.
export function gripAt({ picture, zoom }, [x, y]) {
  const reach = GRIP / zoom;
  const area = ({ box }) => (box[2] - box[0]) * (box[3] - box[1]);
  const grips = picture.marks
    .filter(({ box }) => box && x > box[0] - reach && y > box[1] - reach && x < box[2] + reach && y < box[3] + reach)
    .sort((a, b) => area(a) - area(b))
    .map((mark) => {
      const gap = (side) => Math.abs(mark.box[side] - [x, y][side % 2]);
      return { mark, sides: [0, 1].map((side) => (gap(side) < gap(side + 2) ? side : side + 2)).filter((side) => gap(side) < reach) };
    });
  return grips.find(({ sides }) => sides.length) ?? (grips[0] && { ...grips[0], sides: [0, 1, 2, 3] });
}

function instances(stage, start, { isAdding }) {
  stage.select(stage.instanceAt(start)?.id, isAdding);
  return { move() {}, end() {} };
}

// It takes whole marks, so that no unseen remnant goes on having an effect.
function eraser(stage, start) {
  const hidden = new Set();
  let last = start;
  function move(point) {
    const steps = Math.ceil((distance(last, point) * stage.zoom) / ERASER) + 1;
    for (let step = 1; step <= steps; step++) {
      const at = last.map((value, axis) => value + ((point[axis] - value) * step) / steps);
      for (const mark of stage.picture.marks) {
        if (gapTo(mark, at) < ERASER / stage.zoom) hidden.add(mark.mark);
      }
    }
    last = point;
  }
  move(start);
  return { hidden, move, end: () => hidden.size > 0 && { kind: "erase", marks: [...hidden] } };
}

function gapTo({ box, points, radius }, [x, y]) {
  const line = box ? [[0, 1], [2, 1], [2, 3], [0, 3], [0, 1]].map(([a, b]) => [box[a], box[b]]) : points;
  const nearest = line.reduce((least, [x1, y1], index) => {
    const [x0, y0] = line[Math.max(index - 1, 0)];
    const along = clamp(((x - x0) * (x1 - x0) + (y - y0) * (y1 - y0)) / ((x1 - x0) ** 2 + (y1 - y0) ** 2 || 1), 0, 1);
    return Math.min(least, distance([x, y], [x0 + along * (x1 - x0), y0 + along * (y1 - y0)]));
  }, Infinity);
  return nearest - (radius ?? 0);
}

function extend({ points }) {
  return (point) => points.length < MOST_POINTS && points.push(point);
}

export function clamp(value, least, most) {
  return Math.min(Math.max(value, least), most);
}

export function distance(a, b) {
  return Math.hypot(a[0] - b[0], a[1] - b[1]);
}
