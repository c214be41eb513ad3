// What the other scripts share. Users' text enters the document as text alone, never as markup.
const byId = (id) => document.getElementById(id);
const shared = JSON.parse(byId("shared").textContent);
const boards = JSON.parse(byId("boards").textContent);

function element(tag, className = "", ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children.filter((child) => child !== null && child !== ""));
  return made;
}

function button(text, className, action) {
  return Object.assign(element("button", className, text), { type: "button", onclick: action });
}

function labelOf(numbered, row) {
  return numbered.labels[numbered.codes[row]];
}

function figureOf(board, row) {
  const caveat = labelOf(board.caveat, row);
  return caveat ? `${board.value[row]} (${caveat})` : board.value[row];
}

function nameOf(board, row, whole = false) {
  if (row in board.names) return board.names[row];
  return board.axes.filter((axis) => whole || axis.names_it).map((axis) => labelOf(axis, row)).filter(Boolean).join(" · ");
}

// The same system's row on another board, or -1. Where a dataset brings its own trees, they take the place of a parser.
function rowOn(other, board, row) {
  if (row < 0 || other.setup.includes(board.setup[row])) return other.setup.indexOf(board.setup[row]);
  const rows = board.given_trees.includes(row) ? [...other.setup.keys()] : other.given_trees;
  const alike = rows.filter((at) => other.but_parser[at] === board.but_parser[row]);
  return alike.length === 1 ? alike[0] : -1;
}

// An entrant is a run of rows with the same predictions. Its rank is its place, from 1.
function entrantsOf(board) {
  let start = 0;
  return (board.entrants ??= board.sizes.map((size, place) => {
    const rows = Array.from({ length: size }, () => start++);
    return { rows, rank: place + 1, mark: board.marks[place] ?? "", williams: board.williams?.[place], behind: board.behind[place], untested: labelOf(board.untested, place) };
  }));
}

function entrantOf(board, row) {
  return entrantsOf(board).find((each) => each.rows.includes(row));
}

function endsOf(interval) {
  return interval ? interval.slice(1, -1).split(",").map(Number) : [];
}

function track(value, [low, high], [start, end], zero = false) {
  const share = (figure) => `${(100 * (figure - start)) / (end - start || 1)}%`;
  const part = (className, style) => {
    const made = element("span", className);
    Object.assign(made.style, style);
    return made;
  };
  const span = low === undefined ? null : part("span", { left: share(low), right: `calc(100% - ${share(high)})` });
  return element("span", "track", zero ? part("zero", { left: share(0) }) : null, span, part("point", { left: share(value) }));
}

const meanings = new Map(Object.entries(shared.terms));
const termPattern = new RegExp(
  `(?<![\\p{L}\\p{N}_=./-])(${[...meanings.keys()].sort((a, b) => b.length - a.length).map((term) => term.replace(/[.*+?^${}()|[\]\\]/g, "\\$&")).join("|")})s?(?![\\p{L}\\p{N}_/-])`,
  "gu",
);
// These are also everyday words, so they are explained only where they name a choice.
const EVERYDAY = new Set(["mean", "sum", "model", "product", "sequence", "length", "frequency", "norm", "centre", "roles"]);

function termButton(term, text) {
  const made = button(text, "term", (event) => {
    event.stopPropagation();
    showMeaning(made, term);
  });
  made.onfocus = made.onmouseenter = () => showMeaning(made, term);
  made.onblur = made.onmouseleave = hideMeaning;
  made.setAttribute("aria-description", meanings.get(term));
  return made;
}

function showMeaning(beside, term) {
  const [box, place] = [byId("meaning"), beside.getBoundingClientRect()];
  box.replaceChildren(element("strong", "", `${term}: `), meanings.get(term));
  box.hidden = false;
  box.style.left = "0";
  box.style.left = `${scrollX + Math.max(8, Math.min(place.left, document.documentElement.clientWidth - box.offsetWidth - 8))}px`;
  box.style.top = `${scrollY + place.bottom + 4}px`;
}

function hideMeaning() {
  byId("meaning").hidden = true;
}

// Each term is marked where it first stands in a block, so that a keyboard has few stops to pass.
function explain(block) {
  const [seen, walker, texts] = [new Set(), document.createTreeWalker(block, NodeFilter.SHOW_TEXT), []];
  while (walker.nextNode()) texts.push(walker.currentNode);
  for (const node of texts.filter((each) => !each.parentElement.closest("button, a, code, pre, summary, h1, .verbatim"))) {
    const [text, parts] = [node.data, []];
    let done = 0;
    for (const { 0: whole, 1: term, index } of text.matchAll(termPattern)) {
      const isChoice = node.parentElement.closest("td") || /· $/.test(text.slice(0, index)) || /^ ·/.test(text.slice(index + whole.length));
      if (seen.has(term) || (EVERYDAY.has(term) && !isChoice)) continue;
      seen.add(term);
      parts.push(text.slice(done, index), termButton(term, whole));
      done = index + whole.length;
    }
    if (parts.length) node.replaceWith(...parts, text.slice(done));
  }
  return block;
}

// On a phone, a table that is too wide is stacked. Elsewhere it scrolls, and so the keyboard must reach it.
function fit(frame) {
  const [table, isTooWide] = [frame.firstElementChild, () => frame.scrollWidth > frame.clientWidth];
  table.classList.remove("stacked");
  if (isTooWide() && table.id !== "board") {
    const names = [...table.rows[0].cells].map((cell) => cell.textContent);
    for (const cell of table.querySelectorAll("tbody td")) cell.dataset.column = names[cell.cellIndex];
    table.classList.add("stacked");
  }
  if (isTooWide()) frame.tabIndex = 0;
  else frame.removeAttribute("tabindex");
}

function fitTables(part = document) {
  part.querySelectorAll(".scroll").forEach(fit);
}

// Each change is drawn as a point with its interval, beside an upright line at zero.
document.querySelectorAll(".changes table").forEach((table) => {
  const [header, ...rows] = table.rows;
  const figures = rows.map(({ cells }) => [Number(cells[2].textContent), endsOf(cells[3].textContent)]);
  const ends = [0, ...figures.flat(2)];
  header.cells[3].after(element("td", "drawn wide"));
  rows.forEach((row, at) => row.cells[3].after(element("td", "drawn wide", track(...figures[at], [Math.min(...ends), Math.max(...ends)], true))));
});
document.querySelectorAll(".block").forEach(explain);
fitTables();
document.addEventListener("toggle", (event) => fitTables(event.target), true);
// A phone's bars resize the page as it scrolls, but only in height.
let fittedWidth = innerWidth;
addEventListener("resize", () => fittedWidth !== (fittedWidth = innerWidth) && fitTables());
document.addEventListener("click", hideMeaning);
document.addEventListener("keydown", (event) => event.key === "Escape" && hideMeaning());
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((each) => (each.open = true)));
// The address holds the leaderboard's state, so a link to a section must leave it alone. Back still returns.
document.querySelectorAll("nav a").forEach((link) => {
  link.onclick = (event) => {
    event.preventDefault();
    history.pushState(null, "");
    Object.assign(byId(link.hash.slice(1)), { tabIndex: -1 }).focus({ preventScroll: true });
    document.activeElement.scrollIntoView();
  };
});
