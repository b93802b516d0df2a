// What every plot shares. Text only ever goes in as a text node or an attribute, so a user's names are never markup.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const count = (length) => Array.from({ length }, (_, index) => index);

function unpack(base64, Type = Float32Array) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Type(bytes.buffer);
}

function filled(element, attributes = {}, children = []) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// So many significant digits, or all those before the point.
function number(value, digits = 4) {
  const size = Math.abs(value);
  if (!Number.isFinite(value)) return "unknown";
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return Number(value.toPrecision(digits)).toExponential();
  const whole = size >= 10 ** (digits - 1);
  return (value + 0).toLocaleString("en", whole ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
}

// The significant digits that tell values `step` apart.
const digitsFor = (value, step) => clamp(1 + Math.floor(Math.log10(Math.abs(value))) - Math.floor(Math.log10(step)), 1, 15);

// The nearest of 1, 2 and 5 times a power of ten that is not under `least`.
function roundStep(least) {
  const power = Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((factor) => Number(factor + "e" + power)).find((step) => step >= least * 0.999);
}

// Round values and their labels, as many as fit along `pixels` when a label takes `room(label)`.
function ticks(low, high, pixels, room, whole) {
  for (let most = 10; ; most--) {
    const step = Math.max(roundStep((high - low) / most), whole ? 1 : 0);
    const first = Math.ceil(low / step - 1e-6);
    const found = count(Math.floor(high / step + 1e-6) - first + 1).map((index) => {
      const value = (first + index) * step;
      const digits = value ? digitsFor(value * (1 + 1e-9), step) : 1;
      const short = step >= 1000 && Math.abs(value) < 1e15 && { notation: "compact", maximumSignificantDigits: digits };
      return [value, short ? (value + 0).toLocaleString("en", short) : number(value, digits)];
    });
    if (most === 2 || found.every(([, label]) => room(label) <= (pixels * step) / (high - low))) return found;
  }
}
const labelWidth = (label) => 7.5 * label.length;

// Axes with names and ticks, in real pixels, so that text keeps its size on any screen.
class Plot {
  // `ratio` is height over width, unless the scene is to scale. A name may be replaced by a control.
  constructor(holder, ratio, tallest) {
    Object.assign(this, { holder, ratio, tallest });
    this.names = ["axis", "axis across"].map((name) => html("div", { class: name }));
    this.area = html("div", { class: "plot" }, (this.svg = svg("svg")));
    holder.append(this.names[0], this.area, this.names[1]);
  }

  name(across, up, yDown) {
    this.names[0].replaceChildren(...(up ? [yDown ? "↓ " : "↑ ", up] : []));
    this.names[1].replaceChildren(across, " →");
  }

  // Clears the plot. `strip` is the height of one with no upward axis. Marks then go in `this.svg`, placed by `x` and `y`.
  frame({ low, high, shapes = [], yDown, toScale, whole = [], strip }) {
    const span = [high[0] - low[0], high[1] - low[1]];
    const ratio = toScale ? span[1] / span[0] : this.ratio;
    const room = this.holder.clientWidth;
    const roughly = Math.min((room - 60) * ratio, this.tallest);
    const upTicks = strip ? [] : ticks(low[1], high[1], roughly, () => 30, whole[1]);
    const left = Math.max(20, ...upTicks.map(([, label]) => Math.ceil(labelWidth(label)) + 8));
    let width = Math.max(room - left - 16, 40);
    const height = strip || Math.round(Math.min(width * ratio, this.tallest));
    if (toScale) width = Math.round(height / ratio);
    const top = 10;
    this.box = { left, top, width, height };
    this.x = (value) => left + ((value - low[0]) / span[0]) * width;
    this.y = (value) => top + ((yDown ? value - low[1] : high[1] - value) / span[1]) * height;
    this.valueAt = (x, y) => [
      low[0] + ((x - left) / width) * span[0],
      yDown ? low[1] + ((y - top) / height) * span[1] : high[1] - ((y - top) / height) * span[1],
    ];

    const bottom = top + height;
    const acrossTicks = ticks(low[0], high[0], width, (label) => labelWidth(label) + 16, whole[0]);
    const notches = [
      ...acrossTicks.map(([value]) => `M${this.x(value)} ${bottom}v4`),
      ...upTicks.map(([value]) => `M${left} ${this.y(value)}h-4`),
    ];
    const outer = left + width + 16;
    const inside = (x, label) => clamp(x, labelWidth(label) / 2, outer - labelWidth(label) / 2);
    filled(this.svg, { width: outer, height: bottom + 22 }).replaceChildren(
      svg("path", { d: `M${left} ${top}h${width}V${bottom}H${left}Z` + notches.join(""), fill: "none", stroke: "#aab2bb" }),
      ...acrossTicks.map(([value, label]) =>
        svg("text", { class: "across", x: inside(this.x(value), label), y: bottom + 17, "text-anchor": "middle" }, label),
      ),
      ...upTicks.map(([value, label]) => svg("text", { class: "up", x: left - 7, y: this.y(value) + 4, "text-anchor": "end" }, label)),
      // A view of its own cuts the shapes off at the frame.
      svg("svg", { x: left, y: top, width, height, viewBox: [left, top, width, height].join(" "), style: "overflow: hidden" },
        ...shapes.map((shape) =>
          svg("path", { d: this.line(shape.corners) + "Z", fill: shape.fill, stroke: shape.edge, "stroke-width": shape.width * 1.3 }),
        ),
      ),
    );
    for (const part of [this.area, ...this.names]) part.style.width = outer + "px";
  }

  // An SVG path through `points`. It lifts at one that is not finite, and before each that `joined` denies.
  line(points, joined = () => true) {
    const known = (point) => point && Number.isFinite(point[0] + point[1]);
    const step = (point, at) => {
      const spot = this.x(point[0]).toFixed(1) + " " + this.y(point[1]).toFixed(1);
      return known(points[at - 1]) && joined(at - 1) ? "L" + spot : "M" + spot + "h0";
    };
    return points.map((point, at) => (known(point) ? step(point, at) : "")).join("");
  }

  stroke(d, colour, width, attributes) {
    return this.svg.appendChild(svg("path", { d, fill: "none", stroke: colour, "stroke-width": width, ...attributes }));
  }

  dots(points, colour, width, attributes) {
    return this.stroke(this.line(points, () => false), colour, width, attributes);
  }

  pointer(event) {
    const corner = this.svg.getBoundingClientRect();
    return [event.clientX - corner.left, event.clientY - corner.top];
  }
}

// The item with the least cost, if that is under `limit`.
function cheapest(items, cost, limit = Infinity) {
  let found;
  for (const item of items) {
    const own = cost(item);
    if (own < limit) [found, limit] = [item, own];
  }
  return found;
}

// Shows `text` beside a point of the window, or hides the tip if there is none.
function tip(text, x, y) {
  const box = byId("tip");
  box.hidden = !text;
  if (!text) return;
  box.textContent = text;
  box.style.left = "0";
  const above = y - box.offsetHeight - 16;
  box.style.left = clamp(x + 14, 4, document.documentElement.clientWidth - box.offsetWidth - 4) + "px";
  box.style.top = (above < 4 ? y + 20 : above) + "px";
}
