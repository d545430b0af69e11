// Sorting tables, copying them, and fitting them to paper.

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

function textOf(cell) {
  const under = cell.querySelector("small")?.textContent ?? "";
  const main = cell.textContent.slice(0, under ? cell.textContent.lastIndexOf(under) : undefined);
  return `${main}${under && ` (${under})`}`.replace(/\s+/g, " ").trim();
}

// As text with tabs for a spreadsheet, and as a plain table for a document.
function copy(table, button) {
  const plain = element("table");
  const lines = [...table.rows].filter((row) => !row.parentNode.hidden).map((row) => {
    // A spreadsheet would run a name that looks like a formula.
    const texts = [...row.cells].map(textOf).map((text) => {
      const isNumber = /^[-+]?[\d.,%]*( ?(to|\(|\)) ?[-+]?[\d.,%]*)*$/.test(text);
      return /^[-+=@"]/.test(text) && !isNumber ? `'${text}` : text;
    });
    plain.insertRow().append(...texts.map((text) => element("td", {}, text)));
    return texts.join("\t");
  });
  const write = (event) => {
    event.clipboardData.setData("text/plain", lines.join("\n"));
    event.clipboardData.setData("text/html", plain.outerHTML);
    event.preventDefault();
  };
  // Unlike navigator.clipboard, this also works on a page that is served over plain HTTP.
  document.addEventListener("copy", write);
  button.textContent = document.execCommand("copy") ? "Copied" : "Not copied";
  document.removeEventListener("copy", write);
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

function withColumns(table, isKept) {
  const part = table.cloneNode(true);
  for (const row of part.rows) {
    [...row.cells].forEach((cell, column) => isKept(column) || cell.remove());
  }
  return part;
}

// A table that is wider than the paper is printed in parts, which each repeat its first column.
function splitWideTables() {
  const tables = all("table");
  const copies = tables.map((table) => {
    const holder = element("div", { className: table.closest(".matrix") ? "matrix" : "" });
    return holder.appendChild(table.cloneNode(true));
  });
  const paper = element("div", { className: "paper" }, ...copies.map((own) => own.parentNode));
  document.body.append(paper);
  const room = paper.offsetWidth;
  const widths = copies.map((own) =>
    [...own.rows[own.rows.length - 1].cells].map((cell) => cell.offsetWidth),
  );
  paper.remove();
  tables.forEach((table, number) => {
    const [first, ...rest] = widths[number];
    let [last, used] = [0, first];
    const partOf = rest.map((width) => {
      if (used > first && used + width > room) [last, used] = [last + 1, first];
      used += width;
      return last;
    });
    if (!last) return;
    const parts = [...new Set(partOf)].map((part) =>
      withColumns(table, (column) => column === 0 || partOf[column - 1] === part),
    );
    table.after(element("div", { className: "parts" }, ...parts));
  });
}
