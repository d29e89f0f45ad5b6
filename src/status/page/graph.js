// The picture of the federation. It shows less of each federate the further it is zoomed out.

import * as format from "./format.js";
import { CELL, layout } from "./layout.js";

const BOX = { width: 156, height: 58 };
// The scales from which boxes have all their text, have a name, and have connections drawn between them.
const [DETAILED, NAMED, WIRED] = [0.6, 0.24, 0.1];
const LARGEST_FIT = 1.25;
const MOST_EDGES = 4000;
const MOST_CALLOUTS = 4;
const MARGIN = 16;
const ZOOM_STEP = 1.6;
const PAN_STEP = 60;
const PAN_KEYS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const TONES = ["lost", "stalled", "holding", "waiting", "running", "unknown", "absent", "cycle"];

const isGrave = ({ tone }) => tone === "lost" || tone === "stalled" || tone === "holding";

export const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

// Sizes a canvas for the screen, clears it, and returns a pen that counts in CSS pixels.
export function freshPen(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

export class Graph {
  federates = [];
  connections = [];
  chosen = null;
  #canvas;
  #places = layout(0, [], 1);
  #cycleOf = new Map();
  #pairs = new Set();
  // Every connection that the layout has made room for.
  #laidOut = new Map();
  #view = null;
  #moved = false;

  constructor(canvas, { onChoose, onHover }) {
    this.#canvas = canvas;
    let dragged = 0;
    let last = null;
    canvas.onpointerdown = (event) => {
      [dragged, last] = [0, event];
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (!event.buttons || !last) return onHover(this.#at(event), event);
      const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
      dragged += Math.hypot(dx, dy);
      last = event;
      this.#pan(dx, dy);
    };
    canvas.onpointerup = () => (last = null);
    canvas.onkeydown = (event) => this.#handleKey(event);
    canvas.onpointerleave = (event) => onHover(null, event);
    canvas.onclick = (event) => dragged < 4 && onChoose(this.#at(event));
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY / 400), event.offsetX, event.offsetY);
    };
    new ResizeObserver(() => (this.#moved ? this.draw() : this.fit())).observe(canvas);
    this.fit();
  }

  // Prepares for another run.
  forget() {
    this.#laidOut.clear();
    this.#places = layout(0, [], 1);
    this.connections = [];
  }

  // `wiring` is there if it has changed. Boxes keep their places when federates or connections merely go.
  update(federates, wiring) {
    this.federates = federates;
    const known = this.#laidOut.size;
    if (wiring) {
      this.connections = wiring.connections;
      this.#pairs = new Set(this.connections.map(([from, to]) => pair(from, to)));
      this.#cycleOf = new Map(wiring.zero_delay_cycles.flatMap((members, cycle) => members.map((id) => [id, cycle])));
      for (const edge of this.connections) this.#laidOut.set(pair(...edge), edge);
    }
    if (this.#laidOut.size === known && this.#places.x.length === federates.length) return;
    const aspect = this.#canvas.clientWidth / this.#canvas.clientHeight || 2;
    this.#places = layout(federates.length, [...this.#laidOut.values()], aspect);
    if (!this.#moved) this.fit();
  }

  fit() {
    const [{ width, height }, { clientWidth, clientHeight }] = [this.#places, this.#canvas];
    const scale = Math.min(LARGEST_FIT, (clientWidth - 2 * MARGIN) / width, (clientHeight - 2 * MARGIN) / height);
    this.#move(scale, (clientWidth - width * scale) / 2, (clientHeight - height * scale) / 2);
    this.#moved = false;
  }

  zoom(factor, aboutX = this.#canvas.clientWidth / 2, aboutY = this.#canvas.clientHeight / 2) {
    const { scale, x, y } = this.#view;
    const ratio = Math.min(3, Math.max(0.003, scale * factor)) / scale;
    this.#move(scale * ratio, aboutX - (aboutX - x) * ratio, aboutY - (aboutY - y) * ratio);
  }

  zoomIn() {
    this.zoom(ZOOM_STEP);
  }

  zoomOut() {
    this.zoom(1 / ZOOM_STEP);
  }

  #pan(dx, dy) {
    this.#move(this.#view.scale, this.#view.x + dx, this.#view.y + dy);
  }

  #handleKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in PAN_KEYS) this.#pan(...PAN_KEYS[event.key].map((sign) => sign * PAN_STEP));
    else if (event.key === "+" || event.key === "=") this.zoomIn();
    else if (event.key === "-") this.zoomOut();
    else if (event.key === "0") this.fit();
    else return;
    event.preventDefault();
  }

  // Brings a federate close enough to read.
  reveal(id) {
    if (this.#view.scale >= DETAILED && !this.#moved) return;
    const [{ x, y }, { clientWidth, clientHeight }] = [this.#places, this.#canvas];
    const scale = Math.max(this.#view.scale, 0.8);
    this.#move(scale, clientWidth / 2 - x[id] * scale, clientHeight / 2 - y[id] * scale);
  }

  #move(scale, x, y) {
    [this.#view, this.#moved] = [{ scale, x, y }, true];
    this.draw();
  }

  #point(id) {
    const { scale, x, y } = this.#view;
    return [this.#places.x[id] * scale + x, this.#places.y[id] * scale + y];
  }

  #at({ offsetX, offsetY }) {
    const isNear = ({ id }) => {
      const [x, y] = this.#point(id);
      const reach = this.#view.scale / 2;
      return Math.abs(x - offsetX) < CELL.width * reach && Math.abs(y - offsetY) < CELL.height * reach;
    };
    return this.federates.find(isNear) ?? null;
  }

  #isVisible(id) {
    const [x, y] = this.#point(id);
    const slack = CELL.width * this.#view.scale;
    return (
      x > -slack &&
      y > -slack &&
      x < this.#canvas.width / devicePixelRatio + slack &&
      y < this.#canvas.height / devicePixelRatio + slack
    );
  }

  draw() {
    const pen = freshPen(this.#canvas);
    const names = ["card", "ink", "faint", "edge", ...TONES];
    const colours = Object.fromEntries(names.map((name) => [name, colour(name)]));
    const { scale } = this.#view;
    const visible = this.federates.filter(({ id }) => this.#isVisible(id));
    Object.assign(pen, { textAlign: "center", textBaseline: "middle" });
    const captions = scale >= WIRED && visible.length ? this.#drawConnections(pen, colours) : [];
    for (const federate of visible) {
      if (scale >= NAMED) this.#drawBox(pen, colours, federate);
      else this.#drawTile(pen, colours, federate);
    }
    captions.forEach((draw) => draw());
    if (scale < NAMED) {
      const chosen = visible.filter(({ id }) => id === this.chosen);
      const blockers = visible.filter(isGrave);
      const called = blockers.sort((a, b) => a.rank - b.rank).slice(0, MOST_CALLOUTS);
      [...called.reverse(), ...chosen].forEach((federate) => this.#drawCallout(pen, colours, federate));
    }
    this.#canvas.dataset.drawn = visible.length;
    this.#canvas.dataset.view = [this.#view.x, this.#view.y, scale].join(" ");
    this.#canvas.dataset.chosen = this.federates[this.chosen] ? this.#point(this.chosen).join(" ") : "";
  }

  // Returns the drawing of their delays, which goes on top of the boxes.
  #drawConnections(pen, colours) {
    const { scale } = this.#view;
    const isWait = (from, to) => this.federates[to].held_up && this.federates[to].showsWait && this.federates[to].waits.on === from;
    const near = this.connections.filter(([from, to]) => this.#isVisible(from) || this.#isVisible(to));
    const isChosen = ([from, to]) => from === this.chosen || to === this.chosen;
    const shown = near.length > MOST_EDGES ? near.filter((edge) => isChosen(edge) || isWait(...edge)) : near;
    const captions = [];
    for (const edge of shown.slice(0, MOST_EDGES)) {
      const [from, to, delay] = edge;
      const onCycle =
        !format.delay(delay) && this.#cycleOf.has(from) && this.#cycleOf.get(from) === this.#cycleOf.get(to);
      const tone = onCycle ? "cycle" : isWait(from, to) ? "waiting" : "edge";
      pen.strokeStyle = pen.fillStyle = colours[isChosen(edge) && !onCycle ? "ink" : tone];
      pen.globalAlpha = isChosen(edge) ? 1 : Math.max(0.15, Math.min(1, (tone === "edge" ? 90 : 200) / shown.length));
      pen.lineWidth = Math.max(0.8, (tone === "edge" ? 1.4 : 2.2) * scale);
      const middle = this.#drawArrow(pen, from, to);
      if (scale >= DETAILED && format.delay(delay) && (shown.length < 80 || isChosen(edge))) {
        captions.push(() => label(pen, format.delay(delay), middle, 13 * scale, colours.faint, colours.card));
      }
    }
    pen.globalAlpha = 1;
    return captions;
  }

  // Returns its middle. An arrow bends if it may have a twin, or boxes in its way.
  #drawArrow(pen, from, to) {
    const { scale } = this.#view;
    const [a, b] = [this.#point(from), this.#point(to)];
    const [dx, dy] = [b[0] - a[0], b[1] - a[1]];
    const length = Math.hypot(dx, dy);
    const isLong = Math.abs(dx) > 1.5 * CELL.width * scale || (dx === 0 && length > 1.5 * CELL.height * scale);
    const hasTwin = this.#pairs.has(pair(to, from));
    const bend = isLong ? Math.min(length * 0.3, 190 * scale) : hasTwin ? 44 * scale : 0;
    const control = length
      ? [a[0] + dx / 2 + (dy / length) * bend, a[1] + dy / 2 - (dx / length) * bend]
      : [a[0], a[1] - 80 * scale];
    const [start, end] = length
      ? [this.#rim(a, control), this.#rim(b, control)]
      : [-24, 24].map((side) => [a[0] + side * scale, a[1] - (BOX.height / 2) * scale]);
    pen.beginPath();
    pen.moveTo(...start);
    pen.quadraticCurveTo(...control, ...end);
    pen.stroke();
    const [angle, size] = [Math.atan2(end[1] - control[1], end[0] - control[0]), Math.max(4, 10 * scale)];
    pen.beginPath();
    pen.moveTo(...end);
    for (const side of [-0.42, 0.42])
      pen.lineTo(end[0] - size * Math.cos(angle + side), end[1] - size * Math.sin(angle + side));
    pen.fill();
    return [0, 1].map((axis) => (start[axis] + 2 * control[axis] + end[axis]) / 4);
  }

  // Where the line from a box's centre towards a point leaves the box.
  #rim([x, y], [towardsX, towardsY]) {
    const [dx, dy] = [towardsX - x, towardsY - y];
    const share = this.#view.scale * Math.min((BOX.width / 2 + 3) / Math.abs(dx), (BOX.height / 2 + 3) / Math.abs(dy));
    return [x + dx * share, y + dy * share];
  }

  #drawBox(pen, colours, federate) {
    const { scale } = this.#view;
    const [[x, y], width, height] = [this.#point(federate.id), BOX.width * scale, BOX.height * scale];
    const isChosen = federate.id === this.chosen;
    pen.beginPath();
    pen.roundRect(x - width / 2, y - height / 2, width, height, 9 * scale);
    pen.fillStyle = colours.card;
    pen.fill();
    const [isSolid, isDashed] = [["lost", "stalled"].includes(federate.tone), federate.tone === "unknown"];
    Object.assign(pen, { fillStyle: colours[federate.tone], globalAlpha: isSolid ? 1 : isDashed ? 0 : 0.11 });
    pen.fill();
    Object.assign(pen, { strokeStyle: colours[isChosen ? "ink" : federate.tone], globalAlpha: 1 });
    pen.lineWidth = Math.max(1, (isChosen ? 3 : 1.5) * scale);
    pen.setLineDash(isDashed ? [5, 4] : []);
    pen.stroke();
    pen.setLineDash([]);
    pen.fillStyle = isSolid ? colours.card : colours.ink;
    pen.font = font(Math.max(9, 15 * scale), 600);
    const name = scale >= DETAILED ? format.name(federate) : (federate.name ?? String(federate.id));
    pen.fillText(shortened(pen, name, width - 8 * scale), x, scale >= DETAILED ? y - 10 * scale : y);
    if (scale < DETAILED) return;
    Object.assign(pen, { fillStyle: isSolid ? colours.card : colours.faint, font: font(13 * scale) });
    const detail = ["running", "waiting"].includes(federate.tone) && federate.next ? `next ${format.tag(federate.next)}` : federate.words;
    // A time with digits left out would mislead, so a long one is only squeezed.
    pen.fillText(detail, x, y + 11 * scale, width - 8 * scale);
  }

  #drawTile(pen, colours, federate) {
    const { id, tone } = federate;
    const { scale } = this.#view;
    const { width, height } = scale >= WIRED ? BOX : { width: CELL.width * 0.86, height: CELL.height * 0.72 };
    const [x, y] = this.#point(id);
    pen.globalAlpha = isGrave(federate) ? 1 : tone === "absent" ? 0.3 : 0.6;
    pen.fillStyle = colours[tone];
    pen.fillRect(x - (width * scale) / 2, y - (height * scale) / 2, width * scale, height * scale);
    pen.globalAlpha = 1;
  }

  #drawCallout(pen, colours, federate) {
    const [x, y] = this.#point(federate.id);
    const tone = colours[federate.id === this.chosen ? "ink" : federate.tone];
    Object.assign(pen, { strokeStyle: tone, lineWidth: 2.5, font: font(12, 600) });
    pen.beginPath();
    pen.arc(x, y, 10, 0, 2 * Math.PI);
    pen.stroke();
    const text = shortened(pen, format.name(federate), 160);
    const offset = pen.measureText(text).width / 2 + 22;
    label(pen, text, [x < this.#canvas.clientWidth / 2 ? x + offset : x - offset, y], 12, colours.card, tone, 600);
  }
}

const pair = (from, to) => from * 65536 + to;
const font = (size, weight = 400) => `${weight} ${size}px system-ui, sans-serif`;

// Leaves out the middle. Names that differ often do so only at their end, and a bank's index is always kept.
function shortened(pen, text, room) {
  const width = pen.measureText(text).width;
  if (width <= room) return text;
  const letters = [...text];
  const kept = Math.max(2, Math.floor((letters.length * room) / width) - 2);
  const atEnd = Math.max(Math.ceil(kept / 2), /\[\d+\]$/.exec(text)?.[0].length ?? 0);
  return `${letters.slice(0, Math.max(0, kept - atEnd)).join("")}…${letters.slice(-atEnd).join("")}`;
}

function label(pen, text, [x, y], size, ink, paper, weight) {
  pen.font = font(size, weight);
  const width = pen.measureText(text).width + size * 0.7;
  pen.fillStyle = paper;
  pen.beginPath();
  pen.roundRect(x - width / 2, y - size * 0.8, width, size * 1.6, 4);
  pen.fill();
  pen.fillStyle = ink;
  pen.fillText(text, x, y);
}
