// The policies along two axes. Each tile stands for the best of those in it that are also in the region.
const EXCLUDED = "#d9dde2";
const DRAG_PIXELS = 8;
const STAR = "M0 -11L2.9 -4L10.5 -3.4L4.8 1.5L6.5 8.9L0 5L-6.5 8.9L-4.8 1.5L-10.5 -3.4L-2.9 -4Z";
const DIAMOND = "M0 -8L8 0L0 8L-8 0Z";

class PolicyMap {
  constructor(holder, map, region, choose) {
    Object.assign(this, map, { holder, region, choose });
    this.place = unpack(map.place, Uint32Array);
    this.corners = unpack(map.corners, Uint16Array);
    this.cornerEnds = unpack(map.cornerEnds, Uint32Array);
    this.shown = count(Math.min(this.axes.length, 2));
    this.plot = new Plot(holder, policies.members ? 0.6 : 0.85, policies.members ? 300 : 440);
    this.plot.area.prepend((this.canvas = html("canvas")));
    this.scale = policies.members ? null : new Plot(byId("scale"));
    const names = this.axes.length > 2 ? this.choosers() : this.axes.map((axis) => axis.name);
    this.plot.name(names[0], names[1], this.plane?.yDown);
    this.listen();
  }

  choosers() {
    const options = () => this.axes.map((axis, value) => html("option", { value }, axis.name));
    const choosers = ["across", "up"].map((id) => html("select", { id, "aria-label": `Axis ${id} the map` }, ...options()));
    choosers.forEach((chooser, way) => {
      chooser.value = way;
      chooser.addEventListener("change", () => {
        const axis = Number(chooser.value);
        if (axis === this.shown[1 - way]) choosers[1 - way].value = this.shown[1 - way] = this.shown[way];
        this.shown[way] = axis;
        this.draw(this.inside);
      });
    });
    return choosers;
  }

  // Policies with one key share a tile. Members have one each.
  keyOf(index) {
    if (policies.members) return index;
    if (this.corners.length) return this.place[index];
    const [across, up] = this.shown.map((axis) => this.place[index * this.axes.length + axis]);
    return across + (up ?? 0) * this.axes[this.shown[0]].tiles;
  }

  // A tile's corners and its middle, in pixels.
  tileOf(key) {
    const { low, high } = this.scene;
    const pixel = (u, v) => [this.plot.x(low[0] + u * (high[0] - low[0])), this.plot.y(low[1] + v * (high[1] - low[1]))];
    let corners;
    if (policies.members) {
      const [u = 0.5, v = 0.5] = this.shown.map((axis, way) => (policies.at(key, axis) - low[way]) / (high[way] - low[way]));
      const [x, y] = pixel(clamp(u, 0, 1), clamp(v, 0, 1));
      corners = count(16).map((at) => [x + 8 * Math.cos((at * Math.PI) / 8), y + 8 * Math.sin((at * Math.PI) / 8)]);
    } else if (this.corners.length) {
      const own = this.corners.subarray(2 * this.cornerEnds[key], 2 * this.cornerEnds[key + 1]);
      corners = count(own.length / 2).map((at) => pixel(own[2 * at] / 65535, own[2 * at + 1] / 65535));
    } else {
      const [columns, rows = 1] = this.shown.map((axis) => this.axes[axis].tiles);
      const [column, row] = [key % columns, Math.floor(key / columns)];
      corners = [[0, 0], [1, 0], [1, 1], [0, 1]].map(([right, up]) => pixel((column + right) / columns, (row + up) / rows));
    }
    const middle = (way) => corners.reduce((sum, corner) => sum + corner[way], 0) / corners.length;
    return { corners, x: middle(0), y: middle(1) };
  }

  draw(inside) {
    this.inside = inside;
    const [across, up] = this.shown.map((axis) => this.axes[axis]);
    this.scene = { low: [across.low, up?.low ?? 0], high: [across.high, up?.high ?? 1], ...this.plane };
    this.plot.frame({ ...this.scene, whole: [across.whole, up?.whole], strip: up ? 0 : 70 });

    // Shapes are kept while only the region changes, so that a slider stays quick.
    const view = JSON.stringify([this.shown, this.plot.box]);
    if (view !== this.view) {
      const keys = new Set(policies.ranked.map((index) => this.keyOf(index)));
      this.view = view;
      this.all = new Map([...keys].map((key) => [key, this.tileOf(key)]));
    }
    this.tiles = [];
    for (const tile of this.all.values()) tile.count = 0;
    for (const index of inside) {
      const tile = this.all.get(this.keyOf(index));
      if (!tile.count++) this.tiles.push(Object.assign(tile, { index }));
    }
    this.paint(policies.members ? (index) => policies.colours[index] : this.drawScale());
    this.plot.svg.append((this.marks = svg("g")), (this.passing = svg("path", { fill: "none", stroke: "#1c2024", "stroke-width": 2 })));
    this.mark(this.chosen);
  }

  // Gives each elite's colour. The scale spans the tiles that are shown.
  drawScale() {
    const values = Float32Array.from(this.tiles, (tile) => policies.fitness[tile.index]).sort();
    const [low, high] = [values[Math.floor(this.worstShare * (values.length - 1))], values.at(-1)];
    byId("scale").style.visibility = values.length ? "" : "hidden";
    if (values.length) {
      const margin = high > low ? 0 : Math.abs(high) / 100 || 1;
      this.scale.frame({ low: [low - margin, 0], high: [high + margin, 1], strip: 10 });
      this.scale.names[1].replaceChildren(`Colour: fitness, from ${number(low)}${values[0] < low ? " or less" : ""} to ${number(high)}`);
      const { left, top, width, height } = this.scale.box;
      const band = width / this.palette.length;
      const bands = this.palette.map((fill, at) => svg("rect", { x: left + at * band, y: top, width: band + 0.6, height, fill }));
      this.scale.svg.append(...bands);
    }
    const share = (index) => (high > low ? clamp((policies.fitness[index] - low) / (high - low), 0, 1) : 0.5);
    return (index) => this.palette[Math.round(share(index) * (this.palette.length - 1))];
  }

  paint(colourOf) {
    const [width, height] = ["width", "height"].map((side) => Number(this.plot.svg.getAttribute(side)));
    const zoom = devicePixelRatio;
    filled(this.canvas, { width: Math.round(width * zoom), height: Math.round(height * zoom) });
    Object.assign(this.canvas.style, { width: width + "px", height: height + "px" });
    const pen = this.canvas.getContext("2d");
    const box = this.plot.box;
    pen.fillStyle = "#fafbfc";
    pen.fillRect(box.left * zoom, box.top * zoom, box.width * zoom, box.height * zoom);
    const fill = ({ corners }, colour) => {
      pen.fillStyle = pen.strokeStyle = colour;
      if (!policies.members && !this.corners.length) {
        // On whole pixels, so that no seam shows; and at least one, so that no cell vanishes.
        const [[x0, y0], [x1, y1]] = [corners[0], corners[2]].map((corner) => corner.map((at) => Math.round(at * zoom)));
        return pen.fillRect(x0, y0, x1 - x0 || 1, y1 - y0 || 1);
      }
      pen.beginPath();
      for (const [x, y] of corners) pen.lineTo(x * zoom, y * zoom);
      pen.closePath();
      pen.fill();
      pen.stroke();
    };
    for (const tile of this.all.values()) if (!tile.count) fill(tile, EXCLUDED);
    for (const tile of [...this.tiles].reverse()) fill(tile, colourOf(tile.index));
  }

  // The tile that a policy lies in, even if another stands for it.
  spotOf(index) {
    const tile = Number.isFinite(policies.fitness[index]) && this.all.get(this.keyOf(index));
    return tile && Number.isFinite(tile.x + tile.y) ? tile : undefined;
  }

  mark(chosen) {
    this.chosen = chosen;
    const sign = (index, name, attributes) => {
      const spot = this.spotOf(index);
      return spot ? [svg("path", { class: name, transform: `translate(${spot.x} ${spot.y})`, ...attributes })] : [];
    };
    const white = { fill: "#fff", stroke: "#1c2024", "stroke-width": 1.3 };
    const ring = { d: "M-14 0a14 14 0 1 0 28 0a14 14 0 1 0 -28 0", fill: "none" };
    // Lifted off a member's dot, whose colour they would hide.
    const lift = (d) => (policies.members ? { d, ...white, style: "translate: 12px -14px" } : { d, ...white });
    this.marks.replaceChildren(
      ...sign(this.inside[0] === policies.best ? undefined : this.inside[0], "region-best", lift(DIAMOND)),
      ...sign(policies.best, "best", lift(STAR)),
      ...sign(chosen, "", { ...ring, stroke: "#fff", "stroke-width": 6 }),
      ...sign(chosen, "chosen", { ...ring, stroke: "var(--chosen)", "stroke-width": 3 }),
    );
  }

  // The tile under a point, or failing that, one within a finger's reach.
  tileAt([x, y]) {
    const holds = ({ corners }) => {
      let [sides, [x0, y0]] = [0, corners.at(-1)];
      for (const [x1, y1] of corners) {
        const turn = (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0);
        sides |= turn > 0 ? 1 : turn < 0 ? 2 : 0;
        [x0, y0] = [x1, y1];
      }
      return sides === 1 || sides === 2;
    };
    const distance = (tile) => Math.hypot(tile.x - x, tile.y - y);
    // The best comes first, since its mark may cover several small cells.
    return cheapest(this.tiles.slice(0, 1), distance, 5) ?? this.tiles.find(holds) ?? cheapest(this.tiles, distance, 8);
  }

  point(tile) {
    this.passing.setAttribute("d", tile ? "M" + tile.corners.join("L") + "Z" : "");
    const corner = this.plot.svg.getBoundingClientRect();
    const others = tile?.count > 1 ? `\nThe best of ${number(tile.count)} here` : "";
    tip(tile && policies.summary(tile.index) + others, corner.left + tile?.x, corner.top + tile?.y);
  }

  // The next tile from the chosen one. Straight ahead is preferred, and members on one spot are taken in turn.
  neighbour([right, down]) {
    const from = this.spotOf(this.chosen);
    if (!from) return this.tiles[0];
    return cheapest(this.tiles, (tile) => {
      const ahead = (tile.x - from.x) * right + (tile.y - from.y) * down;
      const aside = Math.abs((tile.x - from.x) * down + (tile.y - from.y) * right);
      if (ahead > 1e-6) return ahead + 3 * aside;
      const turn = (tile.index - this.chosen) * (right + down);
      return policies.members && ahead > -1e-6 && aside < 1e-6 && turn > 0 ? turn * 1e-9 : Infinity;
    });
  }

  listen() {
    const surface = this.plot.svg;
    let start;
    const dragged = (now) => start && Math.hypot(now[0] - start[0], now[1] - start[1]) > DRAG_PIXELS;
    surface.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      start = this.plot.pointer(event);
      surface.setPointerCapture(event.pointerId);
    });
    surface.addEventListener("pointermove", (event) => {
      const now = this.plot.pointer(event);
      this.point(dragged(now) ? undefined : this.tileAt(now));
      if (dragged(now)) this.passing.setAttribute("d", `M${start}H${now[0]}V${now[1]}H${start[0]}Z`);
    });
    surface.addEventListener("pointerup", (event) => {
      const now = this.plot.pointer(event);
      if (dragged(now)) {
        const ends = [start, now].map((pixel) => this.plot.valueAt(...pixel));
        this.region.set(this.shown.map((axis, way) => [axis, ends.map((end) => end[way])]));
      } else if (start && this.tileAt(now)) {
        this.choose(this.tileAt(now).index);
      }
      start = undefined;
    });
    surface.addEventListener("pointercancel", () => (start = undefined));
    surface.addEventListener("pointerleave", () => this.point());
    this.holder.addEventListener("blur", () => this.point());

    this.holder.addEventListener("keydown", (event) => {
      if (event.target !== this.holder || event.altKey || event.ctrlKey || event.metaKey) return;
      const way = { ArrowRight: [1, 0], ArrowLeft: [-1, 0], ArrowDown: [0, 1], ArrowUp: [0, -1] }[event.key];
      if (!way && event.key !== "Home") return;
      event.preventDefault();
      let reached = way ? undefined : this.tiles[0];
      for (let step = 0; way && step < (event.shiftKey ? 5 : 1); step++) {
        reached = this.neighbour(way) ?? reached;
        if (reached) this.chosen = reached.index;
      }
      if (!reached) return;
      this.choose(reached.index);
      this.point(reached);
    });
  }
}
