// The list of pictures. Only the cards in sight exist, so its length does not matter.

const CARD_HEIGHT = 146;
const CARD_WIDTH = 136;
export const DOUBTFUL = 0.7;
const FILTERS = {
  all: () => true,
  unchecked: isUnchecked,
  changed: ({ changed }) => changed,
  absent: ({ score, classes, state }) => state === "absent" || (score !== null && !classes.length),
};

export class Gallery {
  pictures = [];
  // Ids. The list holds still while the user works: cards neither move nor leave until asked to.
  order = [];
  listed = [];
  selected = null;
  // Those taken with Shift or Ctrl.
  chosen = new Set();
  // The order follows the scores only until the first masks are in, or the user starts.
  isHeld = false;
  #matches = FILTERS.all;
  #cards = new Map();
  #ids = new Map();
  #edition = 0;

  constructor(element, { onOpen, onChoice }) {
    this.element = element;
    this.sheet = element.firstElementChild;
    element.addEventListener("scroll", () => this.draw());
    element.addEventListener("click", (event) => {
      const card = event.target.closest(".card");
      if (!card) return;
      const id = Number(card.dataset.id);
      if (event.shiftKey || event.ctrlKey || event.metaKey) this.#choose(id, event.shiftKey);
      else onOpen(id);
      onChoice();
    });
    new ResizeObserver(() => this.draw()).observe(element);
  }

  // After a restart the server may have other pictures, or number them otherwise.
  update({ pictures, waiting, isClip, notices }, isRestart) {
    if (isRestart || !this.pictures.length) {
      const before = this.pictures;
      this.#ids = new Map(pictures.map(({ name, id }) => [name, id]));
      const renumbered = (ids) => ids.map((id) => this.idOf(before[id]?.name)).filter((id) => id !== undefined);
      this.order = [...new Set([...renumbered(this.order), ...this.#ids.values()])];
      [this.listed, this.chosen] = [renumbered(this.listed), new Set()];
      this.selected = renumbered([this.selected])[0] ?? this.order[0];
      this.pictures = [];
    }
    const isFirst = !this.pictures.length;
    this.#edition = notices.length;
    for (const picture of pictures) this.pictures[picture.id] = picture;
    if (!this.isHeld && !isClip && (isFirst || !waiting)) {
      this.sort();
      this.select(this.listed[0] ?? this.selected);
      this.isHeld = !waiting;
    }
    if (pictures.length) this.#list(new Set(this.listed));
  }

  idOf(name) {
    return this.#ids.get(name);
  }

  sort() {
    this.order = this.pictures.toSorted((a, b) => a.rank - b.rank).map(({ id }) => id);
    this.element.scrollTop = 0;
    this.#list(new Set());
  }

  // One of FILTERS, or "class:" and a label.
  filter(name) {
    this.#matches = FILTERS[name] ?? (({ classes }) => classes.includes(name.slice("class:".length)));
    this.element.scrollTop = 0;
    this.chosen.clear();
    this.#list(new Set());
  }

  select(id) {
    this.selected = id;
    this.chosen.clear();
    const top = Math.floor(this.listed.indexOf(id) / this.#columns) * CARD_HEIGHT;
    const lowest = top + CARD_HEIGHT + 10 - this.element.clientHeight;
    if (top >= 0) this.element.scrollTop = Math.min(top, Math.max(this.element.scrollTop, lowest));
    this.draw();
  }

  neighbour(step) {
    return this.listed[Math.max(this.listed.indexOf(this.selected) + step, 0)];
  }

  // The next picture that still waits for a verdict.
  nextOpen() {
    const place = this.listed.indexOf(this.selected);
    const others = [...this.listed.slice(place + 1), ...this.listed.slice(0, Math.max(place, 0))];
    return others.find((id) => isUnchecked(this.pictures[id]));
  }

  get readable() {
    return this.pictures.filter(({ error }) => !error);
  }

  // What "accept many" is about: the chosen pictures, or else all that pass the filter.
  get acceptable() {
    const pictures = (this.chosen.size ? [...this.chosen] : this.listed).map((id) => this.pictures[id]);
    return pictures.filter((each) => isUnchecked(each) && each.score !== null && (this.chosen.size || this.#matches(each)));
  }

  get inView() {
    return this.selected === null ? [] : [this.selected, ...this.#inSight(0).ids];
  }

  draw() {
    const columns = this.#columns;
    const { first, ids } = this.#inSight(2);
    this.sheet.style.height = `${Math.ceil(this.listed.length / columns) * CARD_HEIGHT}px`;
    for (const [id, card] of this.#cards) {
      if (ids.includes(id)) continue;
      card.remove();
      this.#cards.delete(id);
    }
    ids.forEach((id, offset) => {
      if (!this.#cards.has(id)) this.#cards.set(id, this.sheet.appendChild(newCard(id)));
      const card = this.#cards.get(id);
      const place = first + offset;
      card.style.width = `${100 / columns}%`;
      card.style.left = `${((place % columns) * 100) / columns}%`;
      card.style.top = `${Math.floor(place / columns) * CARD_HEIGHT}px`;
      card.ariaSelected = id === this.selected;
      card.classList.toggle("chosen", this.chosen.has(id));
      fill(card, this.pictures[id], this.#edition);
    });
  }

  #list(kept) {
    this.listed = this.order.filter((id) => kept.has(id) || this.#matches(this.pictures[id]));
    this.draw();
  }

  #choose(id, isRange) {
    const [first, last] = [id, this.selected].map((each) => Math.max(this.listed.indexOf(each), 0)).sort((a, b) => a - b);
    if (isRange) this.chosen = new Set(this.listed.slice(first, last + 1));
    else if (!this.chosen.delete(id)) this.chosen.add(id);
    this.draw();
  }

  #inSight(spareRows) {
    const { scrollTop, clientHeight } = this.element;
    const first = Math.max(0, Math.floor(scrollTop / CARD_HEIGHT) - spareRows) * this.#columns;
    const last = (Math.ceil((scrollTop + clientHeight) / CARD_HEIGHT) + spareRows) * this.#columns;
    return { first, ids: this.listed.slice(first, last) };
  }

  get #columns() {
    return Math.max(1, Math.floor(this.sheet.clientWidth / CARD_WIDTH));
  }
}

export function isUnchecked({ state, error }) {
  return !error && (!state || state === "edited");
}

function newCard(id) {
  const card = document.createElement("div");
  card.className = "card";
  card.role = "option";
  card.dataset.id = id;
  card.innerHTML = '<div><img alt="" draggable="false"></div><p><span class="name"><bdi></bdi></span><b></b></p>';
  return card;
}

function fill(card, picture, edition) {
  const image = card.querySelector("img");
  const address = `api/pictures/${picture.id}/preview?${picture.version}-${edition}`;
  image.hidden = !picture.version;
  if (picture.version && image.getAttribute("src") !== address) image.src = address;
  card.title = picture.error ?? picture.name;
  card.querySelector("bdi").textContent = picture.name;
  card.querySelector("b").textContent = label(picture);
  card.classList.toggle("changed", picture.changed && !picture.error);
  card.classList.toggle("settled", !isUnchecked(picture) && !picture.error);
  card.classList.toggle("doubtful", (picture.score ?? 1) < DOUBTFUL || Boolean(picture.error));
}

function label({ error, state, classes, score }) {
  if (error) return "unreadable";
  if (state && state !== "edited") return { accepted: "✓ right", absent: "✓ absent", given: "✓ given" }[state];
  if (score === null) return "waiting";
  return `${state ? "edited " : classes.length ? "" : "absent "}${score.toFixed(2)}`;
}
