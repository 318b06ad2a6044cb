// Keeps the page and the server in step. Actions go one at a time, and wait if the server is gone.

import { connect, get, loadImage, Lost, post, Refusal } from "./api.js";

const newId = () => crypto.randomUUID().replaceAll("-", "").slice(0, 16);
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export class Session {
  tab = newId();
  state = { tick: 0, classes: [], notices: [], waiting: 1 };
  isLost = false;
  // The number of actions whose results the page does not show yet.
  unsaved = 0;
  #queue = Promise.resolve();
  #actions = 0;
  #hovered = null;

  constructor({ gallery, stage, onState, onMessage }) {
    Object.assign(this, { gallery, stage, onState, onMessage });
    addEventListener("pagehide", () => this.isLost || navigator.sendBeacon(`api/leave?tab=${this.tab}`));
    addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
  }

  async poll() {
    for (;;) {
      await this.#attempt(() => this.#refresh());
      await pause(this.state.waiting && !this.isLost ? 250 : 1000);
    }
  }

  open(id) {
    if (id === undefined) return;
    this.gallery.select(id);
    this.stage.isReady = false;
    this.onState();
    this.#load();
  }

  // On the open picture, with the class at this place in the list. Its mark shows at once.
  edit(action, place) {
    if (!this.stage.isReady) return;
    const { picture, visible } = this.stage;
    const step = newId();
    const isOn = action.label !== 2;
    const gone = action.marks ?? [action.replaces];
    picture.marks = picture.marks.filter(({ mark }) => !gone.includes(mark));
    if (["click", "stroke", "box"].includes(action.kind)) {
      picture.marks.push({ ...action, isOn, mark: action.replaces ?? step, step });
    }
    this.hover(null);
    // These are read late: by then the page shows what its own earlier actions made of them.
    const fields = () => ({
      ...action,
      id: this.gallery.idOf(picture.name),
      seen: picture.version,
      name: this.state.classes[place]?.name,
      view: visible,
    });
    this.#send(step, fields, ({ path }) => {
      picture.sketches = path ? [{ path: new Path2D(path), isOn }] : [];
      this.stage.redrawTop();
    }, picture);
  }

  // On the group. `fields` is called when the action's turn has come.
  act(fields) {
    this.#send(newId(), fields, ({ id }) => {
      if (id !== null && id !== this.gallery.selected && ["undo", "redo"].includes(fields().kind)) this.open(id);
    });
  }

  async export(formats, options) {
    await this.#queue;
    const answer = await post("export", { formats, options });
    await this.#refresh();
    return answer;
  }

  // Show the thing that this click would take.
  hover(click) {
    this.#hovered = click;
    if (click) this.#look();
    else this.stage.preview = null;
  }

  // Once the view has come to rest, have the server get ready for it, and send its pixels.
  viewChanged() {
    clearTimeout(this.resting);
    this.resting = setTimeout(() => (this.#sharpen(), this.#look()), 150);
  }

  #send(step, fields, onReply, picture) {
    this.unsaved += 1;
    this.#actions += 1;
    this.onState();
    this.#queue = this.#queue.then(async () => {
      // The server knows a step that it has already taken, so sending it again is safe.
      do {
        while (this.isLost) await pause(100);
        await this.#attempt(async () => onReply(await post("actions", { ...fields(), step, tab: this.tab })));
      } while (this.isLost);
      for (const mark of picture?.marks ?? []) if (mark.step === step) mark.step = null;
      for (const each of new Set([picture, this.stage.picture])) {
        if (each) await this.#attempt(() => this.#update(each, true));
      }
      if (this.unsaved === 1 || !picture) await this.#attempt(() => this.#refresh());
      this.unsaved -= 1;
      this.onState();
    });
  }

  #refresh = inTurn(async () => {
    const { gallery, stage, isLost, state: before } = this;
    await connect();
    const query = new URLSearchParams({ since: isLost ? 0 : before.tick, tab: this.tab });
    for (const id of isLost ? [] : gallery.inView) query.append("view", id);
    const state = (this.state = await get(`state?${query}`));
    this.isLost = false;
    if (JSON.stringify(stage.classes) !== JSON.stringify(state.classes)) stage.redraw();
    stage.classes = state.classes;
    const selected = gallery.pictures[gallery.selected]?.name;
    gallery.update(state, isLost);
    state.notices.slice(isLost ? 0 : before.notices.length).forEach(this.onMessage);
    const { name, error } = gallery.pictures[gallery.selected];
    const isTouched = state.pictures.some(({ id }) => id === gallery.selected);
    if (name !== selected || (isTouched && (error || !stage.isReady))) this.open(gallery.selected);
    else if (stage.isReady && (stage.picture.isOld ||= isTouched) && !this.unsaved) this.#renew();
    this.onState();
  });

  #renew = latestOnly(() => this.#attempt(() => this.stage.isReady && this.#update(this.stage.picture)));

  #load = latestOnly(async () => {
    await this.#queue;
    const { stage, gallery } = this;
    const id = gallery.selected;
    const { name, error } = gallery.pictures[id];
    if (stage.isReady) return;
    const loaded = !error && await this.#attempt(() => Promise.all([get(`pictures/${id}`), loadImage(`pictures/${id}/image`)]));
    const picture = loaded ? { ...parsed(loaded[0]), name, image: loaded[1] } : null;
    // While a clip is scrubbed, the frames on the way are shown too.
    if (id === gallery.selected || (picture && this.state.isClip)) stage.show(picture, this.state.isClip);
    stage.isReady &&= id === gallery.selected;
    this.onState();
  });

  // What the user is drawing on, or has just judged, is not replaced behind their back.
  async #update(picture, isOwnResult = false) {
    const { stage } = this;
    const actions = this.#actions;
    picture.isOld = false;
    const details = await get(`pictures/${this.gallery.idOf(picture.name)}`);
    picture.isOld ||= !isOwnResult && (actions !== this.#actions || Boolean(stage.drag));
    if (picture.isOld && !isOwnResult) return;
    if (details.file !== picture.file) return picture === stage.picture && this.open(this.gallery.selected);
    const unsent = picture.marks.filter(({ step }) => step);
    const saved = details.marks.filter(({ mark }) => !unsent.some((each) => each.mark === mark));
    const isNew = details.version !== picture.version;
    Object.assign(picture, parsed(details), { marks: [...saved, ...unsent] });
    if (picture !== stage.picture) return;
    // A found instance's number says nothing once the group has been learned again.
    if (isNew && !isOwnResult) stage.select();
    stage.selected = new Set(picture.instances.map(({ id }) => id).filter((id) => stage.selected.has(id)));
    stage.redraw();
    this.onState();
  }

  #look = latestOnly(async () => {
    const { stage } = this;
    const [click, { picture }] = [this.#hovered, stage];
    if (!stage.isReady || this.unsaved) return;
    const where = { id: this.gallery.selected, seen: picture.version, view: stage.visible };
    const answer = await post("look", { kind: click ? "click" : "open", ...click, ...where }).catch(() => null);
    if (!answer || !this.#hovered || picture !== stage.picture) return;
    stage.preview = new Path2D(answer.path);
    stage.redrawTop();
  });

  // A large picture comes at reduced size, and the part in sight follows at its own.
  #sharpen = latestOnly(async () => {
    const { stage } = this;
    const { picture, visible: box } = stage.isReady ? stage : {};
    if (!box || picture.image.width >= Math.min(1, stage.zoom * devicePixelRatio) * picture.width) return;
    const query = new URLSearchParams(["left", "top", "right", "bottom"].map((side, index) => [side, box[index]]));
    const image = await loadImage(`pictures/${this.gallery.selected}/image?${query}`).catch(() => null);
    if (image) picture.detail = { box, image };
    stage.redraw();
  });

  async #attempt(task) {
    try {
      return await task();
    } catch (error) {
      if (error instanceof Lost) this.isLost = true;
      else this.onMessage(error.message);
      if (!(error instanceof Lost || error instanceof Refusal)) reportError(error);
      this.onState();
    }
  }
}

function parsed(details) {
  const instances = details.instances.map((each) => ({ ...each, path: new Path2D(each.path) }));
  return { ...details, instances, sketches: [] };
}

// Each call waits for the one before it.
function inTurn(task) {
  let last = Promise.resolve();
  return () => (last = last.then(task, task));
}

// Calls that come while it runs lead to one more run.
function latestOnly(task) {
  let [isRunning, isWanted] = [false, false];
  return async () => {
    isWanted = true;
    if (isRunning) return;
    isRunning = true;
    while (isWanted) {
      isWanted = false;
      await task();
    }
    isRunning = false;
  };
}
