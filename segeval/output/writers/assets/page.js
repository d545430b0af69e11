// Starts the parts of the page, and looks after its menu, Back and printing.

function all(selector, root = document) {
  return [...root.querySelectorAll(selector)];
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A browser would restore the controls only after the maps were drawn from them. So they have
// autocomplete="off", and the page keeps their values in its history itself.
const [controls, folds] = [all("select, input"), all("details")];
history.state?.values.forEach((value, at) => controls[at] && (controls[at].value = value));
history.state?.open.forEach((open, at) => folds[at] && (folds[at].open = open));
for (const select of all("select")) select.selectedIndex = Math.max(0, select.selectedIndex);

function remember() {
  const state = { values: controls.map((own) => own.value), open: folds.map((own) => own.open) };
  history.replaceState(state, "");
}

// A page of many maps opens quickly, since what is in a fold waits until that is opened.
const waiting = new Set(all("[data-places], .map:not(.matrix .map)"));
function startVisible() {
  for (const root of waiting) {
    if (root.closest("details:not([open])")) continue;
    waiting.delete(root);
    (root.matches(".map") ? placeMap : confusions)(root);
  }
}

for (const slider of all(".pictures input")) {
  const cover = () => slider.closest(".pictures").style.setProperty("--cover", slider.value);
  slider.addEventListener("input", cover);
  cover();
}
for (const table of all("table")) {
  const button = element("button", { className: "copy", onclick: () => copy(table, button) }, "Copy");
  table.parentNode.before(button);
}
// These are no real buttons, since a drag that starts on one selects nothing.
for (const header of all(".sortable thead [role=button]")) {
  header.addEventListener("click", () => sortBy(header.parentNode));
  header.addEventListener("keydown", (event) => {
    if (!["Enter", " "].includes(event.key)) return;
    event.preventDefault();
    header.click();
  });
}
startVisible();
addEventListener("change", remember);
addEventListener("hashchange", remember);
addEventListener("toggle", startVisible, true);
addEventListener("click", (event) => event.target.matches("summary") && setTimeout(remember));

const [menu, sections] = [document.querySelector("nav"), all("section")];
function markSection() {
  const at = Math.max(0, sections.findLastIndex((own) => own.getBoundingClientRect().top < 100));
  const link = menu.children[at];
  if (link.ariaCurrent === "true") return;
  for (const other of menu.children) other.ariaCurrent = other === link;
  menu.scrollLeft = link.offsetLeft - (menu.clientWidth - link.offsetWidth) / 2;
}
addEventListener("scroll", markSection);
markSection();

let openedToPrint = [];
addEventListener("beforeprint", () => {
  openedToPrint = folds.filter((fold) => !fold.open);
  for (const fold of openedToPrint) fold.open = true;
  startVisible();
  splitWideTables();
});
addEventListener("afterprint", () => {
  for (const fold of openedToPrint) fold.open = false;
  for (const parts of all(".parts")) parts.remove();
});
