// Keeps the page and the server in step. Requests go one at a time, so none overtakes another.

import { get, loadImage, loadPanes, post, Refusal } from "./api.js";

const GONE = "The server does not answer, so nothing more can be saved. Run coseg edit again.";

export class Session {
  state = { tick: 0, revision: null };
  #queue = Promise.resolve();
  #unsent = 0;
  #dropped = 0;

  constructor({ gallery, stage, onState, onError }) {
    Object.assign(this, { gallery, stage, onState, onError });
  }

  get hasUnsent() {
    return this.#unsent > 0;
  }

  async poll() {
    await this.#inTurn(() => this.#refresh());
    setTimeout(() => this.poll(), this.state.waiting ? 250 : 1000);
  }

  open(id) {
    if (id === undefined) return;
    this.gallery.select(id);
    this.stage.picture = null;
    this.stage.redraw();
    this.onState(this.state);
    this.#inTurn(() => id === this.gallery.selected && this.#load(id));
  }

  // Resolves to whether the action was saved.
  act(action) {
    const { picture } = this.stage;
    const dropped = this.#dropped;
    if (!picture && !["undo", "redo", "pick"].includes(action.kind)) return false;
    if (action.kind === "stroke") picture.strokes.push(action);
    if (action.kind === "box") picture.boxes.push(action.box);
    this.#unsent += 1;
    return this.#inTurn(async () => {
      this.#unsent -= 1;
      // It was made on top of something that the server then refused.
      if (dropped !== this.#dropped) return false;
      try {
        await this.#send({ ...action, id: picture?.id, seen: picture?.version });
        return true;
      } catch (error) {
        this.#dropped += 1;
        this.state.revision = null;
        throw error;
      }
    });
  }

  export(formats, options) {
    return this.#queue.then(() => post("export", { formats, options }));
  }

  async #send(action) {
    const { id, panes, version, revision } = await post("actions", { ...action, revision: this.state.revision });
    const { picture } = this.stage;
    this.state.revision = revision;
    if (action.kind === "stroke" || action.kind === "box") {
      if (picture?.id !== id) return;
      Object.assign(picture, { panes: await loadPanes(panes), version, isSketch: true });
      this.stage.redraw();
      this.onState({ ...this.state, waiting: 1, canUndo: true, canRedo: false });
    } else {
      if (id !== null && (action.kind === "undo" || action.kind === "redo")) this.gallery.select(id);
      await this.#load(this.gallery.selected);
      await this.#refresh();
    }
  }

  async #refresh() {
    // What the user has just drawn was drawn on the old state, and must be judged against that.
    if (this.hasUnsent || this.stage.draft) return;
    const { gallery, stage, state: before } = this;
    const state = await get(`state?since=${before.tick}`);
    if (this.hasUnsent || stage.draft) return;
    this.state = { ...state, revision: before.revision };
    gallery.update(state.pictures);
    if (!gallery.order.length || (!state.waiting && state.tick !== this.sortedAt)) {
      gallery.sort();
      this.sortedAt = state.waiting ? null : state.tick;
    }
    if (gallery.selected === null) gallery.select(gallery.order[0]);
    const { picture } = stage;
    const isStale = picture && (picture.isSketch || picture.version !== gallery.pictures[picture.id].version);
    if (isStale || state.revision !== before.revision) await this.#load(gallery.selected);
    if (!this.hasUnsent || before.revision === null) this.state.revision = state.revision;
    if (state.error && state.error !== before.error) this.onError(state.error);
    this.onState(this.state);
  }

  async #load(id) {
    const { stage, gallery } = this;
    if (gallery.pictures[id].error) return this.onError(gallery.pictures[id].error);
    const isNew = stage.picture?.id !== id;
    const details = await get(`pictures/${id}`);
    const [image, panes] = await Promise.all([
      isNew ? loadImage(`api/pictures/${id}/image`) : stage.picture.image,
      loadPanes(details.panes),
    ]);
    if (id !== gallery.selected || (!isNew && this.hasUnsent)) return;
    stage.picture = { ...details, id, image, panes };
    if (isNew) stage.fit();
    stage.redraw();
    this.onState(this.state);
  }

  #inTurn(task) {
    this.#queue = this.#queue.then(task).catch((error) => {
      this.onError(error instanceof Refusal ? error.message : GONE);
      return false;
    });
    return this.#queue;
  }
}
