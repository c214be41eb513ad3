// The leaderboard. Its state is in the address, and only one page of rows is ever in the document.
const ROWS_PER_PAGE = 25;
const collator = new Intl.Collator("en", { numeric: true });
const number = (text) => (text === "null" || text === undefined ? null : parseFloat(text));
let view;

function readState() {
  const given = new URLSearchParams(location.hash.slice(1));
  return { dataset: boards[0].dataset, filter: "", sort: "#", reversed: "", page: "1", system: "", pick: "", ...Object.fromEntries(given) };
}

function change(changes, focus = null) {
  const state = Object.entries({ ...readState(), ...changes }).filter(([, value]) => value !== "");
  history.replaceState(null, "", `#${new URLSearchParams(state)}`);
  draw();
  if (focus) document.querySelector(focus)?.focus();
}

// A line is an entrant, shown by one of its rows.
function columnsOf(board) {
  const score = (name, values, className) => ({ name, text: ({ row }) => values[row], key: ({ row }) => number(values[row]), className, falling: true });
  const words = (name, text, className = "") => ({ name, text, key: text, className });
  return [
    { name: "#", text: ({ rank }) => String(rank), key: ({ rank }) => rank, className: "number" },
    words("system", ({ row }) => nameOf(board, row), "system"),
    { ...score(board.metric, board.value, "number main"), text: ({ row }) => figureOf(board, row) },
    { name: "95% interval", text: ({ row }) => board.interval[row], key: ({ row }) => endsOf(board.interval[row])[0] ?? null, className: "number faint wide", falling: true },
    ...(board.sizes.length > 1 ? [words("vs. best", ({ mark }) => mark)] : []),
    ...(board.williams ? [{ name: "Williams t", text: ({ williams }) => williams, key: ({ williams }) => (williams ? Number(williams) : null), className: "number wide" }] : []),
    ...board.others.map((other, at) => score(other.name, other.values, `number ${at ? "wider" : "wide"}`)),
    ...(board.n.labels.length > 1 ? [words("n", ({ row }) => labelOf(board.n, row), "number")] : []),
    words("id", ({ row }) => board.id[row], "faint wider"),
  ];
}

// A word that is some row's whole word matches only that, so `inf` does not bring `inf_squared`.
function filtered(board, filter) {
  const wanted = filter.toLowerCase().split(/[\s·]+/).filter(Boolean);
  const entrants = entrantsOf(board);
  if (!wanted.length) return entrants.map((each) => ({ ...each, row: each.rows[0] }));
  const choices = (row) => board.axes.flatMap((axis) => (axis.name === "transform" && !labelOf(axis, row) ? ["none", "transform=none"] : [`${axis.name}=${labelOf(axis, row)}`]));
  const wordsOf = (row, mark) => [nameOf(board, row, true), ...choices(row), labelOf(board.remark, row), labelOf(board.caveat, row), board.id[row], mark].join(" ").toLowerCase().split(/;? /);
  board.words ??= entrants.flatMap(({ rows, mark }) => rows.map((row) => wordsOf(row, mark)));
  const tests = wanted.map((word) => (board.words.some((words) => words.includes(word)) ? (words) => words.includes(word) : (words) => words.some((each) => each.includes(word))));
  const fits = (row) => tests.every((test) => test(board.words[row]));
  return entrants.map((each) => ({ ...each, row: each.rows.find(fits) })).filter(({ row }) => row !== undefined);
}

function sorted(lines, column, reversed) {
  const sign = Boolean(column.falling) === reversed ? 1 : -1;
  const keyed = lines.map((line) => [column.key(line), line]);
  const blank = (key) => key === null || key === "";
  const rising = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b);
  return keyed.sort(([a], [b]) => blank(a) - blank(b) || (blank(a) ? 0 : sign * rising(a, b))).map(([, line]) => line);
}

function heading(column, place, sortedBy, reversed) {
  const sort = () => change({ sort: column.name, reversed: column === sortedBy && !reversed ? "1" : "", page: "1" }, `#sort-${place}`);
  const term = column.name.match(termPattern)?.[0];
  const help = meanings.has(term) ? Object.assign(termButton(term, "?"), { ariaLabel: `What does ${term} mean?` }) : null;
  const cell = element("th", column.className, Object.assign(button(column.name, "plain", sort), { id: `sort-${place}` }), help);
  cell.ariaSort = column !== sortedBy ? "none" : Boolean(column.falling) === reversed ? "ascending" : "descending";
  return cell;
}

function tableRow(board, line, columns, picks, scale) {
  const { row, rows, mark } = line;
  const [id, cells] = [board.id[row], columns.map((column) => element("td", column.className, column.text(line)))];
  const pick = Object.assign(element("input"), { type: "checkbox", checked: picks.includes(id), id: `pick-${id}`, ariaLabel: `Compare ${nameOf(board, row)}` });
  pick.onchange = () => {
    const now = pick.checked ? [...picks, id].slice(-2) : picks.filter((each) => each !== id);
    change({ pick: now.join(","), system: "" }, now.length === 2 ? "#pair" : `#pick-${id}`);
  };
  const name = Object.assign(button(nameOf(board, row), "link", () => change({ system: id }, "#system")), { id: `name-${id}` });
  const remarks = [rows.length > 1 ? `and ${rows.length - 1} more with the same predictions` : "", labelOf(board.remark, row)].filter(Boolean).join("; ");
  cells[1].replaceChildren(name, remarks && element("small", "", remarks));
  cells[2].replaceChildren(board.value[row], labelOf(board.caveat, row) && element("small", "", labelOf(board.caveat, row)));
  cells[2].dataset.small = board.interval[row];
  const drawn = element("td", "drawn wide", number(board.value[row]) === null ? null : track(number(board.value[row]), endsOf(board.interval[row]), scale));
  return element("tr", ["best", "tied"].includes(mark) ? "tied" : "", element("td", "pick", pick), ...cells.toSpliced(4, 0, drawn));
}

function draw() {
  const state = readState();
  const board = boards.find((each) => each.dataset === state.dataset) ?? boards[0];
  const columns = columnsOf(board);
  const [sortedBy, reversed] = [columns.find((each) => each.name === state.sort) ?? columns[0], Boolean(state.reversed)];
  const lines = sorted(filtered(board, state.filter), sortedBy, reversed);
  const page = Math.max(1, Math.min(parseInt(state.page, 10) || 1, Math.ceil(lines.length / ROWS_PER_PAGE)));
  const first = (page - 1) * ROWS_PER_PAGE;
  const shown = lines.slice(first, first + ROWS_PER_PAGE);
  const picks = state.pick.split(",").filter((id) => board.id.includes(id)).slice(0, 2);
  const figures = shown.flatMap(({ row }) => [number(board.value[row]), ...endsOf(board.interval[row])]).filter((each) => each !== null);
  view = { board, columns, lines, page };

  byId("dataset").selectedIndex = boards.indexOf(board);
  if (byId("filter").value !== state.filter) byId("filter").value = state.filter;
  const headings = columns.map((column, place) => heading(column, place, sortedBy, reversed)).toSpliced(4, 0, element("td", "drawn wide"));
  byId("board").tHead.replaceChildren(element("tr", "", element("td", "pick"), ...headings));
  byId("board").tBodies[0].replaceChildren(...shown.map((line) => tableRow(board, line, columns, picks, [Math.min(...figures), Math.max(...figures)])));
  byId("range").textContent = shown.length ? `${first + 1}–${first + shown.length} of ${lines.length.toLocaleString("en")}` : "no rows";
  byId("previous").disabled = page === 1;
  byId("next").disabled = first + shown.length >= lines.length;
  byId("board-notes").replaceChildren(...board.notes.map((note) => element("p", "note", note)));
  explain(byId("board-notes"));

  byId("system").hidden = byId("pair").hidden = true;
  if (board.id.includes(state.system)) showSystem(board, board.id.indexOf(state.system), () => change({ system: "" }, `#name-${state.system}`));
  if (picks.length === 2) showPair(board, picks.map((id) => board.id.indexOf(id)), () => change({ pick: "" }, `#pick-${picks[1]}`));
}

// The same systems stay selected on another dataset, where their ids may differ.
function chooseDataset() {
  const [before, after, state] = [view.board, boards[byId("dataset").selectedIndex], readState()];
  const carried = (ids) => ids.split(",").map((id) => after.id[after.setup.indexOf(before.setup[before.id.indexOf(id)])]).filter(Boolean).join(",");
  change({ dataset: after.dataset, page: "1", system: carried(state.system), pick: carried(state.pick) });
}

byId("dataset").onchange = chooseDataset;
byId("filter").oninput = () => change({ filter: byId("filter").value, page: "1" });
byId("previous").onclick = () => change({ page: String(view.page - 1) });
byId("next").onclick = () => change({ page: String(view.page + 1) });
byId("board").parentElement.after(savingLine(() => {
  const { board, lines } = view;
  const remark = { name: "remark", text: ({ row }) => labelOf(board.remark, row) };
  const columns = [...view.columns, ...(lines.some(remark.text) ? [remark] : [])];
  return [`The systems on ${board.dataset}, by ${board.metric}`, [columns.map(({ name }) => name), ...lines.map((line) => columns.map(({ text }) => text(line)))]];
}));
addEventListener("hashchange", draw);
addEventListener("pageshow", draw);
draw();
if (location.hash.includes("=")) byId("leaderboard").scrollIntoView();
