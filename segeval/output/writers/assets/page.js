"use strict";

function sortBy(header) {
  const table = header.closest("table");
  const ascending = header.getAttribute("aria-sort") !== "ascending";
  for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const sign = ascending ? 1 : -1;
  const compare = (first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[header.cellIndex]);
    const [x, y] = [a.dataset.order, b.dataset.order];
    if (x === undefined) {
      return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    }
    // What is undefined comes last in either direction.
    return x === "" || y === "" ? (x === "") - (y === "") : sign * (x - y);
  };
  table.tBodies[0].append(...[...table.tBodies[0].rows].sort(compare));
}

// To the nearest, but only 0 and the whole are shown as such.
function rounded(value, places, whole = 1) {
  const [shown, step] = [Number(value.toFixed(places)), 10 ** -places];
  if (shown === whole && value < whole) return `>${(whole - step).toFixed(places)}`;
  if (shown === 0 && value !== 0) return `${value > 0 ? "<" : ">-"}${step.toFixed(places)}`;
  return value.toFixed(places);
}

function tileMap(root) {
  const data = JSON.parse(root.querySelector("script").textContent);
  const [select, output, canvas] = ["select", "output", "canvas"].map((s) => root.querySelector(s));
  const [bar, leastLabel, middleLabel] = root.querySelector(".scale").children;
  const [[top, height], [left, width]] = [data.rows, data.cols].map((places) => {
    const first = places.reduce((a, b) => Math.min(a, b));
    return [first, places.reduce((a, b) => Math.max(a, b)) - first + 1];
  });
  const tileAt = new Map(data.rows.map((row, tile) => [`${row} ${data.cols[tile]}`, tile]));
  // Several pixels to a tile, since PDF viewers blur an image that they enlarge.
  const zoom = Math.ceil(1000 / Math.max(width, height));
  canvas.width = width * zoom;
  canvas.height = height * zoom;
  canvas.style.setProperty("--aspect", width / height);
  const hint = output.textContent;

  function draw() {
    const metric = data.metrics[select.selectedIndex];
    const { least, shades } = data.scales[metric.name];
    const context = canvas.getContext("2d");
    metric.values.forEach((value, tile) => {
      const shade = Math.round(Math.max(0, (value - least) / (1 - least)) * (shades.length - 1));
      context.fillStyle = metric.used[tile] === "1" ? shades[shade] : data.unused;
      context.fillRect((data.cols[tile] - left) * zoom, (data.rows[tile] - top) * zoom, zoom, zoom);
    });
    bar.style.background = `linear-gradient(to right, ${shades})`;
    leastLabel.textContent = least < 0 ? `−${-least} or less` : least;
    middleLabel.textContent = (least + 1) / 2;
    output.textContent = hint;
  }

  function describe(row, col) {
    let place = `Row ${row}, col ${col}`;
    if (data.transform) {
      const [a, b, c, d, e, f] = data.transform;
      const [u, v] = [col, row].map((index) => (index + 0.5) * data.side);
      const [x, y] = [a * u + b * v + c, d * u + e * v + f].map((n) => +n.toPrecision(8));
      place += ` (x ${x}, y ${y})`;
    }
    const tile = tileAt.get(`${row} ${col}`);
    if (tile === undefined) return `${place}: no scored pixel.`;
    const metric = data.metrics[select.selectedIndex];
    const value = metric.values[tile] === null ? "undefined" : rounded(metric.values[tile], 3);
    const scored = data.scored[tile].toLocaleString("en");
    const used = metric.used[tile] === "1" ? "" : ", not used";
    return `${place}: ${metric.title} ${value}; ${scored} scored${used}.`;
  }

  function point(event) {
    const box = canvas.getBoundingClientRect();
    const index = (offset, length, tiles) =>
      Math.min(tiles - 1, Math.max(0, Math.floor((offset / length) * tiles)));
    output.textContent = describe(
      top + index(event.clientY - box.top, box.height, height),
      left + index(event.clientX - box.left, box.width, width),
    );
  }

  select.addEventListener("change", draw);
  canvas.addEventListener("pointermove", point);
  canvas.addEventListener("pointerdown", point);
  draw();
}

function confusions(root) {
  const data = JSON.parse(root.querySelector("script").textContent);
  const selects = [...root.querySelectorAll("select")];
  const [summary, list] = root.querySelector("[aria-live]").children;
  const pixels = (number) => `${number.toLocaleString("en")} pixel${number === 1 ? "" : "s"}`;

  function show() {
    const [row, col] = selects.map((select) => Number(select.value));
    const [from, to] = selects.map((select) => select.selectedOptions[0].text);
    for (const button of root.querySelectorAll("button")) {
      button.setAttribute("aria-pressed", button.value === `${row} ${col}`);
    }
    // A cell has its total, and then the number and the pixels of each of its units.
    const [total = 0, ...units] = data.cells[row * data.width + col] ?? [];
    const amount = total || !data.unlisted ? pixels(total) : `at most ${pixels(data.unlisted)}`;
    const lead = total ? ` These ${root.dataset.unit}s have most:` : "";
    summary.textContent = `${from} predicted as ${to}: ${amount}.${lead}`;
    list.replaceChildren();
    for (let at = 0; at < units.length; at += 2) {
      const share = rounded((100 * units[at + 1]) / total, 1, 100);
      const item = list.appendChild(document.createElement("li"));
      item.textContent = `${data.units[units[at]]}: ${pixels(units[at + 1])}, ${share}%`;
    }
  }

  root.addEventListener("change", show);
  root.addEventListener("click", (event) => {
    if (!event.target.matches("button")) return;
    event.target.value.split(" ").forEach((value, side) => (selects[side].value = value));
    show();
    list.scrollIntoView({ block: "nearest" });
  });
  show();
}

for (const slider of document.querySelectorAll(".pictures input")) {
  const pictures = slider.closest(".pictures");
  slider.addEventListener("input", () => pictures.style.setProperty("--cover", slider.value));
}
document.querySelectorAll(".confusions").forEach(confusions);
for (const button of document.querySelectorAll(".sortable thead button")) {
  button.addEventListener("click", () => sortBy(button.parentNode));
}
document.querySelectorAll(".tile-map").forEach(tileMap);
