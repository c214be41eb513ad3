"use strict";
// Only one page of rows is ever in the document, and users' text enters it as textContent alone.
const ROWS_PER_PAGE = 25;
const boards = JSON.parse(document.getElementById("boards").textContent);
const view = { board: null, columns: [], order: [], sortedBy: 0, ascending: true, page: 0 };
const collator = new Intl.Collator("en", { numeric: true });

function byId(id) {
  return document.getElementById(id);
}

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function figure(value, digits = 4) {
  return value === null ? "null" : value.toFixed(digits);
}

function standing(board, row) {
  if (row === 0 && board.value[0] !== null) return "best";
  const worse = board.worse[row] ?? null;
  return worse === null ? "" : worse ? "worse" : "tied";
}

function rankText(board, row) {
  const rank = board.rank[row];
  if (rank === null) return "";
  return (board.rank[row - 1] === rank || board.rank[row + 1] === rank ? "=" : "") + rank;
}

function columnsOf(board) {
  const score = (name, values, className = "") =>
    ({ name, key: (row) => values[row], text: (row) => figure(values[row]), className: `number ${className}`, descending: true });
  const words = (name, text, className = "") => ({ name, key: text, text, className, searched: true });
  const interval = (row) => (board.ci_low[row] === null ? "" : `[${figure(board.ci_low[row], 3)}, ${figure(board.ci_high[row], 3)}]`);
  const columns = [
    { name: "#", key: (row) => board.rank[row], text: (row) => rankText(board, row), className: "number" },
    ...board.axes.map((axis) => words(axis.name, (row) => axis.labels[axis.codes[row]], axis.labels.some((label) => label.length > 44) ? "long" : "short")),
    score(board.metric, board.value, "main"),
    { name: "95% interval", key: (row) => board.ci_low[row], text: interval, className: "faint", descending: true, drawn: true },
    words("vs. best", (row) => standing(board, row)),
    ...board.others.map((other) => score(other.name, other.values)),
    { name: "n", key: (row) => board.n[row], text: (row) => board.n[row].toLocaleString("en"), className: "number" },
    words("id", (row) => board.id[row], "faint"),
  ];
  return board.remark.some(Boolean) ? [...columns, words("remark", (row) => board.remark[row])] : columns;
}

function track(board, row, low, high) {
  const share = (value) => (100 * (value - low)) / (high - low || 1);
  const [line, span, point] = [element("span", "", "track"), element("span", "", "span"), element("span", "", "point")];
  span.style.left = `${share(board.ci_low[row])}%`;
  span.style.width = `${share(board.ci_high[row]) - share(board.ci_low[row])}%`;
  point.style.left = `${share(board.value[row])}%`;
  line.append(span, point);
  return line;
}

function drawPage() {
  const { board, columns, order, page } = view;
  const rows = order.slice(page * ROWS_PER_PAGE, (page + 1) * ROWS_PER_PAGE);
  const scored = rows.filter((row) => board.ci_low[row] !== null);
  const low = Math.min(...scored.map((row) => board.ci_low[row]));
  const high = Math.max(...scored.map((row) => board.ci_high[row]));
  byId("board").tBodies[0].replaceChildren(...rows.map((row) => {
    const line = element("tr", "", ["best", "tied"].includes(standing(board, row)) ? "tied" : "");
    for (const column of columns) {
      const cell = line.appendChild(element("td", column.text(row), column.className));
      if (column.drawn && scored.includes(row)) cell.append(track(board, row, low, high));
    }
    return line;
  }));
  const first = page * ROWS_PER_PAGE;
  byId("range").textContent = rows.length ? `${first + 1}–${first + rows.length} of ${order.length.toLocaleString("en")}` : "no rows";
  byId("previous").disabled = page === 0;
  byId("next").disabled = first + rows.length >= order.length;
}

function arrange() {
  const { board, columns, sortedBy, ascending } = view;
  const wanted = byId("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  const searched = columns.filter((column) => column.searched);
  const fits = (row) => {
    const text = searched.map((column) => column.text(row)).join(" ").toLowerCase();
    return wanted.every((word) => text.includes(word));
  };
  const keys = board.value.map((_, row) => columns[sortedBy].key(row));
  const blank = (row) => keys[row] === null || keys[row] === "";
  const rising = (a, b) => (typeof keys[a] === "string" ? collator.compare(keys[a], keys[b]) : keys[a] - keys[b]);
  view.order = [...keys.keys()].filter(fits).sort((a, b) => blank(a) - blank(b) || (ascending ? rising(a, b) : rising(b, a)) || a - b);
  view.page = 0;
  byId("board").querySelectorAll("th").forEach((heading, place) => {
    heading.ariaSort = place !== sortedBy ? "none" : ascending ? "ascending" : "descending";
  });
  drawPage();
}

function showBoard() {
  const board = boards[byId("dataset").value];
  Object.assign(view, { board, columns: columnsOf(board), sortedBy: 0, ascending: true });
  const headings = element("tr");
  view.columns.forEach((column, place) => {
    const button = headings.appendChild(element("th", "", column.className.includes("number") ? "number" : "")).appendChild(element("button", column.name));
    button.onclick = () => {
      view.ascending = view.sortedBy === place ? !view.ascending : !column.descending;
      view.sortedBy = place;
      arrange();
    };
  });
  byId("board").tHead.replaceChildren(headings);
  byId("board-notes").replaceChildren(...board.notes.map((note) => element("p", note, "note")));
  arrange();
}

function turn(pages) {
  view.page += pages;
  drawPage();
}

byId("dataset").onchange = showBoard;
byId("filter").oninput = arrange;
byId("previous").onclick = () => turn(-1);
byId("next").onclick = () => turn(1);
showBoard();
