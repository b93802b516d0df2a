// A lower and an upper limit for each axis. A blank one is no limit, so policies beyond the bounds are not lost.
class Region {
  constructor(holder, axes, changed) {
    this.changed = changed;
    this.rows = axes.map((axis) => this.row(holder, axis));
  }

  row(holder, { name, low, high, whole }) {
    const step = whole ? 1 : roundStep((high - low) / 100);
    const rounded = (value, way) => Number((way(Number((value / step).toFixed(6))) * step).toPrecision(12));
    const ends = whole ? [low + 0.5, high - 0.5] : [rounded(low, Math.floor), rounded(high, Math.ceil)];
    const fields = ["least", "most"].map((word, end) =>
      html("input", { type: "number", step: "any", placeholder: ends[end], "aria-label": `${name}, at ${word}` }),
    );
    // The fields do for the keyboard all that the sliders do.
    const sliders = ends.map((value) =>
      html("input", { type: "range", min: ends[0], max: ends[1], step, value, tabindex: -1, "aria-hidden": true }),
    );
    const track = html("div", { class: "slider" }, ...sliders);
    holder.append(html("div", { class: "limit" }, html("span", {}, name), fields[0], track, fields[1]));

    const write = (end, value) => {
      const limit = rounded(value, Math.round);
      fields[end].value = (end ? limit >= ends[1] : limit <= ends[0]) ? "" : limit;
    };
    for (const end of [0, 1]) {
      fields[end].addEventListener("input", () => this.changed());
      fields[end].addEventListener("keydown", (event) => {
        const way = { ArrowUp: 1, ArrowDown: -1 }[event.key];
        if (!way) return;
        event.preventDefault();
        write(end, Number(fields[end].value || ends[end]) + way * step * (event.shiftKey ? 10 : 1));
        this.changed();
      });
      sliders[end].addEventListener("input", () => {
        write(end, Math[end ? "max" : "min"](...sliders.map((slider) => slider.valueAsNumber)));
        this.changed();
      });
    }
    return { ends, fields, sliders, track, write };
  }

  // Reads the fields. Gives the policies within the limits, best first.
  select() {
    const limited = [];
    this.limits = this.rows.map(({ ends, fields, sliders, track }, axis) => {
      const limits = fields.map((field, end) => (field.value === "" ? (end ? Infinity : -Infinity) : field.valueAsNumber));
      const shares = limits.map((limit, end) => {
        sliders[end].value = clamp(limit, ...ends);
        fields[end].setAttribute("aria-invalid", limits[0] > limits[1] || fields[end].validity.badInput);
        return 100 * clamp((limit - ends[0]) / (ends[1] - ends[0]), 0, 1);
      });
      track.style.setProperty("--track", `linear-gradient(to right, #d9dde2 ${shares[0]}%, #1c7ed6 0 ${shares[1]}%, #d9dde2 0)`);
      sliders[0].style.zIndex = shares[0] > 50 ? 1 : ""; // where the thumbs meet, the one with room to move is on top
      // Descriptors are float32, so a limit of 0.1 must be too.
      if (limits.some(Number.isFinite)) limited.push([axis, ...limits.map(Math.fround)]);
      return limits;
    });
    this.limited = limited.length > 0;
    return policies.ranked.filter((index) =>
      limited.every(([axis, least, most]) => policies.at(index, axis) >= least && policies.at(index, axis) <= most),
    );
  }

  // From pairs of an axis and two values on it.
  set(ranges) {
    for (const [axis, values] of ranges) values.sort((a, b) => a - b).forEach((value, end) => this.rows[axis].write(end, value));
    this.changed();
  }

  clear() {
    this.set(this.rows.map(({ ends }, axis) => [axis, [...ends]]));
  }
}
