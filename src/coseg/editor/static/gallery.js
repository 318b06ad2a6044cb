// The list of pictures. Only the cards in sight exist, so its length does not matter.

const CARD_HEIGHT = 146;
const CARD_WIDTH = 140;
const DOUBTFUL = 0.7;

export class Gallery {
  pictures = [];
  order = [];
  selected = null;
  #cards = new Map();

  constructor(element, onChoose) {
    this.element = element;
    this.sheet = element.firstElementChild;
    element.addEventListener("scroll", () => this.draw());
    element.addEventListener("click", (event) => {
      const card = event.target.closest(".card");
      if (card) onChoose(Number(card.dataset.id));
    });
    new ResizeObserver(() => this.draw()).observe(element);
  }

  update(pictures) {
    for (const picture of pictures) this.pictures[picture.id] = picture;
    this.draw();
  }

  sort() {
    this.order = this.pictures.toSorted((a, b) => a.rank - b.rank).map(({ id }) => id);
    this.draw();
  }

  select(id) {
    this.selected = id;
    const top = Math.floor(this.order.indexOf(id) / this.#columns) * CARD_HEIGHT;
    const lowest = top + CARD_HEIGHT + 10 - this.element.clientHeight;
    this.element.scrollTop = Math.min(top, Math.max(this.element.scrollTop, lowest));
    this.draw();
  }

  neighbour(step) {
    return this.order[this.order.indexOf(this.selected) + step];
  }

  // The most doubtful picture that still waits for a verdict.
  nextOpen() {
    return this.order.find((id) => {
      const { state, error } = this.pictures[id];
      return id !== this.selected && !error && !isSettled(state);
    });
  }

  get #columns() {
    return Math.max(1, Math.floor(this.sheet.clientWidth / CARD_WIDTH));
  }

  draw() {
    const columns = this.#columns;
    const { scrollTop, clientHeight } = this.element;
    const first = Math.max(0, Math.floor(scrollTop / CARD_HEIGHT) - 2) * columns;
    const last = (Math.ceil((scrollTop + clientHeight) / CARD_HEIGHT) + 2) * columns;
    const shown = this.order.slice(first, last);
    this.sheet.style.height = `${Math.ceil(this.order.length / columns) * CARD_HEIGHT}px`;
    for (const [id, card] of this.#cards) {
      if (shown.includes(id)) continue;
      card.remove();
      this.#cards.delete(id);
    }
    shown.forEach((id, offset) => {
      if (!this.#cards.has(id)) this.#cards.set(id, this.sheet.appendChild(newCard(id)));
      const card = this.#cards.get(id);
      const place = first + offset;
      card.style.width = `${100 / columns}%`;
      card.style.left = `${((place % columns) * 100) / columns}%`;
      card.style.top = `${Math.floor(place / columns) * CARD_HEIGHT}px`;
      card.ariaSelected = id === this.selected;
      fill(card, this.pictures[id]);
    });
  }
}

export function isSettled(state) {
  return state === "accepted" || state === "absent";
}

function newCard(id) {
  const card = document.createElement("div");
  card.className = "card";
  card.role = "option";
  card.dataset.id = id;
  card.innerHTML = '<img alt="" draggable="false"><p><span></span><b></b></p>';
  return card;
}

function fill(card, picture) {
  const image = card.querySelector("img");
  const address = `api/pictures/${picture.id}/preview?${picture.preview}`;
  if (picture.preview && image.getAttribute("src") !== address) image.src = address;
  card.title = picture.error ?? picture.name;
  card.querySelector("span").textContent = picture.name;
  card.querySelector("b").textContent = label(picture);
  card.classList.toggle("changed", picture.changed);
  card.classList.toggle("settled", isSettled(picture.state));
  card.classList.toggle("doubtful", picture.score < DOUBTFUL);
}

function label({ error, state, present, score }) {
  if (error) return "unreadable";
  if (isSettled(state)) return state === "accepted" ? "✓ right" : "✓ absent";
  if (score === undefined) return "waiting";
  return `${state ? "edited " : present ? "" : "absent "}${score.toFixed(2)}`;
}
