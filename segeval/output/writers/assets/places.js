// The maps of tiles and zones, and the places behind each cell of a confusion matrix.

// ColorBrewer's YlOrRd, from the worst to the best.
const SHADES = ["#800026", "#bd0026", "#e31a1c", "#fc4e2a", "#fd8d3c", "#feb24c", "#fed976", "#ffeda0"];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const [MOST_ZOOM, MOST_LABELS, TILE_UP_CLOSE] = [64, 12, 28];

const stored = (number) => JSON.parse(document.getElementById(`data-${number}`).textContent);
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const located = (name, position) => (position ? `${name} (${position})` : name);

// To the nearest, but only 0 and the whole are shown as such.
function rounded(value, places, whole = 1) {
  const [shown, step] = [Number(value.toFixed(places)), 10 ** -places];
  if (shown === whole && value < whole) return `>${(whole - step).toFixed(places)}`;
  if (shown === 0 && value !== 0) return `${value > 0 ? "<" : ">-"}${step.toFixed(places)}`;
  return value.toFixed(places);
}

// Tiles come as rows and columns, which take less room than outlines.
function groundOf(root) {
  const ground = stored(root.dataset.ground);
  if (ground.kind === "tile") {
    const each = (make) => ground.rows.map((row, at) => make(ground.cols[at], row));
    ground.outlines = each((col, row) => `M${col} ${row}h1v1h-1z`);
    ground.centres = each((col, row) => [col + 0.5, row + 0.5]);
    ground.names = each((col, row) => `Row ${row}, col ${col}`);
  }
  return ground;
}

// The worst places are marked. The function that is returned marks others, given in pixels.
function placeMap(root) {
  const [ground, scores] = [groundOf(root), stored(root.dataset.scores)];
  const [select, holder, viewport, svg, output, list] =
    ["select", "input", ".viewport", "svg", "output", "ol"].map((s) => root.querySelector(s));
  const [sheet, hint, [left, top, width, height]] = [svg.parentNode, output.textContent, ground.box];
  const outline = (d) => {
    const path = svg.appendChild(document.createElementNS(svg.namespaceURI, "path"));
    path.setAttribute("d", d);
    return path;
  };
  const paths = ground.outlines.map(outline);
  const placeOf = new Map(paths.map((path, place) => [path, place]));
  const [marks, cursor] = [outline(""), outline("")];
  marks.classList.add("marks");
  cursor.classList.add("cursor");
  svg.classList.add(ground.kind);
  svg.setAttribute("viewBox", ground.box.join(" "));
  root.style.setProperty("--aspect", width / height);
  const layer = () => scores.layers[select.selectedIndex];
  const format = (value) => (layer().isChange ? `${rounded(100 * value, 1, 100)}%` : rounded(value, 3));
  const held = () => (holder.value === "" ? undefined : Number(holder.value));
  const shareOf = (place) => {
    const [x, y] = ground.centres[place];
    return [Math.min(1, (x - left) / width), Math.min(1, (y - top) / height)];
  };
  const placed = (node, place) => {
    [node.style.left, node.style.top] = shareOf(place).map((share) => `${100 * share}%`);
    return node;
  };
  const labelled = ground.kind === "zone" && paths.length <= MOST_LABELS ? ground.names : [];
  const labels = labelled.map((name, place) => placed(element("span", { className: "name" }, name), place));
  let zoom = 1;

  function describe(place) {
    const { title, values, used } = layer();
    const value = values[place] === null ? "undefined" : format(values[place]);
    const doubt = values[place] !== null && used[place] === "0" ? ", which is not a fair score" : "";
    let text = `${located(ground.names[place], ground.positions[place])}: ${title} is ${value}${doubt}.`;
    if (!scores.confusions) return text;
    const [from, to, pixels] = scores.confusions[place];
    const scored = plural(scores.scored[place], "scored pixel");
    if (!pixels) return `${text} None of its ${scored} is wrong.`;
    const [a, b] = [scores.classes[from], scores.classes[to]];
    return `${text} Its main confusion is ${a} predicted as ${b}, in ${pixels.toLocaleString("en")} of ${scored}.`;
  }

  function show(place = held()) {
    output.textContent = place === undefined ? hint : describe(place);
    cursor.setAttribute("d", ground.outlines[place] ?? "");
  }

  function hold(place) {
    holder.value = place ?? "";
    holder.dispatchEvent(new Event("change", { bubbles: true }));
  }

  // Zoom around a point, given as shares of the map's width and height.
  function zoomBy(factor, [x, y] = held() === undefined ? middle() : shareOf(held())) {
    zoom = Math.min(MOST_ZOOM, Math.max(1, zoom * factor));
    sheet.style.width = `${100 * zoom}%`;
    viewport.scrollTo(
      x * sheet.offsetWidth - viewport.clientWidth / 2,
      y * sheet.offsetHeight - viewport.clientHeight / 2,
    );
  }

  const middle = () => [
    (viewport.scrollLeft + viewport.clientWidth / 2) / sheet.offsetWidth,
    (viewport.scrollTop + viewport.clientHeight / 2) / sheet.offsetHeight,
  ];

  function nearest(distance) {
    let [best, least] = [undefined, Infinity];
    ground.centres.forEach((centre, place) => {
      if (distance(...centre) < least) [best, least] = [place, distance(...centre)];
    });
    return best;
  }

  function step([right, down]) {
    if (held() === undefined) return hold(layer().worst[0] ?? 0);
    const [fromX, fromY] = ground.centres[held()];
    const next = nearest((x, y) => {
      const along = (x - fromX) * right + (y - fromY) * down;
      return along > 0 ? along + 3 * Math.abs((x - fromX) * down + (y - fromY) * right) : Infinity;
    });
    hold(next ?? held());
  }

  function goTo(place) {
    hold(place);
    zoomBy(ground.kind === "tile" ? Math.max(1, (TILE_UP_CLOSE * width) / sheet.offsetWidth) : 1);
    viewport.scrollIntoView({ block: "nearest" });
    viewport.focus({ preventScroll: true });
  }

  // Returns a button for each place, which leads to it.
  function mark(places) {
    marks.setAttribute("d", places.map((place) => ground.outlines[place]).join(""));
    const pins = places.map((place, rank) => {
      const pin = element("button", { className: "pin", onclick: () => goTo(place) }, rank + 1);
      const [x, y] = shareOf(place);
      pin.classList.toggle("below", y < 0.15);
      pin.classList.toggle("before", x > 0.9);
      return placed(pin, place);
    });
    sheet.replaceChildren(svg, ...labels, ...pins.reverse());
    return places.map((place) =>
      element("button", { className: "link", onclick: () => goTo(place) }, "Show on the map"),
    );
  }

  function draw() {
    const { title, values, used, ends, worst, isChange } = layer();
    const [dark, pale] = ends;
    paths.forEach((path, place) => {
      const share = dark === pale ? 1 : (values[place] - dark) / (pale - dark);
      const shade = SHADES[Math.max(0, Math.min(SHADES.length - 1, Math.floor(share * SHADES.length)))];
      path.style.fill = used[place] === "1" ? shade : "var(--unused)";
    });
    const [name, bar, ...ticks] = root.querySelector(".scale").children;
    const isCut = values.some((value, at) => used[at] === "1" && (value - dark) * (pale - dark) < 0);
    const texts = [dark, (dark + pale) / 2, pale].map(format);
    if (isCut) texts[0] += dark < pale ? " or less" : " or more";
    const shades = dark === pale ? SHADES.slice(-1) : [...SHADES];
    if (dark > pale) [texts, shades].forEach((own) => own.reverse());
    name.textContent = title;
    bar.replaceChildren(...shades.map((shade) => element("i", { style: `background:${shade}` })));
    ticks.forEach((tick, at) => (tick.textContent = texts[at]));
    root.querySelector(".unused").hidden = !used.includes("0");
    if (list) {
      const heading = isChange ? `The ${ground.kind}s that changed most` : `The worst ${ground.kind}s on this map`;
      list.previousElementSibling.textContent = worst.length ? heading : "";
      const links = mark(worst);
      list.replaceChildren(...worst.map((place, at) => element("li", {}, describe(place), " ", links[at])));
    }
    show();
  }

  select.addEventListener("change", draw);
  holder.addEventListener("change", () => show());
  for (const button of all(".controls button", root)) {
    button.addEventListener("click", () => zoomBy(Number(button.value)));
  }
  let dragged = 0;
  svg.addEventListener("pointerdown", () => (dragged = 0));
  svg.addEventListener("pointermove", (event) => {
    if (event.buttons && event.pointerType === "mouse") {
      viewport.scrollBy(-event.movementX, -event.movementY);
      dragged += Math.hypot(event.movementX, event.movementY);
    } else if (held() === undefined) show(placeOf.get(event.target));
  });
  svg.addEventListener("pointerleave", () => show());
  svg.addEventListener("click", (event) => dragged > 4 || hold(placeOf.get(event.target)));
  svg.addEventListener("dblclick", () => zoomBy(2));
  viewport.addEventListener("keydown", (event) => {
    const factor = { "+": 2, "=": 2, "-": 0.5, 0: 0 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in ARROWS) step(ARROWS[event.key]);
    else if (event.key === "Escape") hold(undefined);
    else if (factor === undefined) return;
    zoomBy(factor ?? 1);
    event.preventDefault();
  });
  draw();
  return (points) => {
    const places = points.map(([u, v]) => nearest((x, y) => Math.hypot(x - u / ground.side, y - v / ground.side)));
    // Close in on them, since the pins of neighbours would else hide each other.
    const ranges = [0, 1].map((axis) => places.map((place) => shareOf(place)[axis]));
    const span = Math.max(...ranges.map((own) => Math.max(...own) - Math.min(...own)));
    const wanted = Math.min(0.7 / span, (TILE_UP_CLOSE * width) / viewport.clientWidth);
    zoomBy(places.length && wanted / zoom, ranges.map((own) => (Math.max(...own) + Math.min(...own)) / 2));
    return mark(places);
  };
}

function markedFigure(picture, mark, confusion) {
  const panel = (name, className, ...sources) => {
    const images = sources.map((src) => element("img", { src, alt: name }));
    return element("div", { className }, element("span", {}, ...images), element("small", {}, name));
  };
  const key = picture.key.map(([name, colour]) =>
    element("li", {}, element("i", { className: "swatch", style: `background:${colour}` }), name),
  );
  const figure = element(
    "figure",
    { className: picture.photo ? "thumbnails with-photo" : "thumbnails" },
    element("figcaption", {}, element("ul", { className: "key" }, ...key)),
    panel(`Marked: ${confusion}`, "marked", ...(picture.photo ? [] : [picture.reference]), mark),
    panel("Reference", "", picture.reference),
    panel("Prediction", "", picture.predicted),
  );
  figure.style.setProperty("--aspect", picture.aspect);
  if (picture.photo) figure.style.setProperty("--photo", `url(${picture.photo})`);
  return figure;
}

function confusions(root) {
  const data = stored(root.dataset.places);
  const [selects, buttons] = [all(".chooser select", root), all("td button", root)];
  const [summary, map, list, remark] =
    [".chosen", ".map", ".pictures ol", ".pictures p"].map((s) => root.querySelector(s));
  const markOnMap = map ? placeMap(map) : () => [];

  function show() {
    const [row, col] = selects.map((select) => Number(select.value));
    const confusion = selects.map((select) => select.selectedOptions[0].text).join(" predicted as ");
    for (const button of buttons) button.setAttribute("aria-pressed", button.value === `${row} ${col}`);
    // A cell has its total, and then its places. Each has its pixels, and may have a picture.
    const [total = 0, ...places] = data.cells[row * data.width + col] ?? [];
    const amount = total || !data.unlisted ? plural(total, data.unit) : `at most ${plural(data.unlisted, data.unit)}`;
    const these = places.length > 1 ? `These ${data.kind}s have the most` : `All are in one ${data.kind}`;
    summary.textContent = `${confusion}: ${amount}.${total ? ` ${these}.` : ""}`;
    const links = markOnMap(places.map(([place]) => data.centres[place]));
    const items = places.map(([place, pixels, number, mark], rank) => {
      const picture = data.pictures[number];
      const share = rounded((100 * pixels) / total, 1, 100);
      const slice = picture?.slice ? ` ${picture.slice} has the most.` : "";
      const name = located(data.names[place], data.positions[place]);
      const text = `${name}: ${plural(pixels, data.unit)}, ${share}% of them.${slice} `;
      const figure = picture ? markedFigure(picture, mark, confusion) : "";
      return element("li", {}, element("p", {}, text, links[rank] ?? ""), figure);
    });
    list.replaceChildren(...items);
    const missing = row === col ? "These are right, so they have no pictures." : data.missing;
    remark.textContent = places.some((place) => place.length < 3) ? missing : "";
  }

  for (const select of selects) select.addEventListener("change", show);
  for (const button of buttons) {
    button.addEventListener("click", () => {
      button.value.split(" ").forEach((value, side) => (selects[side].value = value));
      selects[0].dispatchEvent(new Event("change", { bubbles: true }));
      (map ?? list.firstChild).scrollIntoView({ block: "nearest" });
    });
  }
  show();
}
